"""Choosing the candidates of `similar`: every document's dot product, over a norm that is kept between calls.

A norm depends on the IDF of all of a document's terms, so each commit moves every norm a little. Computing them
takes a pass over the whole index; they are therefore kept until the index has changed by `_MAX_DRIFT`.
"""

from __future__ import annotations

import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from indexer import scoring
from indexer.generation import Generation
from indexer.mirror.view import POSTINGS_WIDTH, TERM, Part, View
from indexer.native.jit import F64, I64, U16, U32, OutF64, helper, kernel
from indexer.native.memory import address, f64_at, u16_at, u32_at
from indexer.native.strings import Strings, starts_of
from indexer.segment.inverted import Inverted, unpack_mask
from indexer.toolkit.weights import Weighting, at_least_kth, frequencies_of, in_batches

_MAX_DRIFT = 0.05
# Estimates that differ only by rounding tie, and ties are all kept: their ids decide between them.
_TIE = 1 - 1e-9
# A document whose terms all weighed 0 gets the highest estimate once one of them weighs more.
_LEAST_NORM = 1e-100

_tf = helper(scoring.tf)


class _Norms:
    """For one weighting, the inverse norm of each document of each segment."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inverses: WeakKeyDictionary[Inverted, F64] = WeakKeyDictionary()
        # The live documents of each segment, and of them all, when all norms were last computed.
        self._counted: WeakKeyDictionary[Inverted, int] = WeakKeyDictionary()
        self._documents = 0

    def of(self, view: View, weighting: Weighting) -> dict[Inverted, F64]:
        with self._lock:
            kept = sum(min(part.live_count, self._counted.get(part.inverted, 0)) for part in view.parts)
            if (self._documents - kept) + (view.documents - kept) > _MAX_DRIFT * view.documents:
                for part, frequencies in zip(view.parts, _all_frequencies(view), strict=True):
                    self._inverses[part.inverted] = _inverse_norms(part, frequencies, weighting)
                self._counted = WeakKeyDictionary({part.inverted: part.live_count for part in view.parts})
                self._documents = view.documents
            for part in view.parts:
                if part.inverted not in self._inverses:
                    frequencies = frequencies_of(view, part.segment.tokens.terms.tolist())
                    self._inverses[part.inverted] = _inverse_norms(part, frequencies, weighting)
            return {part.inverted: self._inverses[part.inverted] for part in view.parts}


_norms: WeakKeyDictionary[Generation, dict[str, _Norms]] = WeakKeyDictionary()


def inverse_norms(generation: Generation, view: View, weighting: Weighting) -> dict[Inverted, F64]:
    return _norms.setdefault(generation, {}).setdefault(weighting.name, _Norms()).of(view, weighting)


def candidates(
    view: View, terms: Sequence[bytes], factors: F64, weighting: Weighting, inverses: dict[Inverted, F64], count: int
) -> list[tuple[Part, I64]]:
    """The `count` documents with the highest estimate above 0. `factors` is each term's query weight times IDF."""
    numbers = np.empty((len(view.parts), len(terms)), np.int64)
    for batch, postings, found in in_batches(view, terms):
        numbers[:, batch] = postings.reshape(len(view.parts), len(found), POSTINGS_WIDTH)[:, :, TERM]
    bar, best, contenders = 0.0, np.empty(0), []
    for part, held in zip(view.parts, numbers, strict=True):
        estimates = _sums(part, held, factors, weighting, squared=False)
        estimates *= inverses[part.inverted]
        if part.live_count < len(estimates):
            estimates *= unpack_mask(part.live, len(estimates))
        documents = (estimates > bar).nonzero()[0]
        contenders.append((part, documents, estimates[documents]))
        best = np.concatenate((best, contenders[-1][2]))
        if len(best) >= count:
            best = best[at_least_kth(best, count)]
            bar = best.min() * _TIE
    chosen = [(part, documents[estimates > bar]) for part, documents, estimates in contenders]
    return [(part, documents) for part, documents in chosen if len(documents)]


def _all_frequencies(view: View) -> list[I64]:
    """For each part, the df in the whole view of each of its terms."""
    dictionaries = [part.segment.tokens.terms for part in view.parts]
    local = []
    for part, terms in zip(view.parts, dictionaries, strict=True):
        every, has_dead = np.arange(len(terms)), part.live_count < len(part.inverted)
        local.append(View([part]).count_terms([every])[1] if has_dead else part.inverted.frequencies(every))
    numbers = Strings.concatenate(dictionaries).distinct()[1]
    totals = np.bincount(numbers, np.concatenate(local)).astype(np.int64)
    return np.split(totals[numbers], starts_of(np.array([len(terms) for terms in dictionaries]))[1:-1])


def _inverse_norms(part: Part, frequencies: I64, weighting: Weighting) -> F64:
    words = part.segment.tokens.is_word().nonzero()[0]
    squares = _sums(part, words, weighting.idf(frequencies[words]), weighting, squared=True)
    return 1 / np.maximum(np.sqrt(squares), _LEAST_NORM)


def _sums(part: Part, terms: I64, factors: F64, weighting: Weighting, squared: bool) -> F64:
    arrays, sums = part.inverted.arrays, np.zeros(len(part.inverted))
    postings = arrays["posting_starts"], arrays["documents"], arrays["counts"]
    _accumulate(terms, factors, *postings, arrays["lengths"], weighting.shape, weighting.average_length, squared, sums)
    return sums


@kernel
def _accumulate(
    terms: I64,
    factors: F64,
    bounds: I64,
    documents: U16,
    counts: U32,
    lengths: I64,
    shape: int,
    average: float,
    squared: bool,
    sums: OutF64,
) -> None:
    """Add TF × factor, or its square, for each posting. `terms` has term numbers of the segment, or -1.

    A TF that is linear in the count is taken as the count: the length cancels in a cosine.
    """
    holders, counted, totals = u16_at(address(documents)), u32_at(address(counts)), f64_at(address(sums))
    for slot in range(len(terms)):
        term, factor = terms[slot], factors[slot]
        if term < 0:
            continue
        for i in range(bounds[term], bounds[term + 1]):
            n, document = counted[i], holders[i]
            weight = factor * (n if shape == scoring.LINEAR else _tf(shape, n, lengths[document], average))
            totals[document] += weight * weight if squared else weight
