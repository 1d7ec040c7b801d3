"""What holds for every feature: shards, retention, empty indexes and bad input."""

import random

import pandas
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from indexer import Index, as_json, limits, times
from indexer.errors import DocumentNotFoundError, LimitError, UsageError
from tests.toolkit.material import START, chinese_texts, docstrings, numbered


def answers(index, ids, at):
    matrix = index.matrix("bm25")
    return {
        "keywords": index.keywords_many(ids),
        "similar": [index.similar(doc_id).hits for doc_id in ids],
        "suggest": [index.suggest(typed) for typed in ("r", "no", "the valu", "retrun", "電", "臺灣", "quo")],
        "trending": index.trending("2m", at, 20),
        "vectors": index.vectors(["a quokka note 颱風"]).plain(),
        "matrix": (matrix.ids, matrix.plain()),
    }


def test_one_shard_equals_three(churned):
    one, three, live = churned
    found = answers(one, list(live)[::25], START + 660)
    assert found == answers(three, list(live)[::25], START + 660)
    assert found["trending"].terms
    assert "\\x01" not in repr(as_json(found))


def test_samples_do_not_depend_on_shards(make):
    texts = docstrings()[:300] + chinese_texts(400, random.Random(3))
    random.Random(4).shuffle(texts)
    documents = [{**each, "at": START + number} for number, each in enumerate(numbered(texts))]
    one, three = (make(documents, shards=shards, stem="english", time_field="at") for shards in (1, 3))
    assert answers(one, ["d1", "d2"], START + 500) == answers(three, ["d1", "d2"], START + 500)


def test_expired_documents_count_nowhere_even_before_a_sweep(make, redis_url, monkeypatch):
    now = times.now_ms() // 1000
    kept = [*numbered(docstrings()[:60], "k", at=now - 600), *numbered(docstrings()[60:80], "n", at=now)]
    expiring = numbered([f"quokka 臺灣 {text}" for text in docstrings()[:30]], "x", at=now - 3_000)
    writer, fresh = make(kept + expiring, time_field="at", retain="1h"), make(kept, time_field="at")
    writer.handle.current().close(settle=True)  # so that nothing sweeps
    with Index.open(redis_url, writer.name) as index:
        assert answers(index, ["k0", "n0"], now) != answers(fresh, ["k0", "n0"], now)
        monkeypatch.setattr(times, "now_ms", lambda: (now + 1_200) * 1000)
        assert answers(index, ["k0", "n0"], now) == answers(fresh, ["k0", "n0"], now)
        assert index.handle.current().mirror.stored().documents == 110
        with pytest.raises(DocumentNotFoundError):
            index.keywords("x0")


@pytest.mark.parametrize("texts", [[], ["", "?"]])
def test_an_index_without_terms_answers_with_nothing(tmp_path, texts):
    with Index.create(tmp_path / "store", time_field="at") as index:
        index.upsert({**each, "at": START + 3_600 * number} for number, each in enumerate(numbered(texts)))
        assert index.similar(text="heron").hits == index.trending(at=START).terms == []
        assert index.suggest("heron").suggestions == index.suggest("颱").suggestions == []
        assert index.keywords(text="heron").keywords[0].idf == pytest.approx(0.30103 if texts else 0, abs=1e-5)
        assert index.keywords_many([]) == index.vectors([]).plain().vectors == []
        exported = index.export(tmp_path / "empty.npz")
        assert (exported.documents, exported.terms) == (len(texts), 0)


@given(st.text() | st.text("台積電颱風著的了乾々コー서ั่กaé'.+#1 ，\0ßİ㎏\u0301\U00020bb7", max_size=12))
@example("\ud800 return")
def test_any_text_is_answered(churned, text):
    index = churned[0]
    folded = index.handle.current().analyzer.fold
    for keyword in index.keywords(text=text, dictionary=[text[:3]], stop_words=[text[-2:]]).keywords:
        assert folded(keyword.term) in folded(text)
    assert all(each.df > 0 and each.text.endswith(each.term) for each in index.suggest(text).suggestions)
    assert all(0 < hit.score <= 1 for hit in index.similar(text=text).hits)
    assert set(index.vectors([text]).row(0)) == set(index.analyze(text))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda index: index.keywords("absent"), DocumentNotFoundError, "'absent'"),
        (lambda index: index.keywords_many(["d1", "d650"]), DocumentNotFoundError, "'d650'"),
        (lambda index: index.similar("absent"), DocumentNotFoundError, "'absent'"),
        (lambda index: index.keywords(), UsageError, "either"),
        (lambda index: index.similar("d1", text="both"), UsageError, "either"),
        (lambda index: index.keywords_many("d1"), UsageError, "in a list"),
        (lambda index: index.vectors([None]), UsageError, "must be text"),
        (lambda index: index.vectors(pandas.DataFrame({"text": ["a"]})), UsageError, "Select the column"),
        (lambda index: index.matrix("bm26"), UsageError, "sklearn"),
        (lambda index: index.keywords(text="a", scoring="sklearn"), UsageError, "Unknown scoring"),
        (lambda index: index.similar("d1", filters=["lang=zh"]), UsageError, "does not declare"),
        (lambda index: index.trending("soon"), UsageError, "not a duration"),
        (lambda index: index.trending("400000w"), UsageError, "years 1 to 9999"),
        (lambda index: index.vectorizer(min_df=0.5).fit(None), UsageError, "min_df"),
        (lambda index: index.keywords(text="颱" * (limits.DOCUMENT_BYTES // 3 + 1)), LimitError, "16 MiB"),
        (lambda index: index.suggest("a" * (limits.QUERY_CHARACTERS + 1)), LimitError, "characters"),
        (lambda index: index.suggest("a", dictionary=["字" * 65]), LimitError, "64 characters"),
        (lambda index: index.trending(k=limits.HITS + 1), LimitError, "k must"),
    ],
)
def test_a_wrong_call_names_its_cause(english, call, error, message):
    with pytest.raises(error, match=message):
        call(english[0])


def test_a_text_may_have_more_terms_than_one_call_to_redis_takes(english):
    index, texts = english
    text = " ".join(f"w{number}" for number in range(45_000)) + f" {texts[5]}" * 50
    assert index.similar(text=text, k=1).hits[0].id == "d5"
    assert index.keywords(text=text, k=1).keywords[0].term == index.keywords("d5", k=1).keywords[0].term
