"""Checks the timed answers against scoring every document. Only the analyzer is shared with the product."""

import numpy as np
from scipy import sparse

from benchmarks.corpus import Document
from indexer import Index
from indexer.analysis.analyzer import prepare


class Exhaustive:
    def __init__(self, index: Index, documents: list[Document]) -> None:
        self._index, self._ids = index, np.array([str(document["id"]) for document in documents])
        tokens = index.handle.current().analyzer.analyze([prepare(str(document["text"])) for document in documents])
        self._columns = {term.decode(): column for column, term in enumerate(tokens.terms.tolist())}
        self._lengths = tokens.lengths
        self._counts = sparse.csr_matrix((np.ones(len(tokens.stream)), tokens.stream, tokens.starts)).tocsc()
        self._counts.sum_duplicates()

    def check(self, queries: list[str], scoring: str, k: int = 10) -> None:
        for query in queries:
            hits, (ids, scores) = (
                self._index.search(query, k, scoring=scoring, plain=True).hits,
                self._top(query, scoring, k),
            )
            found = np.array([hit.score for hit in hits])
            same_ids = all(
                hit.id == i or (np.abs(scores - hit.score) < 1e-12).sum() > 1 for hit, i in zip(hits, ids, strict=True)
            )
            if not (same_ids and np.allclose(found, scores[:k], rtol=0, atol=1e-9)):
                raise AssertionError(f"The answer to {query!r} under {scoring} differs from exhaustive scoring.")

    def _top(self, query: str, scoring: str, k: int) -> tuple[list[str], np.ndarray]:
        """The best k ids, and one score more, which shows a near tie at the end."""
        total, counts = len(self._ids), self._counts
        scores, matched = np.zeros(total), np.zeros(total, bool)
        for column in (self._columns[t] for t in self._index.analyze(query, as_query=True) if t in self._columns):
            span = slice(*counts.indptr[column : column + 2])
            rows, n = counts.indices[span], counts.data[span]
            if scoring == "bm25":
                tf = n / (n + 1.2 * (1 - 0.75 + 0.75 * self._lengths[rows] / self._lengths.mean()))
                scores[rows] += tf * np.log(1 + (total - len(rows) + 0.5) / (len(rows) + 0.5))
            else:
                scores[rows] += n / self._lengths[rows] * np.log10(total / len(rows))
            matched[rows] = True
        rows = matched.nonzero()[0]
        if len(rows) > k + 1:
            rows = rows[scores[rows] >= np.partition(scores[rows], -k - 1)[-k - 1]]
        rows = rows[np.lexsort((self._ids[rows], -scores[rows]))]
        return self._ids[rows[:k]].tolist(), scores[rows[: k + 1]]
