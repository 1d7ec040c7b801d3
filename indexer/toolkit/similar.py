"""The documents most like a text, by exact cosine under the live IDF."""

import numpy as np

from indexer.analysis.analyzer import prepare
from indexer.analysis.tokens import Tokens
from indexer.generation import Generation
from indexer.mirror.mirror import State
from indexer.mirror.view import View
from indexer.query.request import Request
from indexer.results import Hit, SearchResult
from indexer.segment.segment import Segment
from indexer.toolkit import cosines
from indexer.toolkit.holders import filtered
from indexer.toolkit.inputs import Sources
from indexer.toolkit.results import SKLEARN
from indexer.toolkit.weights import Rows, Weighting, at_least_kth, check_weighting, frequencies_of

_SPARE_CANDIDATES = 30
# Equal cosines, summed in different orders, must still tie.
_DECIMALS = 12
_FETCH_ATTEMPTS = 4


def similar(generation: Generation, source: Sources, request: Request) -> SearchResult:
    name = check_weighting(request.scoring or generation.settings.scoring)
    query = generation.analyzer.analyze([prepare(source.read(generation)[0])])
    for _ in range(_FETCH_ATTEMPTS):
        state, notes = generation.mirror.snapshot(), list[str]()
        allowed = filtered(generation, state.view, request.filters, notes)
        ranked = _rank(generation, state, allowed, query, name, request.k + len(source.ids))
        ranked = [(hit, seq) for hit, seq in ranked if hit.id.encode() not in source.ids][: request.k]
        hits = _with_documents(generation, ranked) if request.documents else [hit for hit, _ in ranked]
        if len(hits) == len(ranked):
            break
    return SearchResult(hits, state.documents, name, notes=notes or None)


def _rank(
    generation: Generation, state: State, allowed: View, query: Tokens, name: str, k: int
) -> list[tuple[Hit, int]]:
    """The best hits, each with its sequence number."""
    if not k or not allowed.documents:
        return []
    weighting, terms = Weighting(name, state.documents, state.tokens), query.terms.tolist()
    frequencies, row = frequencies_of(state.view, terms), Rows.of(query)
    idf = weighting.idf(frequencies) * (frequencies >= (name == SKLEARN))
    weights = row.unit(weighting.weigh(row, idf))  # one row holds every term, so entries and terms line up
    inverses = cosines.inverse_norms(generation, state.view, weighting)
    chosen = cosines.candidates(allowed, terms, weights * idf, weighting, inverses, 2 * k + _SPARE_CANDIDATES)
    if not chosen:
        return []
    found = Segment.concatenate([p.segment.take(some) for p, some in chosen], [p.entry.first_seq for p, _ in chosen])
    held, rows = found.tokens.terms.tolist(), Rows.of(found.tokens)
    units = rows.unit(weighting.weigh(rows, weighting.idf(frequencies_of(state.view, held))))
    weight_of = dict(zip(terms, weights.tolist(), strict=True))
    shared = np.array([weight_of.get(term, 0.0) for term in held])
    scores = rows.sums(units * shared[rows.columns]).round(_DECIMALS)
    best = at_least_kth(scores, k)
    ranked = sorted(
        zip((-scores[best]).tolist(), found.ids.take(best).tolist(), found.seqs[best].tolist(), strict=True)
    )
    return [(Hit(doc_id.decode(), -score), seq) for score, doc_id, seq in ranked[:k]]


def _with_documents(generation: Generation, ranked: list[tuple[Hit, int]]) -> list[Hit]:
    """The hits whose stored document is still the one that was ranked."""
    records = generation.records([hit.id.encode() for hit, _ in ranked])
    return [
        Hit(hit.id, hit.score, document=record.document(hit.id.encode(), generation.settings))
        for (hit, seq), record in zip(ranked, records, strict=True)
        if record and record.live and record.seq == seq
    ]
