"""The toolkit's methods of `Index`. Each imports the module that does its work."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from indexer import times
from indexer.handle import Handle
from indexer.query.request import Request, check_count
from indexer.results import SearchResult
from indexer.toolkit import inputs
from indexer.toolkit.results import SKLEARN, Export, Keywords, Suggestions, Trending, Vectors

if TYPE_CHECKING:
    from indexer.toolkit.transformer import LiveVectorizer


class Toolkit:
    """`stop_words` are left out of an answer (`@english` is a built-in list), and the words of `dictionary` are
    never cut apart. Both hold for one call. `scoring` and `weighting` default to the index's scoring.
    """

    handle: Handle

    def keywords(
        self,
        doc_id: str | int | None = None,
        *,
        text: str | None = None,
        k: int = 10,
        scoring: str | None = None,
        stop_words: Iterable[str] = (),
        dictionary: Iterable[str] = (),
    ) -> Keywords:
        """The words of a stored document, or of any text, with the highest TF × IDF."""
        inputs.require_one("a document's id", doc_id, "a text", text)
        ids, texts = None if doc_id is None else [doc_id], None if text is None else [text]
        found = self.keywords_many(ids, texts=texts, k=k, scoring=scoring, stop_words=stop_words, dictionary=dictionary)
        return found[0]

    def keywords_many(
        self,
        ids: Iterable[str | int] | None = None,
        *,
        texts: Iterable[str] | None = None,
        k: int = 10,
        scoring: str | None = None,
        stop_words: Iterable[str] = (),
        dictionary: Iterable[str] = (),
    ) -> list[Keywords]:
        """The keywords of each document or text, in order, all against one read of the counters."""
        from indexer.toolkit.keywords import keywords

        check_count("k", k)
        sources, lists = inputs.sources(ids, texts), inputs.word_lists(stop_words, dictionary)
        return self.handle.run(lambda generation: keywords(generation, sources, k, scoring, lists))

    def suggest(
        self, prefix: str, k: int = 10, *, stop_words: Iterable[str] = (), dictionary: Iterable[str] = ()
    ) -> Suggestions:
        """Completions of the last word by live df, or near spellings if nothing begins with it."""
        from indexer.toolkit.suggest import suggest

        request, lists = Request(prefix, k), inputs.word_lists(stop_words, dictionary)
        return self.handle.run(lambda generation: suggest(generation, request.query, k, lists))

    def similar(
        self,
        doc_id: str | int | None = None,
        *,
        text: str | None = None,
        k: int = 10,
        weighting: str | None = None,
        filters: Sequence[str] = (),
        documents: bool = False,
    ) -> SearchResult:
        """The documents most like a stored one, or like any text. A hit's score is its cosine under the live IDF."""
        from indexer.toolkit.similar import similar

        inputs.require_one("a document's id", doc_id, "a text", text)
        source = inputs.sources(None if doc_id is None else [doc_id], None if text is None else [text])
        request = Request("", k, scoring=weighting, filters=filters, documents=documents)
        return self.handle.run(lambda generation: similar(generation, source, request))

    def trending(
        self,
        window: str | float | timedelta = "15m",
        at: str | float | datetime | None = None,
        k: int = 10,
        *,
        filters: Sequence[str] = (),
        stop_words: Iterable[str] = (),
        dictionary: Iterable[str] = (),
    ) -> Trending:
        """The words whose share of the documents in (at - window, at] rose most against the rest of the index."""
        from indexer.toolkit.trending import trending

        request, lists = Request("", k, filters=filters), inputs.word_lists(stop_words, dictionary)
        window_ms = times.duration_ms(window)
        return self.handle.run(lambda generation: trending(generation, window_ms, at, request, lists))

    def vectors(
        self, texts: Iterable[str], weighting: str | None = None, *, vocabulary: Iterable[str] | None = None
    ) -> Vectors:
        """A row for each text. The columns are the texts' own terms, sorted, unless `vocabulary` fixes them."""
        from indexer.toolkit.vectors import text_vectors

        listed, columns = inputs.texts(texts), None if vocabulary is None else inputs.columns(vocabulary)
        return self.handle.run(lambda generation: text_vectors(generation, listed, weighting, columns))

    def matrix(self, weighting: str | None = None) -> Vectors:
        """Every live document's vector, from one snapshot. Rows are sorted by id and columns by term."""
        from indexer.toolkit.vectors import document_vectors

        return self.handle.run(lambda generation: document_vectors(generation, weighting))

    def export(self, file: str | os.PathLike[str], weighting: str | None = None) -> Export:
        """Write `matrix` as an .npz file that `scipy.sparse.load_npz` and `Vectors.load` open."""
        from indexer.toolkit import npz

        with npz.writing(file) as output:
            matrix = self.matrix(weighting)
            npz.write(matrix, output)
        return Export(os.fspath(file), *matrix.shape, len(matrix.data), matrix.weighting)

    def vectorizer(self, weighting: str = SKLEARN, *, min_df: int = 1) -> "LiveVectorizer":
        """A scikit-learn transformer whose columns are fixed by `fit` and whose IDF stays live."""
        from indexer.toolkit.transformer import LiveVectorizer

        return LiveVectorizer(self, weighting, min_df)
