"""Kernels that decide which documents of a segment match a plan."""

from __future__ import annotations

import numpy as np

from indexer.mirror.view import LIVE, POSTINGS_WIDTH, SIZE, TABLE_WIDTH, TERM, postings_of
from indexer.native.jit import F64, I64, OutU64, helper, kernel
from indexer.native.memory import (
    NO_BITS,
    ONE_BIT,
    Pointer,
    address,
    f64_at,
    i64_at,
    lowest_bit,
    u16_at,
    u32_at,
    u64_at,
)
from indexer.query.parser import EXCLUDED, REQUIRED, SCORED
from indexer.segment import inverted
from indexer.segment.inverted import window_count

# `query` begins with these numbers, then has each slot's role, the patterns, and the sequence.
SLOT_COUNT, PATTERN_SIZE, SEQUENCE_SIZE, RANGE_COUNT, NEEDS_ANY, MAX_WINDOWS = range(6)
ROLES = 6
# `ranges` has a column, low, high and negated for each range.
RANGE_WIDTH = 4
# A range is turned into a mask when it passes at most this share of a segment. Wider ones cost less to check
# on the few documents that get as far as the top k.
_NARROW_SHARE = 16


@helper
def part_of(table: int, postings: int, query: Pointer, part: int) -> tuple[Pointer, Pointer]:
    """A segment's row of the view's table, and what `View.locate` found in it."""
    return i64_at(table + 8 * TABLE_WIDTH * part), i64_at(postings + 8 * POSTINGS_WIDTH * query[SLOT_COUNT] * part)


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
def _within(segment: Pointer, limits: Pointer) -> tuple[int, int]:
    """The address and number of the documents that lie in a range."""
    size, column = segment[inverted.DOCUMENT_COUNT], int(limits[0])
    values, order = (
        f64_at(segment[inverted.COLUMNS] + 8 * size * column),
        segment[inverted.COLUMN_ORDER] + 2 * size * column,
    )
    start = _count_below(values, u16_at(order), size, limits[1], False)
    return order + 2 * start, _count_below(values, u16_at(order), size, limits[2], True) - start


@helper
def _mark(marks: Pointer, documents: Pointer, size: int) -> None:
    for i in range(size):
        marks[documents[i] >> 6] |= ONE_BIT << np.uint64(documents[i] & 63)


@helper
def _mark_holders(marks: Pointer, found: Pointer, slot: int, windows: int) -> None:
    documents, _, size, row = postings_of(found, slot)
    if row:
        for window in range(windows):
            marks[window] |= u64_at(row)[window]
    else:
        _mark(marks, documents, size)


@helper
def _keep(masks: Pointer, marks: Pointer, windows: int, marked: bool) -> int:
    """Keep the marked documents, or the others, and clear the marks. Returns how many windows still have any."""
    flip, left = NO_BITS if marked else ~NO_BITS, 0
    for window in range(windows):
        mask = masks[window] & (marks[window] ^ flip)
        masks[window], marks[window], left = mask, NO_BITS, left + (mask != NO_BITS)
    return left


@helper
def may_match(found: Pointer, query: Pointer) -> bool:
    """Whether a segment has every required term and, if one is needed, a scored term."""
    possible = not query[NEEDS_ANY]
    for slot in range(query[SLOT_COUNT]):
        present = found[POSTINGS_WIDTH * slot + SIZE] > 0
        if query[ROLES + slot] & REQUIRED and not present:
            return False
        possible |= present and query[ROLES + slot] & SCORED != 0
    return possible


@helper
def narrows(query: Pointer) -> bool:
    """Whether `narrow` can give anything but the live documents."""
    roles = 0
    for slot in range(query[SLOT_COUNT]):
        roles |= query[ROLES + slot]
    return roles & (REQUIRED | EXCLUDED) != 0 or query[RANGE_COUNT] != 0


@helper
def narrow(segment: Pointer, found: Pointer, query: Pointer, ranges: int, masks: Pointer, marks: Pointer) -> int:
    """Fill `masks` with the live documents that no required term, excluded term or narrow range rules out.

    Returns at least the number of windows that have any. `marks` is all zero, before and after.
    """
    size, live = segment[inverted.DOCUMENT_COUNT], u64_at(segment[LIVE])
    left = windows = window_count(size)
    for window in range(windows):
        masks[window] = live[window]
    for i in range(query[RANGE_COUNT]):
        limits = f64_at(ranges + 8 * RANGE_WIDTH * i)
        documents, count = _within(segment, limits)
        if left and not limits[3] and count * _NARROW_SHARE <= size:
            _mark(marks, u16_at(documents), count)
            left = _keep(masks, marks, windows, True)
    for role in (REQUIRED, EXCLUDED):
        for slot in range(query[SLOT_COUNT]):
            if left and query[ROLES + slot] & role:
                _mark_holders(marks, found, slot, windows)
                left = _keep(masks, marks, windows, role == REQUIRED)
    return left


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


@kernel
def match_all(table: I64, postings: I64, numbers: bytes, ranges: F64, spare: OutU64, matches: OutU64) -> None:
    """`spare` and `matches` are all zero, with MAX_WINDOWS words, and as many for each segment."""
    query, marks = i64_at(address(numbers)), u64_at(address(spare))
    for part in range(len(table) // TABLE_WIDTH):
        segment, found = part_of(address(table), address(postings), query, part)
        masks = u64_at(address(matches) + 8 * query[MAX_WINDOWS] * part)
        windows = window_count(segment[inverted.DOCUMENT_COUNT])
        if not (may_match(found, query) and narrow(segment, found, query, address(ranges), masks, marks)):
            continue
        if query[NEEDS_ANY]:
            for slot in range(query[SLOT_COUNT]):
                if query[ROLES + slot] & SCORED:
                    _mark_holders(marks, found, slot, windows)
            _keep(masks, marks, windows, True)
        for window in range(windows if query[RANGE_COUNT] or query[PATTERN_SIZE] else 0):
            unchecked = masks[window]
            while unchecked:
                bit = lowest_bit(unchecked)
                unchecked ^= ONE_BIT << np.uint64(bit)
                if not passes(segment, found, query, address(ranges), 64 * window + bit):
                    masks[window] ^= ONE_BIT << np.uint64(bit)
