"""Direct writes: any number of events, from any iterable, in batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, TypeAlias

import orjson
import xxhash

from indexer.errors import BadRecordError, IndexNotFoundError
from indexer.event import Event
from indexer.generation import Generation
from indexer.handle import Handle
from indexer.results import WriteResult
from indexer.store.records import Reject
from indexer.store.shard import ShardGoneError, ShardSealedError
from indexer.write.batch import Batch
from indexer.write.change import Change

Item: TypeAlias = Mapping[str, Any] | Event | Reject | Change
"""A reject is kept as it is, and a change is applied as it is."""


class Upsert:
    """One call. Whatever stops it, the events before that point are committed, as with batches of one."""

    def __init__(
        self,
        handle: Handle,
        items: Iterable[Item],
        keep_rejects: bool,
        on_reject: Callable[[Reject], None] | None,
        on_progress: Callable[[WriteResult], None] | None,
    ) -> None:
        self._handle, self._items = handle, iter(items)
        self._keep_rejects, self._on_reject, self._on_progress = keep_rejects, on_reject, on_progress
        self._result = WriteResult()
        self._read = 0
        self._uncommitted: list[list[Item]] = []
        """The items of each batch on its way, in case a rebuild makes us map them again."""
        self._failure: Exception | None = None

    def run(self) -> WriteResult:
        found = self._handle.find()
        generation = found or self._handle.draft()
        batches = self._batches(generation, self._items)
        if found is None:
            first = next(batches, None)
            if first is None or not first.changes:
                return self._refuse_first(first)
            draft, generation = generation, self._handle.create(generation)
            batches = chain([first], batches) if generation is draft else self._again(generation)
        while True:
            try:
                self._write(generation, batches)
                break
            except (ShardGoneError, ShardSealedError) as signal:
                old, generation = generation, self._handle.follow(generation, signal)
                if generation.definition.uid != old.definition.uid and self._result.events:
                    raise IndexNotFoundError(
                        f"Index {self._handle.name!r} was dropped and made anew during this write. Write again."
                    ) from None
                batches = self._again(generation)
        if self._failure is not None:
            raise self._failure
        return self._result

    def _write(self, generation: Generation, batches: Iterator[Batch]) -> None:
        with generation.writer() as writer:
            in_flight = False
            for batch in batches:
                result = writer.submit(batch)
                if in_flight:
                    self._landed(result)
                in_flight = True
            if in_flight:
                self._landed(writer.flush())

    def _landed(self, result: WriteResult) -> None:
        del self._uncommitted[0]
        self._result += result
        if self._on_progress is not None:
            self._on_progress(self._result)

    def _again(self, generation: Generation) -> Iterator[Batch]:
        items = [item for batch in self._uncommitted for item in batch]
        self._uncommitted, self._read = [], self._read - len(items)
        self._items = chain(items, self._items if self._failure is None else ())
        return self._batches(generation, self._items)

    def _batches(self, generation: Generation, items: Iterator[Item]) -> Iterator[Batch]:
        more = True
        while more:
            batch, taken, more = Batch(generation.mapper), list[Item](), False
            try:
                for item in items:
                    taken.append(self._take(batch, item))
                    if more := batch.full:
                        break
            except Exception as error:  # the caller's iterable, or a bad record: raised once the rest is in
                self._failure = error
            self._read += len(taken)
            if taken:
                self._uncommitted.append(taken)
                yield batch

    def _take(self, batch: Batch, item: Item) -> Item:
        """Add an item to the batch. Returns it, or the reject that stands for it."""
        if not isinstance(item, Reject):
            try:
                batch.append(item if isinstance(item, Change) else batch.mapper.change(item))
                return item
            except BadRecordError as error:
                item = self._rejected(item, self._read + len(batch), error)
        batch.reject(item)
        if self._on_reject is not None:
            self._on_reject(item)
        return item

    def _rejected(self, item: object, number: int, error: BadRecordError) -> Reject:
        position = getattr(item, "position", None)
        if not self._keep_rejects:
            kept = f" The {number:,} before it were written." if number else ""
            raise BadRecordError(f"{position or f'Document {number + 1:,}'}: {error}{kept}") from None
        event = item if isinstance(item, Event) else Event(item)  # type: ignore[arg-type]
        value = _bytes_of(event.fields)
        position = position or f"write:{xxhash.xxh3_64_hexdigest(value)}"
        return Reject(position, str(error), value, fallback_id=event.fallback_id)

    def _refuse_first(self, batch: Batch | None) -> WriteResult:
        """A first write with nothing good in it leaves no index, since its settings are probably wrong."""
        if self._failure is not None:
            raise self._failure
        if batch is None:
            self._handle.create(self._handle.draft())
            return self._result
        first = batch.rejects[0]
        raise BadRecordError(
            f"None of the first {len(batch):,} records fits, so no index was created. {first.position}: {first.reason}"
        )


def _bytes_of(fields: Any) -> bytes:
    try:
        return orjson.dumps(fields, str)
    except TypeError:
        return ascii(fields).encode()
