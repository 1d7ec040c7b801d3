"""The commonest terms with a prefix, exactly, without looking up the long tail of rare ones."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from indexer.mirror.view import View
from indexer.native.jit import I64, U32
from indexer.segment.inverted import Inverted
from indexer.toolkit.weights import at_least_kth, frequencies_of

_HEAD_BYTES = 4


class _Ranking(NamedTuple):
    """A segment's terms, commonest first. Dead documents count, so a df here is an upper bound."""

    terms: U32
    heads: U32
    negated_df: NDArray[np.int32]


_rankings: WeakKeyDictionary[Inverted, _Ranking] = WeakKeyDictionary()


def commonest(view: View, prefix: bytes, count: int) -> dict[str, int]:
    """The live df of the `count` commonest terms with a prefix, and of those that tie with them.

    The commonest terms of the largest segment give a df that the answer reaches. A term with that df has, in at
    least one segment, that segment's share of it.
    """
    largest, reached = max(view.parts, key=lambda part: part.live_count), 1
    if len(first := _with_prefix(largest.inverted, prefix, 1)[:count]) == count:
        reached = max(1, frequencies_of(view, largest.segment.tokens.terms.take(first).tolist()).min())
    contenders = set[bytes]()
    for part in view.parts:
        share = -(-int(reached) * part.live_count // view.documents)
        if len(numbers := _with_prefix(part.inverted, prefix, share)):
            contenders.update(part.segment.tokens.terms.take(numbers).tolist())
    terms = list(contenders)
    frequencies = frequencies_of(view, terms)
    return {terms[place].decode(): int(frequencies[place]) for place in at_least_kth(frequencies, count).tolist()}


def _with_prefix(segment: Inverted, prefix: bytes, least_df: int) -> I64:
    """Commonest first."""
    if len(prefix) > _HEAD_BYTES:
        terms = segment.terms_with_prefix(prefix)
        if len(terms) > 1:
            frequencies = segment.frequencies(terms)
            terms = terms[(-frequencies).argsort()[: np.count_nonzero(frequencies >= least_df)]]
        return terms
    ranking = _ranking(segment)
    heads = ranking.heads[: ranking.negated_df.searchsorted(np.int32(-least_df), "right")]
    found = ((heads & np.uint32(256 ** len(prefix) - 1)) == int.from_bytes(prefix, "little")).nonzero()[0]
    return np.asarray(ranking.terms[found], np.int64)


def _ranking(segment: Inverted) -> _Ranking:
    if (ranking := _rankings.get(segment)) is None:
        negated = -np.diff(segment.arrays["posting_starts"]).astype(np.int32)
        order = negated.argsort(kind="stable")
        ranking = _rankings[segment] = _Ranking(order.astype(np.uint32), segment.arrays["heads"][order], negated[order])
    return ranking
