"""What a sample of rejects says about the options that would fit their topic."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import orjson

from consumers.formats import Decoder
from indexer.errors import BadRecordError
from indexer.settings import ID_FROM_OFFSET, Settings
from indexer.store.records import Reject
from indexer.write.paths import ABSENT, leaves, pluck

_FIELDS_SHOWN = 30


def advise(rejects: Sequence[Reject], decode: Decoder, settings: Settings) -> tuple[list[str], dict[str, list[str]]]:
    """The fields that the records have, and command-line options under which they would probably be indexed."""
    rows: list[dict[str, Any]] = []
    for reject in rejects:
        with contextlib.suppress(BadRecordError):
            if (event := decode(reject.key, reject.value)) and event.fields:
                rows.append(event.fields)
    if 2 * len(rows) < len(rejects):
        return [], _for_undecoded(rejects, settings)
    columns = _columns(rows)
    corrections: dict[str, list[str]] = {}
    if all("op" in row and ("after" in row or "before" in row) for row in rows):
        corrections["--format"] = ["debezium"]
        rows = [row["after"] for row in rows if isinstance(row.get("after"), dict)]
    elif "--op-field" in rejects[0].reason:
        corrections["--op-field"] = [""]
    keyed = all(reject.key for reject in rejects)
    return list(columns)[:_FIELDS_SHOWN], corrections | _for_rows(rows, keyed, settings)


def _columns(rows: Sequence[dict[str, Any]]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for row in rows:
        for path, value in leaves(row):
            columns.setdefault(path[:256], []).append(value)
    return columns


def _for_rows(rows: Sequence[dict[str, Any]], keyed: bool, settings: Settings) -> dict[str, list[str]]:
    def lacks(paths: Sequence[str]) -> bool:
        return 2 * sum(any(pluck(row, path) is not ABSENT for path in paths) for row in rows) < len(rows)

    columns, corrections = _columns(rows), dict[str, list[str]]()
    words = Counter({path: sum(_words(value) for value in values) for path, values in columns.items()})
    if lacks(settings.text_fields) and (wordiest := (+words).most_common(1)):
        corrections["--text-field"] = [wordiest[0][0]]
    if not keyed and settings.id_fields != (ID_FROM_OFFSET,) and lacks(settings.id_fields):
        named = [
            path
            for path, values in columns.items()
            if path.lower().endswith(("id", "key", "url", "sku"))
            and len(values) == len(rows)
            and all(type(value) in (str, int) for value in values)
        ]
        corrections["--id-field"] = [max(named, key=lambda path: len(set(columns[path])), default=ID_FROM_OFFSET)]
    return corrections


def _words(value: Any) -> int:
    """Roughly how much prose a value is. Ids, times and URLs are long, but have no spaces and no Han."""
    if isinstance(value, list):
        return sum(map(_words, value))
    if not isinstance(value, str):
        return 0
    return len(value) * (10 if " " in value or not value.isascii() else 1)


def _for_undecoded(rejects: Sequence[Reject], settings: Settings) -> dict[str, list[str]]:
    reason, value = rejects[0].reason, rejects[0].value or b""
    if "Pass --schema-registry" in reason:
        return {"--schema-registry": ["URL"]}
    if "Pass --format json" in reason:
        return {"--format": ["json"]}
    if "pass --format text" not in reason and not _is_json_text(value):
        return {}
    by_offset = not all(reject.key for reject in rejects) and settings.id_fields != (ID_FROM_OFFSET,)
    return {"--format": ["text"], **({"--id-field": [ID_FROM_OFFSET]} if by_offset else {})}


def _is_json_text(value: bytes) -> bool:
    try:
        return isinstance(orjson.loads(value), str)
    except orjson.JSONDecodeError:
        return False
