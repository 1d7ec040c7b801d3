"""The main job on real servers."""

import json
import math
import time

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from consumers.kafka import Cluster, Connection, Consumer, decode_reject, lag, move_offsets
from consumers.kafka.keywords import KeywordPublisher
from deploy.servers import wait_until
from indexer import times
from indexer.errors import UsageError
from indexer.results import WriteResult
from tests.formats.test_schema_registry import registry  # noqa: F401
from tests.kafka_tests.support import put
from tests.oracle import Oracle

BAD = [b'{"id":', b"\xff\xfe", b"[]", b'{"id":"a","text":7}', b'{"id":"","text":"x"}']
BAD += [b'{"id":"s","text":"\\ud800"}', b"[" * 5000]


def test_the_worked_example_through_kafka(make_rig):
    rig = make_rig(2)
    rig.send(put("D1", "t1 " * 70 + "t2 " * 30 + "x " * 100), put("D2", "t1 " * 40 + "t2 " * 60 + "x " * 100))
    rig.send(*(put(i, "t1 " * (i < 8) + "t2 " * (i < 48) + "x " * 99) for i in range(98)), partition=1)
    assert rig.consume() == WriteResult(added=100)
    half = math.log10(2)
    for term, expected in {"t1": [("D1", 0.35), ("D2", 0.2)], "t2": [("D2", 0.3 * half), ("D1", 0.15 * half)]}.items():
        hits = rig.index.search(term, 2).hits
        assert [(hit.id, hit.score) for hit in hits] == [(i, pytest.approx(s, abs=1e-9)) for i, s in expected]


def test_more_than_a_batch_with_updates_and_deletes(make_rig):
    rig = make_rig(2)
    events = [put(i % 9000, f"w{i % 97} v{i}") if i % 11 else {"id": i % 9000, "op": "delete"} for i in range(24_000)]
    for partition in (0, 1):
        rig.send(*(event for event in events if event["id"] % 2 == partition), partition=partition)
    assert rig.consume({"shards": 2}).events == len(events)
    oracle = Oracle().apply(events)
    assert (rig.documents(), rig.index.stats().tokens) == (len(oracle.documents), oracle.tokens)
    assert [hit.id for hit in rig.index.search("w5 v23999", 20).hits] == [i for i, _ in oracle.rank("w5 v23999")[:20]]
    assert rig.index.verify().ok


def test_bad_records_are_kept_once_and_tombstones_delete(rig):
    rig.send(put("first", "tea"), *BAD, put("last", "tea"), ("k", {"text": "tea"}), ("k", None), (None, None))
    assert rig.consume() == WriteResult(added=3, deleted=1, rejected=8)
    assert rig.found("tea") == ["first", "last"]
    move_offsets(rig.index, rig.kafka.address, [rig.topic], "earliest")
    rig.consume()
    rejects = rig.index.rejects()
    assert [(r.position, r.value) for r in rejects] == [
        (f"{rig.topic}/0@{offset}", value) for offset, value in [*enumerate(BAD, 1), (11, None)]
    ]
    assert all(reject.reason and reject.format == "json" for reject in rejects)


def change(op, before=None, after=None, lsn=1):
    return {"op": op, "before": before, "after": after, "source": {"connector": "postgresql", "lsn": lsn, "ts_ms": 5}}


def test_a_retry_too_takes_a_debezium_column_named_op_for_data(rig):
    rig.index.handle.ensure()
    rig.send(*(change("c", after={"id": i, name: "tea", "op": "surgery"}) for i, name in enumerate(["text", "body"])))
    assert rig.consume(format="debezium").rejected == 1
    rig.index.rebuild(text_fields=["text", "body"])
    assert rig.cli("rejects", "retry", kafka=False)[0] == 0
    assert rig.found("tea") == ["0", "1"]


def test_debezium_keys_deletes_and_unchanged_columns(rig):
    def wrapped(value):
        return {"schema": {"type": "struct"}, "payload": value}

    row, marker = {"id": 7, "title": "one", "body": "kept", "op": "delete"}, "__debezium_unavailable_value"
    with rig.running({"text_fields": ["title", "body"]}, format="debezium"):
        assert rig.index.settings.op_field == ""
        offset = -1
        for wrap, before in ((lambda value: value, row), (wrapped, None)):
            lsn, key = 10 * (offset + 2), wrap({"id": 7})
            update = change("u", after=row | {"title": "two", "body": marker}, lsn=lsn + 1)
            rig.send((key, wrap(change("c", after=row, lsn=lsn))), (key, wrap(update)))
            rig.reach(offset := offset + 2)
            assert rig.index.get(7) == row | {"title": "two"}
            assert (rig.found("+two +kept"), rig.found(f"one {marker}")) == (["7"], [])
            assert rig.index.search("", 1, filters=["time>=now-1h"]).hits  # Kafka's time, not the source's
            for value in (wrap(change("d", before=before, lsn=lsn + 2)), None):
                rig.send((key, value))
                rig.reach(offset := offset + 1)
                assert rig.documents() == 0


def test_versions_win_across_partitions_and_deletes_outlive_restarts(make_rig):
    rig, settings = make_rig(2), {"version_field": "v"}
    with rig.running(settings):
        for number, order in enumerate([(0, 1, 0), (1, 0, 0), (0, 0, 1)]):
            for partition in order:
                before = rig.offsets()[partition]
                rig.send(put(number, ["old", "new"][partition], v=1 + partition), partition=partition)
                rig.reach(before, partition)
    rig.send(put("x", "old", v=1), put("x", "old", v=1), put("a", "gone", v=1), {"id": "a", "op": "delete", "v": 3})
    rig.send(put("x", "new", v=2), partition=1)
    rig.consume()
    rig.send(put("a", "gone", v=2))
    assert rig.consume() == WriteResult(stale=1)
    assert (rig.found("new"), rig.found("old gone")) == (["0", "1", "2", "x"], [])


def test_the_groups_offsets_are_only_a_mirror(rig, kafka_admin):
    key = TopicPartition(rig.topic, 0)
    rig.send(put("a", "one"), put("a", "two"))
    rig.consume(group=rig.name)
    assert kafka_admin.list_group_offsets(rig.name)[rig.name][key].offset == 2
    kafka_admin.alter_group_offsets(rig.name, {key: OffsetAndMetadata(0)})
    assert rig.consume(group=rig.name).events == 0
    assert (rig.found("two"), rig.documents()) == (["a"], 1)
    assert kafka_admin.list_group_offsets(rig.name)[rig.name][key].offset == 2


def test_aborted_transactions_are_not_indexed_and_are_no_lag(rig):
    producer = rig.producer(**{"transactional.id": rig.name})
    producer.init_transactions(30)
    for word, end in (("ghost", producer.abort_transaction), ("real", producer.commit_transaction)) * 2:
        producer.begin_transaction()
        rig.send(*(put(f"{word}{i}", word) for i in range(5)), producer=producer)
        end(30)
    with Cluster(Connection(rig.kafka.address)) as cluster:
        wait_until(lambda: sum(cluster.ends(cluster.partitions([rig.topic])).values()) == 24, "the last marker")
    assert rig.consume() == WriteResult(added=5, replaced=5)
    assert (len(rig.found("real")), rig.found("ghost")) == (5, [])
    assert lag(rig.index, rig.options()).records == 0


def test_every_codec_in_small_and_large_batches(rig):
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        producer = rig.producer(**{"compression.type": codec, "linger.ms": 1000})
        rig.send(put(codec, f"{codec} " * 200), producer=producer)
        rig.send(*(put(f"{codec}{i}", f"{codec} " * 200) for i in range(9)), producer=producer, headers={"h": "1"})
    assert rig.consume() == WriteResult(added=40)
    assert rig.index.stats(["zstd"]).terms["zstd"].df == 10


def test_plain_text_of_several_topics_with_ids_from_offsets(rig, make_topic):
    other = make_topic()
    rig.send("first line", b"\xff")
    rig.send("second line", topic=other)
    rig.consume({"id_fields": "@offset"}, topics=[rig.topic, other], format="text")
    assert rig.found("line") == sorted([f"{rig.topic}/0@0", f"{other}/0@0"])
    event = decode_reject(rig.index.settings)(rig.index.rejects()[0]._replace(value=b"mended"))
    assert (event.fields, event.fallback_id) == ({"text": "mended"}, f"{rig.topic}/0@1")


def test_registry_records_an_outage_and_a_retry(rig, registry, caplog):  # noqa: F811
    fields = [{"name": "id", "type": "string"}, {"name": "text", "type": "string"}]
    first, second = ({"type": "record", "name": name, "fields": fields} for name in ("First", "Second"))
    rig.send(put("json", "tea"), registry.write(first, put("early", "tea")))
    assert rig.consume().rejected == 1
    assert rig.cli("rejects", "retry", "--schema-registry", registry.url, kafka=False)[0] == 0
    with rig.running(schema_registry=registry.url) as consumer:
        record, registry.failure = registry.write(second, put("late", "tea")), 503
        rig.send(put("before", "tea"), record)
        wait_until(lambda: "HTTP 503" in caplog.text, "the outage to be logged")
        assert rig.offsets() == [3]
        registry.failure = None
        rig.reach(3)
    assert (rig.found("tea"), consumer.result.rejected) == (["before", "early", "json", "late"], 0)


def test_keywords_reach_their_topic_even_after_a_crash(rig, monkeypatch):
    topic = f"{rig.topic}-keywords"
    rig.send(put("a", "the quokka"), put("b", "the wombat"))
    rig.consume(keywords_topic=topic, keywords_count=1)
    rig.send(put("c", "the numbat"), {"id": "b", "op": "delete"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(KeywordPublisher, "publish", lambda *_: 1 / 0)
        rig.consume(keywords_topic=topic)
    assert rig.offsets() == [4]
    assert rig.consume(keywords_topic=topic, keywords_count=1).events == 0
    with Cluster(Connection(rig.kafka.address)) as cluster:
        ((partition, end),) = cluster.ends(cluster.partitions([topic])).items()
        records = [record for some in cluster.read(partition, 0, end) for record in some]
    sent = [(key, value and [each["term"] for each in json.loads(value)["keywords"]]) for _, _, key, value in records]
    assert sent == [(b"a", ["quokka"]), (b"b", ["wombat"]), (b"c", ["numbat"]), (b"b", None)]


def test_documents_expire_on_a_quiet_topic(rig):
    with rig.running({"retain": "1h"}) as consumer:
        rig.send(put("ancient", "tea"), timestamp=times.now_ms() - 7_200_000)
        rig.send(put("old", "tea"), timestamp=times.now_ms() - 3_598_500)
        rig.send(put("new", "tea"))
        rig.reach(2)
        wait_until(lambda: rig.index.status().documents == 1, "the old document to be removed")
    assert rig.found("tea") == ["new"] and consumer.result.expired >= 1


def test_a_new_partition_is_noticed_and_other_members_count_as_caught_up(rig, kafka_admin):
    with rig.running():
        kafka_admin.create_partitions({rig.topic: 2})
        wait_until(lambda: len(rig.offsets()) == 2, "the new partition")
        for partition in (0, 1):
            rig.send(put(partition, "tea"), partition=partition, producer=rig.producer())
        rig.consume()
        assert rig.found("tea") == ["0", "1"]


def test_two_indexes_each_get_the_whole_topic(make_rig, monkeypatch):
    rig = make_rig(2)
    for partition in (0, 1):
        rig.send(put(partition, "tea"), partition=partition)
    with rig.running(group=rig.topic):
        rig.reach(0)
        rig.name += "-second"
        assert rig.consume().added == 2
        monkeypatch.setattr("consumers.kafka.lineage._DEAD_MEMBER_S", 0)
        with pytest.raises(UsageError, match="feeding another index"):
            rig.consume(group=rig.topic)


def test_a_rebuild_and_a_restore_under_a_running_consumer(rig, tmp_path):
    with rig.running():
        rig.send(put("a", "running"))
        rig.reach(0)
        rig.index.backup(tmp_path / "backup")
        rig.index.rebuild(stem="english", shards=2, text_fields=["text", "title"])
        time.sleep(1.3)  # so that it meets the new generation while idle, and not at a commit
        rig.send(put("b", "runs", title="tea"))
        rig.reach(1)
        assert (rig.found("run"), rig.found("tea")) == (["a", "b"], ["b"])
        rig.index.restore(tmp_path / "backup", replace=True)
        rig.reach(1)
        assert (rig.found("run"), rig.found("running runs")) == ([], ["a", "b"])
    assert rig.index.verify().ok


def test_a_consumer_that_was_stopped_first_returns(rig):
    consumer = Consumer(rig.index, rig.options())
    consumer.stop()
    assert consumer.run().events == 0 and not rig.index.exists()


def test_lag_and_moving_offsets(rig):
    now = int(time.time() * 1000)
    for minutes in (30, 20, 10):
        rig.send(put(minutes, "tea"), timestamp=now - 60_000 * minutes)
    rig.index.handle.ensure()
    for to, offset in (("latest", 3), ("now+1h", 3), ("earliest", 0), (2, 2), ("now-25m", 1)):
        assert move_offsets(rig.index, rig.kafka.address, [rig.topic], to)[0].after == offset
    (behind,) = lag(rig.index, rig.kafka.address).partitions
    assert (behind.offset, behind.end, behind.records, behind.seconds // 60) == (1, 3, 2, 20)
    for to, message in ((4, "outside"), ("2027-01-02T03:04", "no zone"), ("soon", "takes earliest")):
        with pytest.raises(UsageError, match=message):
            move_offsets(rig.index, rig.kafka.address, [rig.topic], to)
    rig.consume()
    assert rig.found("tea") == ["10", "20"]
