import json
import tracemalloc

import pytest

from consumers.files import BadRow, FieldNames, UnreadableFileError, read

DOCS = [{"id": "a", "text": '颱風 "x" \\ ]}'}, {"id": 2, "text": "tea", "tags": [{"k": 1}]}]
LINES = [json.dumps(doc, ensure_ascii=False) for doc in DOCS]


@pytest.mark.parametrize("name", ["a.json", "a.JSONL"])
@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        "\ufeff\r\n" + "\r\n \r\n".join(LINES) + "\r\n",
        "\ufeff" + "\n\ufeff".join(LINES),
        json.dumps(DOCS),
        json.dumps(DOCS, indent=2),
        "[" + ",\n".join(LINES) + "]",
        "[\n" + ",\n".join(LINES) + "\n]",
        "\n".join(json.dumps(doc, indent=2) for doc in DOCS),
    ],
)
def test_every_layout_gives_the_same_documents(rows, name, content):
    assert [row.fields for row in rows(name, content)] == DOCS


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"id":', "not valid JSON"),
        (b"\xff\xfe", "--encoding"),
        (b"[]", "an array"),
        (b'{"id":"a","text":"\\ud800"}', "surrogate"),
        (b'{"views":NaN}', "NaN"),
        (b"[" * 5000 + b"]" * 5000, "nested"),
        (b'{"a":' * 65 + b"1" + b"}" * 65, "nested"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("in_array", [False, True])
def test_a_bad_record_is_kept_and_its_neighbours_land(rows, bad, cause, in_array):
    if in_array and bad == b'{"id":':
        bad += b"}"
    parts = [LINES[0].encode(), bad, LINES[1].encode()]
    first, rejected, last = rows("a.json", b"[" + b",\n".join(parts) + b"]" if in_array else b"\n".join(parts))
    assert [first.fields, last.fields] == DOCS
    assert (rejected.raw, last.line) == (bad, 3)
    assert rejected.position.endswith("a.json:2")
    assert cause in rejected.reason


def test_a_bad_first_line_does_not_swallow_the_rest(rows):
    for first in ('{"id":', "[1]"):
        bad, *good = rows("a.jsonl", "\n".join([first, *LINES]))
        assert (bad.line, [row.fields for row in good]) == (1, DOCS)


def test_64_levels_are_allowed(rows):
    assert "a" in rows("a.jsonl", '{"b":[],"a":' + '{"a":' * 63 + "1" + "}" * 64)[0].fields


@pytest.mark.parametrize("shift", range(4))
def test_records_and_escapes_may_straddle_chunks(rows, shift):
    docs = [{"text": "x" * shift + '\\"]' * 40_000}] + [{"text": str(n)} for n in range(9000)]
    found = rows("a.json", json.dumps(docs, indent=1))
    assert [row.fields for row in found] == docs
    assert [row.line for row in found] == list(range(2, 3 * len(docs), 3))


@pytest.mark.parametrize("content", ['[\n{"id": 1},\n{"id": "2', '[\n{"id": 1},\n'])
def test_a_cut_array_is_an_error(rows, content):
    with pytest.raises(UnreadableFileError, match=r"a\.json:3"):
        rows("a.json", content)


def test_a_run_of_undecodable_lines_stops_the_file(rows):
    with pytest.raises(UnreadableFileError, match="--encoding"):
        rows("a.jsonl", ('{"text":"a"}\n' + '{"text":"颱風"}\n' * 20).encode("big5"))


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.jsonl", '{"text":"', '"}\n{"text":"next"}'),
        ("a.json", '[{"text":"', '"},\n{"text":"next"}]'),
        ("a.csv", "text\n", "\nnext"),
    ],
)
def test_a_book_is_read_and_an_oversize_record_is_skipped(rows, tmp_path, name, before, after):
    assert len(rows(name, before + "x" * 10**7 + after)[0].fields["text"]) == 10**7
    size = 160 * 2**20
    (tmp_path / name).write_text(before + "x" * size + after)
    tracemalloc.start()
    bad, good = read([tmp_path / name], fields=FieldNames())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (tmp_path / name).unlink()
    assert isinstance(bad, BadRow) and "32 MiB" in bad.reason
    assert (good.fields, good.line) == ({"text": "next"}, bad.line + 1)
    assert peak < size
