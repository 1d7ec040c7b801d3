"""Bounds and scores of a segment's documents. By the bounds `ranking` skips most windows, and most of the rest.

Four rules keep that exact where scores tie. Bounds are widened past any rounding. A document is skipped only when
k hits are held and its bound is strictly below the worst of them. A match has a bound above 0 even if its terms
weigh 0. Scores are summed in the query's order, so a document's score never depends on the pruning.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from indexer import scoring
from indexer.mirror.view import postings_of
from indexer.native.jit import I64, helper
from indexer.native.lanes import LANES, add_where
from indexer.native.memory import (
    NO_BITS,
    ONE_BIT,
    Bits,
    Pointer,
    count_bits,
    f32_at,
    f64_at,
    i64_at,
    lowest_bit,
    u64_at,
)
from indexer.query.matching import PATTERN_SIZE, ROLES, SEQUENCE_SIZE, SLOT_COUNT
from indexer.segment import inverted
from indexer.segment.inverted import Row, row_at, window_count

# Bounds are float32, and this covers a few roundings. Each term of a query adds to a document's bound once, and to
# a window's up to once a document.
_ROUNDING = 5e-7
# Added to each weight, so that "no term here" is the only way to a bound below the least.
_TRACE, LEAST_BOUND = 1e-12, 1e-37
# Over so many terms a row's maxima add up to a bound that rules out too few documents, so counts are read.
_MANY_TERMS = 400
_LANES_BYTES = 4 * 64 * LANES
TERMS_WORDS, TERMS_WORDS_PER_SLOT = _LANES_BYTES // 8 + 2 * LANES, 3

_tf, _tf_bound, _idf = helper(scoring.tf), helper(scoring.tf_bound), helper(scoring.idf)
_average_length = helper(scoring.average_length)


class Terms(NamedTuple):
    """The scored terms of a query, and room to work in."""

    shape: int
    average: float
    sequence: Pointer
    sequence_size: int
    slot_count: int
    weights: Pointer
    loads: Pointer
    """For each slot its weight times its repeats, widened; 0 if it is not scored."""
    weightless: bool
    """Whether every score is 0."""
    scores: Pointer
    """One for each document of a window."""
    lanes: int
    """The address of a bound for each document of a block: 64 windows that begin at a multiple of 64."""
    singles: Pointer
    """For each window of that block, the most TF that one occurrence has."""
    present: Pointer
    """For each slot, flags of that block's windows that may hold its term."""


@helper
def terms_of(
    numbers: int, frequencies: I64, documents: int, tokens: int, shape: int, rarity: int, scratch: int
) -> Terms:
    """`scratch` has room for TERMS_WORDS, and TERMS_WORDS_PER_SLOT more for each slot."""
    query, scores = i64_at(numbers), scratch + _LANES_BYTES
    slots, size = query[SLOT_COUNT], query[SEQUENCE_SIZE]
    sequence = i64_at(numbers + 8 * (ROLES + slots + query[PATTERN_SIZE]))
    singles, weights = f32_at(scores + 8 * LANES), f64_at(scores + 16 * LANES)
    loads, present = f32_at(scores + 16 * LANES + 8 * slots), u64_at(scores + 16 * LANES + 16 * slots)
    average, weightless = _average_length(documents, tokens), True
    for slot in range(slots):
        loads[slot] = 0
    for i in range(size):
        slot = sequence[i]
        weights[slot] = _idf(rarity, documents, frequencies[slot])
        loads[slot] += weights[slot] * (1 + _ROUNDING * (size + 2)) + _TRACE
        weightless &= weights[slot] == 0
    return Terms(
        shape, average, sequence, size, slots, weights, loads, weightless, f64_at(scores), scratch, singles, present
    )


@helper
def widened(score: float) -> float:
    """A bound of a known score."""
    return score * (1 + _ROUNDING) + LEAST_BOUND


@helper
def _row_bound(row: Row, window: int, terms: Terms) -> np.float32:
    top_n, top_ratio = np.float64(row.top_counts[window]), np.float64(row.top_ratios[window])
    return np.float32(_tf_bound(terms.shape, top_n, top_ratio, terms.average))


@helper
def _count_bound(segment: Pointer, window: int, n: int, terms: Terms) -> np.float32:
    """At least the TF of any document of a window that holds a term `n` times."""
    ratio = np.float32(n) * f32_at(segment[inverted.SHARES])[window]
    return np.float32(_tf_bound(terms.shape, np.float64(n), np.float64(ratio), terms.average))


@helper
def _seek(documents: Pointer, size: int, target: int) -> int:
    """The first posting whose document is at least the target."""
    low = 0
    while size > 1:
        half = size >> 1
        low, size = low + half * (documents[low + half - 1] < target), size - half
    return low + (size == 1 and documents[low] < target)


@helper
def bound_windows(bounds: Pointer, segment: Pointer, found: Pointer, terms: Terms) -> None:
    """Add to each window the most that each term gives any of its documents."""
    windows = window_count(segment[inverted.DOCUMENT_COUNT])
    for slot in range(terms.slot_count):
        documents, counts, size, at = postings_of(found, slot)
        load = np.float32(terms.loads[slot] * (1 + _ROUNDING * 16 * terms.slot_count))
        if load and at:
            for window in range(windows):
                bounds[window] += load * _row_bound(row_at(at, windows), window, terms)
        elif load:
            last, top = -1, np.float32(0)
            for i in range(size):
                window = documents[i] >> 6
                added = top * np.float32(window == last)
                last, top = window, max(added, load * _count_bound(segment, window, counts[i], terms))
                bounds[window] += top - added


@helper
def lanes_of(window: int, terms: Terms) -> int:
    return terms.lanes + 4 * LANES * (window & 63)


@helper
def bound_documents(first: int, flags: Bits, segment: Pointer, found: Pointer, terms: Terms) -> None:
    """Bound each document of a block's flagged windows by the terms that it holds. There is at least one flag."""
    windows, left, last = window_count(segment[inverted.DOCUMENT_COUNT]), flags, first
    while left:
        last, left = first + lowest_bit(left), left & (left - ONE_BIT)
        terms.singles[last & 63] = _count_bound(segment, last, 1, terms)
        for bit in range(LANES):
            f32_at(lanes_of(last, terms))[bit] = 0
    for slot in range(terms.slot_count):
        documents, counts, size, at = postings_of(found, slot)
        load, row, left, present = terms.loads[slot], row_at(at, windows), flags, flags if at else NO_BITS
        if load and at and terms.sequence_size < _MANY_TERMS:
            while left:
                window, left = first + lowest_bit(left), left & (left - ONE_BIT)
                lanes, mask, repeats = lanes_of(window, terms), row.masks[window], row.repeats[window]
                once, most = load * terms.singles[window & 63], load * _row_bound(row, window, terms)
                add_where(lanes, mask ^ repeats, once)
                add_where(lanes, repeats, most)
        elif load:
            for i in range(_seek(documents, size, 64 * (first + lowest_bit(flags))), size):
                window = documents[i] >> 6
                if window > last:
                    break
                f32_at(terms.lanes)[documents[i] - 64 * first] += load * _count_bound(segment, window, counts[i], terms)
                present |= ONE_BIT << np.uint64(window & 63)
        terms.present[slot] = present


@helper
def _in_window(found: Pointer, slot: int, windows: int, window: int) -> tuple[Bits, Bits, int]:
    """A term's documents in a window, those of them that may repeat it, and the first of their postings."""
    documents, _, size, at = postings_of(found, slot)
    if at:
        row = row_at(at, windows)
        return row.masks[window], row.repeats[window], row.firsts[window] + 0
    mask, first = NO_BITS, _seek(documents, size, 64 * window)
    for i in range(first, size):
        if documents[i] >> 6 != window:
            break
        mask |= ONE_BIT << np.uint64(documents[i] & 63)
    return mask, mask, first


@helper
def score(wanted: Bits, segment: Pointer, found: Pointer, window: int, terms: Terms) -> None:
    """Put the exact scores of a window's wanted documents in `terms.scores`, after `bound_documents`."""
    windows, lengths = window_count(segment[inverted.DOCUMENT_COUNT]), i64_at(segment[inverted.LENGTHS] + 512 * window)
    for bit in range(LANES):
        terms.scores[bit] = 0.0
    for i in range(terms.sequence_size):
        slot = terms.sequence[i]
        if not terms.present[slot] >> np.uint64(window & 63) & ONE_BIT:
            continue
        mask, repeats, first = _in_window(found, slot, windows, window)
        counts, weight = postings_of(found, slot)[1], terms.weights[slot]
        left = mask & wanted if weight else NO_BITS
        while left:
            bit, left = lowest_bit(left), left & (left - ONE_BIT)
            flag = ONE_BIT << np.uint64(bit)
            n = counts[first + count_bits(mask & (flag - ONE_BIT))] if repeats & flag else 1
            terms.scores[bit] += _tf(terms.shape, n, lengths[bit], terms.average) * weight
