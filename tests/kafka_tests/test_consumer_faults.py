"""What stops a consumer, and what it outlasts."""

import threading

import pytest
from kafka import TopicPartition
from kafka.coordinator.consumer import ConsumerCoordinator

from consumers.formats import TruncateError
from consumers.kafka import Cluster, Connection, LogMismatchError, WrongMappingError, move_offsets
from consumers.kafka.guard import STRETCH
from deploy.servers import wait_until
from indexer import Index, limits
from indexer.errors import DamagedIndexError, IndexNotFoundError, RejectsFullError, UnsafeServerError
from indexer.stream import Stream
from tests.kafka_tests.support import put

MISFIT = {"id": "m", "title": "Tea", "body": "green tea from Pinglin"}


def teas(count, start=0):
    return [put(number, "tea") for number in range(start, start + count)]


@pytest.mark.parametrize("count", [2, 8])
def test_a_recreated_topic_stops_the_consumer(rig, kafka_admin, count):
    rig.send(*teas(5))
    rig.consume()
    with rig.running(fails=LogMismatchError):
        kafka_admin.delete_topics([rig.topic])
        wait_until(lambda: rig.topic not in kafka_admin.list_topics(), "the topic to go")
        kafka_admin.create_topics([rig.topic], wait_for_metadata=True)
    rig.send(*teas(count, 5), producer=rig.producer())
    with pytest.raises(LogMismatchError, match=r"recreated.*indexer offsets .* --to earliest"):
        rig.consume()
    assert rig.offsets() == [5]
    assert rig.cli("offsets", "--to", "earliest")[0] == 0
    assert rig.consume().added == count


def test_a_topic_that_does_not_exist_yet_is_waited_for(rig, kafka_admin, caplog):
    rig.topic += "-later"

    def create():
        wait_until(lambda: "has no topic" in caplog.text, "the missing topic to be logged")
        kafka_admin.create_topics([rig.topic], wait_for_metadata=True)

    threading.Thread(target=create).start()
    with rig.running():
        rig.send(*teas(1))
        rig.reach(0)


def test_a_lost_range_is_named(rig, kafka_admin):
    rig.send(*teas(3))
    with rig.running(fails=LogMismatchError) as consumer:
        rig.reach(2)
        behind = rig.index.positions()
        rig.send(*teas(9, 3))
        rig.reach(11)
        kafka_admin.delete_records({TopicPartition(rig.topic, 0): 10})
        rig.index.stream().move(behind)
    assert f"Offsets 3 to 9 of {rig.topic}/0 are lost" in str(consumer.error)
    with pytest.raises(LogMismatchError, match="Offsets 3 to 9"):
        rig.consume()
    move_offsets(rig.index, rig.kafka.address, [rig.topic], "earliest")
    assert rig.consume().events == 2


def test_gaps_from_compaction_are_no_loss(make_rig):
    rig = make_rig(cleanup_policy="compact", segment_ms=1, min_cleanable_dirty_ratio=0)
    rig.send(("k", {"text": "first"}))
    rig.consume()
    rig.send(*(("k", {"text": f"v{number}"}) for number in range(6)), ("other", {"text": "x"}))
    with Cluster(Connection(rig.kafka.address)) as cluster:
        (partition,) = cluster.partitions([rig.topic])

        def is_compacted():
            rig.send(("roll", {"text": "x"}))
            return next(cluster.read(partition, 0, 8))[0][0] == 6

        wait_until(is_compacted, "compaction")
    rig.consume()
    assert (rig.found("v5"), rig.documents()) == (["k"], 3)


def test_a_frozen_consumers_batch_is_refused(rig, monkeypatch):
    holding, thaw, submit = threading.Event(), threading.Event(), Stream.submit

    def freeze_once(stream, batch):
        if not holding.is_set():
            holding.set()
            thaw.wait(30)
        return submit(stream, batch)

    monkeypatch.setattr(Stream, "submit", freeze_once)
    with rig.running() as frozen:
        rig.send(put("a", "old"))
        assert holding.wait(30)
        rig.send(put("a", "new"))
        rig.consume(group="successor")  # a thread's heartbeats go on; tests/chaos freezes whole processes
        thaw.set()
        rig.send(put("b", "later"))
        rig.reach(2)
    assert (rig.index.get("a")["text"], frozen.result.events) == ("new", 1)


def test_eviction_is_refused_and_missing_keys_are_noticed(make_rig, own_redis):
    rig = make_rig(url=own_redis.url)
    rig.send(*teas(1))
    own_redis.call("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
    with pytest.raises(UnsafeServerError, match="allkeys-lru"):
        rig.consume()
    own_redis.call("CONFIG", "SET", "maxmemory-policy", "noeviction")
    with rig.running(fails=DamagedIndexError):
        rig.reach(0)
        own_redis.call("DEL", *own_redis.call("KEYS", "*:offsets"))


def test_a_full_redis_and_one_with_older_data_are_outlasted(make_rig, own_redis, caplog):
    rig = make_rig(url=own_redis.url)
    with rig.running() as consumer:
        rig.send(put("a", "short"), put("b", "short"))
        rig.reach(1)
        own_redis.call("SAVE")
        own_redis.call("CONFIG", "SET", "maxmemory", 1)
        rig.send(put("a", "long " * 5000))
        wait_until(lambda: "maxmemory" in caplog.text, "the full Redis to be logged")
        assert (rig.found("short"), rig.offsets()) == (["a", "b"], [2])
        assert rig.index.delete(["b"]).deleted == 1
        own_redis.call("CONFIG", "SET", "maxmemory", 0)
        rig.reach(2)
        own_redis.kill()
        wait_until(lambda: "Cannot use Redis" in caplog.text, "the outage to be logged")
        own_redis.start()
        rig.reach(2)
    assert (rig.found("long"), consumer.result.rejected) == (["a"], 0)


def test_a_vanished_index_is_rebuilt_as_it_was_while_the_log_is_complete(make_rig, own_redis, kafka_admin):
    rig = make_rig(url=own_redis.url)
    Index.create(rig.url, rig.name, stem="english").close()
    rig.send(put("a", "running"), put("b", "runs"))
    with rig.running(fails=IndexNotFoundError) as consumer:
        for lose in (own_redis.restart, lambda: own_redis.call("FLUSHALL")):
            rig.reach(1)
            lose()
            wait_until(rig.index.exists, "the index to come back")
            rig.reach(1)
            assert rig.found("run") == ["a", "b"]
        kafka_admin.delete_records({TopicPartition(rig.topic, 0): 1})
        own_redis.restart()
    assert "no longer has offsets 0 to 0" in str(consumer.error) and "indexer restore" in str(consumer.error)
    for settings, obstacle in (({}, "settings that this command does not give"), ({"stem": "english"}, "no longer")):
        with pytest.raises(IndexNotFoundError, match=f"{obstacle}.*indexer create --index {rig.name} --stem english"):
            rig.consume(settings)
        assert not rig.index.exists()
    Index.create(rig.url, rig.name).close()
    assert rig.consume().added == 1


def test_a_drop_is_not_undone_until_someone_consumes_again(rig, caplog):
    rig.send(*teas(2))
    with rig.running(fails=IndexNotFoundError) as consumer:
        rig.reach(1)
        rig.index.drop()
    assert "was dropped" in str(consumer.error) and not rig.index.exists()
    assert rig.consume().added == 2
    rig.index.drop()
    assert rig.consume().added == 2 and "being built again" in caplog.text


def test_a_truncate_stops_the_consumer_at_its_offset(rig):
    row = {"op": "c", "after": put("a", "tea"), "source": {}}
    rig.send(row, {"op": "t", "source": {"table": "posts"}}, row | {"after": put("b", "tea")})
    with pytest.raises(TruncateError, match=f"{rig.topic}/0@1.*posts"):
        rig.consume(format="debezium")
    assert (rig.offsets(), rig.found("tea")) == ([1], ["a"])
    assert rig.consume(format="debezium", on_truncate="ignore").added == 1


def test_at_the_cap_on_rejects_nothing_is_dropped(rig, monkeypatch):
    monkeypatch.setattr(limits, "REJECTS", 2)
    rig.send(*teas(3), b"{", b"{")
    rig.consume()
    rig.send(b"{")
    with pytest.raises(RejectsFullError):
        rig.consume()
    assert rig.offsets() == [5]
    rig.index.clear_rejects()
    assert rig.consume().rejected == 1


def test_a_long_bad_stretch_stops_the_consumer_before_it(rig):
    rig.send(*teas(20), b"{", *teas(1, 20), *[MISFIT] * (2 * STRETCH), *teas(1, 21))
    for _ in range(2):
        with pytest.raises(WrongMappingError, match=r"fields seen are id, title, body.*--accept-rejects"):
            rig.consume()
        assert (rig.offsets(), rig.documents(), len(rig.index.rejects())) == ([22], 21, 1)
    assert rig.consume(accept_rejects=True).rejected == 2 * STRETCH
    assert rig.documents() == 22


def test_many_rejects_among_good_records_pass(rig):
    rig.send(*(record for tea in teas(STRETCH) for record in (MISFIT, MISFIT, MISFIT, tea)))
    assert rig.consume().rejected == 3 * STRETCH


def test_a_lone_bad_record_passes_but_a_trickle_that_never_fits_does_not(rig):
    with rig.running(fails=WrongMappingError):
        rig.send(MISFIT)
        rig.reach(0)
        assert len(rig.index.rejects()) == 1
        rig.send(("m", None), MISFIT)
    assert not rig.index.exists()


def test_a_few_bad_records_pass_on_a_topic_that_has_fitted(rig):
    rig.send(*teas(1))
    rig.consume()
    rig.send(*[MISFIT] * 5)
    assert rig.consume().rejected == 5


def test_one_topic_that_fits_does_not_excuse_another(rig, make_topic):
    other = make_topic()
    rig.send(*teas(50))
    rig.send(MISFIT, MISFIT, topic=other)
    with pytest.raises(WrongMappingError, match=other):
        rig.consume(topics=[rig.topic, other])
    assert not rig.index.exists() or not rig.index.rejects()


def test_a_new_partition_is_read_though_its_join_completes_between_two_polls(rig, kafka_admin, monkeypatch):
    join = ConsumerCoordinator.ensure_active_group

    def time_out_once(coordinator, timeout_ms):
        monkeypatch.setattr(ConsumerCoordinator, "ensure_active_group", join)
        joined = join(coordinator, timeout_ms=1)
        wait_until(lambda: joined or coordinator._join_task.is_done, "the join to complete")
        return joined

    with rig.running():
        rig.send(*teas(1))
        rig.reach(0)
        monkeypatch.setattr(ConsumerCoordinator, "ensure_active_group", time_out_once)
        kafka_admin.create_partitions({rig.topic: 2})
        wait_until(lambda: len(rig.index.positions()) == 2, "the new partition to be taken", 20)
