"""Backup and restore.

Offsets are recorded before any document is read, and a restore counts everything anew. Whatever changed
while the backup ran is therefore after those offsets, and replaying from them makes the index exact.
"""

from itertools import chain
from pathlib import Path

import orjson
from pydantic import BaseModel

from indexer.admin import archive
from indexer.admin.results import Copied, Progress
from indexer.errors import UsageError
from indexer.generation import Generation
from indexer.handle import Handle
from indexer.settings import Settings
from indexer.store.catalog import Definition
from indexer.store.positions import Partition, Position, offsets_by_name
from indexer.store.records import Record


class _Head(BaseModel):
    uid: str
    settings: Settings
    han_fold: str
    documents: int
    """When the backup began."""
    positions: list[tuple[Partition, Position]]


def backup(generation: Generation, file: Path, on_progress: Progress) -> Copied:
    definition, positions = generation.definition, generation.positions()
    head = _Head(
        uid=definition.uid,
        settings=definition.settings,
        han_fold=definition.han_fold,
        documents=generation.stored_counters().documents,
        positions=list(positions.items()),
    )
    documents = 0
    with archive.writing(file) as output:
        output.add(archive.HEAD, [orjson.dumps(head.model_dump(mode="json"))])
        for page in chain.from_iterable(shard.scan("docs", 2_000) for shard in generation.shards):
            output.add(archive.DOCUMENTS, list(chain.from_iterable(page.items())))
            documents += sum(map(Record.is_live, page.values()))
            on_progress(min(documents, head.documents), head.documents)
        for page in generation.shards[0].scan("rejects", 100):
            output.add(archive.REJECTS, list(page.values()))
    return Copied(documents, len(generation.shards), offsets_by_name(positions), file.stat().st_size)


def restore(handle: Handle, file: Path, shards: int | None, replace: bool, on_progress: Progress) -> Copied:
    from indexer.admin.staging import staging

    old = handle.catalog.get(handle.name)
    if old is not None and not replace:
        raise UsageError(f"Index {handle.name!r} exists. Restore under another --index, or pass --replace.")
    sections = archive.sections(file)
    try:
        head = _Head.model_validate_json(next(sections)[1][0])
    except (ValueError, IndexError, StopIteration) as error:
        raise error if isinstance(error, UsageError) else archive.damaged(file) from None
    settings = Settings.of(
        **{**head.settings.model_dump(), "shards": head.settings.shards if shards is None else shards}
    )
    definition, done = Definition.new(handle.name, settings, head.han_fold, old.uid if old else head.uid), 0
    with staging(handle, definition, head.settings) as staged:
        for kind, items in sections:
            if kind == archive.REJECTS:
                staged.keep(items)
            else:
                staged.copy(zip(items[::2], items[1::2], strict=False))
                on_progress(min(done := done + len(items) // 2, head.documents), head.documents)
        return staged.take_over(old, dict(head.positions))
