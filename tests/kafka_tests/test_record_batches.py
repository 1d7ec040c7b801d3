"""The kernel that reads record batches, against kafka-python's own reader."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from consumers.kafka.batches import _WholeBatch, unpack
from indexer.errors import IndexerError

_BYTES = st.none() | st.binary(max_size=20) | st.just(b"x" * 20_000)
_HEADERS = st.lists(st.tuples(st.text("abc"), st.binary(max_size=5)), max_size=2)
_RECORDS = st.lists(st.tuples(st.integers(1, 200), st.integers(0, 2**50), _BYTES, _BYTES, _HEADERS), min_size=1)


def build(records, codec=0):
    builder, offset = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 2**30), 0
    for gap, *rest in records:
        builder.append(offset := offset + gap, *rest)
    return builder.build()


def ours(raw):
    return unpack(SimpleNamespace(topic="t", partition=0, value=(_WholeBatch(raw),)))


@given(_RECORDS, st.integers(0, 4), st.booleans())
def test_it_reads_what_kafka_python_reads(records, codec, broker_sets_times):
    raw = build(records, codec)
    raw[DefaultRecordBatch.ATTRIBUTES_OFFSET + 1] |= 8 * broker_sets_times
    assert ours(raw) == [(r.offset, r.timestamp, r.key, r.value) for r in DefaultRecordBatch(raw)]


@given(_RECORDS, st.integers(57, 120), st.binary(min_size=1, max_size=12))
def test_damage_gives_an_error_or_bytes_of_the_batch(records, place, noise):
    raw = build(records)
    raw[place : place + len(noise)] = noise
    try:
        found = ours(raw)
    except IndexerError as error:
        assert "cannot be read" in str(error)
    else:
        assert all((key or b"") in raw and (value or b"") in raw for _, _, key, value in found)
