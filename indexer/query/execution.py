"""One plan against one view: the arrays that the kernels read, and the calls."""

import math

import numpy as np

from indexer.mirror.view import POSTINGS_WIDTH, View
from indexer.native.jit import I64
from indexer.query import heap
from indexer.query.matching import match_all
from indexer.query.plan import Plan
from indexer.query.ranking import top_k
from indexer.query.survey import scratch_words
from indexer.scoring import Formulas
from indexer.segment.segment import MAX_ID_BYTES

_NO_ID = np.zeros(1, np.uint8)
_NO_RANGES = np.empty(0)


class Execution:
    __slots__ = ("_kept", "_postings", "_ranges", "frequencies", "plan", "view")

    def __init__(self, plan: Plan, view: View) -> None:
        self.plan, self.view = plan, view
        self._postings, self.frequencies = view.locate(plan.terms)
        """Each slot's df, counted in the view."""
        self._kept = []
        for slot in plan.prefixes:
            rows = self._postings.reshape(len(view.parts), len(plan.terms), POSTINGS_WIDTH)[:, slot]
            self.frequencies[slot], arrays = view.locate_prefix(plan.terms[slot], rows)
            self._kept.append(arrays)
        self._ranges = np.array(plan.ranges, np.float64).ravel() if plan.ranges else _NO_RANGES

    def _numbers(self, roles: list[int], patterns: list[int]) -> I64:
        """The kernels' `query`."""
        plan = self.plan
        head = [len(roles), len(patterns), len(plan.sequence), len(plan.ranges), int(plan.needs_any), self.view.windows]
        return np.array(head + roles + patterns + plan.sequence, np.int64)

    def top(
        self,
        k: int,
        formulas: Formulas,
        documents: int,
        tokens: int,
        by_time: bool = False,
        whole_run: bool | None = None,
        after: tuple[float, str] | None = None,
    ) -> tuple[list[str], list[float]]:
        """The ids of the best hits in order, and their entries as `heap` lays them out.

        `documents` and `tokens` are N and the total length, and none of `frequencies` is above that N.
        """
        plan, view = self.plan, self.view
        if not (k := min(k, view.documents)):
            return [], []
        best, ids = np.empty(k * heap.ENTRY_WIDTH), np.empty(k * (MAX_ID_BYTES + 1), np.uint8)
        roles, patterns = plan.tier(bool(whole_run)) if plan.run else (plan.roles, plan.patterns)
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
            np.frombuffer(after[1].encode() + b"\0", np.uint8) if after else _NO_ID,
            np.empty(scratch_words(len(roles), len(view.parts), view.windows), np.int64),
            best,
            ids,
        )
        return ids[:id_bytes].tobytes().decode().split("\0")[:count], best[: count * heap.ENTRY_WIDTH].tolist()

    def matches(self) -> View:
        """The view of just the documents that match."""
        view, numbers = self.view, self._numbers(self.plan.roles, self.plan.patterns)
        masks, marks = np.zeros((len(view.parts), view.windows), np.uint64), np.zeros(view.windows, np.uint64)
        match_all(view.table, self._postings, numbers, self._ranges, marks, masks.ravel())
        return View([part.only(mask[: len(part.live)]) for part, mask in zip(view.parts, masks, strict=True)])
