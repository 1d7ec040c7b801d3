"""An unchanging set of segments with their live documents: what one query runs against."""

from __future__ import annotations

import struct
from collections.abc import Sequence

import numpy as np

from indexer.native.jit import I64, U64, OutI64, OutU16, OutU32, OutU64, helper, kernel
from indexer.native.memory import (
    ONE_BIT,
    Pointer,
    address,
    address_of,
    count_bits,
    i64_at,
    lowest_bit,
    prefetch,
    u16_at,
    u32_at,
    u64_at,
)
from indexer.native.strings import Strings, find, hash_bytes
from indexer.segment import inverted
from indexer.segment.inverted import DESCRIPTOR_SIZE, ROW_BYTES_PER_WINDOW, Inverted, prefetch_row, window_count
from indexer.segment.segment import TIME_COLUMN, Segment
from indexer.store.manifest import Entry

# A row of a view's table is a segment's descriptor, then these.
LIVE, HAS_DEAD = DESCRIPTOR_SIZE, DESCRIPTOR_SIZE + 1
TABLE_WIDTH = DESCRIPTOR_SIZE + 2
_TABLE_ROW = struct.Struct(f"{TABLE_WIDTH}q")

# What is known of one term in one segment: its number or -1, its postings, and its row or 0.
TERM, DOCUMENTS, COUNTS, SIZE, ROW = range(5)
POSTINGS_WIDTH = 5
_LOOKUP_STEPS = 3


class Part:
    """A segment and the documents of it that count."""

    __slots__ = ("entry", "inverted", "live", "live_count", "segment", "table_row")

    def __init__(self, entry: Entry, source: Inverted, live: U64 | None = None) -> None:
        self.entry, self.inverted, self.segment = entry, source, source.segment
        self.live = inverted.full_mask(len(source)) if live is None else live
        self.live_count = len(source) if live is None else int(np.bitwise_count(live).sum())
        has_dead = self.live_count < len(source)
        self.table_row = _TABLE_ROW.pack(*source.descriptor, address_of(self.live), has_dead)

    def only(self, mask: U64) -> Part:
        return Part(self.entry, self.inverted, self.live & mask)

    def without(self, seqs: I64) -> Part:
        """`seqs` are absolute sequence numbers."""
        live, dead = self.live.copy(), self.inverted.documents_with(seqs - self.entry.first_seq)
        np.bitwise_and.at(live, dead >> 6, ~(ONE_BIT << (dead & 63).astype(np.uint64)))
        return Part(self.entry, self.inverted, live)

    def documents(self) -> I64:
        return inverted.unpack_mask(self.live, len(self.inverted)).nonzero()[0]

    def between(self, after_ms: float, until_ms: float) -> Part:
        """The documents whose time is in (after, until]."""
        times, order = self.segment.columns[TIME_COLUMN], self.inverted.arrays["column_order"]
        if after_ms < times[order[0]] and times[order[len(times) - 1]] <= until_ms:
            return self
        return self.only(inverted.pack_mask((after_ms < times) & (times <= until_ms)))


class View:
    """The table holds raw addresses, which stay valid for as long as `parts` is referred to."""

    __slots__ = ("documents", "parts", "table", "windows")

    def __init__(self, parts: Sequence[Part]) -> None:
        self.parts = [part for part in parts if part.live_count]
        self.table = np.frombuffer(b"".join([part.table_row for part in self.parts]), np.int64)
        self.documents = sum([part.live_count for part in self.parts])
        self.windows = max([len(part.live) for part in self.parts], default=0)

    def between(self, after_ms: float, until_ms: float) -> View:
        return View([part.between(after_ms, until_ms) for part in self.parts])

    def total_length(self) -> int:
        return sum(int(part.segment.tokens.lengths[part.documents()].sum()) for part in self.parts)

    def gather(self) -> Segment | None:
        """All the documents in one segment with one dictionary, or None if there are none."""
        taken = [part.segment.take(part.documents()) for part in self.parts]
        return Segment.concatenate(taken, [part.entry.first_seq for part in self.parts]) if taken else None

    def locate(self, terms: Sequence[bytes]) -> tuple[I64, I64]:
        """Each term's postings in each segment, and how many of our documents hold each term."""
        postings = np.empty(len(self.parts) * len(terms) * POSTINGS_WIDTH, np.int64)
        frequencies = np.empty(len(terms), np.int64)
        _locate(self.table, b"\0".join([*terms, b""]), postings, frequencies)
        return postings, frequencies

    def locate_prefix(self, prefix: bytes, postings: I64) -> tuple[int, list[object]]:
        """Overwrite one term's postings, a row a segment, with those of all the terms that begin alike.

        Returns how many documents hold any, and arrays to keep alive while the postings are used.
        """
        frequency, kept = 0, list[object]()
        for part, row in zip(self.parts, postings, strict=True):
            terms, size = part.inverted.terms_with_prefix(prefix), len(part.inverted)
            most = min(int(part.inverted.frequencies(terms).sum()), size)
            holders, counts, marks = np.empty(most, np.uint16), np.empty(most, np.uint32), np.zeros_like(part.live)
            found = _unite(
                np.frombuffer(part.table_row, np.int64), terms, marks, np.empty(size, np.uint32), holders, counts
            )
            row[:] = (-1, address_of(holders), address_of(counts), found, 0)
            frequency += found
            kept += (holders, counts)
        return frequency, kept

    def count_terms(self, chosen: Sequence[I64]) -> tuple[Strings, I64]:
        """Given some term numbers for each part: the distinct terms, and how many of our documents hold each."""
        if not self.parts:
            return Strings.of([]), np.empty(0, np.int64)
        counts = [np.empty(len(terms), np.int64) for terms in chosen]
        for part, terms, out in zip(self.parts, chosen, counts, strict=True):
            _count_terms(np.frombuffer(part.table_row, np.int64), terms, out)
        found = [part.segment.tokens.terms.take(terms) for part, terms in zip(self.parts, chosen, strict=True)]
        distinct, numbers = Strings.concatenate(found).distinct()
        return distinct, np.bincount(numbers, np.concatenate(counts), len(distinct)).astype(np.int64)

    def count_prefixed(self, prefix: bytes) -> tuple[Strings, I64]:
        return self.count_terms([part.inverted.terms_with_prefix(prefix) for part in self.parts])


@helper
def _look_up(segment: Pointer, term: int) -> tuple[int, int, int, int]:
    bounds = i64_at(segment[inverted.POSTING_STARTS])
    row = u32_at(segment[inverted.ROW_NUMBERS])[term] + 0
    row_bytes = window_count(segment[inverted.DOCUMENT_COUNT]) * ROW_BYTES_PER_WINDOW
    return (
        segment[inverted.DOCUMENTS] + 2 * bounds[term],
        segment[inverted.COUNTS] + 4 * bounds[term],
        bounds[term + 1] - bounds[term],
        segment[inverted.ROWS] + (row - 1) * row_bytes if row else 0,
    )


@helper
def postings_of(found: Pointer, slot: int) -> tuple[Pointer, Pointer, int, int]:
    """What `View.locate` found of a term in one segment: its documents, their counts, how many, and its row or 0."""
    at = POSTINGS_WIDTH * slot
    return u16_at(found[at + DOCUMENTS]), u32_at(found[at + COUNTS]), found[at + SIZE], found[at + ROW]


@helper
def _count_live(segment: Pointer, documents: int, size: int, row: int) -> int:
    if not segment[HAS_DEAD]:
        return size
    live, count = u64_at(segment[LIVE]), 0
    if row:
        for window in range(window_count(segment[inverted.DOCUMENT_COUNT])):
            count += count_bits(live[window] & u64_at(row)[window])
    else:
        for i in range(size):
            document = u16_at(documents)[i]
            count += count_bits(live[document >> 6] >> np.uint64(document & 63) & ONE_BIT)
    return count


@helper
def _look_ahead(segment: Pointer, hashed: int, step: int) -> None:
    """A lookup reads three places, each named by the one before. Fetch one of them."""
    place = segment[inverted.TABLE] + 4 * (hashed & (segment[inverted.TABLE_SLOTS] - 1))
    term = u32_at(place)[0] - 1 if step else -1
    if step == 0:
        prefetch(place)
    elif step == 1 and term >= 0:
        prefetch(segment[inverted.TERM_STARTS] + 8 * term)
        prefetch(segment[inverted.POSTING_STARTS] + 8 * term)
        prefetch(segment[inverted.ROW_NUMBERS] + 4 * term)
    elif term >= 0:
        prefetch(segment[inverted.TERMS] + i64_at(segment[inverted.TERM_STARTS])[term])


@helper
def _fetch_start(segment: Pointer, found: Pointer) -> None:
    """A search reads these next. They arrive while Python prepares its call."""
    if found[ROW]:
        prefetch_row(found[ROW], window_count(segment[inverted.DOCUMENT_COUNT]))
    else:
        for line in (0, 64):
            prefetch(found[DOCUMENTS] + line)
            prefetch(found[COUNTS] + line)


@helper
def _locate_in(segment: Pointer, at: int, size: int, hashed: int, found: Pointer) -> int:
    """Returns how many live documents hold the term."""
    slots, starts = u32_at(segment[inverted.TABLE]), i64_at(segment[inverted.TERM_STARTS])
    found[TERM] = (
        slots[find(at, size, hashed, slots, segment[inverted.TABLE_SLOTS], segment[inverted.TERMS], starts)] - 1
    )
    found[DOCUMENTS] = found[COUNTS] = found[SIZE] = found[ROW] = 0
    if found[TERM] >= 0:
        found[DOCUMENTS], found[COUNTS], found[SIZE], found[ROW] = _look_up(segment, found[TERM])
        _fetch_start(segment, found)
    return _count_live(segment, found[DOCUMENTS], found[SIZE], found[ROW])


@kernel
def _locate(table: I64, terms: bytes, postings: OutI64, frequencies: OutI64) -> None:
    """`terms` holds one NUL-terminated term for each entry of `frequencies`.

    All lookups take each step together, so that their cache misses overlap.
    """
    for step in range(_LOOKUP_STEPS + 1):
        end = 0
        for slot in range(len(frequencies)):
            start = end
            while terms[end]:
                end += 1
            end += 1
            at, size, frequencies[slot] = address(terms) + start, end - start, 0
            for part in range(len(table) // TABLE_WIDTH):
                segment = i64_at(address(table) + 8 * TABLE_WIDTH * part)
                found = i64_at(address(postings) + 8 * POSTINGS_WIDTH * (part * len(frequencies) + slot))
                if step == 0:
                    found[TERM] = hash_bytes(at, size, segment[inverted.TABLE_SEED])
                if step < _LOOKUP_STEPS:
                    _look_ahead(segment, found[TERM], step)
                else:
                    frequencies[slot] += _locate_in(segment, at, size, found[TERM], found)


@kernel
def _count_terms(table_row: I64, terms: I64, counts: OutI64) -> None:
    """Every entry of `terms` is a term number of the segment."""
    segment = i64_at(address(table_row))
    for i in range(len(terms)):
        documents, _, size, row = _look_up(segment, terms[i])
        counts[i] = _count_live(segment, documents, size, row)


@kernel
def _unite(table_row: I64, terms: I64, marks: OutU64, totals: OutU32, holders: OutU16, sums: OutU32) -> int:
    """Write the live documents that hold any of the segment's terms, and their summed counts. Returns how many.

    `marks` is all zero with a word a window, `totals` has an entry a document, and the outputs have room.
    """
    segment, found = i64_at(address(table_row)), 0
    for term in terms:
        documents, counts, size, _ = _look_up(segment, term)
        for i in range(size):
            document = u16_at(documents)[i]
            window, flag = document >> 6, ONE_BIT << np.uint64(document & 63)
            totals[document] = u32_at(counts)[i] + (totals[document] if marks[window] & flag else 0)
            marks[window] |= flag
    for window in range(len(marks)):
        left = marks[window] & u64_at(segment[LIVE])[window]
        while left:
            document, left = 64 * window + lowest_bit(left), left & (left - ONE_BIT)
            holders[found], sums[found], found = document, totals[document], found + 1
    return found
