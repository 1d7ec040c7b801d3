"""Filling a new generation out of sight, and putting it in service in one step."""

import contextlib
from collections.abc import Iterable, Iterator

from indexer.admin.results import Copied
from indexer.errors import BadRecordError, IndexerError, UnavailableError, UsageError
from indexer.generation import Generation
from indexer.handle import Handle
from indexer.settings import Settings
from indexer.store.catalog import Definition
from indexer.store.positions import Partition, Position, offsets_by_name
from indexer.store.records import Record, Reject
from indexer.store.shard import ShardGoneError


class Staged:
    def __init__(self, handle: Handle, definition: Definition, written_under: Settings) -> None:
        self._handle, self._written_under = handle, written_under
        self.generation = Generation(handle.link, definition)
        self._writer = self.generation.new_writer()
        self._batch = self._writer.batch()

    def copy(self, records: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Make each id what its record says; None removes it."""
        for doc_id, raw in records:
            try:
                change = self.generation.mapper.copy(doc_id, Record(raw) if raw else None, self._written_under)
            except BadRecordError as error:
                raise UsageError(
                    f"Document {doc_id.decode()!r} does not fit the new settings, so nothing was changed. {error}"
                ) from None
            self._batch.append(change)
            self._send_if_full()

    def keep(self, rejects: Iterable[bytes]) -> None:
        for raw in rejects:
            self._batch.reject(Reject.decode(raw))
            self._send_if_full()

    def flush(self) -> int:
        """Returns the number of documents."""
        self._writer.commit(self._batch)
        self._batch = self._writer.batch()
        return self.generation.stored_counters().documents

    def take_over(self, old: Definition | None, positions: dict[Partition, Position]) -> Copied:
        documents, handle = self.flush(), self._handle
        self._writer.store_positions(positions, overwrite=True)
        if not handle.catalog.switch(old, self.generation.definition):
            raise superseded()
        handle.wanted = None  # what the index was opened with no longer describes it
        handle.adopt(self.generation.definition, self.generation)
        return Copied(documents, len(self.generation.shards), offsets_by_name(positions))

    def _send_if_full(self) -> None:
        if self._batch.full:
            self._writer.submit(self._batch)
            self._batch = self._writer.batch()


def superseded() -> IndexerError:
    return IndexerError(
        "This work was interrupted: another rebuild, restore or drop of the index came between, or Redis was "
        "away for too long. It changed nothing; run it again."
    )


@contextlib.contextmanager
def staging(handle: Handle, definition: Definition, written_under: Settings) -> Iterator[Staged]:
    """On leaving, whichever generation is then out of service is dropped: the new one, or the old."""
    staged, generation = Staged(handle, definition, written_under), definition.generation
    staged.generation.analyzer.analyze([b""])  # most compiling happens before a lease runs
    try:
        if not handle.catalog.stage(definition):
            raise superseded()
        yield staged
    except BaseException as error:
        staged.generation.close(settle=False)
        if isinstance(error, ShardGoneError):
            raise superseded() from None
        raise
    finally:
        with contextlib.suppress(UnavailableError):  # else the next rebuild, restore or drop does it
            handle.catalog.unstage(handle.name, generation)
