import math
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from indexer import Index
from indexer.scoring import SCORINGS
from tests.toolkit.material import CHINESE, chinese_texts, numbered, reference_weights, terms


@pytest.fixture(scope="module")
def chinese(make_shared):
    return make_shared(numbered(CHINESE))


@pytest.mark.parametrize("scoring", SCORINGS)
def test_keywords_are_the_highest_weights(english, scoring):
    index, texts = english
    weights, asked = reference_weights(scoring, texts), [*texts[:20], "The quokka opens the file", ""]
    for text, result in zip(asked, index.keywords_many(texts=asked, scoring=scoring), strict=True):
        expected = weights(text)
        assert [each.score for each in result.keywords] == pytest.approx(sorted(expected.values(), reverse=True)[:10])
        for each in result.keywords:
            assert each.score == each.tf * each.idf == pytest.approx(expected[each.term])
    stored = index.keywords("d7", scoring=scoring)
    assert (stored.id, stored.keywords) == ("d7", index.keywords(text=texts[7], scoring=scoring).keywords)


def test_chinese_keywords_are_whole_words_as_written(chinese):
    assert {"著名作家", "著作", "漁村"} <= set(terms(chinese.keywords("d2").keywords))
    assert {"乾隆年間", "博物館", "瓷器"} <= set(terms(chinese.keywords("d4").keywords))
    for text, words in [
        ("臺灣文化與國際經濟", {"臺灣", "文化", "國際", "經濟"}),
        ("台湾文化与国际经济", {"台湾", "文化", "国际", "经济"}),
        ("今天台積電股價上漲", {"今天", "台積電", "股價", "上漲"}),
        ("由台積電代工", {"台積電", "代工"}),
        ("他看著我的貓", {"看著", "貓"}),
        ("用Kafka串接Ｒｅｄｉｓ", {"kafka", "串接", "redis"}),
        ("Straße コンピュータ 서울", {"straße", "コンピュータ", "서울"}),
    ]:
        assert set(terms(chinese.keywords(text=text).keywords)) == words


def test_a_chinese_word_has_the_df_of_its_rarest_pair(make):
    index = make(numbered(["博物館", "博物學", "博物學", "動物館", "其他"]))
    (keyword,) = index.keywords(text="博物館，博物馆，博物館").keywords
    assert (keyword.term, keyword.n, keyword.tf, keyword.df) == ("博物館", 3, 3 / 9, 2)
    assert keyword.idf == pytest.approx(math.log10(5 / 2))


def test_the_counters_keep_an_unknown_name_whole(make):
    text = "他玩寶可夢"
    index = make(numbered(chinese_texts(20, random.Random(0))))
    assert "寶可夢" not in terms(index.keywords(text=text).keywords)
    index.upsert(numbered([f"{sentence[:4]}寶可夢{sentence[4:]}" for sentence in CHINESE[:6]], "p"))
    assert "寶可夢" in terms(index.keywords(text=text).keywords)


def test_word_lists_hold_for_one_call_only(chinese):
    text = "國際經濟與5G網路 the Machine Learning of machine learnings"
    lists = {"dictionary": ["国际经济", "5g網路", "machine learning", " ", "?"], "stop_words": ["@english", "MACHINE"]}
    with_lists = {"國際經濟", "5g網路", "machine learning", "learnings"}
    without = {"國際", "經濟", "5g", "網路", "the", "of", "machine", "learning", "learnings"}

    def words(options):
        return set(terms(chinese.keywords(text=text, **options).keywords))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(words, [lists, {}] * 20)) == [with_lists, without] * 20
    assert words({"stop_words": ["国际"]}) == without - {"國際"}


def test_a_stemmed_index_shows_words_and_counts_stems(make):
    index = make(
        numbered(["The ponies, a pony and ponies", "pony studies", "x"]), stem="english", stop_words="@english"
    )
    (keyword,) = index.keywords("d0").keywords
    assert (keyword.term, keyword.n, keyword.tf, keyword.df) == ("ponies", 3, 1, 2)
    assert terms(index.keywords("d1", stop_words=["ponies"]).keywords) == ["studies"]


def test_keywords_load_no_segment_and_english_loads_no_segmenter(english, redis_url):
    with Index.open(redis_url, english[0].name) as fresh:
        assert fresh.keywords("d1").keywords
        assert "mirror" not in vars(fresh.handle.current())
    script = (
        "import sys; from indexer import Index; index = Index.open(*sys.argv[1:]);"
        "index.keywords(text='café'); index.suggest('fi'); index.trending();"
        "print(sorted({'rjieba', 'sklearn'} & set(sys.modules)))"
    )
    run = subprocess.run([sys.executable, "-c", script, redis_url, english[0].name], capture_output=True, check=True)
    assert run.stdout.strip() == b"[]"
