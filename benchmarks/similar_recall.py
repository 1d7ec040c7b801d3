"""Recall of `Index.similar` against the cosine with every document.

python -m benchmarks.similar_recall --redis URL --index NAME
"""

import argparse
import random
from dataclasses import dataclass

import numpy as np

from indexer import Index
from indexer.toolkit.results import WEIGHTINGS

_ROUNDING = 1e-9


@dataclass(slots=True)
class Recall:
    recall: float
    """The share of the true best `k` that was returned. A document that ties with the k-th is as good as it."""
    worst_score_error: float
    queries: int
    k: int
    weighting: str


def similar_recall(index: Index, queries: int = 200, k: int = 10, weighting: str | None = None) -> Recall:
    """Ask for the neighbours of documents drawn with a fixed seed. Nothing may write to the index meanwhile.

    To include the effect of aged norms, call `similar` once and then change the index, before calling this.
    """
    exported = index.matrix(weighting)
    ids, matrix = exported.ids or [], exported.to_scipy()
    norms = np.sqrt(np.asarray(matrix.power(2).sum(axis=1)).ravel())
    norms[norms == 0] = 1
    row_of = {doc_id: row for row, doc_id in enumerate(ids)}
    rows = random.Random(0).sample(range(len(ids)), min(queries, len(ids)))
    wanted, found, worst_error = 0, 0, 0.0
    for row in rows:
        cosines = matrix @ matrix[row].toarray().ravel() / (norms * norms[row])
        cosines[row] = 0
        best = np.sort(cosines[cosines > 0])[-k:]
        hits = index.similar(ids[row], k=k, weighting=weighting).hits
        wanted += len(best)
        found += sum(bool(cosines[row_of[hit.id]] >= best[0] - _ROUNDING) for hit in hits)
        worst_error = max([worst_error, *(abs(hit.score - float(cosines[row_of[hit.id]])) for hit in hits)])
    if not wanted:
        raise ValueError("No sampled document shares a weighted term with another, so recall is undefined.")
    return Recall(found / wanted, worst_error, len(rows), k, exported.weighting)


def main() -> None:
    parser = argparse.ArgumentParser(description="Recall of `similar` against the cosine with every document.")
    parser.add_argument("--redis", help="default: the embedded store")
    parser.add_argument("--index", default="default")
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("-k", type=int, default=10)
    parser.add_argument("--weighting", choices=WEIGHTINGS)
    options = parser.parse_args()
    with Index.open(options.redis, options.index) as index:
        print(similar_recall(index, options.queries, options.k, options.weighting))


if __name__ == "__main__":
    main()
