import random
from collections import Counter
from datetime import UTC, datetime

import pytest
from scipy.stats import chi2_contingency

from indexer.toolkit import trending
from tests import oracle
from tests.toolkit.material import START, chinese_texts, docstrings, numbered, terms

NOW = START + 3_600


def stream(make, planted, **settings):
    """Real text before and in the window, where 25 further documents have `planted` somewhere."""
    rng = random.Random(2)
    old, new = (docstrings()[a:b] + chinese_texts(b - a, rng) for a, b in ((0, 200), (200, 230)))
    hosts = docstrings()[230:255] if planted.isascii() else chinese_texts(25, rng)
    places = [host.index(" ") if planted.isascii() else rng.randrange(len(host)) for host in hosts]
    burst = numbered([host[:at] + planted + host[at:] for host, at in zip(hosts, places, strict=True)], "b", at=NOW)
    documents = [*numbered(old, "o", at=START), *numbered(new, "n", at=NOW), *burst]
    return make(documents, time_field="at", **settings), [document["id"] for document in burst]


@pytest.mark.parametrize(
    "planted",
    [" quokka ", "台積電", "輝達", "寶可夢", "元宇宙", "愛之味", "庫茲涅佐夫斯卡", "著作權", "貓", "ポケモン"],
)
def test_a_burst_comes_first_once_and_whole_and_leaves(make, planted):
    index, ids = stream(make, planted)
    word, result = planted.strip(), index.trending("15m", NOW)
    first, *others = result.terms
    assert (first.term, first.window_df, first.rest_df) == (word, 25, 0)
    assert (result.window_documents, result.rest_documents, len(others)) == (85, 400, 9)
    assert [each.term for each in others if word in each.term or (each.term in word and not word.isascii())] == []
    index.delete(ids)
    assert word not in terms(index.trending("15m", NOW).terms)


def test_a_repeated_sentence_is_cut_into_its_words(make):
    index, _ = stream(make, "。台積電的股價創下紀錄。")
    assert set(terms(index.trending("15m", NOW, k=4).terms)) == {"台積電", "股價", "創下", "紀錄"}
    assert (
        index.trending("15m", NOW, dictionary=["创下纪录"], stop_words=["台积电", "股價"]).terms[0].term == "創下紀錄"
    )
    assert not set("台積電") & set("".join(terms(index.trending("15m", NOW, k=5, stop_words=["台積電"]).terms)))


def test_a_long_word_is_counted_only_where_it_is_in_one_piece(make):
    index, _ = stream(make, "台積電")
    index.upsert(numbered(["台積，積電", "台积电"], "x", at=START))
    first = index.trending("15m", NOW).terms[0]
    assert (first.term, first.window_df, first.rest_df) == ("台積電", 25, 1)


def test_a_stemmed_burst_is_shown_as_a_word(make):
    index, _ = stream(make, " wallabies ", stem="english")
    assert index.trending("15m", NOW).terms[0].term == "wallabies"


@pytest.mark.parametrize("k", [5, 200])
def test_scores_are_the_g_test_of_every_term(make, monkeypatch, k):
    monkeypatch.setattr(trending, "_FIRST_LOOKUPS", 20)
    texts = docstrings()[:400]
    documents = [{"id": number, "text": text, "at": START + number} for number, text in enumerate(texts)]
    index = make(documents, time_field="at", shards=4)
    inside, outside = (
        Counter(term for text in some for term in set(oracle.index_terms(text)))
        for some in (texts[301:351], texts[:301] + texts[351:])
    )
    score = {
        (a, b): chi2_contingency([[a, 50 - a], [b, 350 - b]], correction=False, lambda_="log-likelihood").statistic
        for a, b in {(a, outside[term]) for term, a in inside.items()}
    }
    rising = [(term, a, outside[term]) for term, a in inside.items() if a * 350 > outside[term] * 50]
    found = index.trending("50s", datetime.fromtimestamp(START + 350, UTC), k).terms
    assert [each.score for each in found] == pytest.approx(
        sorted((score[a, b] for _, a, b in rising), reverse=True)[:k]
    )
    for each in found:
        assert (each.term, each.window_df, each.rest_df) in rising
        assert each.score == pytest.approx(score[each.window_df, each.rest_df])


def test_filters_narrow_both_sides_and_tags_are_no_terms(make):
    old = [*numbered(["otter"] * 4, "a", at=START, lang="red"), *numbered(["heron"] * 9, "b", at=START, lang="blue")]
    new = [{"id": "n", "text": "heron", "at": NOW, "lang": ["red", "fresh"]}]
    index = make(old + new, time_field="at", tag_fields=["lang"])
    assert [(each.term, each.rest_df) for each in index.trending("1m", NOW).terms] == [("heron", 9)]
    assert [(each.term, each.rest_df) for each in index.trending("1m", NOW, filters=["lang=red"]).terms] == [
        ("heron", 0)
    ]


def test_a_window_with_nothing_to_compare_says_why(make):
    index = make(numbered(["heron"], at=START), time_field="at")
    assert "The newest is from 2023-11-14T22:13:20.000Z" in index.trending().notes[0]
    result = index.trending("1h", "2023-11-14T22:30:00")
    assert (result.terms, result.start, result.end) == ([], "2023-11-14T21:30:00.000Z", "2023-11-14T22:30:00.000Z")
    assert "UTC" in result.notes[0]
    assert "Every document" in result.notes[1]
