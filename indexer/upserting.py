"""Direct writes: any number of events, from any iterable, in batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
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
from indexer.write.batch import MAX_EVENTS, MAX_TEXT_BYTES, Batch
from indexer.write.change import Change

Item: TypeAlias = Mapping[str, Any] | Event | Reject | Change
"""A reject is kept as it is, and a change is applied as it is."""

# The store is idle until the first batch is built, and from then on works while the next one is.
_FIRST_BATCH_SHARE = 0.15


class Upsert:
    """One call. If a bad record or the caller's iterable stops it, everything before that is still committed."""

    def __init__(
        self,
        handle: Handle,
        items: Iterable[Item],
        keep_rejects: bool = False,
        on_reject: Callable[[Reject], None] | None = None,
        on_progress: Callable[[WriteResult], None] | None = None,
    ) -> None:
        self._handle, self._items = handle, iter(items)
        self._keep_rejects, self._on_reject, self._on_progress = keep_rejects, on_reject, on_progress
        self._result = WriteResult()
        self._uncommitted: list[list[Item]] = []
        """The items of each batch on its way, in case a rebuild makes us map them again."""
        self._bad_record: BadRecordError | None = None
        self._failure: Exception | None = None

    def run(self) -> WriteResult:
        generation, batches = self._begin()
        while True:
            try:
                self._write(generation, batches)
                # A record may be bad only under settings that a rebuild has replaced.
                successor = self._handle.reload() if self._bad_record else generation
                if successor is generation:
                    self._raise_what_stopped_us()
                    return self._result
            except (ShardGoneError, ShardSealedError) as signal:
                successor = self._handle.follow(generation, signal)
            if successor.definition.uid != generation.definition.uid and self._result.events:
                raise IndexNotFoundError(
                    f"Index {self._handle.name!r} was dropped and made anew during this write. Write again."
                )
            generation, batches = successor, self._again(successor)

    def _begin(self) -> tuple[Generation, Iterator[Batch]]:
        """A first write with nothing good in it leaves no index, since its settings are probably wrong."""
        if (generation := self._handle.find()) is not None:
            return generation, self._batches(generation)
        draft = self._handle.draft()
        batches = self._batches(draft)
        first = next(batches)
        if not first.changes:
            self._raise_what_stopped_us()
            if first.rejects:
                example = f"{first.rejects[0].position}: {first.rejects[0].reason}"
                raise BadRecordError(f"No record fits ({len(first):,} read), so no index was created. {example}")
        generation = self._handle.create(draft)
        return generation, chain([first], batches) if generation is draft else self._again(generation)

    def _write(self, generation: Generation, batches: Iterator[Batch]) -> None:
        with generation.writer() as writer:
            writer.submit(next(batches))
            for batch in batches:
                self._landed(writer.submit(batch))
            self._landed(writer.flush())

    def _landed(self, result: WriteResult) -> None:
        del self._uncommitted[0]
        self._result += result
        if self._on_progress is not None:
            self._on_progress(self._result)

    def _raise_what_stopped_us(self) -> None:
        if (error := self._bad_record or self._failure) is not None:
            raise error

    def _again(self, generation: Generation) -> Iterator[Batch]:
        self._items = chain(*self._uncommitted, () if self._failure else self._items)
        self._uncommitted, self._bad_record = [], None
        return self._batches(generation)

    def _batches(self, generation: Generation) -> Iterator[Batch]:
        """At least one, which may be empty."""
        more, share = True, _FIRST_BATCH_SHARE
        while more:
            batch, taken = Batch(generation.mapper), list[Item]()
            self._uncommitted.append(taken)
            try:
                more, share = self._fill(batch, taken, share), 1.0
            except Exception as error:
                self._failure, more = error, False
            yield batch

    def _fill(self, batch: Batch, taken: list[Item], share: float) -> bool:
        """Returns whether more may follow."""
        map_event, append = batch.mapper.change, batch.append
        most, most_bytes = round(share * MAX_EVENTS), round(share * MAX_TEXT_BYTES)
        for item in islice(self._items, most):
            try:
                if type(item) is dict or not isinstance(item, (Reject, Change)):
                    append(map_event(item))
                elif isinstance(item, Change):
                    append(item)
                else:
                    self._keep(batch, item)
            except BadRecordError as error:
                if not self._keep_rejects:
                    self._stop_at(item, error)
                    return False
                self._keep(batch, _reject(item, error))
            taken.append(item)
            if batch.size_bytes >= most_bytes:
                return True
        return len(taken) == most

    def _keep(self, batch: Batch, reject: Reject) -> None:
        batch.reject(reject)
        if self._on_reject is not None:
            self._on_reject(reject)

    def _stop_at(self, item: Item, error: BadRecordError) -> None:
        before = self._result.events + sum(map(len, self._uncommitted))
        position = getattr(item, "position", f"Document {before + 1:,}")
        written = f" The {before:,} before it were written." if before else ""
        self._bad_record = BadRecordError(f"{position}: {error}{written}")
        self._items = chain([item], self._items)


def _reject(item: Item, error: BadRecordError) -> Reject:
    fields = item.fields if isinstance(item, Event) else item
    try:
        value = orjson.dumps(fields, str)
    except TypeError:
        value = ascii(fields).encode()
    position = getattr(item, "position", f"write:{xxhash.xxh3_64_hexdigest(value)}")
    return Reject(position, str(error), value, fallback_id=getattr(item, "fallback_id", None))
