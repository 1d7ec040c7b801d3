"""bm25s in process, on its numba backend. It is static: it indexes once, at the end."""

from collections.abc import Sequence

import bm25s

from benchmarks.corpus import Document
from benchmarks.engines import terms


class Bm25s:
    def __init__(self) -> None:
        self._documents: list[Document] = []
        self._model = bm25s.BM25(backend="numba")

    def write(self, events: Sequence[Document]) -> None:
        self._documents += events

    def finish(self) -> None:
        tokens = [terms(str(document["text"]), unigrams=True) for document in self._documents]
        self._model.index(tokens, show_progress=False)

    def search(self, query: str, k: int = 10) -> Sequence[object]:
        known = [term for term in terms(query) if term in self._model.vocab_dict]
        if not known:
            return []
        rows = self._model.retrieve([known], k=k, show_progress=False, n_threads=1, return_as="documents")
        return [self._documents[row]["id"] for row in rows[0]]
