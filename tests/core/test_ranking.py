"""Pruning must never change an answer. Each trap is a corpus on which a careless bound gives a wrong one."""

import random

import pytest

from tests.core import support
from tests.core.machine import SCORINGS
from tests.core.support import ids, put, remove, scored
from tests.oracle import Oracle


def both(make, documents):
    index = make(documents)
    support.merge(index)
    return index, Oracle().apply(documents)


@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize("length", [3, 7, 25, 41])
def test_ties_are_settled_by_id_across_windows_though_float32_rounds_the_maxima_down(make, scoring, length):
    documents = [put(f"{999 - i}", "fog" + " pad" * (length - 1)) for i in range(300)] + [put("x", "sun")] * 1
    index, oracle = both(make, [*documents, put("y", "sun"), put("z", "sun")])
    assert scored(index.search("fog", 5, scoring=scoring)) == oracle.rank("fog", scoring)[:5]


@pytest.mark.parametrize("scoring", SCORINGS)
def test_a_term_in_every_document_still_matches_them_all(make, scoring):
    index, oracle = both(make, [put(f"{999 - i}", "fog" + " sun" * (i == 250)) for i in range(300)])
    assert scored(index.search("fog sun", 4, scoring=scoring)) == oracle.rank("fog sun", scoring)[:4]
    assert len(index.search("fog", 1000, scoring=scoring).hits) == 300


def test_weak_matches_fill_the_page_when_there_are_fewer_than_k_strong_ones(make):
    documents = [put("best", "rare")] + [
        put(f"d{i}", "pad " * 9 + ("rare" if i % 100 == 0 else "")) for i in range(400)
    ]
    assert ids(both(make, documents)[0].search("rare")) == ["best", "d0", "d100", "d200", "d300"]


def test_hits_far_below_the_best_are_found_in_order_on_every_page(make):
    documents = [put(f"d{i}", "fog" + " pad" * (i * 37 % 400)) for i in range(400)] + [put("x", "sun")]
    index, oracle = both(make, documents)
    found, cursor = [], None
    for _ in range(4):
        result = index.search("fog", 100, cursor=cursor)
        found, cursor = found + scored(result), result.cursor
    assert found == oracle.rank("fog")


def test_when_every_score_is_0_the_least_ids_are_found_wherever_they_lie(make):
    rng = random.Random(5)
    documents = [put(f"{rng.getrandbits(40):x}", "fog" + " pad" * rng.randrange(9)) for _ in range(2000)]
    index, _ = both(make, documents)
    least = sorted(document["id"] for document in documents)
    index.delete(least[:3])
    assert ids(index.search("fog")) == ids(index.search("-sun")) == least[3:13]


def test_what_is_both_required_and_excluded_matches_nothing(make):
    index = make([put("a", "fog sun", lang="en"), put("b", "fog sun"), put("c", "sun")], tag_fields="lang")
    for result in (
        index.search("sun +fog -fog", count=True),
        index.search("sun", filters=["lang=en", "lang!=en"], count=True),
    ):
        assert (result.hits, result.total) == ([], 0)


def test_scores_are_summed_in_query_order(make):
    rng = random.Random(1)
    index, oracle = both(make, [put(i, " ".join(rng.choices("abcdefg", k=rng.randint(1, 13)))) for i in range(200)])
    forwards, backwards = (scored(index.search(query, 200)) for query in ("a b c d e a", "a e d c b a"))
    assert (forwards, backwards) == (oracle.rank("a b c d e a")[:200], oracle.rank("a e d c b a")[:200])
    assert dict(forwards) != dict(backwards)


@pytest.fixture(scope="module")
def streamed(tmp_path_factory):
    """Zipf-like text as a stream leaves it: merged and fresh segments, with dead documents in both."""
    from indexer import Index

    rng, oracle = random.Random(2), Oracle()
    vocabulary, weights = [f"w{i}" for i in range(400)], [1 / (1 + i) for i in range(400)]
    with Index.open(tmp_path_factory.mktemp("streamed"), number_fields="n", tag_fields="tag") as index:
        for size in [1000] * 8 + [300] * 3:
            batch = [
                put(doc_id, " ".join(rng.choices(vocabulary, weights, k=rng.randint(0, 25))), n=n, tag=n % 40)
                if rng.random() < 0.9
                else remove(doc_id)
                for doc_id, n in ((rng.randrange(12_000), rng.randrange(1000)) for _ in range(size))
            ]
            index.upsert(batch)
            if size == 1000:
                index.tidy()
                support.merge(index)
            oracle.apply(batch)
        index.search("w0")
        assert max(len(part.inverted) for part in index.handle.current().mirror.state.view.parts) > 64 * 64
        yield index, oracle, lambda size: rng.choices(vocabulary, weights, k=size)


@pytest.mark.parametrize("scoring", SCORINGS)
def test_top_k_equals_exhaustive_scoring(streamed, scoring):
    index, oracle, draw = streamed
    for size in (1, 1, 2, 3, 3, 8, 8, 60, 410):
        expected = oracle.rank(query := " ".join(draw(size)), scoring)
        for k in (1, 10, 100):
            assert scored(index.search(query, k, scoring=scoring)) == expected[:k]


@pytest.mark.parametrize(
    ("expression", "keep"),
    [
        ("n<500", lambda fields: fields["n"] < 500),
        ("n>=990", lambda fields: fields["n"] >= 990),
        ("n=77", lambda fields: fields["n"] == 77),
        ("tag=7", lambda fields: fields["tag"] == 7),
        ("tag!=7", lambda fields: fields["tag"] != 7),
    ],
)
def test_operators_and_filters_equal_exhaustive_scoring(streamed, expression, keep):
    index, oracle, draw = streamed
    a, b, c = draw(3)
    for query, clauses in [
        ("", []),
        (f"{a} {b} -{c}", [("", a), ("", b), ("-", c)]),
        (f"+{a} +{b} w1*", [("+", a), ("+", b), ("", "w1*")]),
        (f'"w0 w1" {c}', [("+", "w0 w1"), ("", c)]),
    ]:
        expected = oracle.rank(clauses, "bm25", keep)
        result = index.search(query, filters=[expression], scoring="bm25", count=True)
        assert (scored(result), result.total) == (expected[:10], len(expected))


def test_a_full_segment_reaches_its_last_document(make, monkeypatch):
    support.without_background_work(monkeypatch)
    index = make([put(i, "x y" if i < 2**16 - 1 else "x y last") for i in range(2**16)])
    support.merge(index)
    assert index.status().segments == 1
    assert ids(index.search("last")) == [str(2**16 - 1)]
    assert index.search("x", count=True).total == 2**16
