"""Searching, counters and offsets."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from indexer import limits
from indexer.errors import LimitError
from indexer.index import Index
from indexer.query.request import SearchOptions
from indexer.results import SearchResult, Stats
from indexer.server import config
from indexer.server.routing import INDEX, Arguments, Routes
from indexer.settings import Scoring

routes = Routes()

Count = Annotated[int, Field(ge=0, le=limits.HITS)]


class Waiting(Arguments):
    wait_for: list[Annotated[str, Field(pattern=r"^.+/[0-9]{1,9}@[0-9]{1,19}$")]] = Field(default_factory=list)
    """First wait until this record, as `topic/partition@offset`, is indexed."""
    timeout: float = Field(10, ge=0, le=config.WAIT_S)
    """How many seconds to wait for it."""

    def records(self) -> dict[str, int]:
        places = (each.rpartition("@") for each in self.wait_for)
        return dict(sorted((partition, int(offset)) for partition, _, offset in places))  # the highest stays


class Options(Waiting):
    k: Count = 10
    """How many hits."""
    scoring: Scoring | None = None
    """By default the index's own."""
    plain: bool = False
    """Read the query as words with no operators."""
    all: bool = False
    """Require every word."""
    filter: list[str] = Field(default_factory=list)
    """Such as `lang=zh`, `views>=10` or `time>=now-1h`."""
    sort: Literal["score", "newest"] = "score"
    cursor: str | None = None
    """From the page before."""
    count: bool = False
    """Give the exact number of matches as `total`."""
    facet: list[str] = Field(default_factory=list)
    """A tag field whose values are counted among the matches."""
    facet_limit: Count = 100
    documents: bool = False
    """Give each hit's stored document."""
    highlight: bool = False
    """Give each hit's snippet, with the matches' places in code points."""
    explain: bool = False
    """Give each term's TF and IDF."""
    offsets: bool = False
    """Say which Kafka offsets the answer reflects."""

    def options(self, began_at: float | None = None) -> SearchOptions:
        return {
            "scoring": self.scoring,
            "plain": self.plain,
            "require_all": self.all,
            "filters": self.filter,
            "sort": self.sort,
            "cursor": self.cursor,
            "count": self.count,
            "facets": self.facet,
            "facet_limit": self.facet_limit,
            "documents": self.documents,
            "highlight": self.highlight,
            "explain": self.explain,
            "offsets": self.offsets,
            "wait_for": self.records() if self.wait_for else None,
            "timeout_s": self.timeout,
            "began_at": began_at,
        }


class Search(Options):
    q: str = ""
    """Words, `+required`, `-excluded`, `"a phrase"` and `prefix*`."""


class Searches(Options):
    queries: list[str] = Field(max_length=config.BATCH)


class Terms(Arguments):
    term: list[str] = Field(default_factory=list)
    scoring: Scoring | None = None
    """Whose IDF to give."""


class Text(Arguments):
    text: str
    as_query: bool = False
    """Analyze it as a query, not as a document."""


@dataclass(slots=True)
class SearchResults:
    results: list[SearchResult]


@dataclass(slots=True)
class Analysis:
    terms: list[str]


@dataclass(slots=True)
class Offsets:
    offsets: dict[str, int]
    """For each `topic/partition`, every record before this offset is indexed or kept as a reject."""


def check_batch(calls: int, k: int) -> None:
    if calls * k > config.BATCH_RESULTS:
        raise LimitError(f"One request may ask for {config.BATCH_RESULTS:,} results. Lower k, or split the request.")


@routes.add("GET", f"{INDEX}/search")
def search(index: Index, query: Search, began_at: float) -> SearchResult:
    """The best documents under the counters as they are now."""
    return index.search(query.q, query.k, **query.options(began_at))


@routes.add("POST", f"{INDEX}/search")
def search_by_body(index: Index, body: Search, began_at: float) -> SearchResult:
    """The same search, for a query too long for a URL."""
    return search(index, body, began_at)


@routes.add("POST", f"{INDEX}/searches", lane="batches")
def search_many(index: Index, body: Searches) -> SearchResults:
    """Several searches, all against the same commit."""
    check_batch(len(body.queries), body.k)
    return SearchResults(index.search_many(body.queries, body.k, **body.options()))


@routes.add("GET", f"{INDEX}/stats")
def stats(index: Index, query: Terms) -> Stats:
    """N, the total length, and each term's df and IDF."""
    return index.stats(query.term, scoring=query.scoring)


@routes.add("GET", f"{INDEX}/analyze")
def analyze(index: Index, query: Text) -> Analysis:
    """The terms of a text."""
    return Analysis(index.analyze(query.text, as_query=query.as_query))


@routes.add("POST", f"{INDEX}/analyze", lane="batches")
def analyze_by_body(index: Index, body: Text) -> Analysis:
    """The terms of a text too long for a URL."""
    return analyze(index, body)


@routes.add("GET", f"{INDEX}/offsets")
def offsets(index: Index, query: Waiting) -> Offsets:
    """How far each Kafka partition is indexed, optionally after waiting for records."""
    return Offsets(index.wait_for(query.records(), query.timeout))
