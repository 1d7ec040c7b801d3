"""A scikit-learn transformer over the live index."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from indexer.errors import UsageError
from indexer.toolkit import inputs
from indexer.toolkit.results import SKLEARN
from indexer.toolkit.vectors import live_vocabulary, text_vectors
from indexer.toolkit.weights import check_weighting

try:
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils.validation import check_is_fitted
except ImportError:
    raise UsageError("The vectorizer needs scikit-learn. Run `pip install scikit-learn`, or use `vectors`.") from None

if TYPE_CHECKING:
    from indexer.toolkit.methods import Toolkit


class LiveVectorizer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc,call-arg]
    """`fit` fixes the columns: the terms that at least `min_df` live documents hold. `transform` reads the IDF anew."""

    def __init__(self, index: "Toolkit", weighting: str = SKLEARN, min_df: int = 1) -> None:
        self.index, self.weighting, self.min_df = index, weighting, min_df

    def __sklearn_clone__(self) -> Self:
        """Clones share the index, whose connections cannot be copied."""
        return type(self)(**self.get_params(deep=False))

    def fit(self, X: object = None, y: object = None) -> Self:
        """The index is the corpus: `X` is neither read nor written to it."""
        check_weighting(self.weighting)
        if not hasattr(self.min_df, "__index__") or self.min_df < 1:
            raise UsageError(f"min_df is a number of documents, 1 or more, not {self.min_df!r}.")
        terms = self.index.handle.run(lambda generation: live_vocabulary(generation, self.min_df))
        if not terms:
            raise UsageError(f"No term is in {self.min_df} or more documents. Add documents, or lower min_df.")
        self.vocabulary_ = inputs.columns(terms)
        return self

    def transform(self, X: Iterable[str]) -> Any:
        """A `scipy.sparse.csr_matrix` with a row for each text."""
        check_is_fitted(self)
        texts = inputs.texts(X)
        vectors = self.index.handle.run(lambda g: text_vectors(g, texts, self.weighting, self.vocabulary_))
        return vectors.to_scipy()

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array(list(self.vocabulary_), object)
