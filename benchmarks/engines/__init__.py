"""Each engine behind the same few calls, with its best fair settings."""

import re
from collections.abc import Sequence
from typing import Protocol

from benchmarks.corpus import Document

BATCH = 5_000
"""Every engine is handed this many events a call."""

_TERM = re.compile(r"([\u4e00-\u9fff]+)|([^\W_\u4e00-\u9fff]+)")


class Engine(Protocol):
    def write(self, events: Sequence[Document]) -> None:
        """Upsert and delete by id, storing the text."""

    def finish(self) -> None:
        """Return when everything is searchable and the merges that the writes call for are done."""

    def search(self, query: str, k: int = 10) -> Sequence[object]:
        """The ids of the best k."""


def write_in_batches(engine: Engine, events: Sequence[Document]) -> None:
    for start in range(0, len(events), BATCH):
        engine.write(events[start : start + BATCH])


def load(engine: Engine, events: Sequence[Document]) -> None:
    write_in_batches(engine, events)
    engine.finish()


def terms(text: str, unigrams: bool = False) -> list[str]:
    """Words and Han bigrams, for engines that leave tokenizing to the caller."""
    found: list[str] = []
    for run, word in _TERM.findall(text.lower()):
        found += [word] if word else [run[i : i + 2] for i in range(max(len(run) - 1, 1))]
        if unigrams and len(run) > 1:
            found += run
    return found
