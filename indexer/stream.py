"""Writing from a log such as Kafka: each commit moves the stored offsets with the documents."""

from collections.abc import Iterator
from contextlib import contextmanager

from indexer.errors import IndexNotFoundError, StaleOffsetsError
from indexer.generation import Generation
from indexer.handle import Handle
from indexer.results import WriteResult
from indexer.store.positions import Partition, Position
from indexer.store.shard import ShardGoneError, ShardSealedError
from indexer.write.batch import Batch


class Stream:
    """For one thread. After any error nothing is in flight: read `positions` and go on from there.

    It stays with the index that it was opened on, through rebuilds and restores. If that index is dropped or
    vanishes it raises IndexNotFoundError, even when another has taken the name.
    """

    def __init__(self, handle: Handle, generation: Generation) -> None:
        self._handle = handle
        self.generation = generation
        self._writer = generation.new_writer()

    def batch(self) -> Batch:
        """Fill it with `add` and `reject`, giving each an origin, and set its `spans`."""
        return self._writer.batch()

    def submit(self, batch: Batch) -> WriteResult:
        """Send a batch without waiting. Returns the result of the one before, which is now committed."""
        with self._following():
            if batch.mapper is not self.generation.mapper:
                raise StaleOffsetsError("The batch was mapped for a generation that has been replaced.")
            self.generation.refuse_eviction()
            return self._writer.submit(batch)

    def flush(self) -> WriteResult:
        """Wait for the batch in flight, if there is one."""
        with self._following():
            return self._writer.flush()

    def positions(self) -> dict[Partition, Position]:
        """Where each partition resumes. Asking also keeps merges and expiry going on a quiet topic."""
        while True:
            try:
                with self._following():
                    self.generation.upkeep.wake()
                    return self.generation.positions()
            except StaleOffsetsError:
                continue

    def start(self, positions: dict[Partition, Position]) -> None:
        """Store where partitions begin, in every shard that has no offset for them. Do so before any batch."""
        self._store(positions, overwrite=False)

    def move(self, positions: dict[Partition, Position]) -> None:
        """Replace stored offsets. A running consumer's next commit is refused, and it seeks to these."""
        self._store(positions, overwrite=True)

    def _store(self, positions: dict[Partition, Position], overwrite: bool) -> None:
        while True:
            try:
                with self._following():
                    self.generation.refuse_eviction()
                    return self._writer.store_positions(positions, overwrite)
            except StaleOffsetsError:
                continue

    @contextmanager
    def _following(self) -> Iterator[None]:
        try:
            yield
        except (ShardGoneError, ShardSealedError) as signal:
            successor = self._handle.follow(self.generation, signal)
            if successor.definition.uid != self.generation.definition.uid:
                raise IndexNotFoundError(
                    f"Index {self._handle.name!r} was dropped, and another has taken its name."
                ) from None
            self.generation, self._writer = successor, successor.new_writer()
            raise StaleOffsetsError("The index was rebuilt or restored.") from None
