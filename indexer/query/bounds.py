"""Bounds and scores of a segment's windows, by which `ranking` skips most of them.

Four rules keep that exact where scores tie. Bounds are widened past any rounding. A window is skipped only when
k hits are held and its bound is strictly below the worst of them. A matching window is visited even if its
terms weigh 0. Scores are summed in the query's order, so a document's score never depends on the pruning.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from indexer import scoring
from indexer.mirror.view import COUNTS, DOCUMENTS, POSTINGS_WIDTH, ROW, SIZE
from indexer.native.jit import helper
from indexer.native.memory import (
    NO_BITS,
    ONE_BIT,
    Bits,
    Pointer,
    count_bits,
    f64_at,
    i64_at,
    lowest_bit,
    u16_at,
    u32_at,
    u64_at,
)
from indexer.query.matching import (
    PATTERN_SIZE,
    ROLES,
    SEQUENCE_SIZE,
    SLOT_COUNT,
)
from indexer.segment import inverted
from indexer.segment.inverted import row_parts, window_count

# Covers the float32 maxima of a row, and summing in another order.
_WIDENING = 1 + 1e-6
# Gives a term that weighs 0 a bound above 0, so that "no term here" is the only way to 0.
_TRACE, LEAST_BOUND = 1e-100, 1e-300
# Covers what subtracting a bound's parts from it can lose.
_CANCELLATION = 1 + 1e-11

_tf, _tf_bound = helper(scoring.tf), helper(scoring.tf_bound)


class Scoring(NamedTuple):
    """The scored terms of a query, and a window's worth of scores to work in."""

    sequence: Pointer
    sequence_size: int
    weights: Pointer
    order: Pointer
    """The distinct slots, heaviest first."""
    size: int
    loads: Pointer
    """For each slot, its weight times its repeats, widened."""
    scores: Pointer
    shape: int
    average: float


@helper
def scoring_words(slots: int) -> int:
    return 64 + 2 * slots


@helper
def scoring_of(numbers: int, weights: Pointer, shape: int, average: float, scratch: int) -> Scoring:
    """`scratch` has room for `scoring_words`."""
    query = i64_at(numbers)
    sequence = i64_at(numbers + 8 * (ROLES + query[SLOT_COUNT] + query[PATTERN_SIZE]))
    order, loads = i64_at(scratch + 8 * 64), f64_at(scratch + 8 * (64 + query[SLOT_COUNT]))
    for slot in range(query[SLOT_COUNT]):
        loads[slot] = 0.0
    for i in range(query[SEQUENCE_SIZE]):
        loads[sequence[i]] += weights[sequence[i]] * _WIDENING + _TRACE
    size = 0
    for slot in range(query[SLOT_COUNT]):
        if loads[slot]:
            place = size
            while place and loads[order[place - 1]] < loads[slot]:
                order[place] = order[place - 1]
                place -= 1
            order[place], size = slot, size + 1
    return Scoring(sequence, query[SEQUENCE_SIZE], weights, order, size, loads, f64_at(scratch), shape, average)


@helper
def _bound(row: int, windows: int, window: int, shape: int, average: float) -> float:
    _, _, top_counts, top_ratios = row_parts(row, windows)
    return _tf_bound(shape, np.float64(top_counts[window]), np.float64(top_ratios[window]), average)


@helper
def sum_bounds(bounds: Pointer, rows: Pointer, found: Pointer, windows: int, terms: Scoring) -> None:
    """A stored row is whole. One that was filled for this query is valid only where it has postings."""
    for window in range(windows):
        bounds[window] = 0.0
    for i in range(terms.size):
        slot = terms.order[i]
        row, load, at = rows[slot], terms.loads[slot], POSTINGS_WIDTH * slot
        if row and found[at + ROW]:
            for window in range(windows):
                bounds[window] += load * _bound(row, windows, window, terms.shape, terms.average)
        elif row:
            last = -1
            for posting in range(found[at + SIZE]):
                window = u16_at(found[at + DOCUMENTS])[posting] >> 6
                share = load * _bound(row, windows, window, terms.shape, terms.average)
                bounds[window] += share if window != last else 0.0
                last = window


@helper
def promising(bounds: Pointer, candidates: Pointer, first: int, end: int, least: float) -> Bits:
    """One bit for each of up to 64 windows."""
    flags = NO_BITS
    for i in range(end - first):
        flags |= np.uint64((bounds[first + i] >= least) & (candidates[first + i] != NO_BITS)) << np.uint64(i)
    return flags


@helper
def _add_scores(
    wanted: Bits, row: int, counts: int, segment: Pointer, window: int, weight: float, terms: Scoring
) -> None:
    masks, firsts, _, _ = row_parts(row, window_count(segment[inverted.DOCUMENT_COUNT]))
    lengths, mask = i64_at(segment[inverted.LENGTHS] + 8 * 64 * window), masks[window]
    left = mask & wanted
    while left:
        bit = lowest_bit(left)
        flag = ONE_BIT << np.uint64(bit)
        left ^= flag
        n = u32_at(counts)[firsts[window] + count_bits(mask & (flag - ONE_BIT))]
        terms.scores[bit] += _tf(terms.shape, n, lengths[bit], terms.average) * weight


@helper
def contenders(
    wanted: Bits, rows: Pointer, found: Pointer, segment: Pointer, window: int, bound: float, bar: float, terms: Scoring
) -> Bits:
    """Those of a window's wanted documents that may reach the bar, which is above 0.

    Terms are added heaviest first, and a document leaves once the terms to come cannot lift it far enough. So
    the commonest words, which have the most postings, are read for few documents.
    """
    windows, seen = window_count(segment[inverted.DOCUMENT_COUNT]), NO_BITS
    scores = terms.scores
    to_come = bound = bound * _CANCELLATION
    for bit in range(64):
        scores[bit] = 0.0
    for i in range(terms.size):
        slot = terms.order[i]
        mask = u64_at(rows[slot])[window] if rows[slot] else NO_BITS
        if not mask:
            continue
        share = terms.loads[slot] * _bound(rows[slot], windows, window, terms.shape, terms.average)
        if bound - share < bar:
            wanted &= mask
        counts = found[POSTINGS_WIDTH * slot + COUNTS]
        _add_scores(wanted, rows[slot], counts, segment, window, terms.loads[slot], terms)
        seen, to_come = seen | mask, to_come - share
        if to_come < bar:
            left, wanted = wanted & seen, NO_BITS
            while left:
                bit = lowest_bit(left)
                left ^= ONE_BIT << np.uint64(bit)
                wanted |= np.uint64(scores[bit] + to_come >= bar) << np.uint64(bit)
        if not wanted:
            break
    return wanted


@helper
def score(wanted: Bits, rows: Pointer, found: Pointer, segment: Pointer, window: int, terms: Scoring) -> None:
    """Put the exact scores of the wanted documents in `terms.scores`."""
    slots, size, weights, scores = terms.sequence, terms.sequence_size, terms.weights, terms.scores
    for bit in range(64):
        scores[bit] = 0.0
    for i in range(size):
        if rows[slots[i]]:
            counts = found[POSTINGS_WIDTH * slots[i] + COUNTS]
            _add_scores(wanted, rows[slots[i]], counts, segment, window, weights[slots[i]], terms)
