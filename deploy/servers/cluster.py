"""A Redis Cluster that fails over in seconds."""

from deploy.servers.process import HOST, ServerError, wait_until
from deploy.servers.redis import Flavor, RedisGroup, RedisServer, is_in_sync, is_master
from deploy.servers.resp import parse_info

SLOTS = 16384


class _Node(RedisServer):
    def __init__(self, *extra_config: str, flavor: Flavor, aof: bool) -> None:
        super().__init__(flavor=flavor, aof=aof)
        self.bus_port = self._reserve_port()
        self.configure(
            "cluster-enabled yes",
            f"cluster-port {self.bus_port}",
            "cluster-node-timeout 2000",
            "cluster-replica-validity-factor 0",
            "cluster-allow-replica-migration no",
            # Replicas appear in CLUSTER SLOTS only once something has been replicated to them.
            "repl-ping-replica-period 1",
            *extra_config,
        )


def _node_id(node: RedisServer) -> str:
    return str(node.call("CLUSTER", "MYID"))


def _slot_owners(node: RedisServer) -> list[tuple[int, int, int]]:
    """One node's view of the cluster: (first slot, last slot, master's port)."""
    return sorted((first, last, master[1]) for first, last, master, *_ in node.call("CLUSTER", "SLOTS"))


class RedisCluster(RedisGroup):
    """`masters` masters sharing the slots evenly, each with `replicas` replicas.

    `nodes` lists the first masters, then their replicas. Kill and start nodes freely.
    """

    def __init__(
        self,
        masters: int = 3,
        replicas: int = 1,
        *extra_config: str,
        flavor: Flavor = "redis",
        aof: bool = False,
    ) -> None:
        self._nodes = [_Node(*extra_config, flavor=flavor, aof=aof) for _ in range(masters * (1 + replicas))]
        self.nodes: list[RedisServer] = list(self._nodes)
        super().__init__(self.nodes)
        self.url = "redis+cluster://" + ",".join(node.address for node in self.nodes)
        self._master_count = masters
        self._formed = False

    def start(self) -> None:
        super().start()
        if not self._formed:
            self._form()
            self._formed = True
        self.wait_healthy()

    def masters(self) -> list[RedisServer]:
        return [node for node in self._running() if is_master(node)]

    def replicas_of(self, master: RedisServer) -> list[RedisServer]:
        return [node for node in self._running() if node.call("ROLE")[:3] == ["slave", HOST, master.port]]

    def master_of(self, slot: int) -> RedisServer:
        """The slot's owner. After a kill it is the dead node until `wait_healthy` has seen the failover."""
        for first, last, port in _slot_owners(self._running()[0]):
            if first <= slot <= last:
                return next(node for node in self.nodes if node.port == port)
        raise ServerError(f"No node owns slot {slot}.")

    def slot_of(self, key: str) -> int:
        return int(self._running()[0].call("CLUSTER", "KEYSLOT", key))

    def migrate_slot(self, slot: int, target: RedisServer, keys_per_step: int = 1) -> None:
        """Move a slot to another master as redis-cli does, so that clients meet ASK, TRYAGAIN and MOVED."""
        source = self.master_of(slot)
        if source is target:
            return
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", _node_id(source))
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", _node_id(target))
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, keys_per_step):
            source.call("MIGRATE", HOST, target.port, "", 0, 10_000, "KEYS", *keys)
        # The target must hear first, or it and the source would redirect to each other.
        for node in dict.fromkeys([target, source, *self.masters()]):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", _node_id(target))
        self.wait_healthy()

    def wait_healthy(self, timeout_s: float = 60) -> None:
        """Wait until the running nodes agree on a running master for every slot, with replicas in sync."""
        wait_until(self._is_healthy, "the cluster to be healthy", timeout_s)

    def _running(self) -> list[RedisServer]:
        return [node for node in self.nodes if node.running]

    def _is_healthy(self) -> bool:
        running = self._running()
        if any(parse_info(node.call("CLUSTER", "INFO"))["cluster_state"] != "ok" for node in running):
            return False
        if not all(map(is_in_sync, running)):
            return False
        views = [_slot_owners(node) for node in running]
        owners = {port for _, _, port in views[0]}
        return all(view == views[0] for view in views) and owners == {node.port for node in self.masters()}

    def _form(self) -> None:
        count = self._master_count
        for position, node in enumerate(self._nodes):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", position + 1)
        for position, node in enumerate(self._nodes[:count]):
            first, end = SLOTS * position // count, SLOTS * (position + 1) // count
            node.call("CLUSTER", "ADDSLOTSRANGE", first, end - 1)
        for position, node in enumerate(self._nodes):
            for other in self._nodes[:position]:
                node.call("CLUSTER", "MEET", HOST, other.port, other.bus_port)
        self._wait_for_views(replicas=0)
        for position, node in enumerate(self._nodes[count:]):
            node.call("CLUSTER", "REPLICATE", _node_id(self._nodes[position % count]))
        # A master votes only for a node that it knows to be a replica.
        self._wait_for_views(replicas=len(self._nodes) - count)

    def _wait_for_views(self, replicas: int) -> None:
        def knows_everyone(node: RedisServer) -> bool:
            view = node.call("CLUSTER", "NODES")
            return (view.count("master"), view.count("slave")) == (len(self.nodes) - replicas, replicas)

        wait_until(lambda: all(map(knows_everyone, self.nodes)), "the cluster's nodes to meet")
