"""Answering searches in the state that the store is in now, at the cost of one round trip."""

from collections.abc import Sequence
from time import perf_counter

from indexer.errors import UsageError
from indexer.query.request import Request
from indexer.query.search import Search, Sources
from indexer.results import SearchResult


class Searcher:
    def __init__(self, sources: Sources) -> None:
        self._sources, self._mirror = sources, sources.mirror

    def search(self, request: Request) -> SearchResult:
        mirror = self._mirror
        if request.began_at is not None and request.began_at < (confirmed := mirror.confirmed)[0]:
            return Search(self._sources, request).answer(mirror.unexpired(confirmed[1]))
        state, asked_at = mirror.state, perf_counter()
        pending = mirror.ask(state)
        try:  # Do all the work while Redis answers. It stands only if Redis has nothing new.
            search = Search(self._sources, request)
            result = search.answer(mirror.unexpired(state)) if mirror.quiet else None
        except UsageError:
            pending()  # or each wrong query would cost a connection
            raise
        stored = mirror.answer(state, pending)
        mirror.confirmed = asked_at, stored
        return result if result is not None and stored is state else search.answer(mirror.unexpired(stored))

    def search_many(self, requests: Sequence[Request]) -> list[SearchResult]:
        """One round trip, and one commit, for them all."""
        searches, state = [Search(self._sources, request) for request in requests], self._mirror.snapshot()
        return [search.answer(state) for search in searches]
