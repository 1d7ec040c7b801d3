import math

import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.similar_recall import similar_recall
from indexer.generation import Generation
from indexer.scoring import SCORINGS
from indexer.toolkit import similar
from tests.toolkit.material import docstrings, numbered, reference_weights, whole_text


def cosine(one, other):
    dot = sum(weight * other.get(term, 0) for term, weight in one.items())
    return dot and dot / math.hypot(*one.values()) / math.hypot(*other.values())


def assert_best(hits, cosines, k=10):
    expected = sorted((-round(score, 10), doc_id) for doc_id, score in cosines.items() if score > 0)[:k]
    assert [hit.id for hit in hits] == [doc_id for _, doc_id in expected]
    assert [hit.score for hit in hits] == pytest.approx([-score for score, _ in expected], abs=1e-9)


@pytest.mark.parametrize("scoring", SCORINGS)
def test_similar_equals_the_cosine_with_every_document(english, scoring):
    index, texts = english
    weights = reference_weights(scoring, texts)
    vectors = {f"d{number}": weights(text) for number, text in enumerate(texts)}
    for doc_id in list(vectors)[::50]:
        cosines = {other: cosine(vectors[doc_id], vector) for other, vector in vectors.items() if other != doc_id}
        assert_best(index.similar(doc_id, weighting=scoring).hits, cosines)
    text = "open the quokka file for reading"
    cosines = {other: cosine(weights(text), vector) for other, vector in vectors.items()}
    assert_best(index.similar(text=text, k=25, weighting=scoring).hits, cosines, 25)


def test_filters_choose_documents_and_change_no_cosine(churned):
    _, index, live = churned
    refitted, text = TfidfVectorizer(analyzer=index.analyze), "a note on the quokka 颱風 return value"
    matrix = refitted.fit_transform(map(whole_text, live.values()))
    cosines = dict(zip(live, (matrix @ refitted.transform([text]).T).toarray().ravel(), strict=True))
    assert_best(index.similar(text=text, weighting="sklearn").hits, cosines)
    hits = index.similar(text=text, weighting="sklearn", filters=["lang=red"], documents=True).hits
    assert_best(hits, {doc_id: score for doc_id, score in cosines.items() if live[doc_id]["lang"] == "red"})
    assert [hit.document for hit in hits] == [live[hit.id] for hit in hits]


def test_many_copies_tie_in_id_order_without_the_document_itself(make):
    index = make([*numbered(["grey heron"] * 300), {"id": "other", "text": "otter"}], shards=3)
    assert [(hit.id, hit.score) for hit in index.similar("d1", k=3).hits] == [("d0", 1), ("d10", 1), ("d100", 1)]
    assert index.similar("other").hits == []


def test_scores_stay_exact_while_the_index_moves(make):
    texts = docstrings()
    index = make(numbered(texts[:400]))
    index.similar("d0")
    for step in range(4):
        index.upsert(numbered(texts[400 + 8 * step : 408 + 8 * step], f"s{step}-"))
        index.delete([f"d{step}"])
        measured = similar_recall(index, queries=15)
        assert measured.recall == 1
        assert measured.worst_score_error < 1e-9


def test_kept_norms_are_replaced_once_the_idf_has_moved_far(make):
    """At first `flood` is rare and makes the target long. Once it is everywhere, the target is the nearest."""
    rivals = numbered(f"heron reed{number % 10}" for number in range(100))
    index = make([*rivals, *numbered(["otter"] * 100, "o"), {"id": "target", "text": "heron" + " flood" * 3}])
    assert index.similar(text="heron", k=1).hits[0].id != "target"
    index.upsert(numbered(["flood"] * 2_000, "f"))
    assert index.similar(text="heron", k=1).hits[0].id == "target"


def test_the_recall_measure_notices_too_few_candidates(english, monkeypatch):
    monkeypatch.setattr(similar, "_SPARE_CANDIDATES", -16)
    assert similar_recall(english[0], queries=20).recall < 0.7


def test_a_document_replaced_after_ranking_is_not_returned(make, monkeypatch):
    index = make(numbered(["heron reed", "heron pond", "otter"], lang="open"), tag_fields=["lang"])
    records, pending = Generation.records, [{"id": "d0", "text": "heron reed", "lang": "closed"}]

    def write_first(generation, ids):
        if pending:
            index.upsert([pending.pop()])
        return records(generation, ids)

    monkeypatch.setattr(Generation, "records", write_first)
    assert [hit.id for hit in index.similar(text="heron", filters=["lang=open"], documents=True).hits] == ["d1"]
