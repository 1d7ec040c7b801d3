"""A segment turned around for search: for each term, the documents that hold it.

Documents are cut into windows of 64. A term's *row* has, for each window, the mask of its documents, where
its postings begin, and the maxima of `n` and `n / len`. Those maxima bound every scoring, whatever N, df and
the average length become. Frequent terms keep their row; a search fills in the others' from their postings.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from indexer.analysis.tokens import Tokens
from indexer.native.jit import I64, U8, U16, U32, U64, OutI64, OutU8, OutU16, OutU32, helper, in_python, kernel
from indexer.native.memory import (
    NO_BITS,
    ONE_BIT,
    Pointer,
    address,
    address_of,
    f32_at,
    i64_at,
    u16_at,
    u32_at,
    u64_at,
)
from indexer.native.strings import SEED, Strings, same_bytes, starts_of
from indexer.segment.segment import Segment

# A segment's descriptor is what kernels know of it: three numbers, then the address of each array.
_ARRAYS = (
    *("table", "terms", "term_starts", "posting_starts", "documents", "counts", "row_numbers", "rows"),
    *("lengths", "ids", "id_starts", "stream", "starts", "columns", "column_order"),
)
(DOCUMENT_COUNT, TABLE_SLOTS, TABLE_SEED) = range(3)
(TABLE, TERMS, TERM_STARTS, POSTING_STARTS, DOCUMENTS, COUNTS, ROW_NUMBERS, ROWS) = range(3, 11)
(LENGTHS, IDS, ID_STARTS, STREAM, STARTS, COLUMNS, COLUMN_ORDER) = range(11, 18)
DESCRIPTOR_SIZE = 18

ROW_BYTES_PER_WINDOW = 20
_FEWEST_POSTINGS_FOR_A_ROW = 32


@helper
def window_count(documents: int) -> int:
    """Even, so that rows stay aligned when they follow one another."""
    return (documents + 127) >> 7 << 1


@helper
def row_parts(row: int, windows: int) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    """Masks, first postings, maxima of `n`, and maxima of `n / len`."""
    return u64_at(row), u32_at(row + 8 * windows), f32_at(row + 12 * windows), f32_at(row + 16 * windows)


@helper
def fill_row(row: int, windows: int, documents: Pointer, counts: Pointer, size: int, lengths: Pointer) -> None:
    """`documents` ascend. Where a window's mask is 0, the rest of the row is left as it was.

    Maxima are rounded to float32, so whoever compares them widens them first.
    """
    masks, firsts, top_counts, top_ratios = row_parts(row, windows)
    for window in range(windows):
        masks[window] = NO_BITS
    last, mask, top_count, top_ratio = -1, NO_BITS, np.float32(0), np.float32(0)
    for i in range(size - 1, -1, -1):
        document, count = documents[i], np.float32(counts[i])
        window, ratio, flag = document >> 6, count / np.float32(lengths[document]), ONE_BIT << np.uint64(document & 63)
        same = window == last
        last, mask = window, flag | (mask if same else NO_BITS)
        top_count, top_ratio = max(count, top_count if same else count), max(ratio, top_ratio if same else ratio)
        masks[window], firsts[window], top_counts[window], top_ratios[window] = mask, i, top_count, top_ratio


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
    windows = window_count(len(lengths))
    for row in range(len(frequent)):
        term = frequent[row]
        numbers[term] = row + 1
        fill_row(
            address(rows) + row * windows * ROW_BYTES_PER_WINDOW,
            windows,
            u16_at(address(documents) + 2 * bounds[term]),
            u32_at(address(counts) + 4 * bounds[term]),
            bounds[term + 1] - bounds[term],
            i64_at(address(lengths)),
        )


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
