"""What a caller can ask of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

from indexer import limits
from indexer.errors import LimitError, UsageError


class SearchOptions(TypedDict, total=False):
    """The keyword arguments of `Index.search`. `Request` describes each and has its default."""

    scoring: str | None
    plain: bool
    require_all: bool
    filters: Sequence[str]
    sort: Literal["score", "newest"]
    cursor: str | None
    count: bool
    facets: Sequence[str]
    facet_limit: int
    documents: bool
    highlight: bool
    explain: bool
    offsets: bool
    wait_for: Mapping[str, int] | None
    timeout_s: float
    began_at: float | None


@dataclass(slots=True)
class Request:
    query: str
    k: int = 10
    scoring: str | None = None
    """None is the index's own."""
    plain: bool = False
    """Read the query as words with no operators, and keep pure score order."""
    require_all: bool = False
    filters: Sequence[str] = ()
    sort: Literal["score", "newest"] = "score"
    cursor: str | None = None
    count: bool = False
    facets: Sequence[str] = ()
    """Tag fields whose values are counted among the matches."""
    facet_limit: int = 100
    documents: bool = False
    highlight: bool = False
    explain: bool = False
    offsets: bool = False
    """Say which Kafka offsets the answer reflects."""
    wait_for: Mapping[str, int] | None = None
    """First wait until these records, as `{"topic/partition": offset}`, are indexed."""
    timeout_s: float = 10.0
    began_at: float | None = None
    """For a server with a queue: when the request arrived, by `time.perf_counter`. If the store has been asked
    since, that reply already shows every commit acknowledged before the request, and is not asked for again."""

    def __post_init__(self) -> None:
        if not isinstance(self.query, str):
            raise UsageError(f"A query is text, not {type(self.query).__name__}.")
        if len(self.query) > limits.QUERY_CHARACTERS:
            raise LimitError(f"A query may have {limits.QUERY_CHARACTERS:,} characters. For a long text use `similar`.")
        check_count("k", self.k)
        if self.sort != "score" and self.sort != "newest":
            raise UsageError(f"Hits are sorted by 'score' or 'newest', not by {self.sort!r}.")
        if self.filters or self.facets:
            check_count("facet_limit", self.facet_limit)
            self.filters, self.facets = _listed(self.filters), _listed(self.facets)


def check_count(name: str, value: int) -> None:
    if not hasattr(value, "__index__") or not 0 <= value <= limits.HITS:
        raise LimitError(f"{name} must be a whole number from 0 to {limits.HITS:,}, not {value!r}.")


def _listed(items: Sequence[str]) -> list[str]:
    listed = [items] if isinstance(items, str) else list(items)
    if len(listed) > limits.FILTERS:
        raise LimitError(f"A search may have {limits.FILTERS} filters and as many facets.")
    return listed
