"""The replies of `read.lua`, summed over the shards so that IDF is global."""

from collections.abc import Callable
from typing import Any, NamedTuple

from indexer import scoring
from indexer.store.shard import present

TERMS_PER_CALL = 20_000
UNCHANGED = 0


class Counters(NamedTuple):
    documents: int
    tokens: int
    frequencies: list[int]

    @property
    def average_length(self) -> float:
        return scoring.average_length(self.documents, self.tokens)


def checked(replies: list[Any], on_sealed: Callable[[], None]) -> list[Any]:
    seals = [present(reply)[0][3] for reply in replies]
    if any(seal is not None for seal in seals):
        on_sealed()
    return replies


def totals_in(replies: list[Any]) -> tuple[int, int]:
    return sum([int(reply[0][1]) for reply in replies]), sum([int(reply[0][2]) for reply in replies])


def frequencies_in(replies: list[Any]) -> list[int]:
    counts = [[int(df) if df else 0 for df in reply[1]] for reply in replies]
    return counts[0] if len(counts) == 1 else list(map(sum, zip(*counts, strict=True)))
