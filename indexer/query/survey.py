"""The first half of a search: for each window of each segment, its candidates and a bound of their scores."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from indexer.mirror.view import LIVE, TABLE_WIDTH
from indexer.native.jit import F64, I64, helper
from indexer.native.lanes import LANES, at_least, highest_where
from indexer.native.memory import NO_BITS, ONE_BIT, Pointer, address, f32_at, i64_at, lowest_bit, prefetch, u64_at
from indexer.query.bounds import TERMS_WORDS, TERMS_WORDS_PER_SLOT, Terms, bound_windows
from indexer.query.matching import MAX_WINDOWS, NEEDS_ANY, PATTERN_SIZE, SLOT_COUNT, may_match, narrow, narrows, part_of
from indexer.segment import inverted
from indexer.segment.inverted import window_count

# Visiting one window in this many costs less than bounding them all. Such windows get an infinite bound.
_FEW_WINDOWS_SHARE = 32
_CACHE_LINE = 64


class Inputs(NamedTuple):
    """The addresses of `top_k`'s inputs, and of its workspaces: one for `narrow`'s marks, then one a segment."""

    table: int
    parts: int
    postings: int
    query: Pointer
    ranges: int
    narrows: bool
    workspaces: int


class Opened(NamedTuple):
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
    """Enough for `Terms`, then the workspaces, with room to align both."""
    return TERMS_WORDS + TERMS_WORDS_PER_SLOT * slots + 2 * (parts + 1) * (windows + LANES)


@helper
def aligned(at: int) -> int:
    return (at + _CACHE_LINE - 1) & -_CACHE_LINE


@helper
def inputs_of(table: I64, postings: I64, numbers: bytes, ranges: F64, scratch: int) -> Inputs:
    """`scratch` is where `Terms` begins."""
    query = i64_at(address(numbers))
    workspaces = aligned(scratch + 8 * (TERMS_WORDS + TERMS_WORDS_PER_SLOT * query[SLOT_COUNT]))
    parts = len(table) // TABLE_WIDTH
    return Inputs(address(table), parts, address(postings), query, address(ranges), narrows(query), workspaces)


@helper
def _workspace(inputs: Inputs, part: int) -> int:
    """Room for a bound and a mask a window. The gap keeps segments out of each other's cache sets."""
    return inputs.workspaces + (12 * _padded(inputs.query[MAX_WINDOWS]) + _CACHE_LINE) * part


@helper
def open_part(inputs: Inputs, part: int) -> Opened:
    segment, found = part_of(inputs.table, inputs.postings, inputs.query, part)
    bounds = _workspace(inputs, part + 1)
    masks = bounds + 4 * _padded(inputs.query[MAX_WINDOWS]) if inputs.narrows else segment[LIVE]
    return Opened(part, segment, found, window_count(segment[inverted.DOCUMENT_COUNT]), bounds, u64_at(masks))


@helper
def _survey_segment(inputs: Inputs, opened: Opened, terms: Terms) -> float:
    """Fill a segment's masks and bounds. Returns the highest bound, or 0 if none was worth computing."""
    bounds, masks, windows = f32_at(opened.bounds), opened.masks, opened.windows
    for window in range(_padded(windows)):
        bounds[window] = 0
    left = windows if may_match(opened.found, inputs.query) else 0
    if left and inputs.narrows:
        left = narrow(opened.segment, opened.found, inputs.query, inputs.ranges, masks, u64_at(_workspace(inputs, 0)))
    if left * _FEW_WINDOWS_SHARE <= windows or not inputs.query[NEEDS_ANY]:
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
def _look_ahead(opened: Opened, streams: bool) -> None:
    """Fetch what is read of the first candidate of each window with an infinite bound; or, next, its terms."""
    segment = opened.segment
    for first in range(0, opened.windows, LANES):
        flags = at_least(opened.bounds + 4 * first, math.inf)
        while flags:
            window, flags = first + lowest_bit(flags), flags & (flags - ONE_BIT)
            document = 64 * window + (lowest_bit(opened.masks[window]) & 63)
            if streams:
                prefetch(segment[inverted.STREAM] + 4 * i64_at(segment[inverted.STARTS])[document])
            else:
                prefetch(segment[inverted.STARTS] + 8 * document)
                prefetch(segment[inverted.LENGTHS] + 8 * document)


@helper
def survey(inputs: Inputs, terms: Terms) -> float:
    """Fill every segment's workspace. Returns the highest finite bound, or 0."""
    query, parts, top = inputs.query, inputs.parts, 0.0
    for window in range(query[MAX_WINDOWS] if inputs.narrows else 0):
        u64_at(_workspace(inputs, 0))[window] = 0
    for part in range(parts):
        top = max(top, _survey_segment(inputs, open_part(inputs, part), terms))
    for step in range(2 * parts if query[PATTERN_SIZE] and query[NEEDS_ANY] else 0):
        _look_ahead(open_part(inputs, step % parts), step >= parts)
    return top
