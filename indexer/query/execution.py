"""One plan against one view: the arrays that the kernels read, and the calls."""

import math
from array import array

import numpy as np

from indexer.mirror.view import POSTINGS_WIDTH, View
from indexer.native.jit import F64, I64, U8
from indexer.query import heap
from indexer.query.matching import match_all
from indexer.query.plan import Plan
from indexer.query.ranking import top_k
from indexer.query.survey import scratch_words
from indexer.scoring import Formulas
from indexer.segment.segment import MAX_ID_BYTES

_NO_RANGES = np.empty(0)
_USUAL_WORDS, _USUAL_ID_BYTES = 2**16, 2**18
_spare_buffers: list[tuple[I64, U8]] = []
"""Scratch and room for ids, of the usual sizes. A search takes a pair out while it uses it."""


class Execution:
    __slots__ = ("_postings", "_ranges", "_united", "frequencies", "plan", "view")

    def __init__(self, plan: Plan, view: View) -> None:
        self.plan, self.view = plan, view
        self._postings, self.frequencies = view.locate(plan.terms)
        """Each slot's df, counted in the view."""
        self._united = []
        for slot in plan.prefixes:
            rows = self._postings.reshape(len(view.parts), len(plan.terms), POSTINGS_WIDTH)[:, slot]
            self.frequencies[slot], arrays = view.locate_prefix(plan.terms[slot], rows)
            self._united.append(arrays)
        self._ranges = np.array(plan.ranges, np.float64).ravel() if plan.ranges else _NO_RANGES

    def _numbers(self, roles: list[int], patterns: list[int]) -> bytes:
        """The kernels' `query`."""
        plan = self.plan
        head = [len(roles), len(patterns), len(plan.sequence), len(plan.ranges), plan.needs_any, self.view.windows]
        return array("q", head + roles + patterns + plan.sequence).tobytes()

    def top(
        self,
        k: int,
        formulas: Formulas,
        documents: int,
        tokens: int,
        by_time: bool = False,
        whole_run: bool | None = None,
        after: tuple[float, str] | None = None,
    ) -> tuple[list[str], F64]:
        """The ids of the best hits in order, and their entries as `heap` lays them out.

        `documents` and `tokens` are N and the total length, and none of `frequencies` is above that N.
        """
        plan, view = self.plan, self.view
        if not (k := min(k, view.documents)):
            return [], np.empty(0)
        roles, patterns = plan.tier(bool(whole_run)) if plan.run else (plan.roles, plan.patterns)
        try:
            scratch, ids = buffers = _spare_buffers.pop()
        except IndexError:
            scratch, ids = buffers = np.empty(_USUAL_WORDS, np.int64), np.empty(_USUAL_ID_BYTES, np.uint8)
        words, most_id_bytes = scratch_words(len(roles), len(view.parts), view.windows), k * (MAX_ID_BYTES + 1)
        best = np.empty(k * heap.ENTRY_WIDTH)
        ids = ids if most_id_bytes <= _USUAL_ID_BYTES else np.empty(most_id_bytes, np.uint8)
        count, id_bytes = top_k(
            view.table,
            self._postings,
            self._numbers(roles, patterns),
            self._ranges,
            self.frequencies,
            documents,
            tokens,
            formulas.shape,
            formulas.rarity,
            by_time,
            after[0] if after else math.inf,
            after[1].encode() + b"\0" if after else b"\0",
            scratch if words <= _USUAL_WORDS else np.empty(words, np.int64),
            best,
            ids,
        )
        found = ids[:id_bytes].tobytes().decode().split("\0")[:count]
        _spare_buffers.append(buffers)
        return found, best[: count * heap.ENTRY_WIDTH]

    def matches(self) -> View:
        """The view of just the documents that match."""
        view, numbers = self.view, self._numbers(self.plan.roles, self.plan.patterns)
        masks, marks = np.zeros((len(view.parts), view.windows), np.uint64), np.zeros(view.windows, np.uint64)
        match_all(view.table, self._postings, numbers, self._ranges, marks, masks.ravel())
        return View([part.only(mask[: len(part.live)]) for part, mask in zip(view.parts, masks, strict=True)])
