"""Kernels that decide which documents of a segment match a plan.

They share one `query` array of numbers and addresses, which `query.execution` fills. Its scratch memory has
room for the view's largest segment.
"""

from __future__ import annotations

import numpy as np

from indexer.mirror.view import COUNTS, DOCUMENTS, LIVE, POSTINGS_WIDTH, ROW, SIZE, TABLE_WIDTH, TERM
from indexer.native.jit import F64, I64, OutI64, OutU64, helper, kernel
from indexer.native.memory import (
    NO_BITS,
    ONE_BIT,
    Bits,
    Pointer,
    address,
    f64_at,
    i64_at,
    lowest_bit,
    u16_at,
    u32_at,
    u64_at,
)
from indexer.query.plan import EXCLUDED, REQUIRED, SCORED
from indexer.segment import inverted
from indexer.segment.inverted import ROW_BYTES_PER_WINDOW, fill_row, window_count

# `query` begins with these numbers, then has a role for each slot, the patterns, and the sequence.
SLOT_COUNT, PATTERN_SIZE, SEQUENCE_SIZE, RANGE_COUNT, NEEDS_ANY, MAX_WINDOWS = range(6)
ROLES = 6
# `values` begins with a column, low, high and negated for each range.
RANGE_WIDTH = 4
# A range is turned into a mask when it passes at most this share of a segment. Wider ones cost less to check
# on the few documents that get as far as the top k.
_NARROW_SHARE = 16
# A full segment's row is a whole number of pages, so without a gap all rows would share one cache set.
_ROW_GAP_BYTES = 64


def scratch_words(slots: int, windows: int) -> int:
    return 2 * windows + slots + slots * (windows * ROW_BYTES_PER_WINDOW + _ROW_GAP_BYTES) // 8


@helper
def scratch_parts(query: Pointer, scratch: int) -> tuple[Pointer, int, Pointer]:
    """A mask a window; a spare word a window; and each slot's row, or 0 where the segment lacks its term."""
    windows = query[MAX_WINDOWS]
    return u64_at(scratch), scratch + 8 * windows, i64_at(scratch + 16 * windows)


@helper
def postings_in(postings: int, query: Pointer, part: int) -> Pointer:
    return i64_at(postings + 8 * POSTINGS_WIDTH * query[SLOT_COUNT] * part)


@helper
def _count_below(values: Pointer, order: Pointer, size: int, bound: float, inclusive: bool) -> int:
    """NaN sorts last and is below nothing."""
    low, high = 0, size
    while low < high:
        middle = (low + high) >> 1
        value = values[order[middle]]
        if value < bound or (inclusive and value == bound):
            low = middle + 1
        else:
            high = middle
    return low


@helper
def _narrow(segment: Pointer, limits: Pointer, candidates: Pointer, spare: Pointer) -> bool:
    size = segment[inverted.DOCUMENT_COUNT]
    values = f64_at(segment[inverted.COLUMNS] + 8 * size * int(limits[0]))
    order = u16_at(segment[inverted.COLUMN_ORDER] + 2 * size * int(limits[0]))
    start, end = (
        _count_below(values, order, size, limits[1], False),
        _count_below(values, order, size, limits[2], True),
    )
    if start < end and (end - start) * _NARROW_SHARE <= size:
        for window in range(window_count(size)):
            spare[window] = NO_BITS
        for i in range(start, end):
            spare[order[i] >> 6] |= ONE_BIT << np.uint64(order[i] & 63)
        for window in range(window_count(size)):
            candidates[window] &= spare[window]
    return start < end


@helper
def open_segment(segment: Pointer, found: Pointer, query: Pointer, ranges: int, scratch: int) -> bool:
    """Fill the scratch with rows, and with masks of the live documents that no term or narrow range rules out.

    Returns False if nothing in the segment can match.
    """
    slots, windows = query[SLOT_COUNT], window_count(segment[inverted.DOCUMENT_COUNT])
    possible = not query[NEEDS_ANY]
    for slot in range(slots):
        present = found[POSTINGS_WIDTH * slot + SIZE] > 0
        if query[ROLES + slot] & REQUIRED and not present:
            return False
        possible |= present and query[ROLES + slot] & SCORED != 0
    if not possible:
        return False
    candidates, spare, rows = scratch_parts(query, scratch)
    live = u64_at(segment[LIVE])
    for window in range(windows):
        candidates[window] = live[window]
    for i in range(query[RANGE_COUNT]):
        limits = f64_at(ranges + 8 * RANGE_WIDTH * i)
        if not limits[3] and not _narrow(segment, limits, candidates, u64_at(spare)):
            return False
    free = scratch + 16 * query[MAX_WINDOWS] + 8 * slots
    for slot in range(slots):
        role, at = query[ROLES + slot], POSTINGS_WIDTH * slot
        rows[slot] = found[at + ROW] if role and found[at + SIZE] else 0
        if role and found[at + SIZE] and not rows[slot]:
            documents, counts = u16_at(found[at + DOCUMENTS]), u32_at(found[at + COUNTS])
            fill_row(free, windows, documents, counts, found[at + SIZE], i64_at(segment[inverted.LENGTHS]))
            rows[slot], free = free, free + windows * ROW_BYTES_PER_WINDOW + _ROW_GAP_BYTES
        if rows[slot] and role & (REQUIRED | EXCLUDED):
            masks, flip = u64_at(rows[slot]), ~NO_BITS if role & EXCLUDED else NO_BITS
            for window in range(windows):
                candidates[window] &= masks[window] ^ flip
    return True


@helper
def _holds_phrase(stream: Pointer, start: int, end: int, found: Pointer, query: Pointer, at: int) -> bool:
    size, first = query[at], found[POSTINGS_WIDTH * (query[at + 2] >> 1) + TERM]
    for begin in range(start, end if first >= 0 else start):
        if stream[begin] == first:
            place, element = begin + 1, 1
            while element < size and place < end:
                wanted = query[at + 2 + element]
                same = stream[place] == found[POSTINGS_WIDTH * (wanted >> 1) + TERM]
                if not same and not wanted & 1:
                    break
                place, element = place + same, element + 1
            if element == size:
                return True
    return False


@helper
def passes(segment: Pointer, found: Pointer, query: Pointer, ranges: int, document: int) -> bool:
    """The checks that masks leave to each document: ranges and phrases."""
    size, columns = segment[inverted.DOCUMENT_COUNT], f64_at(segment[inverted.COLUMNS])
    for i in range(query[RANGE_COUNT]):
        limits = f64_at(ranges + 8 * RANGE_WIDTH * i)
        if (limits[1] <= columns[size * int(limits[0]) + document] <= limits[2]) == (limits[3] != 0):
            return False
    at, starts = ROLES + query[SLOT_COUNT], i64_at(segment[inverted.STARTS])
    end = at + query[PATTERN_SIZE]
    while at < end:
        stream = u32_at(segment[inverted.STREAM])
        if _holds_phrase(stream, starts[document], starts[document + 1], found, query, at) == query[at + 1]:
            return False
        at += 2 + query[at]
    return True


@helper
def holding_any(query: Pointer, rows: Pointer, window: int) -> Bits:
    mask = NO_BITS
    for slot in range(query[SLOT_COUNT]):
        if rows[slot] and query[ROLES + slot] & SCORED:
            mask |= u64_at(rows[slot])[window]
    return mask


@kernel
def match_all(table: I64, postings: I64, numbers: I64, values: F64, scratch: OutI64, matches: OutU64) -> None:
    """`matches` is all zero, with MAX_WINDOWS words a segment."""
    query, ranges = i64_at(address(numbers)), address(values)
    candidates, _, rows = scratch_parts(query, address(scratch))
    for part in range(len(table) // TABLE_WIDTH):
        segment, found = (
            i64_at(address(table) + 8 * TABLE_WIDTH * part),
            postings_in(address(postings), query, part),
        )
        if not open_segment(segment, found, query, ranges, address(scratch)):
            continue
        for window in range(window_count(segment[inverted.DOCUMENT_COUNT])):
            mask = candidates[window] & (holding_any(query, rows, window) if query[NEEDS_ANY] else ~NO_BITS)
            unchecked = mask if query[RANGE_COUNT] or query[PATTERN_SIZE] else NO_BITS
            while unchecked:
                bit = lowest_bit(unchecked)
                unchecked ^= ONE_BIT << np.uint64(bit)
                if not passes(segment, found, query, ranges, 64 * window + bit):
                    mask ^= ONE_BIT << np.uint64(bit)
            matches[part * query[MAX_WINDOWS] + window] = mask
