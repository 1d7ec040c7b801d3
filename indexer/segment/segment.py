"""A segment's contents, and merging."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from indexer import limits
from indexer.analysis.tokens import Tokens
from indexer.native.jit import F64, I64
from indexer.native.strings import Strings

MAX_DOCUMENTS = 2**16
"""Postings name a document in 16 bits."""

MAX_ID_BYTES = 4 * limits.ID_CHARACTERS
TIME_COLUMN = 0


@dataclass(slots=True)
class Segment:
    ids: Strings
    tokens: Tokens
    seqs: I64
    """Sequence numbers, counted from the segment's first one. The commit script chooses that one."""
    columns: F64
    """A row for the time in milliseconds, then one for each number field. NaN is an absent value."""

    def __len__(self) -> int:
        return len(self.seqs)

    def take(self, documents: I64) -> "Segment":
        return Segment(
            self.ids.take(documents),
            self.tokens.take(documents),
            self.seqs[documents],
            self.columns.take(documents, axis=1),
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Segment"], first_seqs: Sequence[int]) -> "Segment":
        return cls(
            Strings.concatenate([part.ids for part in parts]),
            Tokens.concatenate([part.tokens for part in parts]),
            np.concatenate([part.seqs + first for part, first in zip(parts, first_seqs, strict=True)]),
            np.concatenate([part.columns for part in parts], axis=1),
        )


def merge(parts: Sequence[Segment], first_seqs: Sequence[int], dead_seqs: I64) -> Segment:
    """The live documents of the parts, shortest first: like lengths make the search bounds tight."""
    whole = Segment.concatenate(parts, first_seqs)
    live = np.isin(whole.seqs, dead_seqs, invert=True).nonzero()[0]
    return whole.take(live[np.argsort(whole.tokens.lengths[live], kind="stable")])
