import gzip
import io
import sys

import pytest

from consumers.files import FieldNames, UnreadableFileError, content_ids, read
from indexer.errors import UsageError


def save(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def test_a_folder_is_sorted_skips_hidden_files_and_reports_unknown_ones(tmp_path):
    files = {
        "b/z.md.gz": gzip.compress(b"two"),
        "a.txt": b"\xef\xbb\xbfone\r\n",
        "c.png": b"",
        ".git/x.txt": b"",
    }
    save(tmp_path, files)
    progress = []
    fields = FieldNames(texts=["body", "title"])
    one, two, image = read([tmp_path, tmp_path], fields=fields, on_progress=lambda *p: progress.append(p))
    assert (one.fallback_id, one.fields) == ("a.txt", {"body": "one\n"})
    assert (two.fallback_id, two.fields) == ("b/z.md", {"body": "two"})
    assert image.position.endswith("c.png") and "--format" in image.reason
    total = len(files["a.txt"]) + len(files["b/z.md.gz"])
    assert progress == sorted(progress) and progress[-1] == (total, total)


def test_paths_are_checked_before_anything_is_read(tmp_path):
    save(tmp_path, {"x/a.txt": b"1", "y/a.txt": b"2", "b.pdf": b""})
    with pytest.raises(UsageError, match=r"both get the id 'a\.txt'"):
        read([tmp_path / "x", tmp_path / "y/a.txt"], fields=FieldNames())
    with pytest.raises(UnreadableFileError, match=r"gone\.csv: No such file"):
        read([tmp_path / "x", tmp_path / "gone.csv"], fields=FieldNames())
    with pytest.raises(UsageError, match="--format"):
        read([tmp_path / "b.pdf"], fields=FieldNames())


@pytest.mark.parametrize("option", ["format", "encoding", "delimiter"])
def test_a_wrong_option_is_named(option):
    with pytest.raises(UsageError, match=f"--{option}"):
        read(["-"], fields=FieldNames(), **{option: "nonsense"})


def test_standard_input_may_be_gzipped_and_stays_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b'{"id":1,"text":"a"}'))))
    totals = set()
    (row,) = read(["-"], fields=FieldNames(), on_progress=lambda _, total: totals.add(total))
    assert (row.position, row.fallback_id, totals, sys.stdin.closed) == ("<stdin>:1", None, {None}, False)


@pytest.mark.parametrize("encoding", ["big5", "gbk", "utf-16"])
@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", "text\n颱風許"), ("a.jsonl", '\n{"text":"颱風許"}'), ("a.md", "\n颱風許")]
)
def test_another_encoding_is_named_and_then_read(rows, name, content, encoding):
    with pytest.raises(UnreadableFileError, match=f"--encoding.*{encoding}") as caught:
        rows(name, content.encode(encoding))
    assert caught.value.line == (1 if encoding == "utf-16" else 2)
    assert rows(name, content.encode(encoding), encoding=encoding)[0].fields["text"].strip() == "颱風許"


def test_a_cut_gzip_file_names_the_line_after_the_last_good_one(tmp_path):
    save(tmp_path, {"a.jsonl.gz": gzip.compress(b"".join(b'{"id":%d}\n' % n for n in range(9000)))[:-99]})
    found = []
    with pytest.raises(UnreadableFileError, match="gzip") as caught:
        found.extend(read([tmp_path], fields=FieldNames()))
    assert caught.value.line == len(found) + 1 > 8000


def test_content_ids_ignore_key_order_and_keep_identical_rows_apart(rows):
    first, second, has_id = rows("a.jsonl", '{"text":"a","n":1}\n{"n":1,"text":"a"}\n{"id":0,"text":"a"}')
    assert first.fallback_id == "87a96d0715569dde926942a5d32edf28-1"
    assert second.fallback_id == "87a96d0715569dde926942a5d32edf28-2"
    assert has_id.fallback_id is None


def test_content_ids_are_the_same_when_counts_spill_to_disk(rows, monkeypatch):
    content = "text\n" + "".join(f"{n * n % 23}\n" for n in range(200))
    in_memory = [row.fallback_id for row in rows("a.csv", content)]
    monkeypatch.setattr(content_ids, "_COUNTS_IN_MEMORY", 5)
    assert [row.fallback_id for row in rows("a.csv", content)] == in_memory
    assert len(set(in_memory)) == 200
