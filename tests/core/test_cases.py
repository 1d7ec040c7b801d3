"""Kinds of fault that users of other engines have reported."""

import pytest

from tests.core.machine import SCORINGS
from tests.core.support import assert_equals_oracle, ids, put, remove, scored, stored_frequencies
from tests.oracle import Oracle


def test_the_worked_example(index):
    documents = [put("D1", "t1 " * 70 + "t2 " * 30 + "x " * 100), put("D2", "t1 " * 40 + "t2 " * 60 + "x " * 100)]
    documents += [put(i, "t1 " * (i < 8) + "t2 " * (i < 48) + "y " * 99) for i in range(98)]
    index.upsert(documents)
    assert scored(index.search("T1", 2)) == [("D1", pytest.approx(0.35)), ("D2", pytest.approx(0.20))]
    assert scored(index.search("T2", 2)) == [("D2", pytest.approx(0.0903090)), ("D1", pytest.approx(0.0451545))]


def test_redelivery_moves_nothing(index):
    index.upsert([put("a", "plum tea"), put("b", "rice")])
    first = scored(index.search("plum"))
    for _ in range(5):
        assert index.upsert([put("a", "plum tea")]).replaced == 1
        stats = index.stats(["plum"])
        assert (stats.documents, stats.terms["plum"].df, scored(index.search("plum"))) == (2, 1, first)


def test_repeated_and_unknown_deletes_count_nothing(index):
    index.upsert([put(name, "owl") for name in "abc"])
    assert [index.delete([name]).deleted for name in ("b", "c", "c", "never")] == [1, 1, 0, 0]
    stats = index.stats(["owl"])
    assert (stats.documents, stats.terms["owl"].df, stats.tokens) == (1, 1, 1)


def test_old_words_leave_no_counter(index):
    for event in (put("a", "quokka"), put("a", "wombat"), remove("a")):
        index.upsert([event])
    assert stored_frequencies(index) == {}
    assert index.stats(["quokka"]).terms["quokka"].idf == 0
    assert index.search("quokka wombat").hits == []


@pytest.mark.parametrize("scoring", SCORINGS)
def test_common_words_never_score_below_zero(make, scoring):
    index = make([put(i, f"x {color}") for i, color in enumerate(["red", "red", "blue", "green"])])
    for subject, query, matches in ((index, "red", 2), (index, "x", 4), (make([put("a", "x")]), "x", 1)):
        scores = [hit.score for hit in subject.search(query, scoring=scoring).hits]
        assert len(scores) == matches
        assert min(scores) >= 0


@pytest.mark.parametrize("scoring", SCORINGS)
def test_filters_change_no_score_and_explanations_add_up(make, scoring):
    documents = [put("a", "red fox red", lang="en"), put("b", "red", lang="zh"), put("c", "foxes", lang="en")]
    index = make([*documents, put("d", "owl")], tag_fields="lang")
    everything = dict(scored(index.search("red fox* red", scoring=scoring)))
    hits = index.search("red fox* red", scoring=scoring, filters=["lang=en"], explain=True).hits
    assert {hit.id: hit.score for hit in hits} == {name: everything[name] for name in "ac"}
    assert [sum(part.score for part in hit.explain) for hit in hits] == pytest.approx([hit.score for hit in hits])
    part = next(hit for hit in hits if hit.id == "a").explain[0]
    assert (part.term, part.n, part.len, part.df, part.documents) == ("red", 2, 3, 2, 4)


@pytest.mark.parametrize("scoring", SCORINGS)
def test_pages_neither_repeat_nor_skip_while_scores_move(make, scoring):
    index, seen, cursor = make([put(i, "fog" + " x" * (i % 4)) for i in range(25)]), [], None
    for page in range(3):
        result = index.search("fog", cursor=cursor, scoring=scoring)
        seen, cursor = seen + ids(result), result.cursor
        index.upsert([put(f"sun{page}{i}", "sun") for i in range(5)])
    assert (sorted(map(int, seen)), cursor) == (list(range(25)), None)


def test_a_huge_document_is_counted_exactly(index):
    wide = " ".join(f"w{i}" for i in range(10_000))
    oracle = Oracle()
    for event in (put("z", "w1 other"), put("a", wide + " echo" * 70_000), put("a", "echo " * 70_000), remove("a")):
        index.upsert([event])
        assert_equals_oracle(index, oracle.apply([event]), ["echo w1"])


@pytest.mark.parametrize("query", ["颱風", "台风", "台灣"])
def test_either_spelling_finds_both_as_written(make, query):
    hits = make([put("a", "臺灣颱風警報"), put("b", "台湾台风警报")]).search(query, documents=True).hits
    assert [hit.document["text"] for hit in hits] == ["臺灣颱風警報", "台湾台风警报"]


@pytest.mark.parametrize("query", ["台中", "捷運", "貓"])
def test_no_bigram_crosses_punctuation(make, query):
    assert ids(make([put("a", "台中捷運站旁的貓咖啡"), put("b", "平台，中午")]).search(query)) == ["a"]


@pytest.mark.parametrize("query", ["kafka", "redis", "5g", "網路"])
def test_mixed_scripts_and_widths(make, query):
    assert ids(make([put("a", "用Kafka串接Ｒｅｄｉｓ與5G網路")]).search(query)) == ["a"]


def test_programming_tokens_and_stray_syntax(make):
    index = make([put("a", "C++ v3.11.2 mei@example.org"), put("b", "C# v3.1"), put("c", "vitamin C, covid-19")])
    expected = {"C++": "a", "v3.11.2": "a", "mei@example.org": "a", "C#": "b", "v3.1": "b", "C": "c", "covid-19": "c"}
    expected |= {'"vitamin': "c", '"unclosed': "", "(": "", "vitamin -": "c", "--vitamin": "c", "*": ""}
    assert {query: "".join(ids(index.search(query))) for query in expected} == expected


def test_highlights_survive_normalization_and_tags_stay_text(make):
    snippet = make([put("a", "𠮷😀㎏<b>颱風</b>")]).search("台风", highlight=True).hits[0].snippet
    assert [snippet.text[start:end] for start, end in snippet.highlights] == ["颱風"]
    assert snippet.html() == "𠮷😀㎏&lt;b&gt;<mark>颱風</mark>&lt;/b&gt;"
