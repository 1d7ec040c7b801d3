"""Sparse vectors of any texts, and of all the live documents."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from indexer.analysis.analyzer import prepare
from indexer.analysis.tokens import Tokens
from indexer.generation import Generation
from indexer.native.jit import I64
from indexer.native.strings import Strings
from indexer.toolkit.results import SKLEARN, Vectors
from indexer.toolkit.weights import Rows, Weighting, check_weighting


def text_vectors(
    generation: Generation, texts: Sequence[str], weighting: str | None, vocabulary: Mapping[str, int] | None
) -> Vectors:
    """`vocabulary` lists its terms in the order of their columns."""
    name = check_weighting(weighting or generation.settings.scoring)
    tokens = generation.analyzer.analyze([prepare(text) for text in texts])
    terms = tokens.terms.tolist()
    documents, total_length, found = generation.counters(terms)
    frequencies = np.array(found, np.int64)
    if vocabulary is None:  # a refitted TfidfVectorizer has no column for a term that no document holds
        words, columns = _sorted_columns(tokens.terms, frequencies >= (name == SKLEARN))
    else:
        words, columns = list(vocabulary), np.array([vocabulary.get(term.decode(), -1) for term in terms], np.int64)
    return _weighed(tokens, columns, frequencies, words, Weighting(name, documents, total_length))


def document_vectors(generation: Generation, weighting: str | None) -> Vectors:
    name = check_weighting(weighting or generation.settings.scoring)
    state = generation.mirror.snapshot()
    if (whole := state.view.gather()) is None:
        return Vectors(np.empty(0), np.empty(0, np.int32), np.zeros(1, np.int64), [], 0, name, [])
    ids, order = _sorted(whole.ids)
    tokens = whole.tokens.take(order)
    del whole  # as large as `tokens`
    words, columns = _sorted_columns(tokens.terms, tokens.is_word())
    vectors = _weighed(tokens, columns, tokens.count()[0], words, Weighting(name, state.documents, state.tokens))
    vectors.ids = ids
    return vectors


def live_vocabulary(generation: Generation, min_df: int) -> list[str]:
    view = generation.mirror.snapshot().view
    terms, frequencies = view.count_terms([part.segment.tokens.is_word().nonzero()[0] for part in view.parts])
    return _sorted_columns(terms, frequencies >= min_df)[0]


def _sorted(strings: Strings) -> tuple[list[str], I64]:
    """In code point order, which is that of their UTF-8 bytes; and where each came from."""
    texts = strings.data.tobytes().decode().split("\0")[:-1]
    order = sorted(range(len(texts)), key=texts.__getitem__)
    return [texts[place] for place in order], np.array(order, np.int64)


def _sorted_columns(terms: Strings, wanted: NDArray[np.bool_]) -> tuple[list[str], I64]:
    """The wanted terms in order, and each term's place among them or -1."""
    numbers, columns = wanted.nonzero()[0], np.full(len(terms), -1)
    words, order = _sorted(terms.take(numbers))
    columns[numbers[order]] = np.arange(len(words))
    return words, columns


def _weighed(tokens: Tokens, columns: I64, frequencies: I64, words: list[str], weighting: Weighting) -> Vectors:
    rows, idf, kept = Rows.of(tokens, columns), np.zeros(len(words)), columns >= 0
    idf[columns[kept]] = weighting.idf(frequencies[kept])
    weights = weighting.weigh(rows, idf)
    return Vectors(weights, rows.columns.astype(np.int32), rows.starts(), words, weighting.documents, weighting.name)
