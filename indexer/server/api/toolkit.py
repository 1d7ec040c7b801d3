"""Keywords, similar documents, suggestions, trends and vectors."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field
from starlette.responses import FileResponse

from indexer.index import Index
from indexer.results import SearchResult
from indexer.server import config
from indexer.server.api.search import Count, check_batch
from indexer.server.replies import BINARY, attachment
from indexer.server.routing import INDEX, Arguments, Routes
from indexer.settings import Scoring
from indexer.toolkit.results import Keywords, SparseVectors, Suggestions, Trending

routes = Routes()


class Words(Arguments):
    k: Count = 10
    stop_word: list[str] = Field(default_factory=list)
    """A word to leave out of the answer; `@english` is a built-in list."""
    dictionary: list[str] = Field(default_factory=list)
    """A Chinese word that is never cut apart."""


class Source(Arguments):
    id: str | None = None
    """A stored document. Give this or `text`."""
    text: str | None = None


class Weighted(Arguments):
    weighting: Literal[Scoring, "sklearn"] | None = None
    """By default the index's scoring."""


class KeywordsOf(Words, Source):
    scoring: Scoring | None = None


class KeywordsOfMany(Words):
    ids: list[str | int] | None = Field(None, max_length=config.BATCH)
    """Stored documents. Give these or `texts`."""
    texts: list[str] | None = Field(None, max_length=config.BATCH)
    scoring: Scoring | None = None


class SimilarTo(Source, Weighted):
    k: Count = 10
    filter: list[str] = Field(default_factory=list)
    documents: bool = False
    """Give each hit's stored document."""


class Prefix(Words):
    q: str
    """What has been typed so far."""


class Window(Words):
    window: str = "15m"
    at: str | None = None
    """When the window ends; by default now."""
    filter: list[str] = Field(default_factory=list)


class Texts(Weighted):
    texts: list[str] = Field(max_length=config.BATCH)
    vocabulary: list[str] | None = None
    """Keep only these terms."""


@dataclass(slots=True)
class ManyKeywords:
    results: list[Keywords]


@routes.add("GET", f"{INDEX}/keywords")
def keywords(index: Index, query: KeywordsOf) -> Keywords:
    """The words of a stored document, or of a text, with the highest TF × IDF."""
    stop_words, dictionary = query.stop_word, query.dictionary
    return index.keywords(
        query.id, text=query.text, k=query.k, scoring=query.scoring, stop_words=stop_words, dictionary=dictionary
    )


@routes.add("POST", f"{INDEX}/keywords", lane="batches")
def keywords_many(index: Index, body: KeywordsOfMany) -> ManyKeywords:
    """The keywords of several documents or texts."""
    check_batch(len(body.ids or body.texts or ()), body.k)
    found = index.keywords_many(
        body.ids,
        texts=body.texts,
        k=body.k,
        scoring=body.scoring,
        stop_words=body.stop_word,
        dictionary=body.dictionary,
    )
    return ManyKeywords(found)


@routes.add("GET", f"{INDEX}/similar")
def similar(index: Index, query: SimilarTo) -> SearchResult:
    """The documents most like a stored one, or like a text. A hit's score is its cosine."""
    return index.similar(
        query.id, text=query.text, k=query.k, weighting=query.weighting, filters=query.filter, documents=query.documents
    )


@routes.add("POST", f"{INDEX}/similar", lane="batches")
def similar_by_body(index: Index, body: SimilarTo) -> SearchResult:
    """The documents most like a text too long for a URL."""
    return similar(index, body)


@routes.add("GET", f"{INDEX}/suggest")
def suggest(index: Index, query: Prefix) -> Suggestions:
    """Completions of the last word by live df, or near spellings."""
    return index.suggest(query.q, query.k, stop_words=query.stop_word, dictionary=query.dictionary)


@routes.add("GET", f"{INDEX}/trending", lane="batches")
def trending(index: Index, query: Window) -> Trending:
    """The words whose share of the window's documents rose most against the rest of the index."""
    return index.trending(
        query.window, query.at, query.k, filters=query.filter, stop_words=query.stop_word, dictionary=query.dictionary
    )


@routes.add("POST", f"{INDEX}/vectors", lane="batches")
def vectors(index: Index, body: Texts) -> SparseVectors:
    """Each text's term weights under the live IDF."""
    return index.vectors(body.texts, body.weighting, vocabulary=body.vocabulary).plain()


@routes.add("GET", f"{INDEX}/export", lane="jobs", media_type=BINARY)
def export(index: Index, query: Weighted, download: Path) -> FileResponse:
    """The whole matrix with its vocabulary and ids, as a file that `scipy.sparse.load_npz` opens."""
    index.export(download, query.weighting)
    return attachment(download, f"{index.name}.npz")
