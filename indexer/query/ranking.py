"""The kernel that finds the exact top k while skipping most windows.

Four rules keep it exact where scores tie. Bounds are widened past any rounding. A window is skipped only when
k hits are held and its bound is strictly below the worst of them. A matching window is visited even if its
terms weigh 0. Scores are summed in the query's order, so a document's score never depends on the pruning.
"""

from __future__ import annotations

import math

import numpy as np

from indexer import scoring
from indexer.mirror.view import COUNTS, POSTINGS_WIDTH, TABLE_WIDTH
from indexer.native.jit import F64, I64, U8, OutF64, OutI64, OutU8, helper, kernel
from indexer.native.memory import (
    NO_BITS,
    ONE_BIT,
    Bits,
    Pointer,
    address,
    count_bits,
    f64_at,
    i64_at,
    lowest_bit,
    u8_at,
    u16_at,
    u32_at,
)
from indexer.query import heap as hits
from indexer.query.matching import (
    NEEDS_ANY,
    RANGE_COUNT,
    RANGE_WIDTH,
    ROLES,
    SLOT_COUNT,
    open_segment,
    passes,
    postings_in,
    scratch_parts,
)
from indexer.query.plan import SCORED
from indexer.segment import inverted
from indexer.segment.inverted import row_parts, window_count

# Covers the float32 maxima of a row, and summing in another order.
_WIDENING = 1 + 1e-6
# Gives a term that weighs 0 a bound above 0, so that "no term here" is the only way to 0.
_TRACE = 1e-100
_NO_BAR = -math.inf

_tf, _tf_bound = helper(scoring.tf), helper(scoring.tf_bound)


def ranking_words(slots: int) -> int:
    """Scratch beyond what matching needs: a window's scores, and the scored slots by ascending weight."""
    return 64 + slots


@helper
def _lightest_first(query: Pointer, weights: Pointer, order: Pointer) -> int:
    count = 0
    for slot in range(query[SLOT_COUNT]):
        if query[ROLES + slot] & SCORED:
            place = count
            while place and weights[order[place - 1]] > weights[slot]:
                order[place] = order[place - 1]
                place -= 1
            order[place], count = slot, count + 1
    return count


@helper
def _add_bounds(bounds: Pointer, row: int, windows: int, weight: float, shape: int, average: float) -> None:
    _, _, top_counts, top_ratios = row_parts(row, windows)
    for window in range(windows):
        top_n, top_ratio = np.float64(top_counts[window]), np.float64(top_ratios[window])
        bounds[window] += weight * _tf_bound(shape, top_n, top_ratio, average)


@helper
def _contenders(
    rows: Pointer,
    scored: tuple[Pointer, int, Pointer, int, float],
    windows: int,
    window: int,
    bound: float,
    bar: float,
) -> Bits:
    """The documents of a window that hold a scored term and may reach the bar.

    They hold every term without which the window's bound falls short, and one beyond the light terms that
    fall short even together.
    """
    order, count, weights, shape, average = scored
    needed, enough, light = ~NO_BITS, NO_BITS, 0.0
    for i in range(count):
        if rows[order[i]]:
            masks, _, top_counts, top_ratios = row_parts(rows[order[i]], windows)
            if masks[window]:
                top_n, top_ratio = np.float64(top_counts[window]), np.float64(top_ratios[window])
                share = weights[order[i]] * _WIDENING * _tf_bound(shape, top_n, top_ratio, average)
                if bound * (1 + 1e-12) - share < bar:
                    needed &= masks[window]
                if light + share < bar:
                    light += share
                else:
                    enough |= masks[window]
    return needed & enough


@helper
def _add_scores(
    scores: Pointer,
    wanted: Bits,
    row: int,
    counts: Pointer,
    segment: Pointer,
    window: int,
    how: tuple[float, int, float],
) -> None:
    weight, shape, average = how
    masks, firsts, _, _ = row_parts(row, window_count(segment[inverted.DOCUMENT_COUNT]))
    lengths, left = i64_at(segment[inverted.LENGTHS] + 8 * 64 * window), masks[window] & wanted
    while left:
        bit = lowest_bit(left)
        flag = ONE_BIT << np.uint64(bit)
        left ^= flag
        n = counts[firsts[window] + count_bits(masks[window] & (flag - ONE_BIT))]
        scores[bit] += _tf(shape, n, lengths[bit], average) * weight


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
    query, ranges, heap = i64_at(address(numbers)), address(values), f64_at(address(best))
    weights, parts = f64_at(ranges + 8 * RANGE_WIDTH * query[RANGE_COUNT]), len(table) // TABLE_WIDTH
    scores, order = f64_at(address(scratch)), i64_at(address(scratch) + 8 * 64)
    shared = address(scratch) + 8 * (64 + query[SLOT_COUNT])
    candidates, spare, rows = scratch_parts(query, shared)
    bounds, count = f64_at(spare), _lightest_first(query, weights, order)
    k, size, worst = len(best) // hits.ENTRY_WIDTH, 0, _NO_BAR
    for step in range(parts):
        part = parts - 1 - step if by_time else step
        segment, found = (
            i64_at(address(table) + 8 * TABLE_WIDTH * part),
            postings_in(address(postings), query, part),
        )
        documents, times = segment[inverted.DOCUMENT_COUNT], f64_at(segment[inverted.COLUMNS])
        if by_time and times[u16_at(segment[inverted.COLUMN_ORDER])[documents - 1]] < worst:
            continue
        if not open_segment(segment, found, query, ranges, shared):
            continue
        windows = window_count(documents)
        for window in range(windows):
            bounds[window] = 0.0
        for i in range(count):
            if rows[order[i]]:
                _add_bounds(bounds, rows[order[i]], windows, weights[order[i]] * _WIDENING + _TRACE, shape, average)
        for window in range(windows):
            bar = _NO_BAR if by_time else worst
            if bounds[window] < bar or (query[NEEDS_ANY] and bounds[window] == 0) or not candidates[window]:
                continue
            wanted = candidates[window]
            if query[NEEDS_ANY] or bar > 0:
                wanted &= _contenders(
                    rows, (order, count, weights, shape, average), windows, window, bounds[window], bar
                )
            if not wanted:
                continue
            for bit in range(64):
                scores[bit] = 0.0
            for slot in range(query[SLOT_COUNT]):
                if rows[slot] and query[ROLES + slot] & SCORED:
                    counts = u32_at(found[POSTINGS_WIDTH * slot + COUNTS])
                    _add_scores(scores, wanted, rows[slot], counts, segment, window, (weights[slot], shape, average))
            while wanted:
                bit = lowest_bit(wanted)
                wanted ^= ONE_BIT << np.uint64(bit)
                document = 64 * window + bit
                key = times[document] if by_time else scores[bit]
                if key < worst or not passes(segment, found, query, ranges, document):
                    continue
                id_at = float(segment[inverted.IDS] + i64_at(segment[inverted.ID_STARTS])[document])
                if size == k and hits.ranks_after(key, id_at, heap[hits.KEY], heap[hits.ID]):
                    continue
                if hits.ranks_after(key, id_at, after_key, float(address(after_id))):
                    size = hits.push(heap, size, k, (key, id_at, scores[bit], float(part << 16 | document)))
                    worst = heap[hits.KEY] if size == k else _NO_BAR
    return size, _finish(heap, size, u8_at(address(ids)))
