"""The kernel that finds the exact top k over all segments.

After the survey it sweeps all segments for the documents above a falling cut. So it finds the best hits first, and
can stop once the cut is down to the k-th score.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from indexer.native.jit import F64, I64, OutF64, OutI64, OutU8, helper, kernel
from indexer.native.lanes import LANES, at_least, highest_where
from indexer.native.memory import (
    ONE_BIT,
    Pointer,
    address,
    f32_at,
    f64_at,
    i64_at,
    lowest_bit,
    prefetch,
    u8_at,
    u16_at,
)
from indexer.native.strings import sorts_after
from indexer.query import heap as hits
from indexer.query.bounds import LEAST_BOUND, Terms, bound_documents, lanes_of, score, terms_of, widened
from indexer.query.matching import NEEDS_ANY, passes
from indexer.query.survey import Inputs, Opened, aligned, inputs_of, open_part, survey
from indexer.segment import inverted

_NO_BAR = -math.inf
# Each cut is this share of the one before, and the last is 0.
_SWEEPS, _FALL = 9, 0.7


class _Page(NamedTuple):
    """The hits that are wanted: the best k after a given one."""

    heap: Pointer
    k: int
    by_time: bool
    after_key: float
    after_id_at: float


@helper
def _worst(page: _Page, size: int) -> float:
    return page.heap[hits.KEY] if size == page.k else _NO_BAR


@helper
def _bar(page: _Page, size: int) -> float:
    """The bound that a document needs."""
    return LEAST_BOUND if page.by_time else max(LEAST_BOUND, _worst(page, size))


@helper
def _offer(page: _Page, size: int, inputs: Inputs, opened: Opened, document: int, points: float) -> int:
    """Give the heap a candidate if it matches and belongs there. Returns the heap's new size."""
    segment = opened.segment
    key = f64_at(segment[inverted.COLUMNS])[document] if page.by_time else points
    if key >= _worst(page, size) and passes(segment, opened.found, inputs.query, inputs.ranges, document):
        id_at = segment[inverted.IDS] + i64_at(segment[inverted.ID_STARTS])[document]
        prefetch(id_at)
        if hits.ranks_after(key, float(id_at), page.after_key, page.after_id_at):
            return hits.offer(page.heap, size, page.k, (key, float(id_at), points, float(opened.part << 16 | document)))
    return size


@helper
def _may_win_a_tie(page: _Page, size: int, opened: Opened, window: int) -> bool:
    least_id = opened.segment[inverted.IDS] + i64_at(opened.segment[inverted.LEAST_IDS])[window]
    return size < page.k or sorts_after(int(page.heap[hits.ID]), least_id)


@helper
def _sweep(page: _Page, size: int, inputs: Inputs, opened: Opened, cut: float, last_cut: float, terms: Terms) -> int:
    """Offer a segment's documents that score from `cut` to below `last_cut`. Returns the heap's new size.

    A visited window's bound falls to the most that its documents below the cut may score.
    """
    for first in range(0, opened.windows, LANES):
        flags = at_least(opened.bounds + 4 * first, max(cut, _bar(page, size)))
        if flags:
            bound_documents(first, flags, opened.segment, opened.found, terms)
        while flags:
            window, flags = first + lowest_bit(flags), flags & (flags - ONE_BIT)
            lanes, wanted = lanes_of(window, terms), opened.masks[window]
            if terms.weightless and not page.by_time and not _may_win_a_tie(page, size, opened, window):
                continue
            if inputs.query[NEEDS_ANY]:
                wanted &= at_least(lanes, max(cut, _bar(page, size)))
            rest = highest_where(lanes, opened.masks[window] & ~wanted)
            if wanted:
                prefetch(opened.segment[inverted.ID_STARTS] + 8 * (64 * window + lowest_bit(wanted)))
                score(wanted, opened.segment, opened.found, window, terms)
            while wanted:
                bit, wanted = lowest_bit(wanted), wanted & (wanted - ONE_BIT)
                if terms.scores[bit] < cut:
                    rest = max(rest, widened(terms.scores[bit]))
                elif terms.scores[bit] < last_cut:
                    size = _offer(page, size, inputs, opened, 64 * window + bit, terms.scores[bit])
            f32_at(opened.bounds)[window] = rest
    return size


@helper
def _newest(segment: Pointer) -> float:
    last = u16_at(segment[inverted.COLUMN_ORDER])[segment[inverted.DOCUMENT_COUNT] - 1]
    return f64_at(segment[inverted.COLUMNS])[last]  # type: ignore[no-any-return]


@kernel
def top_k(
    table: I64,
    postings: I64,
    numbers: bytes,
    ranges: F64,
    frequencies: I64,
    documents: int,
    tokens: int,
    shape: int,
    rarity: int,
    by_time: bool,
    after_key: float,
    after_id: bytes,
    scratch: OutI64,
    best: OutF64,
    ids: OutU8,
) -> tuple[int, int]:
    """Fill `best`, which has room for k >= 1 entries, with the hits that rank after the given key and id.

    No df in `frequencies` is above `documents`. `scratch` has `scratch_words`, and `ids` room for k ids of the
    greatest size. Returns the number of hits and the bytes of their ids, each of which ends with NUL.
    """
    start = aligned(address(scratch))
    terms = terms_of(address(numbers), frequencies, documents, tokens, shape, rarity, start)
    inputs = inputs_of(table, postings, numbers, ranges, start)
    page = _Page(f64_at(address(best)), len(best) // hits.ENTRY_WIDTH, by_time, after_key, float(address(after_id)))
    size, cut, last_cut = 0, survey(inputs, terms), math.inf
    for sweep in range(_SWEEPS):
        cut = 0.0 if by_time or terms.weightless or sweep == _SWEEPS - 1 else cut * _FALL
        for step in range(inputs.parts):
            opened = open_part(inputs, inputs.parts - 1 - step if by_time else step)
            if not (by_time and _newest(opened.segment) < _worst(page, size)):
                size = _sweep(page, size, inputs, opened, cut, last_cut, terms)
        if cut <= _bar(page, size):
            break
        last_cut = cut
    return size, hits.drain(page.heap, size, u8_at(address(ids)))
