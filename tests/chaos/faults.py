"""The faults. Each leaves everything running again, and returns whether it really happened."""

import os
import signal
from functools import partial

from deploy.servers import wait_until
from deploy.servers.redis import is_master
from indexer.store.catalog import slot_of

SESSION_S = 1.0


def kill_consumer(run):
    run.load(run.random.uniform(0.05, 0.4))
    run.replace(run.random.choice(run.workers))
    return True


def stop_consumer(run):
    worker = run.random.choice(run.workers)
    run.load(0.2)
    assert worker.stop() == 0, "A consumer did not stop cleanly."
    run.replace(worker)
    return True


def _spring(run, trap):
    worker = run.random.choice(run.workers)
    worker.arm(trap)
    if not run.load(4, until=lambda: worker.has_said(trap)):
        worker.arm(None)
        run.load(0.1)
    return worker if worker.has_said(trap) else None


def _trap(trap, run):
    if (worker := _spring(run, trap)) and trap.startswith("kill"):
        run.replace(worker)
    return worker is not None


def freeze_consumer(run):
    """Until the group has given its partitions away, and the others have overtaken the batch that it holds."""
    if worker := _spring(run, "freeze holding a batch"):
        run.load(SESSION_S)
        run.catch_up()
        worker.signal(signal.SIGCONT)
        run.load(0.3)
    return worker is not None


def fill_memory(run):
    run.load(0.1)
    for limit, seconds in ((1, 0.6), (0, 0.1)):
        for master in run.masters():
            master.call("CONFIG", "SET", "maxmemory", limit)
        run.load(seconds)
    return True


def restart_broker(run):
    run.load(0.2)
    run.random.choice([run.broker.kill, run.broker.stop])()
    run.load(0.2)
    run.broker.start()
    run.catch_up()
    return True


def _restart_redis(lose_writes, run):
    log = max((run.store.folder / "appendonlydir").glob("*.incr.aof"))
    size = log.stat().st_size
    run.load(3 if lose_writes else 0.3, until=lambda: log.stat().st_size > size + 50_000)
    run.store.kill()
    # As after a power cut, the file ends inside a script's writes, but not inside one command: Redis then leaves
    # half of the script in the file, and applies it at the restart after (see docs/failures.md).
    cut = log.read_bytes().find(b"*1\r\n$4\r\nEXEC\r\n", size + run.random.randint(0, 25_000))
    if lose_writes and cut > 0:
        os.truncate(log, cut)
    run.load(0.3)
    run.store.start()
    return cut > 0 or not lose_writes


def _kill_master_ahead_of(run, master, replica):
    """Returns whether the replica lacked writes that the master had acknowledged."""
    run.catch_up()
    os.kill(replica.pid, signal.SIGSTOP)
    master.call("CLIENT", "KILL", "TYPE", "replica")
    copied = int(master.info("replication")["master_repl_offset"])
    behind = run.load(1.2, until=lambda: int(master.info("replication")["master_repl_offset"]) > copied + 20_000)
    master.kill()
    os.kill(replica.pid, signal.SIGCONT)
    run.load(15, until=lambda: is_master(replica))
    return behind


def fail_over_sentinel(run):
    store = run.store
    master, replica = store.master(), store.replica()
    behind = _kill_master_ahead_of(run, master, replica)
    wait_until(lambda: store.master() is replica and is_master(replica), "the failover")
    store.wait_healthy()
    master.configure(f"replicaof {replica.address.replace(':', ' ')}")
    master.start()
    store.wait_healthy()
    return behind


def _some_slot(run):
    return slot_of(run.random.choice(run.index.handle.current().shards).key["meta"])


def kill_cluster_master(run):
    master = run.store.master_of(_some_slot(run))
    behind = _kill_master_ahead_of(run, master, run.store.replicas_of(master)[0])
    run.store.wait_healthy()
    master.start()
    run.store.wait_healthy()
    return behind


def migrate_slot(run):
    slot = _some_slot(run)
    source = run.store.master_of(slot)
    target = run.random.choice([master for master in run.store.masters() if master is not source])
    call = source.call

    def slowly(*command):
        if command[0] == "MIGRATE":
            run.load(0.05)
        return call(*command)

    source.call = slowly
    try:
        run.store.migrate_slot(slot, target)
    finally:
        del source.call
    return True


_TRAPS = ("kill inside a commit", "kill inside a merge", "lose a reply", "lose a reply and resend")
# Each fault with its weight. The slow ones are rare.
_ANYWHERE = {
    "kill a consumer": (kill_consumer, 12),
    "stop a consumer": (stop_consumer, 6),
    **{trap: (partial(_trap, trap), 12) for trap in _TRAPS},
    "freeze a consumer": (freeze_consumer, 10),
    "fill memory": (fill_memory, 10),
    "restart the broker": (restart_broker, 1),
}
FAULTS = {
    "standalone": {
        **_ANYWHERE,
        "kill Redis": (partial(_restart_redis, False), 4),
        "kill Redis and lose writes": (partial(_restart_redis, True), 6),
    },
    "sentinel": {**_ANYWHERE, "fail over to a replica that is behind": (fail_over_sentinel, 3)},
    "cluster": {**_ANYWHERE, "kill a master": (kill_cluster_master, 3), "migrate a slot": (migrate_slot, 6)},
}
