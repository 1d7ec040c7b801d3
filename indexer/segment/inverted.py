"""A segment turned around for search: for each term, the documents that hold it.

Documents are ordered by length and cut into windows of 64. A frequent term has a *row*, which gives for each
window the mask of its documents, the mask of those that repeat it, where its postings begin, and the maxima of `n`
and `n / len`. Those maxima bound every scoring, whatever N, df and the average length become.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from indexer.analysis.tokens import Tokens
from indexer.native.jit import I64, U8, U16, U32, U64, OutF32, OutI64, OutU8, OutU16, OutU32, helper, in_python, kernel
from indexer.native.memory import (
    ONE_BIT,
    Pointer,
    address,
    address_of,
    f32_at,
    prefetch,
    u16_at,
    u32_at,
    u64_at,
)
from indexer.native.strings import SEED, Strings, same_bytes, sorts_after, starts_of
from indexer.segment.segment import Segment

# A segment's descriptor is what kernels know of it: three numbers, then the address of each array.
_ARRAYS = (
    *("table", "terms", "term_starts", "posting_starts", "documents", "counts", "row_numbers", "rows"),
    *("lengths", "ids", "id_starts", "stream", "starts", "columns", "column_order", "shares", "least_ids"),
)
(DOCUMENT_COUNT, TABLE_SLOTS, TABLE_SEED) = range(3)
(TABLE, TERMS, TERM_STARTS, POSTING_STARTS, DOCUMENTS, COUNTS, ROW_NUMBERS, ROWS) = range(3, 11)
(LENGTHS, IDS, ID_STARTS, STREAM, STARTS, COLUMNS, COLUMN_ORDER, SHARES, LEAST_IDS) = range(11, 20)
DESCRIPTOR_SIZE = 20

ROW_BYTES_PER_WINDOW = 28
_FEWEST_POSTINGS_FOR_A_ROW = 32


@helper
def window_count(documents: int) -> int:
    """Even, so that rows stay aligned when they follow one another."""
    return (documents + 127) >> 7 << 1


class Row(NamedTuple):
    """Arrays by window. The maxima are rounded to float32, so comparing them needs a margin."""

    masks: Pointer
    repeats: Pointer
    firsts: Pointer
    top_counts: Pointer
    top_ratios: Pointer


@helper
def row_at(at: int, windows: int) -> Row:
    tops = at + 20 * windows
    return Row(
        u64_at(at), u64_at(at + 8 * windows), u32_at(at + 16 * windows), f32_at(tops), f32_at(tops + 4 * windows)
    )


@helper
def prefetch_row(at: int, windows: int) -> None:
    """The masks and maxima of the first windows, whose short documents are the likeliest hits."""
    for start in (0, 8, 20, 24):  # as in `row_at`
        prefetch(at + start * windows)
        prefetch(at + start * windows + 64)


class Inverted:
    """Flat arrays only, so that they can be mapped from a file that several processes share."""

    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None:
        self.arrays = arrays
        size = len(arrays["seqs"])
        terms = Strings(arrays["terms"], arrays["term_starts"])
        self.segment = Segment(
            Strings(arrays["ids"], arrays["id_starts"]),
            Tokens(terms, arrays["stream"], arrays["starts"], arrays["lengths"]),
            arrays["seqs"],
            arrays["columns"].reshape(-1, size),
        )
        numbers = [size, len(arrays["table"]), int(arrays["seed"][0])]
        self.descriptor = [*numbers, *(address_of(arrays[name]) for name in _ARRAYS)]

    def __len__(self) -> int:
        return len(self.segment)

    @classmethod
    def of(cls, segment: Segment) -> Inverted:
        """`segment` has at least one document."""
        lengths = segment.tokens.lengths
        if len(segment) > 64 and (lengths[:-1] > lengths[1:]).any():  # a merge leaves them in order
            segment = segment.take(lengths.argsort(kind="stable"))
        tokens, terms = segment.tokens, segment.tokens.terms
        frequencies = tokens.count()[0]
        posting_starts, windows = starts_of(frequencies), window_count_of(len(segment))
        frequent = (frequencies >= max(windows // 2, _FEWEST_POSTINGS_FOR_A_ROW)).nonzero()[0]
        documents, counts = np.empty(posting_starts[-1], np.uint16), np.zeros(posting_starts[-1], np.uint32)
        rows = np.zeros(len(frequent) * windows * ROW_BYTES_PER_WINDOW, np.uint8)
        row_numbers, heads = np.zeros(len(terms), np.uint32), np.empty(len(terms), np.uint32)
        scratch = np.empty(2 * len(terms), np.uint32)
        _invert(tokens.stream, tokens.starts, posting_starts, scratch, documents, counts)
        _summarize(frequent, posting_starts, documents, counts, tokens.lengths, row_numbers, rows)
        _first_bytes(terms.data, terms.starts, heads)
        shares, least_ids = np.zeros(windows, np.float32), np.zeros(windows, np.int64)
        _describe_windows(tokens.lengths, segment.ids.data, segment.ids.starts, shares, least_ids)
        return cls(
            {
                "seed": np.array([SEED]),
                "table": terms.number(len(terms))[2],
                "terms": terms.data,
                "term_starts": terms.starts,
                "heads": heads,
                "posting_starts": posting_starts,
                "documents": documents,
                "counts": counts,
                "row_numbers": row_numbers,
                "rows": rows,
                "lengths": tokens.lengths,
                "ids": segment.ids.data,
                "id_starts": segment.ids.starts,
                "stream": tokens.stream,
                "starts": tokens.starts,
                "seqs": segment.seqs,
                "columns": segment.columns.ravel(),
                "column_order": segment.columns.argsort(axis=1).astype(np.uint16).ravel(),
                "shares": shares,
                "least_ids": least_ids,
            }
        )

    @cached_property
    def _by_seq(self) -> tuple[I64, U16]:
        order = self.segment.seqs.argsort()
        return self.segment.seqs[order], order.astype(np.uint16)

    def documents_with(self, seqs: I64) -> U16:
        """The documents that have these sequence numbers. One that is not here is passed over."""
        ascending, order = self._by_seq
        places = ascending.searchsorted(seqs).clip(max=len(ascending) - 1)
        found: U16 = order[places[ascending[places] == seqs]]
        return found

    def terms_with_prefix(self, prefix: bytes) -> I64:
        head, terms = prefix[:4], self.segment.tokens.terms
        mask, wanted = np.uint32(256 ** len(head) - 1), int.from_bytes(head, "little")
        found: I64 = ((self.arrays["heads"] & mask) == wanted).nonzero()[0]
        if len(prefix) > len(head):
            return found[: _keep_prefixed(terms.data, terms.starts, np.frombuffer(prefix, np.uint8), found)]
        return found

    def frequencies(self, terms: I64) -> I64:
        """How many documents here, dead ones included, hold each term."""
        starts: I64 = self.arrays["posting_starts"]
        return starts[terms + 1] - starts[terms]


window_count_of = in_python(window_count)


def pack_mask(flags: NDArray[np.bool_]) -> U64:
    """One bit a document, one word a window."""
    mask = np.zeros(window_count_of(len(flags)), np.uint64)
    mask.view(np.uint8)[: (len(flags) + 7) // 8] = np.packbits(flags, bitorder="little")
    return mask


def full_mask(documents: int) -> U64:
    return np.frombuffer(((1 << documents) - 1).to_bytes(8 * window_count_of(documents), "little"), np.uint64)


def unpack_mask(mask: U64, documents: int) -> NDArray[np.bool_]:
    return np.unpackbits(mask.view(np.uint8), count=documents, bitorder="little").view(np.bool_)


@kernel
def _invert(stream: U32, starts: I64, bounds: I64, scratch: OutU32, documents: OutU16, counts: OutU32) -> None:
    """`bounds` gives each term one posting a document that holds it. `counts` is all zero."""
    state, tokens = u32_at(address(scratch)), u32_at(address(stream))
    posted, counted = u16_at(address(documents)), u32_at(address(counts))
    for term in range(len(bounds) - 1):
        state[2 * term], state[2 * term + 1] = bounds[term], 0
    for document in range(len(starts) - 1):
        for i in range(starts[document], starts[document + 1]):
            term = tokens[i]
            end = state[2 * term] + (state[2 * term + 1] != document + 1)
            state[2 * term], state[2 * term + 1] = end, document + 1
            posted[end - 1] = document
            counted[end - 1] += 1


@kernel
def _summarize(
    frequent: I64, bounds: I64, documents: U16, counts: U32, lengths: I64, numbers: OutU32, rows: OutU8
) -> None:
    """Fill the rows, which are all zero, of the frequent terms."""
    windows = window_count(len(lengths))
    for number in range(len(frequent)):
        term, row = frequent[number], row_at(address(rows) + number * windows * ROW_BYTES_PER_WINDOW, windows)
        numbers[term] = number + 1
        for i in range(bounds[term + 1] - 1, bounds[term] - 1, -1):
            window, bit, count = documents[i] >> 6, np.uint64(documents[i] & 63), np.float32(counts[i])
            row.masks[window] |= ONE_BIT << bit
            row.repeats[window] |= np.uint64(count > 1) << bit
            row.firsts[window] = i - bounds[term]
            row.top_counts[window] = max(row.top_counts[window], count)
            row.top_ratios[window] = max(row.top_ratios[window], count / np.float32(lengths[documents[i]]))


@kernel
def _describe_windows(lengths: I64, ids: U8, id_starts: I64, shares: OutF32, least_ids: OutI64) -> None:
    """For each window: the highest `1 / len`, and where its least id begins. `shares` is all zero."""
    for document in range(len(lengths)):
        window, id_at = document >> 6, id_starts[document]
        shares[window] = max(shares[window], 1 / max(lengths[document], 1))
        if document & 63 == 0 or sorts_after(address(ids) + least_ids[window], address(ids) + id_at):
            least_ids[window] = id_at


@kernel
def _first_bytes(data: U8, starts: I64, heads: OutU32) -> None:
    for term in range(len(heads)):
        head = 0
        for i in range(min(4, starts[term + 1] - starts[term])):
            head |= data[starts[term] + i] << 8 * i
        heads[term] = head


@kernel
def _keep_prefixed(data: U8, starts: I64, prefix: U8, terms: OutI64) -> int:
    kept = 0
    for i in range(len(terms)):
        term = terms[i]
        long_enough = starts[term + 1] - starts[term] > len(prefix)
        if long_enough and same_bytes(address(data) + starts[term], address(prefix), len(prefix)):
            terms[kept] = term
            kept += 1
    return kept
