"""Bounds and scores of a segment's documents. By the bounds `ranking` skips most windows, and most of the rest.

Four rules keep that exact where scores tie. Bounds are widened past any rounding. A document is skipped only when
k hits are held and its bound is strictly below the worst of them. A match has a bound above 0 even if its terms
weigh 0. Scores are summed in the query's order, so a document's score never depends on the pruning.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from indexer import scoring
from indexer.mirror.view import COUNTS, DOCUMENTS, POSTINGS_WIDTH, ROW, SIZE
from indexer.native.jit import I64, helper
from indexer.native.lanes import LANES, add_where, at_least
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
    u16_at,
    u32_at,
    u64_at,
)
from indexer.query.matching import PATTERN_SIZE, ROLES, SEQUENCE_SIZE, SLOT_COUNT
from indexer.segment import inverted
from indexer.segment.inverted import row_parts, window_count

# Bounds are float32. A term rounds one at most twice for each document of a window, by 6e-8 of it each time.
_WIDENING_PER_TERM = 1e-5
# Added to each weight, so that "no term here" is the only way to a bound below the least.
_TRACE, LEAST_BOUND = 1e-12, 1e-37

_tf, _tf_bound, _idf = helper(scoring.tf), helper(scoring.tf_bound), helper(scoring.idf)


class Terms(NamedTuple):
    """The scored terms of a query, and room to work on one window. All but the last two are arrays by slot."""

    shape: int
    average: float
    sequence: Pointer
    sequence_size: int
    slot_count: int
    weights: Pointer
    loads: Pointer
    """The weight times the repeats, widened; 0 for a slot that is not scored."""
    masks: Pointer
    """The window's documents that hold the term."""
    cursors: Pointer
    """For a term without a row, its first posting after the window."""
    scores: Pointer
    lanes: int


@helper
def terms_words(slots: int) -> int:
    return 2 * LANES + 4 * slots


@helper
def terms_of(
    numbers: int, frequencies: I64, documents: int, average: float, shape: int, rarity: int, scratch: int
) -> Terms:
    """`scratch` has room for `terms_words`."""
    query = i64_at(numbers)
    slots, size, by_slot = query[SLOT_COUNT], query[SEQUENCE_SIZE], scratch + 16 * LANES
    sequence = i64_at(numbers + 8 * (ROLES + slots + query[PATTERN_SIZE]))
    weights, loads = f64_at(by_slot), f64_at(by_slot + 8 * slots)
    for slot in range(slots):
        loads[slot] = 0.0
    for i in range(size):
        slot = sequence[i]
        weights[slot] = _idf(rarity, documents, frequencies[slot])
        loads[slot] += weights[slot] * (1 + _WIDENING_PER_TERM * size) + _TRACE
    masks, cursors = u64_at(by_slot + 16 * slots), i64_at(by_slot + 24 * slots)
    return Terms(
        shape, average, sequence, size, slots, weights, loads, masks, cursors, f64_at(scratch), scratch + 8 * LANES
    )


@helper
def _row_bound(row: int, windows: int, window: int, shape: int, average: float) -> np.float32:
    _, _, top_counts, top_ratios = row_parts(row, windows)
    return np.float32(_tf_bound(shape, np.float64(top_counts[window]), np.float64(top_ratios[window]), average))


@helper
def _posting_bound(segment: Pointer, found: Pointer, at: int, posting: int, terms: Terms) -> np.float32:
    document, n = u16_at(found[at + DOCUMENTS])[posting], u32_at(found[at + COUNTS])[posting]
    return np.float32(_tf(terms.shape, n, i64_at(segment[inverted.LENGTHS])[document], terms.average))


@helper
def add_bounds(bounds: Pointer, segment: Pointer, found: Pointer, terms: Terms) -> None:
    """Add to each window the most that each term gives any of its documents."""
    windows = window_count(segment[inverted.DOCUMENT_COUNT])
    for slot in range(terms.slot_count):
        at, load = POSTINGS_WIDTH * slot, np.float32(terms.loads[slot])
        row = found[at + ROW]
        if load and row:
            for window in range(windows):
                bounds[window] += load * _row_bound(row, windows, window, terms.shape, terms.average)
        elif load:
            last, top = -1, np.float32(0)
            for posting in range(found[at + SIZE]):
                window = u16_at(found[at + DOCUMENTS])[posting] >> 6
                added = top * np.float32(window == last)
                last, top = window, max(added, load * _posting_bound(segment, found, at, posting, terms))
                bounds[window] += top - added


@helper
def rewind(terms: Terms) -> None:
    """Call it before `contenders` is given another segment, or an earlier window."""
    for slot in range(terms.slot_count):
        terms.cursors[slot] = 0


@helper
def _seek(documents: Pointer, low: int, size: int, target: int) -> int:
    """The first posting from `low` on whose document is at least the target."""
    if low == size or documents[low] >= target:
        return low
    span = size - low
    while span > 1:
        half = span >> 1
        low, span = low + half * (documents[low + half] < target), span - half
    return low + 1


@helper
def _gather(segment: Pointer, found: Pointer, slot: int, window: int, terms: Terms) -> np.float32:
    """Make the mask of a term without a row, and move its cursor. Returns its highest TF in the window."""
    at, mask, top = POSTINGS_WIDTH * slot, NO_BITS, np.float32(0)
    documents, size = u16_at(found[at + DOCUMENTS]), found[at + SIZE]
    first = _seek(documents, terms.cursors[slot], size, 64 * window)
    for posting in range(first, size):
        if documents[posting] >> 6 != window:
            break
        mask |= ONE_BIT << np.uint64(documents[posting] & 63)
        top = max(top, _posting_bound(segment, found, at, posting, terms))
    terms.masks[slot], terms.cursors[slot] = mask, first + count_bits(mask)
    return top


@helper
def contenders(segment: Pointer, found: Pointer, window: int, bar: float, terms: Terms) -> Bits:
    """The window's documents that may reach a bar of LEAST_BOUND or more, going by which terms they hold."""
    windows = window_count(segment[inverted.DOCUMENT_COUNT])
    for bit in range(LANES):
        f32_at(terms.lanes)[bit] = 0
    for slot in range(terms.slot_count):
        if terms.loads[slot]:
            row = found[POSTINGS_WIDTH * slot + ROW]
            if row:
                terms.masks[slot] = u64_at(row)[window]
                top = _row_bound(row, windows, window, terms.shape, terms.average)
            else:
                top = _gather(segment, found, slot, window, terms)
            add_where(terms.lanes, terms.masks[slot], terms.loads[slot] * top)
    return at_least(terms.lanes, bar)


@helper
def score(wanted: Bits, segment: Pointer, found: Pointer, window: int, terms: Terms) -> None:
    """Put the wanted documents' exact scores in `terms.scores`. `contenders` has just seen this window."""
    windows, lengths = window_count(segment[inverted.DOCUMENT_COUNT]), i64_at(segment[inverted.LENGTHS] + 512 * window)
    for bit in range(LANES):
        terms.scores[bit] = 0.0
    for i in range(terms.sequence_size):
        slot = terms.sequence[i]
        at, mask, weight = POSTINGS_WIDTH * slot, terms.masks[slot], terms.weights[slot]
        left = mask & wanted
        if left:
            row = found[at + ROW]
            first = row_parts(row, windows)[1][window] + 0 if row else terms.cursors[slot] - count_bits(mask)
            counts = u32_at(found[at + COUNTS] + 4 * first)
            while left:
                bit = lowest_bit(left)
                n = counts[count_bits(mask & ((ONE_BIT << np.uint64(bit)) - ONE_BIT))]
                terms.scores[bit] += _tf(terms.shape, n, lengths[bit], terms.average) * weight
                left &= left - ONE_BIT
