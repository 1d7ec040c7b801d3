import base64

import orjson
import pytest

from consumers.formats import UNAVAILABLE_MARKER, TruncateError, decoder
from indexer.errors import BadRecordError

ROW = {"id": 7, "text": "tea"}
POSTGRES = {"connector": "postgresql", "table": "posts", "ts_ms": 1700, "lsn": 100}


def decode(value, key=None, wrapped=False, **options):
    def encode(part):
        return part and orjson.dumps({"schema": {"type": "struct"}, "payload": part} if wrapped else part)

    return decoder("debezium", text_field="text", **options)(encode(key), encode(value))


def change(op, after=ROW, before=None, source=POSTGRES):
    return {"op": op, "before": before, "after": after, "source": source, "ts_ms": 9999}


@pytest.mark.parametrize("wrapped", [False, True])
def test_create_delete_and_tombstone(wrapped):
    values = [change("c"), change("d", None, ROW), change("d", None), None]
    events = [decode(value, {"id": 7}, wrapped) for value in values]
    assert [(e.fields, e.delete) for e in events] == [(ROW, False), (ROW, True), (None, True), (None, True)]
    assert all(event.key == {"id": 7} for event in events)
    assert events[0].timestamp_ms == 1700


@pytest.mark.parametrize(
    ("value", "cause"), [(change("d", None), "no key"), (change("u", None), "after"), (change("x"), "'x'")]
)
def test_an_incomplete_event_is_rejected(value, cause):
    with pytest.raises(BadRecordError, match=cause):
        decode(value)


RAW = UNAVAILABLE_MARKER.encode()


@pytest.mark.parametrize(
    "marker", [UNAVAILABLE_MARKER, base64.b64encode(RAW).decode(), [UNAVAILABLE_MARKER], list(RAW)]
)
def test_an_unchanged_column_is_not_indexed(marker):
    event = decode(change("u", {**ROW, "body": marker}))
    assert (event.fields, event.unchanged) == (ROW, ("body",))


@pytest.mark.parametrize(
    ("connector", "earlier", "later"),
    [
        ("postgresql", {"lsn": 9}, {"lsn": 10}),
        ("postgresql", {"lsn": 101, "sequence": '["50","101"]'}, {"lsn": 100, "sequence": '["102","100"]'}),
        ("postgresql", {"lsn": 60, "sequence": '[null,"60"]'}, {"lsn": 80, "sequence": '["70","80"]'}),
        ("mysql", {"file": "bin.999999", "pos": 900}, {"file": "bin.1000000", "pos": 4}),
        ("mariadb", {"file": "bin.000001", "pos": 4}, {"file": "bin.000001", "pos": 90}),
        ("sqlserver", {"commit_lsn": "00000027:00000ac0:0007"}, {"commit_lsn": "00000028:00000001:0001"}),
        ("oracle", {"scn": "8", "commit_scn": "9"}, {"scn": "7", "commit_scn": "10"}),
        ("mongodb", {"ts_ms": 1000, "ord": 9}, {"ts_ms": 2000, "ord": 1}),
    ],
)
def test_versions_follow_the_log(connector, earlier, later):
    first, second = (decode(change("u", source={"connector": connector, **at})) for at in (earlier, later))
    assert first.version < second.version < 2**128


def test_a_snapshot_row_has_no_version():
    event = decode(change("r"))
    assert (event.fields, event.version) == (ROW, None)


def test_flattened_rows():
    event = decode({**ROW, "__op": "u", "__deleted": "false", "__lsn": 100, "__source_ts_ms": 1700})
    assert (event.delete, event.timestamp_ms, event.version) == (False, 1700, decode(change("u")).version)
    assert decode({**ROW, "__deleted": "true"}).delete and decode({**ROW, "__op": "d"}).delete
    assert decode({**ROW, "op": "c", "source": "web"}).fields == {**ROW, "op": "c", "source": "web"}


@pytest.mark.parametrize(
    "value",
    [
        {"ts_ms": 5},
        {"source": POSTGRES, "databaseName": "shop", "ddl": "ALTER TABLE posts"},
        {"status": "BEGIN", "id": "571", "event_count": None},
        {"op": "m", "source": POSTGRES, "message": {}},
    ],
)
def test_bookkeeping_is_skipped(value):
    assert decode(value) is None


def test_truncate_stops_unless_ignored():
    value = {"op": "t", "source": POSTGRES}
    with pytest.raises(TruncateError, match=r"'posts'.*--on-truncate ignore") as caught:
        decode(value)
    assert not isinstance(caught.value, BadRecordError)
    assert decode(value, on_truncate="ignore") is None


def test_mongodb_documents_and_keys_give_one_id():
    key, source = {"id": '{"$oid": "5f1a"}'}, {"connector": "mongodb"}
    after = '{"_id": {"$oid": "5f1a"}, "n": {"$numberLong": "3"}, "at": {"$date": 0}}'
    created = decode(change("c", after, source=source), key)
    assert created.fields == {"_id": "5f1a", "n": 3, "at": "1970-01-01T00:00:00+00:00"}
    assert created.key == decode(change("d", None, source=source), key).key == decode(None, key).key == "5f1a"
