import io
import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.servers import RedisServer
from indexer import Index, as_json
from indexer.cli import output
from indexer.toolkit.results import Vectors

HOSTILE = "\x1b]0;x\x07\x9b31m\u202e[bold]\r"


def ids(outcome):
    return [hit["id"] for hit in outcome.json["hits"]]


def test_json_is_lean_and_the_librarys(cli, teas):
    answer = cli("search", "green", "milk", "--json").json
    with Index.open() as index:
        assert answer == as_json(index.search("green milk"))
    assert set(answer["hits"][0]) == {"id", "score"}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["tea", "-milk", "-kale"], ["b"]),
        (["--plain", "--", "-milk"], ["a"]),
        (["milk", "tea", "--all"], ["a"]),
        (['"green tea"'], ["b", "a"]),
        (["tea", "--filter", "views<10", "--filter", "views>1"], ["a"]),
        (["--sort", "newest", "-k", 2], ["d", "c"]),
    ],
)
def test_search_options(cli, teas, words, expected):
    assert ids(cli("search", "--json", *words)) == expected


def test_details_on_request(cli, teas):
    flags = ["--count", "--facet", "lang", "--explain", "--documents", "--highlight", "--offsets", "--json"]
    answer = cli("search", "tea", "-k", 1, "--scoring", "bm25", *flags).json
    (hit,) = answer["hits"]
    assert (answer["total"], answer["facets"], answer["offsets"]) == (3, {"lang": {"en": 3}}, {})
    assert answer["scoring"] == "bm25" and hit["explain"][0]["df"] == 3
    assert hit["document"] == teas[1] and hit["snippet"]["highlights"] == [[6, 9]]
    assert ids(cli("search", "tea", "--scoring", "bm25", "--cursor", answer["cursor"], "--json")) == ["a", "d"]


def test_people_get_snippets_and_the_whole_run_mark(cli, teas):
    assert re.fullmatch(r"1\. c  0\.\d{6}  whole run\n   高山\[烏龍茶\]很香\n", cli("search", "乌龙茶").out)


def test_notes_go_to_standard_error(cli, teas):
    outcome = cli("search", "--filter", "at>=2027-01-03", "--json")
    assert outcome.json["notes"][0] in outcome.err


def test_waiting_for_an_offset_times_out(cli, teas):
    outcome = cli("search", "tea", "--wait-for", "news/0@7", "--timeout", "0")
    assert outcome.code == 1 and "offset 7 of news/0" in outcome.err
    assert cli("search", "tea", "--wait-for", "news").code == 2


def test_many_queries(cli, teas, save):
    results = cli("search", "--queries", save("q.txt", "\ufeffmilk\r\n\r\n烏龍\r\n"), "--json").json["results"]
    assert [(each["query"], each["hits"][0]["id"]) for each in results] == [("milk", "a"), ("烏龍", "c")]
    assert cli("search", "--queries", save("q.txt", "烏龍".encode("big5"))).code == 2


def test_stats_get_delete_and_analyze(cli, teas):
    assert cli("stats", "Milk", "--json").json["terms"] == {"Milk": {"df": 1, "idf": pytest.approx(math.log10(4))}}
    assert cli("get", "a", "--json").json == teas[0]
    assert cli("delete", "a", "z", "--json").json.items() >= {"deleted": 1, "missing": 1}.items()
    assert cli("get", "a").code == 1
    assert cli("analyze", "C++", "颱風", "--as-query", "--json").json == {"terms": ["c++", "台风"]}


@pytest.mark.parametrize("words", [["search", "x"], ["stats"], ["get", "a"], ["delete", "a"], ["drop"], ["verify"]])
def test_a_missing_index_is_an_error_and_stays_missing(cli, words):
    outcome = cli(*words)
    assert outcome.code == 1 and "does not exist" in outcome.err and Index.names() == []


def test_create_list_and_drop(cli, monkeypatch):
    assert cli("create", "--index", "news", "--json").json["created"]
    assert not cli("create", "--index", "news", "--json").json["created"]
    assert cli("drop", "--index", "news").code == 2
    for answer, code, left in (("\n", 1, [{"name": "news", "documents": 0}]), ("y\n", 0, [])):
        monkeypatch.setattr(sys, "stdin", terminal := io.StringIO(answer))
        terminal.isatty = lambda: True
        assert cli("drop", "--index", "news").code == code
        assert cli("list", "--json").json == {"indexes": left}


def test_backup_restore_and_rebuild(cli, teas):
    assert cli("backup", "b.bak").code == cli("backup", "b.bak").code == 0
    assert cli("restore", "b.bak").code == 2
    assert cli("restore", "b.bak", "--index", "copy", "--shards", 2, "--json").json["shards"] == 2
    assert cli("rebuild", "--index", "copy", "--stem", "english").code == 0
    assert len(ids(cli("search", "teas", "--index", "copy", "--json"))) == 3
    assert cli("rebuild", "--index", "copy", "--unset", "stem", "--unset", "tag-field").code == 0
    with Index.open(name="copy") as index:
        assert (index.settings.stem, index.settings.tag_fields, index.settings.time_field) == (None, (), "at")
    assert cli("tidy", "--index", "copy", "--json").json["documents"] == 4


@pytest.mark.parametrize("command", ["backup", "export"])
def test_a_file_of_another_kind_is_not_overwritten(cli, teas, command):
    before = Path("teas.jsonl").read_bytes()
    assert cli(command, "teas.jsonl").code == 2
    assert Path("teas.jsonl").read_bytes() == before


def test_verify_fails_on_a_damaged_index_and_an_outage_is_no_traceback(cli, save):
    import redis

    with RedisServer() as server:
        url = server.url
        cli("ingest", save("a.jsonl", [{"id": name, "text": "tea"} for name in "ab"]), "--redis", url)
        assert cli("verify", "--redis", url).code == 0
        with redis.Redis.from_url(url) as client:
            (documents,) = client.keys("*docs")
            client.hdel(documents, "a")
        damaged = cli("verify", "--redis", url, "--json")
        assert damaged.code == 1 and json.loads(damaged.out)["problems"]
    outcome = cli("stats", "--redis", url.replace("//", "//me:hunter2@"))
    assert outcome.code == 1 and "hunter2" not in outcome.err


def test_keywords(cli, teas, save):
    def terms(*words):
        return [each["term"] for each in cli("keywords", "--json", *words).json["keywords"]]

    assert terms("a", "--stop-list", "@english", "--stop-list", save("s.txt", "# ours\r\nGreen, tea\r\n")) == ["milk"]
    assert "山烏龍" in terms("--text", "山烏龍", "--dictionary", save("d.txt", "\ufeff山烏龍 5 n\n"))
    assert [each["id"] for each in cli("keywords", "a", "b", "--json").json["results"]] == ["a", "b"]
    assert len(cli("keywords", "--texts", save("t.txt", "tea\n"), "--json").json["results"]) == 1
    assert cli("keywords").code == cli("keywords", "a", "--text", "tea").code == 2


def test_the_rest_of_the_toolkit(cli, teas):
    at = "2027-01-04T00:00Z"
    with Index.open() as index:
        expected = {
            ("similar", "a", "--filter", "views>1"): index.similar("a", filters=["views>1"]),
            ("similar", "--text", "milk", "--weighting", "sklearn"): index.similar(text="milk", weighting="sklearn"),
            ("suggest", "gre"): index.suggest("gre"),
            ("trending", "--window", "2d", "--at", at): index.trending("2d", at),
            ("vectors", "green milk", "kale"): index.vectors(["green milk", "kale"]).plain(),
        }
    for words, result in expected.items():
        assert cli(*words, "--json").json == as_json(result)
        assert cli(*words).out
    assert "green tea" in cli("similar", "a").out
    assert cli("export", "m.npz").code == cli("export", "m.npz").code == 0
    assert Vectors.load("m.npz").ids == ["a", "b", "c", "d"]


def test_users_text_stays_text(cli, save):
    document = {"id": HOSTILE, "text": f"tea {HOSTILE}", "tag": HOSTILE, HOSTILE: [HOSTILE]}
    name = save("\x1b[2J.jsonl", [document, {HOSTILE: 1}])
    calls = [
        ("ingest", name, "--index", "other", "--text-field", "none"),
        ("ingest", name, "--tag-field", "tag"),
        ("search", "tea", "--facet", "tag", "--documents", "--highlight"),
        ("search", "tea", "--filter", HOSTILE),
        ("get", HOSTILE),
        ("get", HOSTILE, "--json"),
        ("stats", HOSTILE),
        ("keywords", HOSTILE, HOSTILE),
        ("suggest", f"{HOSTILE} te"),
    ]
    for words in calls:
        outcome = cli(*words)
        assert "[bold]" in outcome.out + outcome.err or words[0] == "stats", words
        assert not set("\x1b\x07\x9b\u202e\r") & set(outcome.out + outcome.err), words
    assert cli("get", HOSTILE, "--json").json == document


def test_tables_align_and_wrap_by_display_width(capsys, monkeypatch):
    monkeypatch.setattr(output, "columns", lambda: 32)
    output.table(("term", "df", "note"), [("颱風警報", 1200, "風" * 11), ("tea", 3, "")])
    output.hanging(["  "], [output.Styled("風" * 14 + "雨，停 " + "word " * 5, None)])
    assert capsys.readouterr().out.splitlines() == [
        "term         df  note",
        "颱風警報  1,200  " + "風" * 11,
        "tea           3",
        "  " + "風" * 14,
        "  雨，停 word word word word",
        "  word",
    ]


def test_a_closed_pipe_is_no_error(teas):
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([sys.executable, "-m", "indexer", "stats"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_one_shot_search_prints_everything_and_imports_little(teas):
    command = [sys.executable, "-X", "importtime", "-m", "indexer", "search", "烏龍茶", "--json", "--documents"]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert json.loads(done.stdout)["hits"][0]["document"] == teas[2]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "indexer.index" in imported
    assert not imported & {
        "consumers",
        "redis",
        "rich",
        "kafka",
        "rjieba",
        "scipy.linalg._misc",
        "indexer.write.writer",
    }
