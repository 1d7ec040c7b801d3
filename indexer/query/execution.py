"""One plan against one view: the arrays that the kernels read, and the calls."""

import math
from dataclasses import dataclass

import numpy as np

from indexer.mirror.view import POSTINGS_WIDTH, Part, View
from indexer.native.jit import F64, I64
from indexer.query import heap
from indexer.query.matching import match_all
from indexer.query.plan import Plan
from indexer.query.ranking import scratch_words, top_k
from indexer.scoring import Formulas
from indexer.segment.segment import MAX_ID_BYTES
from indexer.store.counters import Counters

_FROM_THE_START = (math.inf, np.zeros(1, np.uint8))
_NO_RANGES = np.empty(0)


@dataclass(slots=True)
class Ranked:
    """Hits, best first."""

    ids: list[str]
    entries: F64
    """Laid out as in `heap`, with room for more than there are."""

    def column(self, field: int) -> list[float]:
        values: list[float] = self.entries[field : heap.ENTRY_WIDTH * len(self.ids) : heap.ENTRY_WIDTH].tolist()
        return values

    def places(self, view: View) -> list[tuple[Part, int]]:
        return [(view.parts[place >> 16], place & 0xFFFF) for place in map(int, self.column(heap.PLACE))]


class Execution:
    __slots__ = ("_kept", "_postings", "_ranges", "frequencies", "plan", "view")

    def __init__(self, plan: Plan, view: View) -> None:
        self.plan, self.view = plan, view
        """`plan` may be replaced by one of its tiers."""
        self._postings, self.frequencies = view.locate(plan.terms)
        """Each slot's df, counted in the view."""
        self._kept = []
        for slot in plan.prefixes:
            rows = self._postings.reshape(len(view.parts), len(plan.terms), POSTINGS_WIDTH)[:, slot]
            self.frequencies[slot], arrays = view.locate_prefix(plan.terms[slot], rows)
            self._kept.append(arrays)
        self._ranges = np.array(plan.ranges, np.float64).ravel() if plan.ranges else _NO_RANGES

    def _numbers(self) -> I64:
        """The kernels' `query`."""
        plan = self.plan
        sizes = len(plan.terms), len(plan.patterns), len(plan.sequence), len(plan.ranges)
        return np.array(
            [*sizes, int(plan.needs_any), self.view.windows, *plan.roles, *plan.patterns, *plan.sequence], np.int64
        )

    def top(
        self,
        k: int,
        formulas: Formulas,
        counters: Counters,
        by_time: bool = False,
        after: tuple[float, str] | None = None,
    ) -> Ranked:
        """`counters` has a df for each scored slot, and none is above its N."""
        view = self.view
        if not (k := min(k, view.documents)):
            return Ranked([], _NO_RANGES)
        best, ids = np.empty(k * heap.ENTRY_WIDTH), np.empty(k * (MAX_ID_BYTES + 1), np.uint8)
        id_bytes = top_k(
            view.table,
            self._postings,
            self._numbers(),
            self._ranges,
            np.asarray(counters.frequencies, np.int64),
            counters.documents,
            counters.average_length,
            *formulas,
            by_time,
            *((after[0], np.frombuffer(after[1].encode() + b"\0", np.uint8)) if after else _FROM_THE_START),
            np.empty(scratch_words(len(self.plan.terms), len(view.parts), view.windows), np.int64),
            best,
            ids,
        )
        return Ranked(ids[: id_bytes - 1].tobytes().decode().split("\0") if id_bytes else [], best)

    def matches(self) -> View:
        """The view of just the documents that match."""
        view = self.view
        masks, marks = np.zeros((len(view.parts), view.windows), np.uint64), np.zeros(view.windows, np.uint64)
        match_all(view.table, self._postings, self._numbers(), self._ranges, marks, masks.ravel())
        return View([part.only(mask[: len(part.live)]) for part, mask in zip(view.parts, masks, strict=True)])
