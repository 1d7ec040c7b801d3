import gzip

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from consumers.formats import FORMATS, decoder
from indexer.errors import BadRecordError, UsageError
from indexer.event import Event

decode = decoder("json", text_field="text")


@pytest.mark.parametrize(
    ("raw", "key"),
    [
        ("颱".encode(), "颱"),
        (b"007", "007"),
        (b'"a"', "a"),
        (b"{not-json}", "{not-json}"),
        (b'{"id":7}', {"id": 7}),
        (b'{"schema":{"type":"struct"},"payload":{"id":7}}', {"id": 7}),
    ],
)
def test_a_key_is_the_same_on_a_value_and_on_its_tombstone(raw, key):
    assert decode(raw, b'{"text":"x"}') == Event({"text": "x"}, key)
    assert decode(raw, None) == Event(None, key, delete=True)


@pytest.mark.parametrize("raw", [None, b"", b"\xff", (7).to_bytes(4), (7).to_bytes(8)])
def test_a_missing_or_binary_key_matters_only_to_a_tombstone(raw):
    assert decode(raw, b'{"id":1}') == Event({"id": 1})
    with pytest.raises(BadRecordError, match=r"key|--schema-registry"):
        decode(raw, None)


def test_wrappers_and_byte_order_marks_are_removed_but_a_payload_field_is_data():
    assert decode(None, b'\xef\xbb\xbf{"schema":{},"payload":{"id":1}}').fields == {"id": 1}
    assert decode(b"a", b'{"schema":null,"payload":null}').delete
    assert decode(None, b'{"schema":"v1","payload":"x"}').fields == {"schema": "v1", "payload": "x"}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (b'{"id":', "not valid JSON"),
        (b"[]", "an array"),
        (b"null", "null"),
        (b"[" * 5000, "not valid JSON"),
        (b"hello", "--format text"),
        (b"\0\0\0\0\x07abc", "--schema-registry"),
        (b"\x0a\x02a1\x12\x03tea", "Protobuf"),
        (b"Obj\x01\x04", "Avro container"),
        (b"\x81\xa2id\x01", "MessagePack"),
        (b"\xac\xed\x00\x05", "Java serialization"),
        (b"<?xml version='1.0'?><a/>", "XML"),
        (gzip.compress(b"{}"), "gzip"),
    ],
    ids=range(12),
)
def test_the_reason_names_the_cause(value, cause):
    with pytest.raises(BadRecordError, match=cause):
        decode(b"a", value)


def test_text_goes_under_the_text_field():
    text = decoder("text", text_field="post.body")
    assert text(b"a", "<b>颱風".encode()) == Event({"post": {"body": "<b>颱風"}}, "a")
    assert text(b"a", None).delete
    with pytest.raises(BadRecordError, match="UTF-8"):
        text(b"a", "颱風".encode("big5"))


def test_wrong_options_are_named():
    with pytest.raises(UsageError, match="--format"):
        decoder("avro", text_field="text")
    with pytest.raises(UsageError, match="--on-truncate"):
        decoder("debezium", text_field="text", on_truncate="drop")


NAMES = st.sampled_from(["op", "before", "after", "source", "schema", "payload", "id", "__op", "__lsn", "$date"])
WORDS = st.sampled_from(["c", "d", "t", "{}", '{"$oid":1}', "²", "bin.1", '["1"]'])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2**64 - 1) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=6,
)
SOURCES = st.fixed_dictionaries(
    {"connector": st.sampled_from(["postgresql", "mysql", "sqlserver", "oracle", "mongodb", []])},
    optional=dict.fromkeys(["lsn", "sequence", "file", "pos", "commit_lsn", "scn", "ord", "ts_ms"], VALUES),
)
ENVELOPES = st.fixed_dictionaries({"op": st.sampled_from("cud"), "after": VALUES, "source": SOURCES})
BYTES = st.none() | st.binary() | (VALUES | ENVELOPES).map(orjson.dumps)


@pytest.mark.parametrize("format", FORMATS)
@settings(derandomize=True, max_examples=200)
@given(BYTES, BYTES)
def test_arbitrary_bytes_give_an_event_or_a_bad_record(format, key, value):
    try:
        event = decoder(format, text_field="text", on_truncate="ignore")(key, value)
    except BadRecordError as error:
        assert str(error).endswith(".")
    else:
        assert event is None or isinstance(event.fields, dict) or (event.delete and event.key is not None)
        assert event is None or 0 <= (event.version or 0) < 2**128
