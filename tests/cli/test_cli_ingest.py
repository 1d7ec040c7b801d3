import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.servers import wait_until
from indexer import Index

INGEST = [sys.executable, "-m", "indexer", "ingest", "-"]


def test_each_outcome_is_counted_apart(cli, save):
    settings = ["--version-field", "v", "--time-field", "at", "--retain", "1h"]
    cli("ingest", save("a.jsonl", [{"id": name, "text": "x", "v": 5} for name in "abc"]), *settings)
    events = [
        {"id": "a", "text": "y", "v": 6},
        {"id": "b", "op": "delete", "v": 6},
        {"id": "c", "text": "y", "v": 1},
        {"id": "d", "text": "y", "v": 1},
        {"id": "e", "text": "y", "v": 1, "at": "2001-01-01T00:00Z"},
        {"id": "f", "op": "delete", "v": 1},
        {"id": "g", "text": 7, "v": 1},
    ]
    outcome = cli("ingest", save("b.jsonl", events), "--json")
    counts = dict.fromkeys(["added", "replaced", "deleted", "missing", "stale", "expired", "rejected"], 1)
    assert outcome.code == 3 and outcome.json.items() >= {**counts, "documents": 3}.items()
    assert "Rejected b.jsonl:7: The field 'text'" in outcome.err


def test_rejects_of_same_named_files_stay_apart(cli, save, monkeypatch, tmp_path):
    for folder in ("one", "two", "two"):
        save(f"{folder}/a.jsonl", f'{{"id": "a", "text": "x"}}\n{{{folder}\n')
        monkeypatch.chdir(tmp_path / folder)
        assert cli("ingest", "a.jsonl").code == 3
    with Index.open() as index:
        assert sorted(reject.value for reject in index.rejects()) == [b"{one", b"{two"]


@pytest.mark.parametrize(
    ("name", "content", "doc_id"),
    [
        ("a.jsonl", [{"user_id": 9, "post_id": 1, "title": "Tea", "note": {"body": "green leaves"}}], "1"),
        ("a b.csv", "Report\nSKU;Name;Review\n7;cup;good for green leaves\n8;pot;it leaks\n", "7"),
        ("a.csv", "編號,內容\n甲,green 綠茶很好喝\n", "甲"),
    ],
)
def test_a_failed_first_write_prints_a_command_that_works(cli, save, name, content, doc_id):
    failed = cli("ingest", save(name, content), "--index", "news", "--tag-field", "lang")
    assert failed.code == 1 and Index.names() == []
    corrected = shlex.split(failed.err.split("Try: ")[1])
    assert cli(*corrected[1:]).code == 0
    assert [hit["id"] for hit in cli("search", "green", "--index", "news", "--json").json["hits"]] == [doc_id]


def test_a_first_file_in_another_encoding_leaves_no_index(cli, save):
    name = save("a.csv", ("id,text\n" + "1,tea\n" * 100 + "2,颱風\n").encode("big5"))
    failed = cli("ingest", name)
    assert failed.code == 1 and "--encoding" in failed.err and Index.names() == []
    assert cli("ingest", name, "--encoding", "big5").code == 0
    assert cli("get", 2, "--json").json["text"] == "颱風"


def test_a_later_fault_says_what_was_written(cli, teas, save):
    outcome = cli("ingest", save("a.jsonl", [{"id": "e", "text": "x"}]), save("b.csv", "a,b\n1,2\n"))
    assert outcome.code == 1 and "Written before that: 1 added" in outcome.err


def test_rows_without_ids_are_added_once(cli, save):
    name = save("a.csv", "text\ntea\ntea\n")
    assert cli("ingest", name, "--json").json["added"] == 2
    assert cli("ingest", name, "--json").json.items() >= {"added": 0, "documents": 2}.items()


def test_other_settings_than_the_indexs_are_refused(cli, teas):
    outcome = cli("ingest", "teas.jsonl", "--stem", "english")
    assert outcome.code == 2 and "rebuild" in outcome.err


def test_an_open_pipe_is_searchable_and_ctrl_c_ends_it_cleanly():
    with subprocess.Popen(INGEST, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            with Index.open() as index:
                for doc_id in "ab":
                    print(json.dumps({"id": doc_id, "text": "tea"}), file=process.stdin, flush=True)
                    wait_until(lambda: index.exists() and index.get(doc_id), "the line to be indexed")  # noqa: B023
            process.send_signal(signal.SIGINT)
            errors = process.stderr.read()
        finally:
            process.stdin.close()
    assert process.returncode == 130 and "Traceback" not in errors and "Written before that" in errors


def test_rejects_of_two_pipes_stay_apart():
    for line in ("{one", "{two"):
        done = subprocess.run(INGEST, input=f'{{"id": "a", "text": "x"}}\n{line}\n', text=True, capture_output=True)
        assert done.returncode == 3 and "Rejected <stdin>:2" in done.stderr
    with Index.open() as index:
        assert len(index.rejects()) == 2


def test_the_documented_limits_are_the_real_ones():
    from consumers.files.rows import MAX_RECORD_BYTES
    from indexer import limits

    page = " ".join((Path(__file__).parents[2] / "docs/files.md").read_text("utf-8").split())
    for phrase in (
        f"document over {limits.DOCUMENT_BYTES >> 20} MiB",
        f"takes over {MAX_RECORD_BYTES >> 20} MiB",
        f"deeper than {limits.NESTING}",
        f"over {limits.ID_CHARACTERS} characters",
        f"{limits.REJECTS:,} rejects or {limits.REJECT_BYTES >> 20} MiB",
    ):
        assert phrase in page
