import string
from collections import Counter

import pytest

from tests import oracle
from tests.toolkit.material import CHINESE, numbered, terms


def pairs(result):
    return [(each.term, each.df) for each in result.suggestions]


def test_completions_are_the_commonest_live_terms(english):
    index, texts = english
    df = Counter(term for text in texts for term in set(oracle.index_terms(text)))
    ranked = sorted(df.items(), key=lambda item: (-item[1], item[0]))
    prefixes = {*string.ascii_lowercase, *(term[:size] for term, _ in ranked[::25] for size in (2, 4, 5, 7))}
    for prefix in prefixes:
        for k in (1, 3, 10):
            assert pairs(index.suggest(prefix, k)) == [item for item in ranked if item[0].startswith(prefix)][:k]


def test_a_prefix_may_end_inside_a_term_with_punctuation(make):
    index = make(numbered(["don't done v3.11 v30 c++ cat"]))
    completed = [terms(index.suggest(typed).suggestions) for typed in ("don’", "v3.", "c+", "cat.")]
    assert completed == [["don't"], ["v3.11"], ["c++"], ["cat"]]


def test_a_replaced_or_deleted_word_is_gone_at_once(make):
    index = make([{"id": "a", "text": "quokka 台積電"}, {"id": "b", "text": "積極"}])
    assert (pairs(index.suggest("quo")), pairs(index.suggest("台積"))) == ([("quokka", 1)], [("台積電", 1)])
    index.upsert([{"id": "a", "text": "wombat"}])
    assert [pairs(index.suggest(each)) for each in ("quo", "quokkas", "台積", "wom")] == [[], [], [], [("wombat", 1)]]
    index.delete(["a"])
    assert pairs(index.suggest("wom")) == pairs(index.suggest("wombat")) == []
    assert [each.df for each in index.stats(["quokka", "wombat"]).terms.values()] == [0, 0]


def test_only_the_last_word_is_completed(make):
    index = make(numbered(["grey heron", "green herring", "herring", "颱風警報"]))
    assert [each.text for each in index.suggest("Gre  HER").suggestions] == ["Gre  herring", "Gre  heron"]
    assert terms(index.suggest("her", 1, stop_words=["Herring"]).suggestions) == ["heron"]
    assert [each.text for each in index.suggest("grey 颱風警").suggestions] == ["grey 颱風警報"]
    assert pairs(index.suggest("")) == pairs(index.suggest(" ?")) == []


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("recieve", [("receive", 1), ("relieve", 1)]),
        ("xeceive", [("receive", 1)]),
        ("eceive", [("receive", 1)]),
        ("conecton", [("connection", 2)]),
        ("cnnxctxon", []),
        ("cafe", [("café", 1)]),
        ("превет", [("привет", 1)]),
        ("receive", [("receive", 0)]),
    ],
)
def test_a_word_that_matches_nothing_gets_near_spellings(make, typed, expected):
    index = make(numbered(["receive relieve", "receive connection", "café привет"]))
    assert [(each.term, each.edits) for each in index.suggest(typed).suggestions] == expected


def test_chinese_completions_are_whole_words_with_exact_counts(make):
    index = make(numbered([*CHINESE, "電影院", "博物學，動物館"]))
    assert pairs(index.suggest("电")) == [("電影", 2), ("電力公司", 1), ("電影院", 1), ("電腦", 1)]
    assert pairs(index.suggest("台湾")) == [("臺灣", 2)]
    assert ("博物館", 1) in pairs(index.suggest("博"))
    assert pairs(index.suggest("灣")) == []
    assert terms(index.suggest("捷", dictionary=["捷運新路線"]).suggestions) == ["捷運新路線"]
    assert "電影" not in terms(index.suggest("電", stop_words=["电影"]).suggestions)


def test_a_stemmed_index_completes_to_words(make):
    index = make(numbered(["running studies", "running", "runs happily", "happiness", "runner"]), stem="english")
    assert pairs(index.suggest("ru")) == pairs(index.suggest("runn")) == [("running", 3), ("runner", 1)]
    assert terms(index.suggest("studie").suggestions) == terms(index.suggest("stduies").suggestions) == ["studies"]
    assert terms(index.suggest("happin").suggestions) == ["happiness"]
    index.delete(["d0", "d1"])
    assert pairs(index.suggest("ru")) == [("runs", 1), ("runner", 1)]
