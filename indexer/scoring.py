"""The scorings. A score is the sum of TF × IDF over the terms of the query."""

import math
from collections.abc import Callable

from indexer.errors import UsageError

LINEAR, SQUARE_ROOT, SATURATING = range(3)
K1, B = 1.2, 0.75


def _plain_idf(documents: int, df: int) -> float:
    return math.log10(documents / (df or 1)) if documents else 0.0


def _smooth_idf(documents: int, df: int) -> float:
    return max(0.0, math.log10(documents / (1 + df))) if documents else 0.0


def _bm25_idf(documents: int, df: int) -> float:
    return math.log(1 + (documents - df + 0.5) / (df + 0.5)) if documents else 0.0


SCORINGS: dict[str, tuple[int, Callable[[int, int], float]]] = {
    "tfidf": (LINEAR, _plain_idf),
    "tfidf-smooth": (LINEAR, _smooth_idf),
    "tfidf-sqrt": (SQUARE_ROOT, _plain_idf),
    "bm25": (SATURATING, _bm25_idf),
}


def formulas(scoring: str) -> tuple[int, Callable[[int, int], float]]:
    """The shape of a scoring's TF, and its IDF as a function of N and df."""
    try:
        return SCORINGS[scoring]
    except KeyError:
        raise UsageError(f"Unknown scoring {scoring!r}. Choose from {', '.join(SCORINGS)}.") from None


def tf(shape: int, n: int, length: int, average_length: float) -> float:
    """Kernels compile this same function."""
    if shape == LINEAR:
        return n / length
    if shape == SQUARE_ROOT:
        return math.sqrt(n / length)
    return n / (n + K1 * (1 - B + B * length / average_length))


def tf_bound(shape: int, top_n: float, top_ratio: float, average_length: float) -> float:
    """At least the TF of any document with `n <= top_n` and `n / len <= top_ratio`; 0 if both are 0."""
    if shape == LINEAR:
        return top_ratio
    if shape == SQUARE_ROOT:
        return math.sqrt(top_ratio)
    both = top_n * top_ratio
    return both / (both + K1 * (1 - B) * top_ratio + K1 * B / average_length * top_n + 1e-300)
