"""The servers and scratch space of one run, and the rows measured so far."""

import gc
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from benchmarks import corpus
from benchmarks.engines import load
from benchmarks.engines.opensearch import OpenSearch, OpenSearchServer
from benchmarks.engines.ours import Ours
from benchmarks.engines.tantivy import Tantivy
from benchmarks.measure import Row, note
from deploy.servers import RedisServer

US = "tfidf-indexer"
COMMAND = [sys.executable, "-m", "indexer"]


class Lab(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.rows: list[Row] = []
        self.section = ""
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="indexer-bench-")))
        os.environ["INDEXER_CACHE"] = str(self.folder / "cache")
        self._numbers = count()

    @cached_property
    def passages(self) -> list[corpus.Document]:
        documents = corpus.passages()
        gc.freeze()  # the corpus is the benchmark's own, and no engine should pay for scanning it
        return documents

    @cached_property
    def opensearch(self) -> OpenSearchServer:
        """Warmed by one full load, and paused."""
        note("Starting OpenSearch and warming it")
        server = self.enter_context(OpenSearchServer())
        load(engine := OpenSearch(server.port, "warm-up"), self.passages)
        engine.drop()
        server.pause()
        return server

    def name(self) -> str:
        return f"bench{next(self._numbers)}"

    @contextmanager
    def ours(self, **settings: Any) -> Iterator[tuple[Ours, RedisServer]]:
        """On a Redis of its own, so that its memory is the index's."""
        with RedisServer("slowlog-log-slower-than 1000", "slowlog-max-len 100000") as server:
            engine = Ours(server.url, "bench", **settings)
            with engine.index:
                yield engine, server

    def tantivy(self, chinese: bool = False) -> Tantivy:
        return Tantivy(self.folder / self.name(), chinese)

    def record(
        self,
        label: str,
        unit: str,
        value: float | dict[str, float],
        floor: float | None = None,
        target: float | None = None,
    ) -> None:
        """`value` is ours alone, or each engine's by name."""
        peers = dict(value) if isinstance(value, dict) else {US: value}
        row = Row(self.section, label, unit, peers.pop(US), peers or None, floor, target)
        self.rows.append(row)
        others = "".join(f", {name} {figure:,.1f}" for name, figure in peers.items())
        ratio = f" = {row.ratio:.2f}x" if row.ratio else ""
        note(f"{label}: {row.ours:,.2f} {unit}{others}{ratio}{'' if row.reaches(floor) else '  FLOOR MISSED'}")


def command(url: str, *arguments: str | Path) -> list[str]:
    return [*COMMAND, *map(str, arguments), "--redis", url, "--index", "bench"]


def run(url: str, *arguments: str | Path) -> None:
    subprocess.run(command(url, *arguments), check=True, capture_output=True)


@contextmanager
def running(arguments: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def longest_call_ms(server: RedisServer) -> float:
    """Since this was last asked."""
    entries = server.call("SLOWLOG", "GET", -1)
    server.call("SLOWLOG", "RESET")
    return max((entry[2] for entry in entries), default=1000) / 1000
