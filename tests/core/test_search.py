import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer import Index, as_json, errors, limits, times
from tests.core import support
from tests.core.support import ids, put, scored

DOCUMENTS = [
    put("a", "quick brown fox", lang="en", views=5, at="2027-01-01T00:00Z"),
    put("b", "brown quick foxes", lang=["en", "fr"], views=50, at="2027-01-03T00:00Z"),
    put("c", ["quick", "brown dog"], lang="zh", at="2027-01-02T00:00Z"),
    put("d", "美國總統訪問了很多很多地方然後回國", lang="zh", views=10, at="2026-01-01T00:00Z"),
    put("e", "美國，總統", at="2026-01-02T00:00Z"),
    put("f", "美國總理", at="2026-01-03T00:00Z"),
]


@pytest.fixture(scope="module", params=[1, 3], ids=["one shard", "three shards"])
def index(request, tmp_path_factory):
    options = {"tag_fields": "lang", "number_fields": "views", "time_field": "at", "shards": request.param}
    with Index.open(tmp_path_factory.mktemp("search"), **options) as opened:
        opened.upsert(DOCUMENTS)
        yield opened


@pytest.mark.parametrize(
    ("query", "options", "expected"),
    [
        ("fox dog", {}, "ac"),
        ("+dog quick", {}, "c"),
        ("quick -fox", {}, "bc"),
        ("-quick", {}, "def"),
        ('"quick brown"', {}, "a"),
        ("“brown quick”", {}, "b"),
        ('quick -"quick brown"', {}, "bc"),
        ("FOX*", {}, "ab"),
        ("quick -fox*", {}, "c"),
        ("quick dog", {"require_all": True}, "c"),
        ('-fox "dog" qui*', {"plain": True}, "ac"),
        ("+美國總統", {}, "d"),
        ('"美國 總統"', {}, "de"),
        ("美國 -總統", {}, "f"),
        ("", {}, ""),
        ("", {"filters": ["lang=zh"]}, "cd"),
        ("(", {"filters": ["lang=zh"]}, ""),
        ("", {"filters": ["lang!=zh", "lang != fr"]}, "aef"),
        ("", {"filters": ["views>=10"]}, "bd"),
        ("", {"filters": ["views>5", "views<50"]}, "d"),
        ("quick", {"filters": ["at>=2027-01-02T00:00Z"]}, "bc"),
    ],
)
def test_matching(index, query, options, expected):
    result = index.search(query, count=True, **options)
    assert ("".join(sorted(ids(result))), result.total) == (expected, len(expected))


def test_documents_with_the_whole_run_come_first_with_scores_unchanged(index):
    plain, result = index.search("美國總統", plain=True), index.search("美國總統")
    assert ids(plain)[-1] == "d"
    assert [(hit.id, hit.whole_run) for hit in result.hits] == [("d", True), *((i, False) for i in ids(plain)[:2])]
    assert dict(scored(result)) == dict(scored(plain))
    pages = [index.search("美國總統", 1)]
    while pages[-1].cursor:
        pages.append(index.search("美國總統", 1, cursor=pages[-1].cursor))
    assert [hit for page in pages for hit in scored(page)] == scored(result)


def test_newest_first_with_pages(index):
    first = index.search("", 4, sort="newest")
    assert ids(first) + ids(index.search("", 4, sort="newest", cursor=first.cursor)) == list("bcafed")
    assert scored(index.search("fox dog", sort="newest")) == scored(index.search("fox dog"))[::-1]


def test_relative_times_and_a_date_without_a_zone(index, monkeypatch):
    result = index.search("quick", filters=["time>=2027-01-02"])
    assert (ids(result), "read as UTC" in result.notes[0]) == (["b", "c"], True)
    monkeypatch.setattr(times, "now_ms", lambda: times.instant_us("2027-01-03T00:30Z") // 1000)
    assert ids(index.search(filters=["at>=now-1h"])) == ["b"]


def test_facets_count_every_match(index):
    result = index.search("quick", 0, facets=["lang"])
    assert (result.hits, list(result.facets["lang"].items())) == ([], [("en", 2), ("fr", 1), ("zh", 1)])
    assert index.search(facets="lang", facet_limit=1).facets == {"lang": {"en": 2}}


def test_many_queries_equal_single_ones(index):
    queries = ["quick", "美國總統", '"brown fox"', "", "f*"]
    assert as_json(index.search_many(queries, 2, explain=True)) == [
        as_json(index.search(query, 2, explain=True)) for query in queries
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filters": ["color=red"]}, "--tag-field"),
        ({"facets": ["color"]}, "--tag-field"),
        ({"facets": ["views"]}, "not one"),
        ({"filters": ["lang"]}, "FIELD=VALUE"),
        ({"filters": ["lang>a"]}, "= and != only"),
        ({"filters": ["views>many"]}, "not a number"),
        ({"filters": ["at>yesterday"]}, "ISO 8601"),
        ({"scoring": "best"}, "bm25"),
        ({"cursor": "nonsense"}, "not from this query"),
        ({"k": limits.HITS + 1}, "10,000"),
        ({"k": -1}, "from 0"),
        ({"query": "x" * (limits.QUERY_CHARACTERS + 1)}, "characters"),
        ({"query": "x " * (limits.QUERY_TERMS + 1)}, "terms"),
    ],
)
def test_a_wrong_request_says_how_to_mend_it(index, options, message):
    with pytest.raises(errors.UsageError, match=message):
        index.search(**{"query": "quick", **options})


def test_a_cursor_serves_only_its_own_query(index):
    with pytest.raises(errors.UsageError, match="not from this query"):
        index.search("brown", 1, cursor=index.search("quick", 1).cursor)


@settings(max_examples=300)
@given(
    st.lists(st.text(max_size=3) | st.sampled_from([*'+-"*“ \0\ud800', "quick", "fox", "美國", "總"])).map("".join),
    st.booleans(),
)
def test_no_text_is_a_syntax_error(index, query, require_all):
    result = index.search(query, count=True, explain=True, highlight=True, require_all=require_all)
    assert len(set(ids(result))) == result.total
    assert all(hit.score == pytest.approx(sum(part.score for part in hit.explain)) for hit in result.hits)


def test_a_snippet_shows_the_best_stretch_in_the_original_spelling(make):
    text = "Runs alone. " + "filler " * 5000 + "The RUNNING Cafe\u0301 is here. " + "filler " * 100
    index = make([put("a", text)], stem="english")
    snippet = index.search("here café", highlight=True).hits[0].snippet
    assert [piece for piece, matched in snippet.pieces() if matched] == ["Cafe\u0301", "here"]
    assert snippet.text[0] == snippet.text[-1] == "…" and snippet.text[1:-1] in text


def test_a_document_that_changes_between_ranking_and_fetching_is_ranked_again(opener, redis_url):
    reader, writer = opener(redis_url), opener(redis_url)
    writer.upsert([put("a", "fox"), put("b", "fox x")])
    support.before(reader, "lookup", lambda: writer.upsert([put("a", "dog")]))
    assert [hit.document for hit in reader.search("fox", documents=True).hits] == [put("b", "fox x")]


def test_expired_documents_leave_every_answer_before_any_writer_sweeps(opener, redis_url, monkeypatch):
    support.without_background_work(monkeypatch)
    index, now = opener(redis_url, retain="1h", time_field="at"), times.now_ms()
    result = index.upsert([put("a", "fox x", at=now - 1_800_000), put("b", "fox"), put("c", "fox", at=now - 10**7)])
    assert (result.added, result.expired) == (2, 1)
    monkeypatch.setattr(times, "now_ms", lambda: now + 2_000_000)
    stats = index.stats(["fox"])
    assert (stats.documents, stats.tokens, stats.terms["fox"].df) == (1, 1, 1)
    assert (scored(index.search("fox")), index.get("a")) == ([("b", 0.0)], None)
    assert support.stored_frequencies(index) == {"fox": 2, "x": 1}
    index.tidy()
    assert support.stored_frequencies(index) == {"fox": 1}


def test_waiting_for_an_offset(make):
    index = make()
    support.consume(support.open_stream(index), 0, [put("a", "fox")])
    assert index.search("fox", wait_for={"topic/0": 0}).offsets == {"topic/0": 1}
    with pytest.raises(errors.WaitTimeoutError, match="is at offset 1"):
        index.search("fox", wait_for={"topic/0": 1}, timeout_s=0.01)


def test_explanations_and_statistics_keep_the_spelling_that_was_typed(index):
    assert [part.term for part in index.search("美國總 Fox", explain=True).hits[0].explain] == ["美國", "國總", "fox"]
    assert {term: each.df for term, each in index.stats(["美國總", "Fox"]).terms.items()} == {
        "美國": 3,
        "國總": 2,
        "Fox": 1,
    }


def test_filters_from_an_iterator_apply_with_offsets_too(make):
    index = make([put("a", "one", lang="en"), put("b", "one", lang="zh")], tag_fields="lang")
    assert ids(index.search("one", filters=iter(["lang=zh"]), offsets=True)) == ["b"]
