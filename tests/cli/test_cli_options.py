import json
import logging
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from indexer import logs, scoring, times
from indexer.cli import COMMON, SETTINGS, Commands, Option, manual, parsing, sources
from indexer.cli.entry import every_command
from indexer.cli.options import SCORINGS
from indexer.errors import UsageError
from indexer.settings import Settings, flag


def options_of(name, *words):
    command = every_command()[name]
    return sources.resolve(command, parsing.parse(command, words), every_command)


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from indexer.cli import main, entry\n"
        "assert all(main([*name.split(), '--help']) == 0 for name in ['', *entry.every_command()])\n"
        "print(sorted({'numba', 'numpy', 'pydantic', 'redis', 'rich', 'kafka', 'uvicorn'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"


def test_the_options_of_create_are_the_settings():
    assert [option.attribute for option in SETTINGS] == list(Settings.model_fields)
    for option in SETTINGS:
        field = Settings.model_fields[option.attribute]
        default = ", ".join(field.default) if isinstance(field.default, tuple) else field.default
        assert option.flag == flag(option.attribute)
        assert option.repeat == isinstance(field.default, tuple)
        assert option.help == field.description + (f" (default: {default})" if default else "")
    choices = {option.attribute: option.choices for option in SETTINGS if option.choices}
    assert choices == {"time_unit": get_args(times.TimeUnit), "scoring": SCORINGS}
    assert tuple(scoring.SCORINGS) == SCORINGS


def test_no_two_options_of_a_command_collide():
    for command in every_command().values():
        attributes = [option.attribute for option in (*command.options, *COMMON)]
        assert len(set(attributes)) == len(attributes), command.name


def test_the_manual_is_current():
    page = (Path(__file__).parents[2] / "docs/cli.md").read_text("utf-8")
    assert page == manual.updated(page), "Run `python -m indexer.cli.manual docs/cli.md`."


def test_the_manuals_config_file_works(cli, save):
    page = (Path(__file__).parents[2] / "docs/cli.md").read_text("utf-8")
    path = save("c.toml", page.split("```toml")[1].split("```")[0])
    assert options_of("search", "--config", path).args.k == 20
    assert options_of("ingest", "x", "--config", path).settings() == {"text_fields": ["title", "body"]}


def test_each_source_outranks_the_next(cli, save, monkeypatch):
    def index(*words):
        return options_of("stats", *words).args.index

    assert index() == "default"
    monkeypatch.setenv("INDEXER_CONFIG", save("c.toml", 'index = "top"'))
    assert index() == "top"
    save("c.toml", '\ufeffindex = "top"\r\n[stats]\r\nindex = "section"\r\n')
    assert index() == "section"
    monkeypatch.setenv("INDEXER_INDEX", "shared")
    assert index() == "shared"
    monkeypatch.setenv("INDEXER_STATS_INDEX", "own")
    assert index() == "own"
    assert index("--index", "flag") == "flag"


def test_only_given_settings_are_passed_on(monkeypatch):
    assert options_of("create").settings() == {}
    monkeypatch.setenv("INDEXER_TAG_FIELD", "a, b")
    monkeypatch.setenv("INDEXER_STOP_WORD", '["x,y"]')
    given = options_of("create", "--op-field", "", "--shards=2").settings()
    assert given == {"tag_fields": ["a", "b"], "stop_words": ["x,y"], "op_field": "", "shards": 2}
    assert options_of("search", "--scoring", "bm25").settings() == {}


def test_a_switch_can_be_turned_off_again(monkeypatch):
    monkeypatch.setenv("INDEXER_JSON", "1")
    assert options_of("stats").args.json is True
    assert options_of("stats", "--no-json").args.json is False


def test_an_option_of_one_command_does_not_reach_another(cli, teas, save, monkeypatch):
    monkeypatch.setenv("INDEXER_YES", "1")
    monkeypatch.setenv("INDEXER_REJECTS_CLEAR_YES", "1")
    refused = cli("drop")
    assert refused.code == 2 and "INDEXER_DROP_YES" in refused.err
    config = save("c.toml", '[ingest]\nformat = "csv"\n[search]\nscoring = "bm25"')
    assert options_of("ingest", "x", "--config", config).settings() == {}
    assert options_of("stats", "--config", config).args.scoring is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("yes = true", "under [drop]"),
        ('indx = "a"', "Did you mean index?"),
        ("[serch]\nk = 1", "Did you mean search?"),
        ("[search]\nkk = 1", "Unknown key 'kk' under [search]"),
        ('[search]\nk = "hunter2"', "[search] k must be a whole number"),
        ('index = ["a"]', "takes one value"),
        ("redis = hunter2", "not valid TOML"),
        ("text-field = 'a'\ntext_fields = ['b']", "given twice"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * 2**21, "larger than 1 MiB"),
        ('index = "a"'.encode("utf-16"), "not UTF-8"),
    ],
    ids=range(11),
)
def test_a_bad_config_file_is_explained(cli, save, content, message):
    outcome = cli("search", "tea", "--config", save("c.toml", content))
    assert outcome.code == 2 and message in outcome.err and "hunter2" not in outcome.err


def test_common_options_go_anywhere(cli, teas):
    assert cli("--json", "--index", "default", "stats").json == cli("stats", "--index=default", "--json").json


@pytest.mark.parametrize(
    ("words", "query", "k"),
    [
        (["-kale", "tea", "-hot"], ["-kale", "tea", "-hot"], 10),
        (["green", "-k", "3", "tea"], ["green", "tea"], 3),
        (["-k3", "--", "-k", "--all"], ["-k", "--all"], 3),
    ],
)
def test_a_query_may_begin_with_a_dash(words, query, k):
    args = options_of("search", *words).args
    assert (args.query, args.k, args.all) == (query, k, False)


@pytest.mark.parametrize(
    "words",
    [
        ["redis://me:hunter2@host"],
        ["--token", "hunter2", "stats"],
        ["stats", "--password=hunter2"],
        ["list", "-phunter2"],
        ["list", "hunter2"],
        ["search", "-k", "hunter2"],
        ["search", "--sort", "hunter2"],
        ["stats", "--redis", "redis://me:hunter2@host:port"],
        ["stats", "--redis", "me:hunter2@host"],
        ["stats", "--config", "redis://me:hunter2@host"],
        ["stats", "--index", "redis://me:hunter2@host"],
    ],
)
def test_a_wrong_call_never_repeats_a_secret(cli, words):
    outcome = cli(*words)
    assert outcome.code == 2 and outcome.err and "hunter2" not in outcome.err + outcome.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "usage:"),
        (["serch"], "Did you mean search?"),
        (["get"], "ID is missing"),
        (["stats", "--index", "--json"], "--index needs a value"),
        (["stats", "--redis", ""], "--redis is empty"),
        (["stats", "--redis", "localhost"], "redis://localhost:6379"),
        (["search", "\udce7\udcbe"], "locale's encoding"),
        (["ingest", ""], "file name is empty"),
        (["create", "--shards", "0"], "--shards"),
    ],
)
def test_a_wrong_call_exits_with_2(cli, words, message):
    outcome = cli(*words)
    assert (outcome.code, outcome.out) == (2, "") and message in outcome.err


def test_a_secret_option_is_kept_out_of_logs(capsys):
    commands = Commands()
    commands.add("x", print, "x", Option("--key", "k", secret=True))
    sources.resolve(commands["x"], parsing.parse(commands["x"], ["--key", "opensesame"]), lambda: commands)
    logs.configure("json")
    logging.getLogger("indexer").info(
        "opensesame \x9b %s", "rediss://u:pw@h?password=pw", extra={"n": ["opensesame", 1]}
    )
    line = capsys.readouterr().err
    assert line.isascii()
    assert json.loads(line)["message"] == "*** \x9b rediss://***@h?password=***"
    assert json.loads(line)["n"] == ["***", 1]


def test_errors_follow_the_log_format(cli):
    for words in (["stats"], ["stats", "--nothing"]):
        assert json.loads(cli(*words, "--log-format", "json").err)["level"] == "error"


def test_a_required_option_is_asked_for():
    commands = Commands()
    commands.add("x", print, "x", Option("--topic", "t", required=True))
    with pytest.raises(UsageError, match="--topic TOPIC is missing"):
        sources.resolve(commands["x"], {}, lambda: commands)


def test_a_variable_that_other_commands_share_is_not_called_ignored(monkeypatch):
    from indexer.cli.entry import every_command
    from indexer.cli.sources import ignored_variables

    monkeypatch.setenv("INDEXER_SHARDS", "2")
    monkeypatch.setenv("INDEXER_REPLACE", "1")
    assert [warning.split()[0] for warning in ignored_variables(every_command()["restore"])] == ["INDEXER_REPLACE"]
