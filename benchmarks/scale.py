"""Ten times the corpus."""

import re
from functools import partial
from pathlib import Path

from benchmarks import corpus, queries
from benchmarks.engines import write_in_batches
from benchmarks.http_load import run_load
from benchmarks.lab import US, Lab, longest_call_ms
from benchmarks.measure import mean_us, seconds
from benchmarks.operations import one_shot_s
from benchmarks.serving import serving

_WORKERS = 3


def _megabytes(pid: int, *fields: str) -> list[float]:
    """Of each process below this one."""
    children = [int(c) for file in Path(f"/proc/{pid}/task").glob("*/children") for c in file.read_text().split()]
    rollups = [Path(f"/proc/{child}/smaps_rollup").read_text() for child in children]
    return [sum(int(size) for size in re.findall(rf"(?m)^(?:{'|'.join(fields)}): +(\d+)", r)) / 1000 for r in rollups]


def tenfold(lab: Lab) -> None:
    tantivy, documents, elapsed, theirs = lab.tantivy(), 0, 0.0, 0.0
    with lab.ours() as (ours, server):
        for copy in corpus.tenfold():
            elapsed += seconds(partial(write_in_batches, ours, copy)) + seconds(ours.finish)
            theirs += seconds(partial(write_in_batches, tantivy, copy)) + seconds(tantivy.finish)
            documents += len(copy)
            rate, size = documents / elapsed, int(server.info("memory")["used_memory"]) / documents
            if documents == len(copy):
                first_rate, first_size = rate, size
        lab.record("Upsert 4.8 million passages", "documents/s", {US: rate, "Tantivy": documents / theirs})
        lab.record(
            "The same, against our rate on the first tenth", "documents/s", {US: rate, "first tenth": first_rate}, 0.7
        )
        lab.record(
            "Redis memory a document, against the first tenth's", "bytes", {US: size, "first tenth": first_size}, 1
        )
        lab.record("Longest Redis call at 4.8 million", "ms", longest_call_ms(server))
        lab.record("One-shot `indexer search`, no segment cached", "s", one_shot_s(lab, server.url, warm=False))
        lab.record("One-shot `indexer search` at 4.8 million", "s", one_shot_s(lab, server.url, warm=True), 3)
        for name, texts in queries.english(lab.passages).items():
            lab.record(
                f"Search 4.8 million, `{name}`", "µs", mean_us({US: ours.search, "Tantivy": tantivy.search}, texts), 1
            )
        cached = sum(file.stat().st_size for file in (lab.folder / "cache").rglob("*") if file.is_file())
        lab.record("Segment cache, shared by all processes", "MB", cached / 1e6)
        with serving(server.url, _WORKERS) as (url, pid):
            run_load(url, [("GET", "/v1/indexes/bench/search?q=kernel+of+the+memory", None)], 32, 5)
            private = max(_megabytes(pid, "Private_Clean", "Private_Dirty"))
            lab.record(f"Private memory of the largest of {_WORKERS} server workers", "MB", private)
