"""A Redis master and replica watched by three sentinels, which fail over in seconds."""

from deploy.servers.process import HOST, wait_until
from deploy.servers.redis import Flavor, RedisGroup, RedisServer, is_in_sync, is_master

SERVICE = "mymaster"


class _Watcher(RedisServer):
    def __init__(self, master: RedisServer, flavor: Flavor) -> None:
        super().__init__(
            f"sentinel monitor {SERVICE} {HOST} {master.port} 2",
            f"sentinel down-after-milliseconds {SERVICE} 1500",
            f"sentinel failover-timeout {SERVICE} 3000",
            flavor=flavor,
        )

    def _command(self) -> list[str]:
        return [*super()._command(), "--sentinel"]


def _announced_port(sentinel: RedisServer) -> int:
    return int(sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE)[1])


def _watched(sentinel: RedisServer, role: str) -> dict[int, str]:
    """The flags, by port, of the replicas or other sentinels that a sentinel knows."""
    entries = [dict(zip(row[::2], row[1::2], strict=True)) for row in sentinel.call("SENTINEL", role, SERVICE)]
    return {int(entry["port"]): entry["flags"] for entry in entries}


class RedisSentinel(RedisGroup):
    """`nodes` holds the two data servers, which `extra_config` applies to, and `sentinels` their watchers."""

    def __init__(self, *extra_config: str, flavor: Flavor = "redis", aof: bool = False) -> None:
        first = RedisServer(*extra_config, flavor=flavor, aof=aof)
        second = RedisServer(*extra_config, f"replicaof {HOST} {first.port}", flavor=flavor, aof=aof)
        self.nodes = [first, second]
        self.sentinels: list[RedisServer] = [_Watcher(first, flavor) for _ in range(3)]
        super().__init__(self.nodes + self.sentinels)
        self.url = f"redis+sentinel://{','.join(server.address for server in self.sentinels)}/{SERVICE}"

    def start(self) -> None:
        # A sentinel asks the master for its replicas only every ten seconds, so link them first.
        for node in self.nodes:
            node.start()
        wait_until(lambda: all(map(is_in_sync, self.nodes)), "the replica to sync")
        super().start()
        self.wait_healthy()

    def master(self) -> RedisServer:
        """The announced master. After a kill it is the dead node until `wait_healthy` sees the failover."""
        port = _announced_port(next(server for server in self.sentinels if server.running))
        return next(node for node in self.nodes if node.port == port)

    def replica(self) -> RedisServer:
        master = self.master()
        return next(node for node in self.nodes if node is not master)

    def wait_healthy(self, timeout_s: float = 60) -> None:
        """Wait until the sentinels agree on a running master, and a running replica could replace it."""
        wait_until(self._is_healthy, "the sentinels to agree on a running master", timeout_s)

    def _is_healthy(self) -> bool:
        master, replica = self.master(), self.replica()
        if not (master.running and is_master(master)):
            return False
        if replica.running and (is_master(replica) or not is_in_sync(replica)):
            return False
        return all(
            _announced_port(sentinel) == master.port
            and len(_watched(sentinel, "SENTINELS")) == len(self.sentinels) - 1
            and (not replica.running or _watched(sentinel, "REPLICAS").get(replica.port) == "slave")
            for sentinel in self.sentinels
            if sentinel.running
        )
