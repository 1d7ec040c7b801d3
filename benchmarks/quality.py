"""Ranking quality: `python -m benchmarks.quality FOLDER...` prints nDCG@10 under each scoring.

A folder holds docs.jsonl and queries.jsonl, with `id` and `text`, and qrels.tsv: query, document, grade.
"""

import math
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks.corpus import read_lines
from indexer import Index

VARIANTS = {"tfidf": None, "tfidf-smooth": None, "tfidf-sqrt": None, "bm25": None, "bm25, stemmed": "english"}


def _gain(grades: list[int]) -> float:
    return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(grades[:10]))


def ndcg(folder: Path, scoring: str, stem: str | None) -> float:
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    for line in (folder / "qrels.tsv").read_text("utf-8").splitlines():
        query_id, doc_id, grade = line.split("\t")
        grades[query_id][doc_id] = int(grade)
    queries = [query for query in read_lines(folder / "queries.jsonl") if query["id"] in grades]
    with tempfile.TemporaryDirectory() as store, Index.open(store, stem=stem) as index:
        index.upsert(read_lines(folder / "docs.jsonl"))
        results = index.search_many([query["text"] for query in queries], scoring=scoring, plain=True)
    return fmean(
        _gain([judged.get(hit.id, 0) for hit in result.hits]) / _gain(sorted(judged.values(), reverse=True))
        for judged, result in zip((grades[query["id"]] for query in queries), results, strict=True)
    )


def table(folders: list[Path]) -> str:
    rows = [["Collection", *VARIANTS], ["---"] * (1 + len(VARIANTS))]
    for folder in folders:
        rows.append([folder.name, *(f"{ndcg(folder, n.split(',')[0], stem):.3f}" for n, stem in VARIANTS.items())])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    given = [Path(name) for name in sys.argv[1:]]
    if not given or not all((folder / "qrels.tsv").exists() for folder in given):
        sys.exit(__doc__)
    print(table(given))
