import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer import errors
from indexer.analysis import characters
from indexer.analysis.analyzer import Analyzer, prepare
from indexer.analysis.han import bundled_fold
from tests import oracle
from tests.core.support import ids, put

ANALYZER = Analyzer(bundled_fold())


def terms(text, as_query=False):
    return [term.decode() for term in ANALYZER.terms(text, as_query)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don’t 'quote' 3.14 v3.11.2. end.Next", "don't quote 3.14 v3.11.2 end next"),
        ("C++ c# count++ a#b foo_bar covid-19 a@b.org", "c++ c# count a b foo bar covid 19 a b org"),
        ("Straße ＡＢＣ ﬁn e\u0301 soft\u00adhyphen", "strasse abc fin é softhyphen"),
        ("كَتَبَ हिन्दी", "كتب हिन्दी"),
        ("臺灣，貓", "台 台湾 湾 猫"),
        ("葛\U000e0100城", "葛 葛城 城"),
        ("カナ 한글 ไทย", "カ カナ ナ 한 한글 글 ไ ไท ท ทย ย"),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected.split()


def test_runs_are_queried_as_bigrams_and_a_lone_character_as_itself():
    assert terms("颱風警 貓x狗", as_query=True) == ["台风", "风警", "猫", "x", "狗"]


def test_the_fold_is_one_step():
    fold = bundled_fold()
    assert not set(fold[::2]) & set(fold[1::2])


@settings(max_examples=500)
@given(st.text("abcÉ12 .'’+#_-，山水カ한", max_size=20))
def test_the_tokenizer_agrees_with_regular_expressions(text):
    assert terms(text) == oracle.index_terms(text)
    assert terms(text, as_query=True) == oracle.query_terms(text)


@settings(max_examples=300)
@given(
    st.lists(
        st.text(st.characters() | st.sampled_from("e\u0301\u1100\u1161ß㎏\u00ad\ud800台"), max_size=12), max_size=4
    )
)
def test_any_text_gives_the_same_terms_alone_in_a_batch_and_with_spans(texts):
    tokens = ANALYZER.analyze([prepare(text) for text in texts]) if texts else None
    for number, text in enumerate(texts):
        stream = tokens.stream[tokens.starts[number] : tokens.starts[number + 1]]
        spans = ANALYZER.spans(text)
        assert [tokens.terms[term].decode() for term in stream] == terms(text) == [span.term for span in spans]
        assert all(0 <= span.start < span.end <= len(text) for span in spans)


def test_stems_and_stop_words_are_stored_with_the_index(opener, tmp_path):
    opener(tmp_path, stem="english", stop_words=["@english", "Via"]).upsert([put("a", "The runners ran via running")])
    index = opener(tmp_path)
    assert index.analyze("The Runners via") == ["runner"]
    assert (index.stats().tokens, ids(index.search("runs")), ids(index.search("the"))) == (3, ["a"], [])


def test_chinese_stop_words_are_refused(make):
    with pytest.raises(errors.UsageError, match="by character"):
        make(stop_words=["的"])


def test_skipping_normalization_changes_no_term():
    for character in filter(characters.is_normal_enough, map(chr, range(0x10000))):
        if not "\u4e00" <= character <= "\u9fff":
            for text in (f"a{character}B", f"1{character}2", f"山{character}水", f"c{character}{character}"):
                assert terms(text) == terms(characters.normalize(text))
        else:
            assert characters.normalize(character) == character
