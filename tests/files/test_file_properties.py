import csv
import gzip
import io
import json
import zipfile

import openpyxl
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from consumers.files import FORMATS, BadRow, FieldNames, UnreadableFileError, read

SYNTAX = [
    b"id",
    b"text",
    b'"text":',
    b"\xef\xbb\xbf",
    b"\x1f\x8b",
    *(bytes([c]) for c in b'{}[]",;\t\r\n\\\0 1'),
]
NOISE = st.lists(st.sampled_from(SYNTAX) | st.binary(max_size=3), max_size=30).map(b"".join)
START = st.sampled_from([b"", b"id,text\n", b"id\ttext\n", b'{"text":"a"}\n', b'[{"text":"a"},'])
seeded = settings(derandomize=True, max_examples=150)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "input"


def check_rows_or_clear_error(path, content, **options):
    path.write_bytes(content)
    try:
        for row in read([path], fields=FieldNames(), **options):
            assert row.reason if isinstance(row, BadRow) else orjson.dumps(row.fields).startswith(b"{")
    except UnreadableFileError as error:
        assert str(error).startswith(str(path)) and error.reason.endswith(".")


@pytest.mark.parametrize("format", FORMATS)
@seeded
@given(START, NOISE, st.sampled_from(["utf-8", "utf-8", "big5", "utf-16"]), st.booleans())
def test_arbitrary_bytes(path, format, start, noise, encoding, is_gzip):
    content = gzip.compress(start + noise) if is_gzip else start + noise
    check_rows_or_clear_error(path, content, format=format, encoding=encoding)


@settings(seeded, max_examples=40)
@given(st.integers(0, 900), NOISE)
def test_a_damaged_sheet(path, offset, noise):
    book = openpyxl.Workbook()
    for row in (["id", "text"], [1, "a"], [2.5, "b"]):
        book.active.append(row)
    book.save(whole := io.BytesIO())
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(damaged := io.BytesIO(), "w") as target:
        for name in source.namelist():
            part = source.read(name)
            target.writestr(name, part[:offset] + noise + part[offset:] if "sheet1" in name else part)
    check_rows_or_clear_error(path, damaged.getvalue(), format="xlsx")


@seeded
@given(st.lists(st.text() | st.text('",;\t\r\n\\[{ a'), max_size=5), st.sampled_from(",;\t|"))
def test_what_is_written_is_read_back(path, texts, delimiter):
    docs = [{"id": str(n), "text": text} for n, text in enumerate(texts)]
    writer = csv.DictWriter(table := io.StringIO(), ["id", "text"], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(docs)
    lines = "\n".join(json.dumps(doc, ensure_ascii=False) for doc in docs)
    for format, content in (("csv", table.getvalue()), ("json", json.dumps(docs)), ("jsonl", lines)):
        path.write_bytes(content.encode())
        assert [row.fields for row in read([path], fields=FieldNames(), format=format)] == docs
