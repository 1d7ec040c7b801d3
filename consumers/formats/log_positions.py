"""A Debezium `source` block as one integer that never falls from one change of a row to the next.

Equal versions apply in arrival order, so a coarse position is safe; one that can fall loses a change.
"""

import re
from collections.abc import Callable
from typing import Any

_LAST_COMMIT = re.compile(r'\[\s*"(\d{1,20})"')
_BINLOG_NUMBER = re.compile(r"\.(\d{1,19})$")
_SQL_SERVER_LSN = re.compile(r"[0-9a-fA-F]{8}:[0-9a-fA-F]{8}:[0-9a-fA-F]{4}")

Source = dict[str, Any]


def natural(value: Any) -> int | None:
    """`value` as an unsigned 64-bit integer, whether it came as a number or as digits."""
    if isinstance(value, str) and value.isdecimal() and len(value) <= 20:
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**64 else None


def _captured(pattern: re.Pattern[str], value: Any) -> int | None:
    match = pattern.search(value) if isinstance(value, str) else None
    return natural(match[1]) if match else None


def _pair(major: int | None, minor: int | None) -> int | None:
    return None if major is None or minor is None else major << 64 | minor


def _postgres(source: Source) -> int | None:
    # Transactions arrive in commit order with interleaved LSNs, so the previous commit ranks first.
    # Without it the change's own LSN serves: the row's lock puts that after the row's previous commit.
    lsn = natural(source.get("lsn"))
    return _pair(_captured(_LAST_COMMIT, source.get("sequence")) or lsn, lsn)


def _binlog(source: Source) -> int | None:
    # `row` is left out: it restarts for each statement of a compressed transaction, while `pos` stays.
    return _pair(_captured(_BINLOG_NUMBER, source.get("file")), natural(source.get("pos")))


def _sql_server(source: Source) -> int | None:
    lsn = source.get("commit_lsn")
    return int(lsn.replace(":", ""), 16) if isinstance(lsn, str) and _SQL_SERVER_LSN.fullmatch(lsn) else None


def _oracle(source: Source) -> int | None:
    return natural(source.get("commit_scn")) or natural(source.get("scn"))


def _mongodb(source: Source) -> int | None:
    time_ms = natural(source.get("ts_ms"))
    return _pair(None if time_ms is None else time_ms // 1000, natural(source.get("ord")))


_BY_CONNECTOR: dict[str, Callable[[Source], int | None]] = {
    "postgresql": _postgres,
    "mysql": _binlog,
    "mariadb": _binlog,
    "sqlserver": _sql_server,
    "oracle": _oracle,
    "mongodb": _mongodb,
}


def log_position(source: Source) -> int | None:
    """None for a connector whose order is not known here, or a block without a position."""
    connector = source.get("connector")
    if connector is None:  # A flattened record has only the fields that were asked for.
        positions = (read(source) for read in _BY_CONNECTOR.values())
        return next((position for position in positions if position is not None), None)
    read = _BY_CONNECTOR.get(connector) if isinstance(connector, str) else None
    return read(source) if read else None
