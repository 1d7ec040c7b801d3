"""The kernel that finds the exact top k over all segments."""

from __future__ import annotations

import math
from typing import NamedTuple

from indexer.mirror.view import TABLE_WIDTH
from indexer.native.jit import F64, I64, U8, OutF64, OutI64, OutU8, helper, kernel
from indexer.native.memory import (
    ONE_BIT,
    Pointer,
    address,
    f64_at,
    i64_at,
    lowest_bit,
    u8_at,
    u16_at,
)
from indexer.query import heap as hits
from indexer.query.bounds import (
    LEAST_BOUND,
    Scoring,
    contenders,
    promising,
    score,
    scoring_of,
    scoring_words,
    sum_bounds,
)
from indexer.query.matching import (
    NEEDS_ANY,
    RANGE_COUNT,
    RANGE_WIDTH,
    SLOT_COUNT,
    holding_any,
    open_segment,
    passes,
    postings_in,
    scratch_parts,
)
from indexer.segment import inverted
from indexer.segment.inverted import window_count

_NO_BAR = -math.inf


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
def _collect(
    page: _Page,
    size: int,
    part: int,
    segment: Pointer,
    found: Pointer,
    query: Pointer,
    ranges: int,
    scratch: int,
    terms: Scoring,
) -> int:
    """Offer the heap an opened segment's documents that may belong in it. Returns its new size."""
    candidates, spare, rows = scratch_parts(query, scratch)
    bounds, windows = f64_at(spare), window_count(segment[inverted.DOCUMENT_COUNT])
    sum_bounds(bounds, rows, found, windows, terms)
    least, worst = LEAST_BOUND if query[NEEDS_ANY] else _NO_BAR, _worst(page, size)
    for first in range(0, windows, 64):
        flags = promising(
            bounds, candidates, first, min(first + 64, windows), least if page.by_time else max(least, worst)
        )
        while flags:
            window = first + lowest_bit(flags)
            flags &= flags - ONE_BIT
            wanted = candidates[window]
            if not page.by_time and worst > 0:
                wanted = contenders(wanted, rows, found, segment, window, bounds[window], worst, terms)
            elif query[NEEDS_ANY]:
                wanted &= holding_any(query, rows, window)
            if wanted:
                score(wanted, rows, found, segment, window, terms)
            while wanted:
                bit = lowest_bit(wanted)
                wanted &= wanted - ONE_BIT
                document = 64 * window + bit
                key = f64_at(segment[inverted.COLUMNS])[document] if page.by_time else terms.scores[bit]
                if key >= worst and passes(segment, found, query, ranges, document):
                    id_at = float(segment[inverted.IDS] + i64_at(segment[inverted.ID_STARTS])[document])
                    if hits.ranks_after(key, id_at, page.after_key, page.after_id_at):
                        entry = (key, id_at, terms.scores[bit], float(part << 16 | document))
                        size = hits.offer(page.heap, size, page.k, entry)
                        worst = _worst(page, size)
    return size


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
    values: F64,
    shape: int,
    average: float,
    by_time: bool,
    after_key: float,
    after_id: U8,
    scratch: OutI64,
    best: OutF64,
    ids: OutU8,
) -> tuple[int, int]:
    """Fill `best`, which has room for k >= 1 entries, with the hits that rank after the given key and id.

    `values` holds the ranges, then a weight >= 0 for each slot. `ids` has room for k ids of the greatest size.
    Returns the number of hits and the bytes of their ids.
    """
    query, ranges, parts = i64_at(address(numbers)), address(values), len(table) // TABLE_WIDTH
    weights, shared = (
        f64_at(ranges + 8 * RANGE_WIDTH * query[RANGE_COUNT]),
        address(scratch) + 8 * scoring_words(query[SLOT_COUNT]),
    )
    terms = scoring_of(address(numbers), weights, shape, average, address(scratch))
    page = _Page(f64_at(address(best)), len(best) // hits.ENTRY_WIDTH, by_time, after_key, float(address(after_id)))
    size = 0
    for step in range(parts):
        part = parts - 1 - step if by_time else step
        segment, found = i64_at(address(table) + 8 * TABLE_WIDTH * part), postings_in(address(postings), query, part)
        if by_time:
            newest = u16_at(segment[inverted.COLUMN_ORDER])[segment[inverted.DOCUMENT_COUNT] - 1]
            if f64_at(segment[inverted.COLUMNS])[newest] < _worst(page, size):
                continue
        if open_segment(segment, found, query, ranges, shared):
            size = _collect(page, size, part, segment, found, query, ranges, shared, terms)
    return size, _finish(page.heap, size, u8_at(address(ids)))
