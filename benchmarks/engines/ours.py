from collections.abc import Sequence
from typing import Any

from benchmarks.corpus import Document
from indexer import Index


class Ours:
    def __init__(self, target: str, name: str, **settings: Any) -> None:
        self.index = Index.create(target, name, **settings)
        self.index.warm()

    def write(self, events: Sequence[Document]) -> None:
        self.index.upsert(events)

    def finish(self) -> None:
        self.index.tidy()

    def search(self, query: str, k: int = 10, **options: Any) -> list[str]:
        return [hit.id for hit in self.index.search(query, k, **options).hits]
