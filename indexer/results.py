"""What the index answers with. `as_json` gives the form that the command line and the HTTP API print."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from indexer.errors import UsageError

if TYPE_CHECKING:
    import pandas

_FIELD_NAMES: dict[type, list[str]] = {}


def json_fields(result: Any) -> dict[str, Any]:
    """One level of `as_json`. A field that was not asked for, and so is None, is left out."""
    if (names := _FIELD_NAMES.get(type(result))) is None:
        names = _FIELD_NAMES[type(result)] = [each.name.removeprefix("_") for each in dataclasses.fields(result)]
    return {name: item for name in names if (item := getattr(result, name)) is not None}


def as_json(value: Any) -> Any:
    """Results as dicts and lists."""
    if dataclasses.is_dataclass(value):
        value = json_fields(value)
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    return value


def to_dataframe(rows: Sequence[Any]) -> "pandas.DataFrame":
    """One row for each hit, keyword or other result. A hit's document becomes further columns."""
    try:
        import pandas
    except ImportError:
        raise UsageError("This needs pandas. Run `pip install pandas`.") from None
    records = [as_json(row) for row in rows]
    for record in records:
        for name, value in record.pop("document", {}).items():
            if name != "id" or str(value) != record["id"]:
                record[f"document.{name}" if name in record else name] = value
    return pandas.DataFrame.from_records(records)


@dataclass(slots=True)
class WriteResult:
    added: int = 0
    replaced: int = 0
    deleted: int = 0
    missing: int = 0
    """Deletes of ids that had no document."""
    stale: int = 0
    """Events outranked by a stored version."""
    expired: int = 0
    """Documents that arrived already older than the index retains."""
    rejected: int = 0

    def __iadd__(self, other: "WriteResult") -> "WriteResult":
        for name in WriteResult.__slots__:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self

    @property
    def events(self) -> int:
        return sum(getattr(self, name) for name in WriteResult.__slots__)


@dataclass(slots=True)
class TermScore:
    """One query term's share of a score: `score = tf * idf`."""

    term: str
    n: int
    len: int
    tf: float
    df: int
    documents: int
    idf: float
    score: float


@dataclass(slots=True)
class Snippet:
    text: str
    """A stretch of the document as it was written. It is plain text, never markup."""
    highlights: list[tuple[int, int]]
    """Where each match starts and ends in `text`, in code points."""

    def pieces(self) -> list[tuple[str, bool]]:
        """The text in order, each piece with whether it matched."""
        cuts = [0, *(edge for span in self.highlights for edge in span), len(self.text)]
        pieces = [(self.text[cuts[i] : cuts[i + 1]], i % 2 == 1) for i in range(len(cuts) - 1)]
        return [piece for piece in pieces if piece[0]]

    def html(self) -> str:
        from html import escape

        return "".join(f"<mark>{escape(text)}</mark>" if hit else escape(text) for text, hit in self.pieces())


@dataclass(slots=True)
class Hit:
    id: str
    score: float
    whole_run: bool | None = None
    """For a short unspaced Chinese query, whether the document holds all of it in one piece."""
    time: str | None = None
    """Given when hits are ordered by time."""
    document: dict[str, Any] | None = None
    snippet: Snippet | None = None
    explain: list[TermScore] | None = None


@dataclass(slots=True)
class SearchResult:
    hits: list[Hit]
    documents: int
    """N: the live documents of the index."""
    scoring: str
    _cursor: Callable[[], str] | None = field(default=None, repr=False, compare=False)
    total: int | None = None
    """How many documents match, when `count` was asked for."""
    facets: dict[str, dict[str, int]] | None = None
    offsets: dict[str, int] | None = None
    """For each `topic/partition`, the answer reflects every record before this offset."""
    notes: list[str] | None = None
    """Assumptions that were made about the request."""

    @property
    def cursor(self) -> str | None:
        """Pass it with the same query for the next page. None when this page was not full."""
        return self._cursor() if self._cursor else None

    def to_dataframe(self) -> "pandas.DataFrame":
        return to_dataframe(self.hits)


@dataclass(slots=True)
class TermStats:
    df: int
    idf: float


@dataclass(slots=True)
class Stats:
    documents: int
    tokens: int
    scoring: str
    terms: dict[str, TermStats]
