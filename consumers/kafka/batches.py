"""Reading a Kafka record batch in one kernel call, where kafka-python spends microseconds on each record.

kafka-python still fetches, checks checksums, drops aborted transactions and keeps positions. It is only shown
each batch as a single record, at the batch's last offset, whose value holds the batch.

This module and `member` use private names of kafka-python, which is why its minor version is pinned.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from kafka.future import Future
from kafka.record.default_records import DefaultRecord, DefaultRecordBatch

from consumers.kafka.cluster import Record, plain
from indexer.errors import IndexerError
from indexer.native.jit import U8, OutI64, helper, kernel

# Below this many records the kernel's call costs more than it saves.
_WHOLE_FROM = 3
_SMALLEST_RECORD_BYTES = 7
_COLUMNS = 6


def deliver_whole_batches(consumer: Any) -> None:
    """From now on, pass what the consumer's `poll` returns to `unpack`."""
    fetcher = consumer._fetcher
    original = fetcher.PartitionRecords
    fetcher.PartitionRecords = lambda offset, key, log, **options: original(offset, key, _Log(log), **options)


def wake_for_fetched_records(consumer: Any) -> None:
    """Close a race in `poll`. If a response arrives just after it has looked, it fetches the other partitions and
    waits for those, or sleeps for 100 ms, although records are at hand. That alone would set the p99 of the delay.
    """
    fetcher = consumer._fetcher

    async def send_unless_fetched() -> None:  # on the I/O thread, so no response can come between
        if fetcher._completed_fetches:
            fetcher._fetch_futures.append(Future().success(None))
        else:
            await fetcher._send_fetches_async()

    fetcher.send_fetches = lambda: fetcher._manager.run(send_unless_fetched)


class _Log:
    def __init__(self, log: Any) -> None:
        self._log = log

    def next_batch(self) -> Any:
        batch = self._log.next_batch()
        if type(batch) is DefaultRecordBatch and batch.records_count >= _WHOLE_FROM and not batch.is_control_batch:
            return _WholeBatch(batch._buffer)
        return batch


class _WholeBatch(DefaultRecordBatch):  # type: ignore[misc]
    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        yield DefaultRecord(self.size_in_bytes, self.last_offset, self.max_timestamp, 0, None, (self,), [])

    def records(self) -> list[Record]:
        super().__iter__()  # decompresses
        body, count = bytes(memoryview(self._buffer)[self._pos :]), self.records_count
        if count * _SMALLEST_RECORD_BYTES > len(body):
            raise ValueError("it is too short for its records")
        table = np.empty((_COLUMNS, count), np.int64)
        if not _locate(np.frombuffer(body, np.uint8), self.base_offset, self.first_timestamp, table.reshape(-1)):
            raise ValueError("the lengths of its records do not add up")
        if self.timestamp_type == self.LOG_APPEND_TIME:
            table[1] = self.max_timestamp
        return [
            (offset, timestamp, None if key < 0 else body[key:key_end], None if value < 0 else body[value:value_end])
            for offset, timestamp, key, key_end, value, value_end in zip(*table.tolist(), strict=True)
        ]


def unpack(message: Any) -> list[Record]:
    if type(message.value) is not tuple:
        return [plain(message)]
    batch: _WholeBatch = message.value[0]
    try:
        return batch.records()
    except Exception as error:  # each codec has errors of its own
        raise IndexerError(
            f"The batch at {message.topic}/{message.partition}@{batch.base_offset} cannot be read: {error}. "
            f"To skip it, run `indexer offsets --topic {message.topic} --partition {message.partition} "
            f"--to {batch.next_offset}`."
        ) from None


@helper
def _varint(body: U8, at: int) -> tuple[int, int]:
    """A zigzag varint and the place after it, which is past the body's end if the varint is cut off."""
    value, shift = np.uint64(0), np.uint64(0)
    while at < len(body) and shift < 64:
        byte = body[at]
        at += 1
        value |= np.uint64(byte & 0x7F) << shift
        if byte < 0x80:
            return np.int64(value >> np.uint64(1)) ^ -np.int64(value & np.uint64(1)), at  # type: ignore[return-value]
        shift += np.uint64(7)
    return 0, len(body) + 1


@kernel
def _locate(body: U8, base_offset: int, base_timestamp: int, table: OutI64) -> bool:
    """Fill six rows: offset, timestamp, and where the key and the value start (-1 for null) and end.

    Any bytes are safe as `body`. Returns whether they are exactly as many records as the table has columns.
    """
    count, at = len(table) // _COLUMNS, 0
    for i in range(count):
        size, at = _varint(body, at)
        if size < 0 or size > len(body) - at:
            return False
        end = at + size
        delta, at = _varint(body, at + 1)  # after a byte of attributes
        table[count + i] = base_timestamp + delta
        delta, at = _varint(body, at)
        table[i] = base_offset + delta
        for row in (2, 4):
            size, at = _varint(body, at)
            if max(size, 0) > end - at:
                return False
            table[row * count + i] = at if size >= 0 else -1
            at += max(size, 0)
            table[(row + 1) * count + i] = at
        at = end  # headers are not read
    return at == len(body)
