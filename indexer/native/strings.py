"""Many short strings in one array, and the hash table that numbers them."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from indexer.native.jit import I64, U8, U32, OutI64, OutU8, OutU32, helper, kernel
from indexer.native.memory import (
    NO_BITS,
    ONE_BIT,
    Bits,
    Pointer,
    address,
    i64_at,
    u8_at,
    u32_at,
    unaligned_u64,
)

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# A table for this many strings fits the processor's cache, and few batches have more distinct terms.
_FIRST_GUESS = 2**17 - 1
_HALF = np.uint64(32)
# Random, so that no producer can prepare words that all collide.
SEED = secrets.randbits(62)


@dataclass(slots=True)
class Strings:
    """String `i` is `data[starts[i] : starts[i + 1]]`, whose last byte, and no other, is NUL."""

    data: U8
    starts: I64

    @classmethod
    def of(cls, items: Sequence[bytes]) -> Strings:
        return cls.parse(np.frombuffer(b"\0".join([*items, b""]), np.uint8))

    @classmethod
    def parse(cls, data: U8) -> Strings:
        ends = (data == 0).nonzero()[0]
        starts = np.zeros(len(ends) + 1, np.int64)
        np.add(ends, 1, out=starts[1:])
        return cls(data[: starts[-1]], starts)

    @classmethod
    def concatenate(cls, parts: Sequence[Strings]) -> Strings:
        return cls.parse(np.concatenate([part.data for part in parts]))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.starts[index + 1] - 1].tobytes()

    def tolist(self) -> list[bytes]:
        return self.data.tobytes().split(b"\0")[:-1]

    def take(self, indices: I64) -> Strings:
        return Strings(*take_rows(self.data, self.starts, indices))

    def distinct(self) -> tuple[Strings, U32]:
        """The distinct strings in order of first appearance, and each string's index among them."""
        distinct, numbers, _ = self.number(min(len(self), _FIRST_GUESS))
        return Strings(distinct.data.copy(), distinct.starts.copy()), numbers

    def number(self, expected: int) -> tuple[Strings, U32, U32]:
        """As `distinct`, with the hash table that `find` searches. It grows if more than `expected` are distinct."""
        data, starts = np.empty(len(self.data), np.uint8), np.empty(len(self) + 1, np.int64)
        numbers, slots = np.empty(len(self), np.uint32), 2 << expected.bit_length()
        while True:
            table = np.zeros(slots, np.uint32)
            if (count := _number(self.data, self.starts, SEED, table, numbers, data, starts)) >= 0:
                return Strings(data[: starts[count]], starts[: count + 1]), numbers, table
            slots *= 8


def starts_of(sizes: NDArray[Any]) -> I64:
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.add.accumulate(sizes, dtype=np.int64, out=starts[1:])
    return starts


def take_rows(values: NDArray[Any], starts: I64, rows: I64) -> tuple[NDArray[Any], I64]:
    """Gather rows of a ragged array. The indexing below refuses a row that is out of range."""
    sources = starts[:-1][rows]
    taken_starts = starts_of(starts[1:][rows] - sources)
    taken = np.empty(taken_starts[-1], values.dtype)
    _copy_rows(values.view(np.uint8), sources, values.itemsize, taken_starts, taken.view(np.uint8))
    return taken, taken_starts


@kernel
def _copy_rows(values: U8, sources: I64, item_bytes: int, starts: I64, taken: OutU8) -> None:
    for row in range(len(sources)):
        source = u8_at(address(values) + sources[row] * item_bytes)
        target = u8_at(address(taken) + starts[row] * item_bytes)
        for i in range((starts[row + 1] - starts[row]) * item_bytes):
            target[i] = source[i]


@helper
def _word(at: int, size: int) -> Bits:
    """The first `min(size, 8)` bytes at an address. The wide load never leaves the page that `at` is in."""
    if size >= 8:
        return unaligned_u64(at)
    if at & 4095 <= 4088:
        return unaligned_u64(at) & ((ONE_BIT << np.uint64(8 * size)) - ONE_BIT)
    word = NO_BITS
    for i in range(size):
        word |= np.uint64(u8_at(at)[i]) << np.uint64(8 * i)
    return word


@helper
def hash_bytes(at: int, size: int, seed: int) -> int:
    """A 32-bit hash. Under seed 0 it goes into stored checksums, so it must never change."""
    state = np.uint64(seed)
    done = 0
    while done < size:
        state = (state ^ _word(at + done, size - done)) * _MULTIPLIER
        state ^= state >> _HALF
        done += 8
    return np.int64((state * _MULTIPLIER) >> _HALF)  # type: ignore[return-value]


@helper
def same_bytes(left: int, right: int, size: int) -> bool:
    done = 0
    while done < size:
        if _word(left + done, size - done) != _word(right + done, size - done):
            return False
        done += 8
    return True


@helper
def sorts_after(left: int, right: int) -> bool:
    """By the bytes of two strings that end with NUL."""
    ours, theirs, i = u8_at(left), u8_at(right), 0
    while ours[i] and ours[i] == theirs[i]:
        i += 1
    return ours[i] > theirs[i]  # type: ignore[no-any-return]


@helper
def find(at: int, size: int, hashed: int, table: Pointer, slots: int, data: int, starts: Pointer) -> int:
    """The slot that holds a string (as its index plus one), or the empty slot where it belongs.

    `slots` is a power of two, and the table is never full.
    """
    slot = hashed & (slots - 1)
    while table[slot]:
        start = starts[table[slot] - 1]
        if starts[table[slot]] - start == size and same_bytes(data + start, at, size):
            break
        slot = (slot + 1) & (slots - 1)
    return slot


@kernel
def _number(data: U8, starts: I64, seed: int, table: OutU32, numbers: OutU32, out: OutU8, out_starts: OutI64) -> int:
    """Copy each new string to `out`, where lookups stay in the cache. Returns their count, or -1 if `table` fills."""
    slots, numbered, bounds = u32_at(address(table)), u32_at(address(numbers)), i64_at(address(starts))
    ends, count = i64_at(address(out_starts)), 0
    ends[0] = 0
    for i in range(len(numbers)):
        at, size = address(data) + bounds[i], bounds[i + 1] - bounds[i]
        slot = find(at, size, hash_bytes(at, size, seed), slots, len(table), address(out), ends)
        if not slots[slot]:
            if 2 * count >= len(table):
                return -1
            for byte in range(size):
                u8_at(address(out) + ends[count])[byte] = u8_at(at)[byte]
            slots[slot], ends[count + 1], count = count + 1, ends[count] + size, count + 1
        numbered[i] = slots[slot] - 1
    return count
