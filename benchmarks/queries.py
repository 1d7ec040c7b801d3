"""The query sets. Those that need the data folder are left out when it is absent."""

import random
import re

from benchmarks.corpus import DATA, Document, read_lines

_COUNT = 300
_WORD = re.compile(r"[a-z]+")


def logged(kind: str) -> list[str]:
    """The `union`, `intersection`, `phrase` or `negated` lines of a real search log."""
    return [row["query"] for row in read_lines(DATA / "benchmark-game" / "queries.txt") if row["tags"][0] == kind]


def drawn(documents: list[Document], words: int, count: int = _COUNT) -> list[str]:
    """Words from random documents, so that common words come as often as they do in text."""
    rng, queries = random.Random(words), list[str]()
    while len(queries) < count:
        texts = " ".join(str(rng.choice(documents)["text"]) for _ in range(1 + words // 20))
        if len(pool := _WORD.findall(texts.lower())) >= words:
            queries.append(" ".join(rng.sample(pool, words)))
    return queries


def english(documents: list[Document]) -> dict[str, list[str]]:
    sets = {"log": logged("union"), **{n: drawn(documents, w) for n, w in (("one", 1), ("three", 3), ("eight", 8))}}
    return {name: queries for name, queries in sets.items() if queries}


def chinese(documents: list[Document]) -> dict[str, list[str]]:
    """Runs of two to four characters from random documents, and DRCD's questions."""
    rng, words = random.Random(2), list[str]()
    while len(words) < _COUNT:
        words += re.findall(f"[\u4e00-\u9fff]{{{rng.randint(2, 4)}}}", str(rng.choice(documents)["text"]))[-1:]
    questions = [row["text"] for row in read_lines(DATA / "drcd-dev" / "queries.jsonl")][::11][:_COUNT]
    return {"words": words, **({"questions": questions} if questions else {})}
