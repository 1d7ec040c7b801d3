"""One request, from its text to its result in a given state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat

from indexer import scoring, times
from indexer.analysis.analyzer import Analyzer
from indexer.mirror.mirror import Mirror, State
from indexer.mirror.view import Part
from indexer.native.jit import F64, I64
from indexer.query import cursor as cursors
from indexer.query import details, heap, highlight
from indexer.query.execution import Execution
from indexer.query.filters import RangeFilter, TagFilter, parse_filter
from indexer.query.parser import parse
from indexer.query.plan import is_short_run, make_plan
from indexer.query.request import Request
from indexer.results import Hit, SearchResult
from indexer.settings import Settings
from indexer.store.counters import Counters
from indexer.store.records import Record

_FETCH_ATTEMPTS = 4


@dataclass(slots=True)
class Sources:
    """What a search needs of its index."""

    settings: Settings
    analyzer: Analyzer
    mirror: Mirror
    records: Callable[[Sequence[bytes]], list[Record | None]]
    texts: Callable[[dict[str, object]], list[str]]


@dataclass(slots=True)
class _Ranking:
    result: SearchResult
    execution: Execution
    entries: list[F64]
    """Each tier's hits, as `heap` lays them out."""
    documents: int
    tokens: int
    """With `documents`, the totals that they were scored by."""

    def column(self, field: int) -> list[float]:
        return [value for tier in self.entries for value in tier[field :: heap.ENTRY_WIDTH].tolist()]

    def places(self) -> list[tuple[Part, int]]:
        return [(self.execution.view.parts[place >> 16], place & 0xFFFF) for place in map(int, self.column(heap.PLACE))]


class Search:
    """Making one checks the request and plans it."""

    _cursor: cursors.Cursor | None = None
    _now_ms = 0
    """What `now` means in the filters."""
    _notes: list[str] | None = None
    _tiers: Sequence[bool | None] = (None,)
    """Searched in turn until k hits are found. Each is its hits' `whole_run`."""

    def __init__(self, sources: Sources, request: Request) -> None:
        self._sources, self._request = sources, request
        self._scoring = request.scoring or sources.settings.scoring
        self._formulas = scoring.formulas(self._scoring)
        if request.cursor:
            self._cursor = cursors.decode(request, self._scoring)
        filters = self._parse_filters() if request.filters else ()
        if request.facets:
            details.check_facets(request.facets, sources.settings)
        clauses = parse(request.query, request.plain, request.require_all)
        browse = bool(filters or request.facets) or request.sort == "newest"
        self._plan = make_plan(sources.analyzer, clauses, filters, browse)
        self._asked_slots = len(self._plan.terms)
        """Any further slots serve the plan's `run`."""
        if self._cursor and len(self._cursor.frequencies) != self._asked_slots:
            raise cursors.mismatch()
        if not (request.query.isascii() or request.plain):
            self._tiers = self._plan_tiers()

    def _parse_filters(self) -> list[TagFilter | RangeFilter]:
        self._now_ms, self._notes = self._cursor.now_ms if self._cursor else times.now_ms(), []
        return [parse_filter(each, self._sources.settings, self._now_ms, self._notes) for each in self._request.filters]

    def _plan_tiers(self) -> Sequence[bool | None]:
        request, run = self._request, self._request.query.strip()
        if request.sort != "score" or not is_short_run(run):
            return (None,)
        if len(self._plan.sequence) < 2 or request.require_all:
            return (True,)
        self._plan.run = self._plan.pattern(self._sources.analyzer.terms(run))
        return True, False

    def answer(self, state: State) -> SearchResult:
        request, ranking = self._request, self._rank(state)
        if request.documents or request.highlight:
            ranking = self._fetch(ranking)
        if request.sort == "newest" or request.explain or request.count or request.facets:
            self._describe(ranking)
        if request.documents or request.highlight:
            self._show_documents(ranking.result)
        return ranking.result

    def _rank(self, state: State) -> _Ranking:
        request, cursor, execution = self._request, self._cursor, Execution(self._plan, state.view)
        documents, tokens, tiers, after = state.documents, state.tokens, self._tiers, None
        if cursor:
            documents, tokens, tiers = cursor.documents, cursor.tokens, tiers[cursor.tier :]
            execution.frequencies[: self._asked_slots], after = cursor.frequencies, (cursor.key, cursor.id)
        hits: list[Hit] = []
        entries: list[F64] = []
        by_time = request.sort == "newest"
        result = SearchResult(hits, state.documents, self._scoring)
        for whole_run in tiers:
            ids, found = execution.top(
                request.k - len(hits), self._formulas, documents, tokens, by_time, whole_run, after
            )
            hits += map(Hit, ids, found[heap.SCORE :: heap.ENTRY_WIDTH].tolist(), repeat(whole_run))
            entries.append(found)
            after = None
            if ids and len(hits) == request.k:
                totals, frequencies = (self._now_ms, documents, tokens), execution.frequencies[: self._asked_slots]
                last = int(whole_run is False), found.item(heap.KEY - heap.ENTRY_WIDTH), ids[-1]
                result._cursor = partial(_cursor, request, self._scoring, totals, frequencies, last)
                break
        if self._notes:
            result.notes = self._notes
        return _Ranking(result, execution, entries, documents, tokens)

    def _describe(self, ranking: _Ranking) -> None:
        request, result = self._request, ranking.result
        if request.sort == "newest":
            for hit, time_ms in zip(result.hits, ranking.column(heap.KEY), strict=True):
                hit.time = times.format_instant(time_ms)
        if request.explain:
            spellings = self._sources.analyzer.spellings(request.query)
            counters = Counters(ranking.documents, ranking.tokens, ranking.execution.frequencies.tolist())
            for hit, (part, document) in zip(result.hits, ranking.places(), strict=True):
                hit.explain = details.explain(self._plan, part, document, counters, self._scoring, spellings)
        if request.count or request.facets:
            matches, tags = ranking.execution.matches(), self._sources.settings.tag_fields
            result.total = matches.documents
            result.facets = {
                f: details.facet(matches, tags.index(f), request.facet_limit) for f in request.facets
            } or None

    def _fetch(self, ranking: _Ranking) -> _Ranking:
        """Attach the documents that were ranked. If one has changed meanwhile, rank again, a few times."""
        for attempt in range(_FETCH_ATTEMPTS):
            if attempt:
                ranking = self._rank(self._sources.mirror.snapshot())
            ids = [hit.id.encode() for hit in ranking.result.hits]
            records = self._sources.records(ids)
            ranked_seqs = [part.entry.first_seq + part.segment.seqs[i] for part, i in ranking.places()]
            if [record and record.live and record.seq for record in records] == ranked_seqs:
                break
        for hit, doc_id, record in zip(ranking.result.hits, ids, records, strict=True):
            hit.document = record.document(doc_id, self._sources.settings) if record and record.live else None
        return ranking

    def _show_documents(self, result: SearchResult) -> None:
        result.hits = [hit for hit in result.hits if hit.document is not None]
        for hit in result.hits:
            if self._request.highlight and hit.document is not None:
                hit.snippet = highlight.snippet(self._sources.analyzer, self._plan, self._sources.texts(hit.document))
            hit.document = hit.document if self._request.documents else None


def _cursor(request: Request, name: str, totals: tuple[int, int, int], df: I64, last: tuple[int, float, str]) -> str:
    """Made only when asked for. It takes plain values, so that a result keeps no segment alive."""
    return cursors.Cursor(cursors.fingerprint(request, name), *totals, df.tolist(), *last).encode()
