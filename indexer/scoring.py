"""The scorings. A score is the sum of TF × IDF over the terms of the query."""

import math
from typing import NamedTuple

from indexer.errors import UsageError

LINEAR, SQUARE_ROOT, SATURATING = range(3)
PLAIN, SMOOTH, PROBABILISTIC = range(3)
K1, B = 1.2, 0.75


class Formulas(NamedTuple):
    shape: int
    """Chooses the formula of `tf`."""
    rarity: int
    """Chooses the formula of `idf`."""


SCORINGS = {
    "tfidf": Formulas(LINEAR, PLAIN),
    "tfidf-smooth": Formulas(LINEAR, SMOOTH),
    "tfidf-sqrt": Formulas(SQUARE_ROOT, PLAIN),
    "bm25": Formulas(SATURATING, PROBABILISTIC),
}


def formulas(scoring: str) -> Formulas:
    try:
        return SCORINGS[scoring]
    except KeyError:
        raise UsageError(f"Unknown scoring {scoring!r}. Choose from {', '.join(SCORINGS)}.") from None


# Kernels compile the same functions that Python calls.


def average_length(documents: int, tokens: int) -> float:
    return tokens / documents if tokens and documents else 1.0


def idf(rarity: int, documents: int, df: int) -> float:
    if not documents:
        return 0.0
    if rarity == PLAIN:
        return math.log10(documents / max(df, 1))
    if rarity == SMOOTH:
        return max(0.0, math.log10(documents / (1 + df)))
    return math.log(1 + (documents - df + 0.5) / (df + 0.5))


def tf(shape: int, n: int, length: int, average: float) -> float:
    if shape == LINEAR:
        return n / length
    if shape == SQUARE_ROOT:
        return math.sqrt(n / length)
    return n / (n + K1 * (1 - B + B * length / average))


def tf_bound(shape: int, top_n: float, top_ratio: float, average: float) -> float:
    """At least the TF of any document with `n <= top_n` and `n / len <= top_ratio`; 0 if both are 0."""
    if shape == LINEAR:
        return top_ratio
    if shape == SQUARE_ROOT:
        return math.sqrt(top_ratio)
    both = top_n * top_ratio
    return both / (both + K1 * (1 - B) * top_ratio + K1 * B / average * top_n + 1e-300)
