"""Redis Cluster and Sentinel, with real failovers and slot migrations."""

import itertools
import os
import signal
import threading

import pytest

from deploy.servers import RedisCluster, RedisSentinel
from indexer import errors
from indexer.store import redis_link
from indexer.store.catalog import slot_of
from tests.core.machine import run_machine
from tests.core.support import ids, put


@pytest.fixture(scope="module")
def cluster():
    """Not the shared one: these tests kill its nodes."""
    with RedisCluster() as started:
        yield started


@pytest.fixture(scope="module")
def sentinel():
    with RedisSentinel() as started:
        yield started


def slots_of(index):
    return [slot_of(shard.key["meta"]) for shard in index.handle.reload().shards]


def fail_over(group, master):
    """The replica is in step first: what a failover may lose is the fault run's subject."""
    group.wait_healthy()
    master.kill()
    group.wait_healthy()
    master.start()
    group.wait_healthy()


def test_shards_spread_evenly_and_a_plain_url_finds_the_cluster(opener, cluster):
    index = opener(cluster.nodes[0].url, shards=6)
    index.upsert(put(i, f"fox w{i}") for i in range(600))
    owners = [cluster.master_of(slot).port for slot in slots_of(index)]
    assert sorted(map(owners.count, set(owners))) == [2, 2, 2]
    assert all(60 < shard.documents < 140 for shard in index.status().shards)
    assert opener(cluster.url).search("fox", count=True).total == 600


def test_an_unreachable_shard_is_an_error_not_a_partial_answer(opener, monkeypatch):
    monkeypatch.setitem(redis_link._PATIENCE_S, "cluster", 0.2)
    with RedisCluster(3, 0, "cluster-require-full-coverage no") as bare:
        index = opener(bare.url, shards=3)
        index.upsert(put(i, "fox") for i in range(30))
        index.search("fox")
        bare.nodes[1].kill()
        for call in (lambda: index.search("fox"), index.stats):
            with pytest.raises(errors.UnavailableError):
                call()


def test_the_state_machine_through_slot_migrations_and_a_masters_death(cluster):
    steps, movers, problems = itertools.count(1), [], []

    def migrate(slot):
        try:
            cluster.migrate_slot(slot, next(m for m in cluster.masters() if m is not cluster.master_of(slot)))
        except Exception as error:
            problems.append(error)

    def disturb(machine):
        step = next(steps)
        if step % 20 == 0:
            for mover in movers:
                mover.join()
            slot = slots_of(machine.indexes[0])[0]
            if step == 60:
                fail_over(cluster, cluster.master_of(slot))
            else:  # it runs while the next steps do
                movers.append(threading.Thread(target=migrate, args=(slot,)))
                movers[-1].start()

    run_machine(cluster.url, 8, shard_counts=(3, 4), disturb=disturb)
    for mover in movers:
        mover.join()
    assert next(steps) > 100 and problems == []


def test_the_state_machine_through_a_sentinel_failover(sentinel):
    steps, first = itertools.count(1), sentinel.master()
    run_machine(sentinel.url, 8, disturb=lambda _: next(steps) == 50 and fail_over(sentinel, first))
    assert sentinel.master() is not first


def test_a_direct_write_waits_for_the_replica(opener, sentinel, monkeypatch):
    monkeypatch.setattr("indexer.store.redis_link._REPLICA_WAIT_MS", 200)
    index, replica = opener(sentinel.url), sentinel.replica()
    index.upsert([put("a", "fox")])
    assert ids(opener(replica.url).search("fox")) == ["a"]
    os.kill(replica.pid, signal.SIGSTOP)
    try:
        with pytest.raises(errors.UnavailableError, match="0 of 1 replicas"):
            index.upsert([put("b", "fox")])
    finally:
        os.kill(replica.pid, signal.SIGCONT)
