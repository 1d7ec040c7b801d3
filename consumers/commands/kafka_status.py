"""`status` and `offsets`. Kafka's client is imported only when there is a broker to ask."""

from typing import TYPE_CHECKING

from consumers.commands.kafka import connection
from indexer.admin.results import Status
from indexer.cli import Call, output
from indexer.errors import IndexerError, UsageError
from indexer.index import Index
from indexer.results import as_json

if TYPE_CHECKING:
    from consumers.kafka import Lag


def status(call: Call) -> None:
    with call.open() as index:
        found = index.status()
        try:
            lag = _lag(call, index)
        except UsageError:
            raise
        except IndexerError:  # the store's half of the answer is still worth having
            call.show(found, lambda: _show_status(found, None))
            raise
    call.show(as_json(found) | ({"lag": lag} if lag else {}), lambda: _show_status(found, lag))


def offsets(call: Call) -> None:
    with call.open() as index:
        if call.args.to is not None:
            _move(call, index)
            return
        stored = {
            str(partition): at.next_offset
            for partition, at in sorted(index.positions().items())
            if partition.topic in (call.args.topics or [partition.topic])
            and partition.number in (call.args.partitions or [partition.number])
        }
        lag = _lag(call, index)
    if lag and call.args.partitions:
        lag.partitions = [row for row in lag.partitions if row.partition in call.args.partitions]
    call.show({"offsets": stored, **({"lag": lag} if lag else {})}, lambda: _show_offsets(stored, lag))


def _move(call: Call, index: Index) -> None:
    from consumers.kafka import move_offsets

    if not call.args.topics:
        raise UsageError("Name the topic to move with --topic.")
    moves = move_offsets(index, connection(call), call.args.topics, call.args.to, partitions=call.args.partitions)
    rows = [(f"{move.topic}/{move.partition}", move.before, move.after) for move in moves]
    call.show({"moves": moves}, lambda: output.table(("partition", "was at", "now at"), rows))


def _lag(call: Call, index: Index) -> "Lag | None":
    if not call.args.kafka:
        return None
    from consumers.kafka import lag

    return lag(index, connection(call), call.args.topics)


def _show_status(found: Status, lag: "Lag | None") -> None:
    dead, segment_bytes = (sum(getattr(s, name) for s in found.shards) for name in ("dead_documents", "segment_bytes"))
    waiting = f", {output.count(dead, 'dead document')} awaiting a merge" if dead else ""
    values: dict[str, object] = {
        "index": f"{found.name} in {found.store}",
        "documents": found.documents,
        "rejects": f"{found.rejects:,}" + (" (see `indexer rejects list`)" if found.rejects else ""),
        "segments": f"{found.segments:,} in {output.count(len(found.shards), 'shard')}, "
        f"{output.size(segment_bytes)}{waiting}",
    }
    for number, server in enumerate(found.servers, 1):
        suffix = f" {number}" if len(found.servers) > 1 else ""
        used = "unknown" if server.memory_bytes is None else output.size(server.memory_bytes)
        limit = f" of {output.size(server.max_memory_bytes)}" if server.max_memory_bytes else ""
        values[f"memory{suffix}"] = used + limit + (f", {server.eviction_policy}" if server.eviction_policy else "")
        replicas = f" It has {output.count(server.replicas, 'replica')}." if server.replicas else ""
        values[f"durability{suffix}"] = server.durability + replicas
    output.fields(values)
    if found.offsets or (lag and lag.partitions):
        output.line()
        _show_offsets(found.offsets, lag)


def _show_offsets(stored: dict[str, int], lag: "Lag | None") -> None:
    if lag and lag.partitions:
        rows = [
            (f"{r.topic}/{r.partition}", r.offset, r.beginning, r.end, r.records, round(r.seconds), r.problem or "")
            for r in lag.partitions
        ]
        output.table(("partition", "next offset", "log begins", "log ends", "lag", "seconds", ""), rows)
    elif stored:
        output.table(("partition", "next offset"), stored.items())
    else:
        output.line("Nothing has been consumed from Kafka.")
    for note in (lag.notes or ()) if lag else ["Pass --kafka to see the lag."] * bool(stored):
        output.note(note)
