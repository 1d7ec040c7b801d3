"""Answering searches against the current counters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from time import perf_counter

from indexer import scoring, times
from indexer.analysis.analyzer import Analyzer
from indexer.mirror.mirror import Mirror, State
from indexer.mirror.view import Part
from indexer.query import cursor as cursors
from indexer.query import details, heap, highlight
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
    asked_slots: int
    """How many of the plan's slots the query and filters take. The rest serve `run`."""
    now_ms: int = 0
    cursor: cursors.Cursor | None = None
    notes: list[str] | None = None
    tiers: Sequence[bool | None] = (None,)
    """Searched in turn until k hits are found. Each is its hits' `whole_run`."""
    run: list[int] | None = None
    """The pattern that tells two tiers apart."""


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
        mirror = self._mirror
        if request.began_at is not None and request.began_at < (confirmed := mirror.confirmed)[0]:
            return self._search_in(mirror.unexpired(confirmed[1]), self._prepare(request))
        state, asked_at = mirror.state, perf_counter()
        pending = mirror.ask(state)
        try:  # While Redis answers, rank what the mirror holds. That stands only if Redis has nothing new.
            query = self._prepare(request)
            answer = self._answer(query, mirror.unexpired(state)) if mirror.quiet else None
        finally:
            stored = mirror.answer(state, pending)
        mirror.confirmed = asked_at, stored
        if answer is None or stored is not state:
            return self._search_in(mirror.unexpired(stored), query)
        return self._detail(query, answer)

    def search_many(self, requests: Sequence[Request]) -> list[SearchResult]:
        """One round trip, and one commit, for them all."""
        queries, state = [self._prepare(request) for request in requests], self._mirror.snapshot()
        return [self._search_in(state, query) for query in queries]

    def _search_in(self, state: State, query: _Query) -> SearchResult:
        return self._detail(query, self._answer(query, state))

    def _prepare(self, request: Request) -> _Query:
        notes: list[str] = []
        scoring_name = request.scoring or self._settings.scoring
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
        query = _Query(request, scoring_name, plan, len(plan.terms), now_ms, cursor, notes or None)
        if (
            not (request.query.isascii() or request.plain)
            and request.sort == "score"
            and is_short_run(run := request.query.strip())
        ):
            query.tiers = (True,)
            if len(plan.sequence) > 1 and not request.require_all:
                query.tiers, query.run = (True, False), plan.pattern(self._analyzer.terms(run))
        return query

    def _answer(self, query: _Query, state: State) -> _Answer:
        request, cursor, plan = query.request, query.cursor, query.plan
        execution, formulas = Execution(plan, state.view), scoring.SCORINGS[query.scoring]
        if cursor is None:
            counters, first_tier, after = Counters(state.documents, state.tokens, execution.frequencies), 0, None
        else:
            counters = Counters(cursor.documents, cursor.tokens, cursor.frequencies)
            first_tier, after = cursor.tier, (cursor.key, cursor.id)
        hits: list[Hit] = []
        answer = _Answer(SearchResult(hits, state.documents, query.scoring), state, counters, [])
        for tier in range(first_tier, len(query.tiers)):
            if query.run:
                execution.plan = plan.tier(query.run, whole=not tier)
            ranked = execution.top(request.k - len(hits), formulas, counters, request.sort == "newest", after)
            answer.ranked.append(ranked)
            hits += map(Hit, ranked.ids, ranked.column(heap.SCORE), repeat(query.tiers[tier]))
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
            for hit, time_ms in zip(result.hits, answer.ranked[0].column(heap.KEY), strict=True):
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
        result.notes = query.notes
        return result

    def _fetch(self, query: _Query, answer: _Answer) -> _Answer:
        """Attach the documents that were ranked. If one has changed meanwhile, rank again, a few times."""
        for attempt in range(_FETCH_ATTEMPTS):
            if attempt:
                answer = self._answer(query, self._mirror.snapshot())
            ids = [hit.id.encode() for hit in answer.result.hits]
            records = self._records(ids)
            ranked_seqs = [part.entry.first_seq + part.segment.seqs[i] for part, i in answer.places()]
            if [record and record.live and record.seq for record in records] == ranked_seqs:
                break
        for hit, doc_id, record in zip(answer.result.hits, ids, records, strict=True):
            hit.document = record.document(doc_id, self._settings) if record and record.live else None
        return answer


def _cursor(query: _Query, counters: Counters, tier: int, last: Ranked) -> str:
    fingerprint = cursors.fingerprint(query.request, query.scoring)
    statistics = counters.documents, counters.tokens, list(map(int, counters.frequencies[: query.asked_slots]))
    return cursors.Cursor(
        fingerprint, query.now_ms, *statistics, tier, last.column(heap.KEY)[-1], last.ids[-1]
    ).encode()
