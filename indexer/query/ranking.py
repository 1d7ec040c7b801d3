"""The kernel that finds the exact top k over all segments.

It gives every window a bound, then sweeps all segments for the windows above a falling cut. The best hits are so
found early, and it can stop once the cut is down to the k-th score.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from indexer.mirror.view import COUNTS, DOCUMENTS, LIVE, POSTINGS_WIDTH, TABLE_WIDTH
from indexer.native.jit import F64, I64, U8, OutF64, OutI64, OutU8, helper, kernel
from indexer.native.lanes import LANES, at_least, highest_where
from indexer.native.memory import (
    NO_BITS,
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
    u64_at,
)
from indexer.native.strings import sorts_after
from indexer.query import heap as hits
from indexer.query.bounds import (
    LEAST_BOUND,
    TERMS_WORDS,
    TERMS_WORDS_PER_SLOT,
    Terms,
    bound_documents,
    bound_windows,
    lanes_of,
    score,
    terms_of,
    widened,
)
from indexer.query.matching import (
    MAX_WINDOWS,
    NEEDS_ANY,
    PATTERN_SIZE,
    SLOT_COUNT,
    may_match,
    narrow,
    narrows,
    part_of,
    passes,
)
from indexer.segment import inverted
from indexer.segment.inverted import window_count

_NO_BAR = -math.inf
_SWEEPS, _FALL = 16, 0.85
# Visiting one window in this many costs less than bounding them all.
_FEW_WINDOWS_SHARE = 32
_CACHE_LINE = 64


class _Page(NamedTuple):
    """The hits that are wanted: the best k after a given one."""

    heap: Pointer
    k: int
    by_time: bool
    after_key: float
    after_id_at: float


class _Search(NamedTuple):
    """The addresses of `top_k`'s inputs, and of its workspaces: one for `narrow`'s marks, then one a segment."""

    table: int
    postings: int
    query: Pointer
    ranges: int
    narrows: bool
    workspaces: int


class _Opened(NamedTuple):
    """One segment during a search."""

    part: int
    segment: Pointer
    found: Pointer
    windows: int
    bounds: int
    """The address of each window's bound, which is 0 once it needs no visit."""
    masks: Pointer
    """Each window's candidates."""


@helper
def _padded(windows: int) -> int:
    return (windows + LANES - 1) // LANES * LANES


def scratch_words(slots: int, parts: int, windows: int) -> int:
    """Enough for `Terms`, then the workspaces, with room to align them."""
    return TERMS_WORDS + TERMS_WORDS_PER_SLOT * slots + 2 * (parts + 1) * (windows + LANES)


@helper
def _workspace(search: _Search, part: int) -> int:
    """Room for a bound and a mask a window. The gap keeps segments out of each other's cache sets."""
    return search.workspaces + (12 * _padded(search.query[MAX_WINDOWS]) + _CACHE_LINE) * part


@helper
def _opened(search: _Search, part: int) -> _Opened:
    segment, found = part_of(search.table, search.postings, search.query, part)
    bounds = _workspace(search, part + 1)
    masks = bounds + 4 * _padded(search.query[MAX_WINDOWS]) if search.narrows else segment[LIVE]
    return _Opened(part, segment, found, window_count(segment[inverted.DOCUMENT_COUNT]), bounds, u64_at(masks))


@helper
def _survey(search: _Search, opened: _Opened, terms: Terms) -> float:
    """Fill a segment's masks and bounds. Returns the highest bound, or 0 if none was worth computing."""
    bounds, masks, windows = f32_at(opened.bounds), opened.masks, opened.windows
    for window in range(_padded(windows)):
        bounds[window] = 0
    left = windows if may_match(opened.found, search.query) else 0
    if left and search.narrows:
        left = narrow(opened.segment, opened.found, search.query, search.ranges, masks, u64_at(_workspace(search, 0)))
    if left * _FEW_WINDOWS_SHARE <= windows or not search.query[NEEDS_ANY]:
        for window in range(windows if left else 0):
            bounds[window] = math.inf if masks[window] else 0
        return 0.0
    bound_windows(bounds, opened.segment, opened.found, terms)
    for window in range(windows if left < windows else 0):
        bounds[window] = bounds[window] if masks[window] else np.float32(0)
    top = 0.0
    for first in range(0, windows, LANES):
        top = max(top, highest_where(opened.bounds + 4 * first, ~NO_BITS))
    return top


@helper
def _look_ahead(opened: _Opened, streams: bool) -> None:
    """Fetch what is read of the first candidate of each window without a bound, or next what a phrase reads."""
    segment = opened.segment
    for first in range(0, opened.windows, LANES):
        flags = at_least(opened.bounds + 4 * first, math.inf)
        while flags:
            window, flags = first + lowest_bit(flags), flags & (flags - ONE_BIT)
            document = 64 * window + lowest_bit(opened.masks[window])
            if streams:
                prefetch(segment[inverted.STREAM] + 4 * i64_at(segment[inverted.STARTS])[document])
            else:
                prefetch(segment[inverted.STARTS] + 8 * document)
                prefetch(segment[inverted.LENGTHS] + 8 * document)


@helper
def _worst(page: _Page, size: int) -> float:
    return page.heap[hits.KEY] if size == page.k else _NO_BAR


@helper
def _bar(page: _Page, size: int) -> float:
    """The bound that a document needs."""
    return LEAST_BOUND if page.by_time else max(LEAST_BOUND, _worst(page, size))


@helper
def _offer(page: _Page, size: int, search: _Search, opened: _Opened, document: int, points: float) -> int:
    """Give the heap a candidate if it matches and belongs there. Returns the heap's new size."""
    segment = opened.segment
    key = f64_at(segment[inverted.COLUMNS])[document] if page.by_time else points
    if key >= _worst(page, size) and passes(segment, opened.found, search.query, search.ranges, document):
        id_at = segment[inverted.IDS] + i64_at(segment[inverted.ID_STARTS])[document]
        prefetch(id_at)
        if hits.ranks_after(key, float(id_at), page.after_key, page.after_id_at):
            return hits.offer(page.heap, size, page.k, (key, float(id_at), points, float(opened.part << 16 | document)))
    return size


@helper
def _may_win_a_tie(page: _Page, size: int, opened: _Opened, window: int) -> bool:
    least_id = opened.segment[inverted.IDS] + i64_at(opened.segment[inverted.LEAST_IDS])[window]
    return size < page.k or sorts_after(int(page.heap[hits.ID]), least_id)


@helper
def _sweep(page: _Page, size: int, search: _Search, opened: _Opened, cut: float, last_cut: float, terms: Terms) -> int:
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
            if search.query[NEEDS_ANY]:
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
                    size = _offer(page, size, search, opened, 64 * window + bit, terms.scores[bit])
            f32_at(opened.bounds)[window] = rest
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
    tokens: int,
    shape: int,
    rarity: int,
    by_time: bool,
    after_key: float,
    after_id: U8,
    scratch: OutI64,
    best: OutF64,
    ids: OutU8,
) -> tuple[int, int]:
    """Fill `best`, which has room for k >= 1 entries, with the hits that rank after the given key and id.

    No df in `frequencies` is above `documents`. `ids` has room for k ids of the greatest size. Returns the
    number of hits and the bytes of their ids, each of which ends with NUL.
    """
    query, parts, start = i64_at(address(numbers)), len(table) // TABLE_WIDTH, address(scratch) + 63 & -_CACHE_LINE
    terms = terms_of(address(numbers), frequencies, documents, tokens, shape, rarity, start)
    page = _Page(f64_at(address(best)), len(best) // hits.ENTRY_WIDTH, by_time, after_key, float(address(after_id)))
    workspaces, size, cut = (
        start + 8 * (TERMS_WORDS + TERMS_WORDS_PER_SLOT * query[SLOT_COUNT]) + 63 & -_CACHE_LINE,
        0,
        0.0,
    )
    search = _Search(address(table), address(postings), query, address(ranges), narrows(query), workspaces)
    for window in range(query[MAX_WINDOWS] if search.narrows else 0):
        u64_at(_workspace(search, 0))[window] = 0
    for slot in range(len(postings) // POSTINGS_WIDTH):
        prefetch(postings[POSTINGS_WIDTH * slot + DOCUMENTS])
        prefetch(postings[POSTINGS_WIDTH * slot + COUNTS])
    for part in range(parts):
        cut = max(cut, _survey(search, _opened(search, part), terms))
    for step in range(2 * parts if query[PATTERN_SIZE] and query[NEEDS_ANY] else 0):
        _look_ahead(_opened(search, step % parts), step >= parts)
    last_cut = math.inf
    for sweep in range(_SWEEPS):
        cut = 0.0 if by_time or terms.weightless or sweep == _SWEEPS - 1 else cut * _FALL
        for step in range(parts):
            opened = _opened(search, parts - 1 - step if by_time else step)
            if not (by_time and _newest(opened.segment) < _worst(page, size)):
                size = _sweep(page, size, search, opened, cut, last_cut, terms)
        if cut <= _bar(page, size):
            break
        last_cut = cut
    return size, _finish(page.heap, size, u8_at(address(ids)))
