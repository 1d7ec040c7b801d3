"""Answering searches against the current counters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter

from indexer import scoring, times
from indexer.analysis.analyzer import Analyzer
from indexer.mirror.mirror import Mirror, State
from indexer.mirror.view import Part
from indexer.query import cursor as cursors
from indexer.query import details, highlight
from indexer.query.execution import Execution, Ranked
from indexer.query.filters import parse_filter
from indexer.query.parser import parse
from indexer.query.plan import Plan, is_short_run, make_plan
from indexer.query.request import Request
from indexer.results import Hit, SearchResult
from indexer.settings import Settings
from indexer.store.counters import Counters
from indexer.store.records import Record

_FETCH_ATTEMPTS = 4


@dataclass(slots=True)
class _Query:
    request: Request
    scoring: str
    plan: Plan
    tiers: list[tuple[Plan, bool | None]]
    """Searched in turn until k hits are found, each with its hits' `whole_run`."""
    now_ms: int = 0
    cursor: cursors.Cursor | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Answer:
    result: SearchResult
    state: State
    counters: Counters
    ranked: list[Ranked]

    def places(self) -> list[tuple[Part, int]]:
        return [place for ranked in self.ranked for place in ranked.places(self.state.view)]


class Searcher:
    def __init__(
        self,
        settings: Settings,
        analyzer: Analyzer,
        mirror: Mirror,
        records: Callable[[Sequence[bytes]], list[Record | None]],
        texts: Callable[[dict[str, object]], list[str]],
    ) -> None:
        self._settings, self._analyzer, self._mirror = settings, analyzer, mirror
        self._records, self._texts = records, texts

    def search(self, request: Request) -> SearchResult:
        query, mirror = self._prepare(request), self._mirror
        asked_at, confirmed = mirror.confirmed
        if request.began_at is not None and request.began_at < asked_at:
            return self._detail(query, self._answer(query, mirror.unexpired(confirmed), None))
        state, terms, asked_at = mirror.state, query.plan.terms, perf_counter()
        pending = mirror.ask(state, terms)
        # While Redis answers, rank by what the mirror counts. That stands only if Redis gives the same counters.
        guess = self._answer(query, state, None) if mirror.quiet else None
        stored, frequencies = mirror.answer(state, pending, terms)
        mirror.confirmed, current = (asked_at, stored), mirror.unexpired(stored)
        if current is not stored:
            return self._detail(query, self._answer(query, current, None))
        if guess is None or current is not state or not _agree(query, guess.counters.frequencies, frequencies):
            guess = self._answer(query, current, frequencies)
        return self._detail(query, guess)

    def search_many(self, requests: Sequence[Request]) -> list[SearchResult]:
        """One round trip, and one commit, for them all."""
        queries = [self._prepare(request) for request in requests]
        terms = list({term: None for query in queries for term in query.plan.terms})
        state, frequencies = self._mirror.snapshot(terms)
        df = dict(zip(terms, frequencies, strict=True))
        return [self._detail(q, self._answer(q, state, [df[term] for term in q.plan.terms])) for q in queries]

    def _prepare(self, request: Request) -> _Query:
        scoring_name, notes = request.scoring or self._settings.scoring, list[str]()
        scoring.formulas(scoring_name)
        cursor = cursors.decode(request, scoring_name) if request.cursor else None
        now_ms = cursor.now_ms if cursor else times.now_ms() if request.filters else 0
        filters = (
            [parse_filter(each, self._settings, now_ms, notes) for each in request.filters] if request.filters else []
        )
        if request.facets:
            details.check_facets(request.facets, self._settings)
        clauses = parse(request.query, request.plain, request.require_all)
        browse = bool(filters or request.facets) or request.sort == "newest"
        plan = make_plan(self._analyzer, clauses, filters, browse)
        if cursor and len(cursor.frequencies) != len(plan.terms):
            raise cursors.mismatch()
        tiers: list[tuple[Plan, bool | None]] = [(plan, None)]
        if not (request.query.isascii() or request.plain) and request.sort == "score":
            tiers = self._tiers(plan, request) or tiers
        return _Query(request, scoring_name, plan, tiers, now_ms, cursor, notes)

    def _tiers(self, plan: Plan, request: Request) -> list[tuple[Plan, bool | None]]:
        run = request.query.strip()
        if not is_short_run(run):
            return []
        if request.require_all or len(self._analyzer.terms(run, as_query=True)) < 2:
            return [(plan, True)]
        indexed = self._analyzer.terms(run)
        return [(plan.with_run(indexed, whole), whole) for whole in (True, False)]

    def _answer(self, query: _Query, state: State, stored_frequencies: list[int] | None) -> _Answer:
        request, cursor, plan = query.request, query.cursor, query.plan
        execution = Execution(plan, state.view)
        frequencies = execution.frequencies
        if stored_frequencies is not None:
            frequencies = plan.counted(stored_frequencies, frequencies)
        counters = Counters(state.documents, state.tokens, frequencies)
        if cursor is not None:
            counters = Counters(cursor.documents, cursor.tokens, cursor.frequencies)
        shape, idf = scoring.SCORINGS[query.scoring]
        weights = [idf(counters.documents, df) for df in counters.frequencies]
        answer = _Answer(SearchResult([], state.documents, query.scoring), state, counters, [])
        hits, by_time, after = (
            answer.result.hits,
            request.sort == "newest",
            cursor and (cursor.key, cursor.id),
        )
        for tier in range(cursor.tier if cursor else 0, len(query.tiers)):
            tier_plan, whole_run = query.tiers[tier]
            if tier_plan is not plan:
                execution = Execution(tier_plan, state.view)
                weights += [0.0] * (len(tier_plan.terms) - len(weights))
            ranked = execution.top(request.k - len(hits), weights, shape, counters.average_length, by_time, after)
            answer.ranked.append(ranked)
            hits += map(Hit, ranked.ids, ranked.scores, [whole_run] * len(ranked.ids))
            after = None
            if hits and len(hits) == request.k:
                answer.result._cursor = partial(_cursor, query, counters, tier, ranked)
                break
        return answer

    def _detail(self, query: _Query, answer: _Answer) -> SearchResult:
        request = query.request
        if request.documents or request.highlight:
            answer = self._fetch(query, answer)
        result = answer.result
        if request.sort == "newest":
            for hit, time_ms in zip(result.hits, answer.ranked[0].keys, strict=True):
                hit.time = times.format_instant(time_ms)
        if request.explain:
            spellings = self._analyzer.spellings(request.query)
            for hit, (part, document) in zip(result.hits, answer.places(), strict=True):
                hit.explain = details.explain(query.plan, part, document, answer.counters, query.scoring, spellings)
        if request.count or request.facets:
            matches, tags = Execution(query.plan, answer.state.view).matches(), self._settings.tag_fields
            result.total = matches.documents
            result.facets = {
                f: details.facet(matches, tags.index(f), request.facet_limit) for f in request.facets
            } or None
        if request.documents or request.highlight:
            result.hits = [hit for hit in result.hits if hit.document is not None]
            for hit in result.hits:
                if request.highlight and hit.document is not None:
                    hit.snippet = highlight.snippet(self._analyzer, query.plan, self._texts(hit.document))
                hit.document = hit.document if request.documents else None
        result.notes = query.notes or None
        return result

    def _fetch(self, query: _Query, answer: _Answer) -> _Answer:
        """Attach the documents that were ranked. If one has changed meanwhile, rank again, a few times."""
        for attempt in range(_FETCH_ATTEMPTS):
            if attempt:
                answer = self._answer(query, *self._mirror.snapshot(query.plan.terms))
            ids = [hit.id.encode() for hit in answer.result.hits]
            records = self._records(ids)
            ranked_seqs = [part.entry.first_seq + part.segment.seqs[i] for part, i in answer.places()]
            if [record and record.live and record.seq for record in records] == ranked_seqs:
                break
        for hit, doc_id, record in zip(answer.result.hits, ids, records, strict=True):
            hit.document = record.document(doc_id, self._settings) if record and record.live else None
        return answer


def _agree(query: _Query, guessed: list[int], stored: list[int]) -> bool:
    return guessed == stored or query.cursor is not None or guessed == query.plan.counted(stored, guessed)


def _cursor(query: _Query, counters: Counters, tier: int, last: Ranked) -> str:
    fingerprint = cursors.fingerprint(query.request, query.scoring)
    return cursors.Cursor(fingerprint, query.now_ms, *counters, tier, last.keys[-1], last.ids[-1]).encode()
