"""The segment decoder, the merge policy and the local cache."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer.analysis.analyzer import Analyzer
from indexer.errors import DamagedIndexError
from indexer.mirror.view import Part, View
from indexer.native.strings import Strings
from indexer.query.execution import Execution
from indexer.query.filters import RangeFilter
from indexer.query.parser import parse
from indexer.query.plan import make_plan
from indexer.scoring import SCORINGS
from indexer.segment import codec
from indexer.segment.inverted import Inverted
from indexer.segment.segment import MAX_DOCUMENTS, Segment
from indexer.store.manifest import Entry
from indexer.write import policy
from tests.core import support
from tests.core.support import put

ANALYZER = Analyzer("")


def sample():
    tokens = ANALYZER.analyze([b"one two two", b"", b"two three"])
    return codec.encode(Segment(Strings.of([b"a", b"b", b"c"]), tokens, np.arange(3), np.array([[5.0, 6, np.nan]])))


def search_if_it_decodes(blob):
    """What decodes must keep every invariant that the kernels rely on, and be searchable."""
    try:
        segment = codec.decode(blob, 1)
    except DamagedIndexError as error:
        assert "restore a backup" in str(error)
        return False
    tokens = segment.tokens
    assert len(segment.ids) == len(tokens.lengths) == len(tokens.starts) - 1 == segment.columns.shape[1]
    assert tokens.starts[-1] == len(tokens.stream)
    assert (np.diff(tokens.starts) >= 0).all() and (tokens.stream < len(tokens.terms)).all()
    assert all(0 < len(doc_id.decode()) <= 512 for doc_id in segment.ids.tolist())
    if len(segment):
        view = View([Part(Entry(1, b"", None, b""), Inverted.of(segment))])
        plan = make_plan(ANALYZER, parse('one t* -"two three"'), [RangeFilter(0, 0, 9)], False)
        assert len(Execution(plan, view).top(3, SCORINGS["bm25"], len(segment), 5)[0]) <= len(segment)
    return True


def test_a_segment_round_trips():
    segment = codec.decode(sample(), 1)
    assert segment.ids.tolist() == [b"a", b"b", b"c"]
    assert (segment.tokens.stream.tolist(), segment.tokens.lengths.tolist()) == ([0, 1, 1, 1, 2], [3, 0, 2])
    assert search_if_it_decodes(sample())


@given(st.binary(max_size=80))
def test_arbitrary_bytes_are_refused(blob):
    assert not search_if_it_decodes(blob)
    with pytest.raises(DamagedIndexError):
        codec.decode_kills(blob)


def test_every_flipped_bit_is_noticed_or_changes_nothing():
    blob = sample()
    for bit in range(8 * len(blob)):
        damaged = bytearray(blob)
        damaged[bit // 8] ^= 1 << bit % 8
        if search_if_it_decodes(bytes(damaged)):
            assert zstandard.decompress(bytes(damaged)) == zstandard.decompress(blob)


@settings(max_examples=1000)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 2), st.binary(max_size=2)), max_size=3))
def test_any_payload_under_a_good_checksum_is_refused_or_safe(edits):
    payload = bytearray(zstandard.decompress(sample()))
    for place, size, replacement in edits:
        payload[place % len(payload) : place % len(payload) + size] = replacement
    search_if_it_decodes(zstandard.ZstdCompressor(write_checksum=True).compress(bytes(payload)))


def test_an_oversized_id_never_reaches_a_kernel():
    segment = Segment(Strings.of([b"x" * 5000]), ANALYZER.analyze([b"one"]), np.arange(1), np.zeros((1, 1)))
    assert not search_if_it_decodes(codec.encode(segment))


@pytest.mark.parametrize("sizes", [[1], [5_000], [1, 1, 1, 40, 9_000]])
def test_the_policy_keeps_few_segments_and_rewrites_little(sizes):
    rng, segments, added, rewritten = random.Random(3), [], 0, 0
    for _ in range(1_500 if max(sizes) < 100 else 200):
        segments.append(size := rng.choice(sizes))
        added += size
        while places := policy.choose([policy.Candidate(n, 0, 27 * n, 0, 0) for n in segments]):
            segments[places.start : places.stop] = [total := sum(segments[places.start : places.stop])]
            rewritten += total
        assert max(segments) <= MAX_DOCUMENTS
        assert len(segments) <= 28 + 2 * added // MAX_DOCUMENTS
    assert rewritten <= 5 * added


def test_a_damaged_or_unwritable_cache_changes_no_answer(opener, tmp_path, monkeypatch):
    monkeypatch.setenv("INDEXER_CACHE", str(tmp_path / "cache"))
    writer = opener(tmp_path)
    writer.upsert([put(i, f"common w{i % 50} " * 30) for i in range(1000)])
    expected = support.scored(writer.search("w7 common"))
    (file,) = [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
    assert Path(os.environ["INDEXER_CACHE"], "segments").stat().st_mode & 0o077 == 0
    file.unlink()
    file.write_bytes(b"\xff" * 10_000)
    assert support.scored(opener(tmp_path).search("w7 common")) == expected
    writer.delete(range(1000))
    writer.tidy(), writer.search("w7")
    assert not file.exists()
    monkeypatch.setenv("INDEXER_CACHE", str(tmp_path / "store.sqlite3" / "not a folder"))
    writer.upsert([put(i, f"common w{i % 50} " * 30) for i in range(1000)])
    assert support.scored(opener(tmp_path).search("w7 common")) == expected
