"""Events, as an index's settings read them."""

import itertools
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from indexer import Event, Index, Settings, errors, limits, times
from indexer.results import WriteResult
from indexer.write.mapping import Mapper
from tests.core.support import ids, put, remove


def test_dotted_paths_lists_and_stored_fields(make):
    document = {
        "post": {"shop": "a:b", "no": 7, "title": "red fox", "secret": 1},
        "comments": [{"body": "lazy dog", "by": "mei"}, {"body": None}],
        "meta.lang": "en",
        "url": "u",
        "other": 1,
    }
    options = {"id_fields": ["post.shop", "post.no"], "text_fields": ["post.title", "comments.body"]}
    index = make([document], tag_fields="meta.lang", store_fields="url", **options)
    assert ids(index.search("+fox +dog", filters="meta.lang=en")) == ["a\\:b:7"]
    assert ids(index.search('"fox lazy"')) == []
    assert index.get("a\\:b:7") == {
        "post": {"shop": "a:b", "no": 7, "title": "red fox"},
        "comments": [{"body": "lazy dog"}, {"body": None}],
        "meta.lang": "en",
        "url": "u",
    }


def test_keys_stand_in_for_ids(make):
    index = make([Event({"text": "x"}, key="k"), Event({"text": "x"}, key={"order": 7}), Event(put(8, "x"), key="z")])
    assert ids(index.search("x")) == ["7", "8", "k"]
    assert index.upsert([Event(None, key="k"), Event(None, key={"order": 7}), Event(None, key={"id": 8})]).deleted == 3


def test_undeclared_fields_are_just_data(make):
    index = make([put("a", "new", version=2, timestamp="soon"), put("a", "old", version=1), put("b", None)])
    assert (index.get("a"), index.get("b")) == (put("a", "old", version=1), put("b", None))
    assert make([put("a", "x", op="delete")], op_field="").get("a") == put("a", "x", op="delete")
    assert make([put("a", "x"), {"id": "a", "do": "DELETE"}], op_field="do").get("a") is None


def nested(levels):
    return [nested(levels - 1)] if levels else 0


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ([], "must be an object"),
        ({"id": "a", "body": "x"}, "only id, body"),
        ({"text": "x"}, "--id-field"),
        (put("a", 7), "'text' must be text"),
        (put("", "x"), "1 to 512"),
        (put("x" * 513, "x"), "1 to 512"),
        (put("a\0", "x"), "NUL"),
        (put(1.5, "x"), "text or an integer"),
        (put(True, "x"), "text or an integer"),
        (put("a", "\ud800"), "surrogate"),
        (put("a", "x", op="drop"), "--op-field"),
        (put("a", "x", deep=nested(limits.NESTING)), "nested"),
        (put("a", "x" * (limits.DOCUMENT_BYTES + 1)), "limit"),
        (put("a", "x", views="1,200"), "'views' must be a number"),
        (put("a", "x", at="2027-01-02 10:00"), "--time-zone"),
        (put("a", "x", at="01/03/2024"), "ISO 8601"),
        (put("a", "x", at=45352), "--time-unit"),
        (put("a", "x", thing=object()), "JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_document_is_named_and_nothing_else_is_lost(make, event, cause):
    index = make(number_fields="views", time_field="at")
    with pytest.raises(errors.BadRecordError, match=f"Document 2: .*{cause}.*The 1 before it"):
        index.upsert([put("before", "x"), event, put("after", "x")])
    assert ids(index.search("x")) == ["before"]
    assert index.upsert([event, put("after", "x")], keep_rejects=True) == WriteResult(added=1, rejected=1)
    assert cause in index.rejects()[0].reason


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just("2027-01-02T03:04Z"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["b", "id"]), inner, max_size=2),
    max_leaves=4,
)
MAPPER = Mapper(
    Settings(text_fields=["text", "a.b"], tag_fields="g", number_fields="n", time_field="t", version_field="v")
)


@settings(max_examples=500)
@given(
    st.dictionaries(st.sampled_from(["id", "text", "a", "g", "n", "t", "v", "op"]), json_values, max_size=2),
    json_values,
)
def test_any_event_is_mapped_or_rejected(fields, key):
    for event in (Event({**put("a", "x", v=1), **fields}, key), Event(fields, key), Event(None, key)):
        try:
            assert MAPPER.change(event).id
        except errors.BadRecordError as error:
            assert str(error).endswith(".")


def test_a_failed_first_write_leaves_no_index(tmp_path):
    with Index.open(tmp_path) as index:
        for keep_rejects in (False, True):
            with pytest.raises(errors.BadRecordError, match="--text-field"):
                index.upsert([{"id": "a", "body": "x"}], keep_rejects=keep_rejects)
        with pytest.raises(errors.IndexNotFoundError):
            index.search("x")
    assert Index.names(tmp_path) == []


def test_options_must_agree_with_an_existing_index(opener, tmp_path):
    opener(tmp_path, stem="english", retain="24h").upsert([put("a", "x")])
    assert opener(tmp_path, retain="1d").stats().documents == 1
    with pytest.raises(errors.SettingsMismatchError, match="--stem english, not french"):
        opener(tmp_path, stem="french").stats()


@pytest.mark.parametrize("batched", [False, True])
def test_the_highest_version_wins_in_any_order(make, batched):
    index = make(version_field="v")
    events = [put("", "old", v=1), put("", "new", v="2.5"), put("", "old", v=1), remove("", v=2)]
    for number, order in enumerate(itertools.permutations(events)):
        run = [{**event, "id": number} for event in order]
        for batch in [run] if batched else [[event] for event in run]:
            index.upsert(batch)
    assert (index.stats(["new"]).terms["new"].df, index.stats().tokens) == (24, 24)


def test_a_delete_is_remembered_for_the_stated_time(opener, tmp_path, monkeypatch):
    opener(tmp_path, version_field="v", remember_deletes="1h").upsert([put("a", "x", v=1), remove("a", v=3)])
    index, now = opener(tmp_path), times.now_ms()
    assert index.upsert([put("a", "x", v=2), put("a", "x", v=3)]).stale == 2
    monkeypatch.setattr(times, "now_ms", lambda: now + 3_700_000)
    index.tidy()
    assert index.handle.current().shards[0].sizes().fields["docs"] == index.status().shards[0].remembered_deletes == 0


@pytest.mark.parametrize("batched", [False, True])
def test_unchanged_fields_keep_their_stored_values(make, batched):
    events = [Event({"id": 1, "title": "old", "body": "kept"}), Event({"id": 1, "title": "new"}, unchanged=("body",))]
    index = make(text_fields=["title", "body"])
    for batch in [events] if batched else [[event] for event in events]:
        index.upsert(batch)
    assert (index.get(1), ids(index.search("+new +kept -old"))) == ({"id": 1, "title": "new", "body": "kept"}, ["1"])


@pytest.mark.parametrize(
    ("value", "options"),
    [
        ("2027-01-02T08:00:00+08:00", {}),
        ("2027-01-02 08:00", {"time_zone": "Asia/Taipei"}),
        (datetime(2027, 1, 2, tzinfo=UTC), {}),
        *((1_798_848_000 * 1000**power, {}) for power in range(4)),
        ("1798848000.0", {"time_unit": "s"}),
    ],
)
def test_times(make, value, options):
    index = make([put("a", "x", at=value)], time_field="at", **options)
    assert index.search(sort="newest").hits[0].time == "2027-01-02T00:00:00.000Z"


def test_a_dataframe_goes_in_and_comes_out(make):
    frame = pd.DataFrame(
        {
            "id": [1, 2, np.nan, np.nan],
            "text": ["fox", np.nan, "twin", "twin"],
            "views": np.array([3, 4, 5, 5], np.int32),
            "rate": [0.5, np.nan, 1, 1],
            "at": pd.to_datetime(["2027-01-02T00:00Z", None, None, None]),
        }
    )
    index = make(frame, number_fields=["views", "rate"], time_field="at")
    assert index.upsert(frame) == WriteResult(replaced=4)
    assert index.get(2) == {"id": 2, "text": None, "views": 4, "rate": None, "at": None}
    found = index.search("fox", documents=True, filters=["views=3", "at<=2027-01-02T00:00Z"]).to_dataframe()
    assert found[["id", "text", "rate"]].values.tolist() == [["1", "fox", 0.5]]
    assert index.upsert([put(np.int64(9), np.str_("fox"), views=np.float32("nan"))]).added == 1


def test_a_ten_megabyte_book_indexes(opener, redis_url):
    index, book = opener(redis_url), " ".join(f"word{i % 30_000}" for i in range(1_100_000)) + " The End"
    index.upsert([put("book", book)])
    assert len(book) > 10**7 and index.get("book")["text"] == book
    assert ids(index.search('"the end"')) == ["book"]


def test_documents_before_a_failing_iterable_are_written(make):
    def source():
        yield put("a", "x")
        raise OSError("disk")

    index = make()
    with pytest.raises(OSError, match="disk"):
        index.upsert(source())
    assert index.stats().documents == 1
