"""The kernel that finds the exact top k over all segments.

It gives every window a bound, then sweeps all segments for the windows above a falling cut. The best hits are so
found early, and it can stop once the cut is down to the k-th score.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from indexer.mirror.view import TABLE_WIDTH
from indexer.native.jit import F64, I64, U8, OutF64, OutI64, OutU8, helper, in_python, kernel
from indexer.native.lanes import LANES, at_least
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
    u32_at,
    u64_at,
)
from indexer.query import heap as hits
from indexer.query.bounds import LEAST_BOUND, Terms, add_bounds, contenders, rewind, score, terms_of, terms_words
from indexer.query.matching import MAX_WINDOWS, NEEDS_ANY, SLOT_COUNT, may_match, narrow, part_of, passes
from indexer.segment import inverted
from indexer.segment.inverted import window_count

_NO_BAR = -math.inf
_SWEEPS, _FALL = 12, 0.8
# Visiting one window in this many costs less than bounding them all.
_FEW_WINDOWS_SHARE = 32
_CACHE_LINE = 64

_terms_words = in_python(terms_words)


class _Page(NamedTuple):
    """The hits that are wanted: the best k after a given one."""

    heap: Pointer
    k: int
    by_time: bool
    after_key: float
    after_id_at: float


@helper
def _padded(windows: int) -> int:
    return (windows + LANES - 1) // LANES * LANES


def scratch_words(slots: int, parts: int, windows: int) -> int:
    """Enough for `Terms`, then a `_workspace` for each segment and one for marks, with room to align them."""
    return _terms_words(slots) + 2 * (parts + 1) * (windows + LANES)


@helper
def _workspace(scratch: int, query: Pointer, part: int) -> tuple[Pointer, int]:
    """For each window of a segment, the mask of its candidates, and their bound: 0 once it needs no visit."""
    windows = _padded(query[MAX_WINDOWS])
    start = scratch + (12 * windows + _CACHE_LINE) * part  # the gap keeps segments out of each other's cache sets
    return u64_at(start), start + 8 * windows


@helper
def _survey(
    segment: Pointer, found: Pointer, query: Pointer, ranges: int, masks: Pointer, at: int, marks: Pointer, terms: Terms
) -> float:
    """Fill a segment's workspace. Returns the highest of the bounds that were worth computing."""
    bounds, windows = f32_at(at), window_count(segment[inverted.DOCUMENT_COUNT])
    for window in range(_padded(windows)):
        bounds[window] = 0
    left = narrow(segment, found, query, ranges, masks, marks) if may_match(found, query) else 0
    if left * _FEW_WINDOWS_SHARE <= windows or not query[NEEDS_ANY]:
        for window in range(windows if left else 0):
            bounds[window] = math.inf if masks[window] else 0
        return 0.0
    add_bounds(bounds, segment, found, terms)
    bits, top = u32_at(at), np.uint32(0)  # floats >= 0 order as their bits do, and those compare many at once
    for window in range(windows):
        kept = np.uint32(bits[window] if masks[window] else 0)
        bits[window] = kept
        top = max(top, kept)
    u32_at(terms.lanes)[0] = top
    return f32_at(terms.lanes)[0]  # type: ignore[no-any-return]


@helper
def _worst(page: _Page, size: int) -> float:
    return page.heap[hits.KEY] if size == page.k else _NO_BAR


@helper
def _bar(page: _Page, size: int) -> float:
    """The bound that a document needs."""
    return LEAST_BOUND if page.by_time else max(LEAST_BOUND, _worst(page, size))


@helper
def _visit(
    page: _Page,
    size: int,
    part: int,
    segment: Pointer,
    found: Pointer,
    query: Pointer,
    ranges: int,
    window: int,
    wanted: Pointer,
    terms: Terms,
) -> int:
    """Offer the heap those of a window's wanted documents that belong in it. Returns its new size."""
    if query[NEEDS_ANY]:
        wanted &= contenders(segment, found, window, _bar(page, size), terms)
    if wanted:
        score(wanted, segment, found, window, terms)
    while wanted:
        bit = lowest_bit(wanted)
        wanted &= wanted - ONE_BIT
        document = 64 * window + bit
        key = f64_at(segment[inverted.COLUMNS])[document] if page.by_time else terms.scores[bit]
        if key >= _worst(page, size) and passes(segment, found, query, ranges, document):
            id_at = segment[inverted.IDS] + i64_at(segment[inverted.ID_STARTS])[document]
            prefetch(id_at)
            if hits.ranks_after(key, float(id_at), page.after_key, page.after_id_at):
                entry = (key, float(id_at), terms.scores[bit], float(part << 16 | document))
                size = hits.offer(page.heap, size, page.k, entry)
    return size


@helper
def _newest(segment: Pointer) -> float:
    last = u16_at(segment[inverted.COLUMN_ORDER])[segment[inverted.DOCUMENT_COUNT] - 1]
    return f64_at(segment[inverted.COLUMNS])[last]  # type: ignore[no-any-return]


@helper
def _finish(heap: Pointer, size: int, ids: Pointer) -> int:
    """Sort the heap, best first, and copy out its ids. Returns their bytes."""
    for end in range(size - 1, 0, -1):
        hits.swap(heap, 0, end)
        hits.sift_down(heap, end)
    written = 0
    for entry in range(size):
        source, i = u8_at(int(heap[hits.ENTRY_WIDTH * entry + hits.ID])), 0
        while source[i]:
            ids[written + i] = source[i]
            i += 1
        ids[written + i] = 0
        written += i + 1
    return written


@kernel
def top_k(
    table: I64,
    postings: I64,
    numbers: I64,
    ranges: F64,
    frequencies: I64,
    documents: int,
    average: float,
    shape: int,
    rarity: int,
    by_time: bool,
    after_key: float,
    after_id: U8,
    scratch: OutI64,
    best: OutF64,
    ids: OutU8,
) -> int:
    """Fill `best`, which has room for k >= 1 entries, with the hits that rank after the given key and id.

    No df in `frequencies` is above `documents`. `ids` has room for k ids of the greatest size. Returns the
    bytes of the hits' ids, each of which ends with NUL.
    """
    query, parts, start = i64_at(address(numbers)), len(table) // TABLE_WIDTH, address(scratch) + 63 & -_CACHE_LINE
    terms = terms_of(address(numbers), frequencies, documents, average, shape, rarity, start)
    page = _Page(f64_at(address(best)), len(best) // hits.ENTRY_WIDTH, by_time, after_key, float(address(after_id)))
    spaces, size, cut = start + 8 * terms_words(query[SLOT_COUNT]) + 63 & -_CACHE_LINE, 0, 0.0
    marks = _workspace(spaces, query, parts)[0]
    for window in range(query[MAX_WINDOWS]):
        marks[window] = 0
    for part in range(parts):
        segment, found = part_of(address(table), address(postings), query, part)
        masks, bounds = _workspace(spaces, query, part)
        cut = max(cut, _survey(segment, found, query, address(ranges), masks, bounds, marks, terms))
    for sweep in range(_SWEEPS):
        cut = 0.0 if by_time or sweep == _SWEEPS - 1 else cut * _FALL
        for step in range(parts):
            part = parts - 1 - step if by_time else step
            segment, found = part_of(address(table), address(postings), query, part)
            if by_time and _newest(segment) < _worst(page, size):
                continue
            masks, bounds = _workspace(spaces, query, part)
            rewind(terms)
            for first in range(0, window_count(segment[inverted.DOCUMENT_COUNT]), LANES):
                flags = at_least(bounds + 4 * first, max(cut, _bar(page, size)))
                while flags:
                    window = first + lowest_bit(flags)
                    flags &= flags - ONE_BIT
                    if f32_at(bounds)[window] >= _bar(page, size):
                        size = _visit(
                            page, size, part, segment, found, query, address(ranges), window, masks[window], terms
                        )
                    f32_at(bounds)[window] = 0
        if cut <= _bar(page, size):
            break
    return _finish(page.heap, size, u8_at(address(ids)))
