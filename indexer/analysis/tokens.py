"""Analyzed documents: a dictionary, and each document's terms in order as indices into it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from indexer.analysis.tokenizer import LABEL_PREFIX
from indexer.native.jit import I64, U8, U32, OutI64, OutU32, kernel
from indexer.native.memory import address, i64_at, u32_at
from indexer.native.strings import Strings, hash_bytes, starts_of, take_rows


@dataclass(slots=True)
class Tokens:
    """Document `d` is `stream[starts[d] : starts[d + 1]]`, and every entry of `stream` indexes `terms`.

    Beside words the stream holds labels: a tag, or the boundary between two text fields. They are in no
    length and no counter.
    """

    terms: Strings
    stream: U32
    starts: I64
    lengths: I64

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def concatenate(cls, parts: Sequence[Tokens]) -> Tokens:
        terms, numbers = Strings.concatenate([part.terms for part in parts]).distinct()
        bases = starts_of(np.array([len(part.terms) for part in parts]))
        return cls(
            terms,
            np.concatenate([numbers[base:].take(p.stream) for base, p in zip(bases, parts, strict=False)]),
            starts_of(np.concatenate([part.starts[1:] - part.starts[:-1] for part in parts])),
            np.concatenate([part.lengths for part in parts]),
        )

    def take(self, documents: I64) -> Tokens:
        """These documents in this order, with a dictionary of their terms alone."""
        stream, starts = take_rows(self.stream, self.starts, documents)
        used = np.empty(min(len(stream), len(self.terms)), np.int64)
        count = _renumber(stream, np.zeros(len(self.terms), np.uint32), used)
        return Tokens(self.terms.take(used[:count]), stream, starts, self.lengths[documents])

    def is_word(self) -> NDArray[np.bool_]:
        """For each term, whether it is a word and not a label."""
        words: NDArray[np.bool_] = self.terms.data[self.terms.starts[:-1]] != LABEL_PREFIX[0]
        return words

    def count(self) -> tuple[I64, U32]:
        """How many documents hold each term, and a checksum of each document's set of terms and length."""
        frequencies, checksums = np.zeros(len(self.terms), np.int64), np.empty(len(self), np.uint32)
        scratch = np.empty(2 * len(self.terms), np.uint32)
        terms = self.terms
        _count(terms.data, terms.starts, self.stream, self.starts, self.lengths, scratch, frequencies, checksums)
        return frequencies, checksums


@kernel
def _renumber(stream: OutU32, numbers: OutU32, used: OutI64) -> int:
    """Number the stream's terms by first appearance, in place. `numbers` is all zero and covers every term."""
    count = 0
    for i in range(len(stream)):
        term = stream[i]
        if not numbers[term]:
            used[count] = term
            count += 1
            numbers[term] = count
        stream[i] = numbers[term] - 1
    return count


@kernel
def _count(
    data: U8,
    term_starts: I64,
    stream: U32,
    starts: I64,
    lengths: I64,
    scratch: OutU32,
    df: OutI64,
    checksums: OutU32,
) -> None:
    """`scratch` has two entries a term: its hash, and the last document seen to hold it, plus one."""
    state, tokens, counts = u32_at(address(scratch)), u32_at(address(stream)), i64_at(address(df))
    for term in range(len(df)):
        size = term_starts[term + 1] - term_starts[term]
        state[2 * term], state[2 * term + 1] = hash_bytes(address(data) + term_starts[term], size, 0), 0
    for document in range(len(checksums)):
        checksum = 0
        for i in range(starts[document], starts[document + 1]):
            term = tokens[i]
            is_new = state[2 * term + 1] != document + 1
            state[2 * term + 1] = document + 1
            counts[term] += is_new
            checksum += is_new * state[2 * term]
        checksums[document] = checksum + lengths[document]
