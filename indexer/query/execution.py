"""One plan against one view: the arrays that the kernels read, and the calls."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from indexer.mirror.view import POSTINGS_WIDTH, Part, View
from indexer.native.jit import in_python
from indexer.query import heap
from indexer.query.bounds import scoring_words
from indexer.query.matching import match_all, scratch_words
from indexer.query.plan import Plan
from indexer.query.ranking import top_k
from indexer.segment.segment import MAX_ID_BYTES

_scoring_words = in_python(scoring_words)
_NO_ID = np.zeros(1, np.uint8)


class Ranked(NamedTuple):
    """Hits, best first."""

    ids: list[str]
    entries: list[float]
    """Laid out as in `heap`."""

    @property
    def scores(self) -> list[float]:
        return self.entries[heap.SCORE :: heap.ENTRY_WIDTH]

    @property
    def keys(self) -> list[float]:
        return self.entries[heap.KEY :: heap.ENTRY_WIDTH]

    def places(self, view: View) -> list[tuple[Part, int]]:
        places = map(int, self.entries[heap.PLACE :: heap.ENTRY_WIDTH])
        return [(view.parts[place >> 16], place & 0xFFFF) for place in places]


class Execution:
    __slots__ = ("_kept", "_numbers", "_postings", "_ranges", "frequencies", "plan", "view")

    def __init__(self, plan: Plan, view: View) -> None:
        self.plan, self.view = plan, view
        self._postings, self.frequencies = view.locate(plan.terms)
        """Each slot's df, counted in the view."""
        self._kept = []
        for slot in plan.prefixes:
            rows = self._postings.reshape(len(view.parts), len(plan.terms), POSTINGS_WIDTH)[:, slot]
            self.frequencies[slot], arrays = view.locate_prefix(plan.terms[slot], rows)
            self._kept.append(arrays)
        head = (len(plan.terms), len(plan.patterns), len(plan.sequence), len(plan.ranges), plan.needs_any, view.windows)
        self._numbers = np.array([*head, *plan.roles, *plan.patterns, *plan.sequence], np.int64)
        self._ranges = [value for each in plan.ranges for value in each] if plan.ranges else ()

    def top(
        self,
        k: int,
        weights: Sequence[float],
        shape: int,
        average_length: float,
        by_time: bool = False,
        after: tuple[float, str] | None = None,
    ) -> Ranked:
        """`weights` has a finite number >= 0 for each slot, and `average_length` is above 0."""
        view, slots = self.view, len(self.plan.terms)
        if not (k := min(k, view.documents)):
            return Ranked([], [])
        after_key, after_id = (
            (after[0], np.frombuffer(after[1].encode() + b"\0", np.uint8)) if after else (math.inf, _NO_ID)
        )
        best, ids = np.empty(k * heap.ENTRY_WIDTH), np.empty(k * (MAX_ID_BYTES + 1), np.uint8)
        count, id_bytes = top_k(
            view.table,
            self._postings,
            self._numbers,
            np.array([*self._ranges, *weights], np.float64),
            shape,
            average_length,
            by_time,
            after_key,
            after_id,
            np.empty(_scoring_words(slots) + scratch_words(slots, view.windows), np.int64),
            best,
            ids,
        )
        return Ranked(ids[:id_bytes].tobytes().decode().split("\0")[:-1], best[: count * heap.ENTRY_WIDTH].tolist())

    def matches(self) -> View:
        """The view of just the documents that match."""
        view = self.view
        masks = np.zeros((len(view.parts), view.windows), np.uint64)
        scratch = np.empty(scratch_words(len(self.plan.terms), view.windows), np.int64)
        match_all(
            view.table,
            self._postings,
            self._numbers,
            np.array(self._ranges, np.float64),
            scratch,
            masks.ravel(),
        )
        return View([part.only(mask[: len(part.live)]) for part, mask in zip(view.parts, masks, strict=True)])
