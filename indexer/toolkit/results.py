"""What the toolkit answers with. `similar` answers as a search does, with a `SearchResult`."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from indexer.errors import UsageError
from indexer.results import to_dataframe
from indexer.scoring import SCORINGS

if TYPE_CHECKING:
    import numpy as np
    import pandas
    from numpy.typing import NDArray

SKLEARN = "sklearn"
WEIGHTINGS = (*SCORINGS, SKLEARN)


@dataclass(slots=True)
class Keyword:
    """`score = tf * idf`."""

    term: str
    score: float
    tf: float
    idf: float
    n: int
    df: int


@dataclass(slots=True)
class Keywords:
    keywords: list[Keyword]
    documents: int
    """N: the live documents of the index."""
    scoring: str
    id: str | None = None
    """Given for a stored document."""

    def to_dataframe(self) -> "pandas.DataFrame":
        return to_dataframe(self.keywords)


@dataclass(slots=True)
class Suggestion:
    term: str
    df: int
    text: str
    """What was typed, with `term` in place of its last word."""
    edits: int = 0
    """0 for a completion; for a near spelling, how far it is from the typed word."""


@dataclass(slots=True)
class Suggestions:
    suggestions: list[Suggestion]
    documents: int

    def to_dataframe(self) -> "pandas.DataFrame":
        return to_dataframe(self.suggestions)


@dataclass(slots=True)
class Trend:
    term: str
    score: float
    """The log-likelihood ratio G² of the two shares."""
    window_df: int
    """The documents in the window that hold the term."""
    rest_df: int
    """The other documents that hold it."""


@dataclass(slots=True)
class Trending:
    terms: list[Trend]
    window_documents: int
    rest_documents: int
    start: str
    """The window is (start, end], in ISO 8601."""
    end: str
    notes: list[str] | None = None
    """Assumptions that were made about the request, or why there are no terms."""

    def to_dataframe(self) -> "pandas.DataFrame":
        return to_dataframe(self.terms)


@dataclass(slots=True)
class SparseVectors:
    """`Vectors` as plain values: for each row, its terms' weights."""

    vectors: list[dict[str, float]]
    documents: int
    weighting: str


@dataclass(slots=True, eq=False)
class Vectors:
    """A sparse matrix in CSR form: row `r` has `data[indptr[r] : indptr[r + 1]]` in those columns of `indices`."""

    data: "NDArray[np.float64]"
    indices: "NDArray[np.int32]"
    indptr: "NDArray[np.int64]"
    vocabulary: list[str]
    """Each column's term, as it is indexed."""
    documents: int
    weighting: str
    ids: list[str] | None = None
    """Each row's id, when the rows are stored documents."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.indptr) - 1, len(self.vocabulary)

    def row(self, number: int) -> dict[str, float]:
        entries = slice(self.indptr[:-1][number], self.indptr[1:][number])
        terms = [self.vocabulary[column] for column in self.indices[entries].tolist()]
        return dict(zip(terms, self.data[entries].tolist(), strict=True))

    def plain(self) -> SparseVectors:
        """The form to hand to `as_json`."""
        return SparseVectors([self.row(number) for number in range(self.shape[0])], self.documents, self.weighting)

    def to_scipy(self) -> Any:
        """A `scipy.sparse.csr_matrix`."""
        try:
            from scipy.sparse import csr_matrix
        except ImportError:
            raise UsageError("This needs SciPy. Run `pip install scipy`.") from None
        return csr_matrix((self.data, self.indices, self.indptr), shape=self.shape)

    @staticmethod
    def load(file: str | os.PathLike[str]) -> "Vectors":
        """Read what `Index.export` wrote."""
        from indexer.toolkit.npz import read

        return read(file)


@dataclass(slots=True)
class Export:
    file: str
    documents: int
    terms: int
    entries: int
    weighting: str
