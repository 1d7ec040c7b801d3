"""Weightings over arrays, and documents as rows of term counts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from indexer import scoring
from indexer.analysis.tokens import Tokens
from indexer.errors import UsageError
from indexer.mirror.view import View
from indexer.native.jit import F64, I64
from indexer.native.strings import starts_of
from indexer.store.counters import TERMS_PER_CALL
from indexer.toolkit.results import SKLEARN, WEIGHTINGS

_COLUMN_BITS = 32


def check_weighting(name: str) -> str:
    if name not in WEIGHTINGS:
        raise UsageError(f"Unknown weighting {name!r}. Choose from {', '.join(WEIGHTINGS)}.")
    return name


def _sklearn_idf(documents: int, df: int) -> float:
    return math.log((1 + documents) / (1 + df)) + 1 if documents else 0.0


class Rows(NamedTuple):
    """One entry for each distinct word of each document, by row and then by column."""

    rows: I64
    columns: I64
    counts: I64
    lengths: I64

    @classmethod
    def of(cls, tokens: Tokens, columns: I64 | None = None) -> "Rows":
        """`columns` has each term's column, or -1 to leave it out. By default a word's column is its number."""
        if columns is None:
            columns = np.where(tokens.is_word(), np.arange(len(tokens.terms)), -1)
        cells = np.repeat(np.arange(len(tokens)) << _COLUMN_BITS, np.diff(tokens.starts))
        cells |= columns.take(tokens.stream)  # -1 stays -1
        cells.sort()
        cells = cells[cells.searchsorted(0) :]
        is_first = np.ones(len(cells), np.bool_)
        np.not_equal(cells[1:], cells[:-1], out=is_first[1:])
        firsts = is_first.nonzero()[0]
        counts, cells = np.diff(firsts, append=len(cells)), cells[firsts]
        return cls(cells >> _COLUMN_BITS, cells & (2**_COLUMN_BITS - 1), counts, tokens.lengths)

    def starts(self) -> I64:
        return starts_of(np.bincount(self.rows, minlength=len(self.lengths)))

    def sums(self, values: F64) -> F64:
        return np.bincount(self.rows, values, len(self.lengths)).astype(np.float64, copy=False)

    def unit(self, values: F64) -> F64:
        """Each row scaled to length 1. A row of zeros stays one."""
        norms = np.sqrt(self.sums(values * values))
        return values / np.where(norms > 0, norms, 1)[self.rows]


@dataclass(slots=True)
class Weighting:
    """A weighting under one reading of N and the total length."""

    name: str
    documents: int
    tokens: int

    @property
    def shape(self) -> int:
        """Raw counts differ from n / len by one factor a row, which scaling to length 1 removes."""
        return scoring.LINEAR if self.name == SKLEARN else scoring.SCORINGS[self.name].shape

    @property
    def average_length(self) -> float:
        return scoring.average_length(self.documents, self.tokens)

    def idf(self, frequencies: NDArray[Any] | Sequence[int]) -> F64:
        formula = _sklearn_idf if self.name == SKLEARN else partial(scoring.idf, scoring.SCORINGS[self.name].rarity)
        distinct, places = np.unique(frequencies, return_inverse=True)
        return np.array([formula(self.documents, df) for df in distinct.tolist()], np.float64)[places]

    def weigh(self, rows: Rows, idf: F64) -> F64:
        """The weight of each entry, given each column's IDF."""
        is_root = self.shape == scoring.SQUARE_ROOT  # math.sqrt takes no arrays; the other formulas do
        formula: Any = scoring.tf
        tf = formula(
            scoring.LINEAR if is_root else self.shape, rows.counts, rows.lengths[rows.rows], self.average_length
        )
        weights = cast(F64, (np.sqrt(tf) if is_root else tf) * idf[rows.columns])
        return rows.unit(weights) if self.name == SKLEARN else weights


def in_batches(view: View, terms: Sequence[bytes]) -> Iterator[tuple[slice, I64, I64]]:
    """`View.locate`, whose memory grows with terms times segments, for any number of terms."""
    for start in range(0, len(terms), TERMS_PER_CALL):
        batch = slice(start, start + TERMS_PER_CALL)
        yield batch, *view.locate(terms[batch])


def frequencies_of(view: View, terms: Sequence[bytes]) -> I64:
    frequencies = np.empty(len(terms), np.int64)
    for batch, _, found in in_batches(view, terms):
        frequencies[batch] = found
    return frequencies


def at_least_kth(values: NDArray[Any], k: int) -> I64:
    """The places of the `k >= 1` highest values, and of every value that ties with them."""
    if len(values) <= k:
        return np.arange(len(values))
    places: I64 = (values >= np.partition(values, -k)[-k]).nonzero()[0]
    return places
