"""The replies of `read.lua`, summed over the shards so that IDF is global."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from indexer.store.shard import present

if TYPE_CHECKING:
    from indexer.native.jit import I64

TERMS_PER_CALL = 20_000
UNCHANGED = 0


class Counters(NamedTuple):
    documents: int
    tokens: int
    frequencies: "list[int] | I64"

    @property
    def average_length(self) -> float:
        return self.tokens / self.documents if self.tokens and self.documents else 1.0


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
