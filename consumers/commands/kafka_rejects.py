"""`rejects list`, `retry` and `clear`."""

import base64
from dataclasses import asdict
from typing import Any

from indexer import times
from indexer.cli import EXIT_REJECTS, Call, output
from indexer.cli.output import Styled
from indexer.cli.views import summary
from indexer.errors import UsageError
from indexer.store.records import Reject

_SHOWN, _BYTES_SHOWN = 50, 200


def listing(call: Call) -> None:
    limit = call.args.limit
    if limit is not None and limit < 0:
        raise UsageError("--limit must be 0 or more.")
    with call.open() as index:
        rejects = index.rejects()
    shown = rejects[: _SHOWN if limit is None and not call.args.json else limit]

    def for_people() -> None:
        for reject in shown:
            output.line(Styled(reject.position, "bold"), "  ", Styled(times.format_instant(reject.rejected_ms), "dim"))
            parts = {"key": reject.key, "value": reject.value}
            raw = {name: _start_of(data) for name, data in parts.items() if data is not None}
            output.fields({"reason": reject.reason, **raw}, "  ")
        more = f" The oldest {len(shown):,} are shown; see --limit." if len(shown) < len(rejects) else ""
        output.line(f"{output.count(len(rejects), 'reject')}.{more}")

    call.show({"rejects": list(map(_plain, shown)), "total": len(rejects)}, for_people)


def _start_of(data: bytes) -> str:
    rest = f"… ({len(data):,} bytes)" if len(data) > _BYTES_SHOWN else ""
    return data[:_BYTES_SHOWN].decode(errors="backslashreplace") + rest


def _plain(reject: Reject) -> dict[str, Any]:
    """Bytes are given as text and, where that would lose something, also in base64."""
    fields: dict[str, Any] = {"position": reject.position, "reason": reject.reason, "format": reject.format}
    for name, data in (("key", reject.key), ("value", reject.value)):
        fields[name] = None if data is None else data.decode(errors="replace")
        if data is not None and fields[name].encode() != data:
            fields[f"{name}_base64"] = base64.b64encode(data).decode()
    return fields | {"rejected_at": times.format_instant(reject.rejected_ms)}


def retry(call: Call) -> int:
    from consumers.kafka import decode_reject

    with call.open() as index:
        decode = decode_reject(index.settings, schema_registry=call.args.schema_registry, format=call.args.format)
        result = index.retry_rejects(decode)
    remaining = f"{output.count(result.remaining, 'reject')} left."
    call.show(asdict(result), lambda: output.line(f"{summary(result.written)}. {remaining}"))
    return EXIT_REJECTS if result.remaining else 0


def clear(call: Call) -> None:
    with call.open() as index:
        positions = call.args.positions
        if not positions:  # only those that were asked about, not any that arrive meanwhile
            positions = [reject.position for reject in index.rejects()]
            if positions:
                call.confirm(f"Forget {output.count(len(positions), 'reject')} for good")
        cleared = index.clear_rejects(positions)
    call.show({"cleared": cleared}, lambda: output.line(f"Cleared {output.count(cleared, 'reject')}."))
