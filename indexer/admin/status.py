"""An index's size, and whether its servers would keep it through a restart."""

from indexer.admin.results import ServerStatus, ShardStatus, Status
from indexer.generation import Generation
from indexer.store.positions import offsets_by_name
from indexer.store.shard import Shard


def status(generation: Generation) -> Status:
    sizes = [shard.sizes() for shard in generation.shards]
    shards = [
        ShardStatus(
            documents=each.documents,
            terms=each.fields["df"],
            segments=len(each.entries),
            segment_bytes=sum(entry.summary.size_bytes for entry in each.entries),
            dead_documents=sum(entry.summary.documents for entry in each.entries) - each.documents,
            remembered_deletes=each.fields["tombstones"],
            sequence=max((entry.end_seq for entry in each.entries), default=0),
        )
        for each in sizes
    ]
    infos = [(shard, shard.link.info(shard.key["meta"], "save", "appendfsync")) for shard in generation.shards]
    servers = {info.get("run_id"): (shard, info) for shard, info in infos}
    return Status(
        name=generation.definition.name,
        store=generation.link.description,
        documents=sum(each.documents for each in sizes),
        tokens=sum(each.tokens for each in sizes),
        segments=sum(shard.segments for shard in shards),
        rejects=sizes[0].fields["rejects"],
        offsets=offsets_by_name(generation.positions()),
        shards=shards,
        servers=[_server(shard, info) for shard, info in servers.values()],
        settings=generation.settings.model_dump(mode="json"),
    )


def _server(shard: Shard, info: dict[str, str]) -> ServerStatus:
    memory, limit, replicas = (
        int(info[name]) if name in info else None for name in ("used_memory", "maxmemory", "connected_slaves")
    )
    return ServerStatus(memory, limit or None, info.get("maxmemory_policy"), replicas, *_durability(shard, info))


def _durability(shard: Shard, info: dict[str, str]) -> tuple[bool | None, str]:
    if shard.link.embedded:
        return True, "Every acknowledged write is on disk."
    if "aof_enabled" not in info:
        return None, "Unknown: this server does not let us read INFO."
    if info["aof_enabled"] == "1":
        if info.get("aof_last_write_status", "ok") != "ok":
            return False, "The append-only file cannot be written. Check the server's disk."
        loss = {"always": "nothing", "everysec": "a second or two"}.get(info.get("appendfsync", ""))
        return True, "The append-only file is on" + (f"; a power cut loses {loss}." if loss else ".")
    loss = "everything" if info.get("save") == "" else "everything since its last snapshot"
    return False, f"A crash loses {loss}. Set `appendonly yes` in redis.conf."
