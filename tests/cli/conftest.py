import json
from typing import NamedTuple

import pytest

from indexer.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code in (0, 3), self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        code = main([str(word) for word in words])
        outcome = Outcome(code, *capsys.readouterr())
        assert "Traceback" not in outcome.err, outcome.err
        return outcome

    return run


@pytest.fixture
def save(tmp_path):
    """`save("a.jsonl", [{...}])` writes records, text or bytes, and returns the name."""

    def write(name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write


@pytest.fixture
def teas(cli, save):
    documents = [
        {"id": "a", "text": "green tea with milk", "lang": "en", "views": 5, "at": "2027-01-01T00:00Z"},
        {"id": "b", "text": "green tea", "lang": "en", "views": 50, "at": "2027-01-02T00:00Z"},
        {"id": "c", "text": "高山烏龍茶很香", "lang": "zh", "views": 12, "at": "2027-01-03T00:00Z"},
        {"id": "d", "text": "tea is not green kale", "lang": "en", "views": 1, "at": "2027-01-04T00:00Z"},
    ]
    declared = ["--tag-field", "lang", "--number-field", "views", "--time-field", "at"]
    assert cli("ingest", save("teas.jsonl", documents), *declared).code == 0
    return documents
