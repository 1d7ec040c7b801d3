"""Ids for rows that have none: a hash of the content, and which occurrence of that content it is."""

import sqlite3
from typing import Any

from indexer.event import content_digest

_COUNTS_IN_MEMORY = 200_000
_FILTER_BITS = 2**27


class ContentIds:
    """Counts occurrences in bounded memory, moving older counts to a temporary database."""

    def __init__(self) -> None:
        self._recent: dict[str, int] = {}
        self._database: sqlite3.Connection | None = None
        # One bit a hash value. A clear bit proves that the database lacks a digest, which saves the query.
        self._spilled = bytearray()

    def next_id(self, fields: dict[str, Any]) -> str:
        digest = content_digest(fields)
        count = (self._recent.get(digest) or self._spilled_count(digest)) + 1
        self._recent[digest] = count
        if len(self._recent) >= _COUNTS_IN_MEMORY:
            self._spill()
        return f"{digest}-{count}"

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    def _spilled_count(self, digest: str) -> int:
        if self._database is None:
            return 0
        byte, mask = _filter_bit(digest)
        if not self._spilled[byte] & mask:
            return 0
        row = self._database.execute("SELECT count FROM counts WHERE digest = ?", (digest,)).fetchone()
        return int(row[0]) if row else 0

    def _spill(self) -> None:
        if self._database is None:
            # An empty name makes a file that SQLite deletes itself, even after a crash.
            self._database = sqlite3.connect("", check_same_thread=False)
            self._database.execute("PRAGMA journal_mode = OFF")
            self._database.execute("CREATE TABLE counts (digest TEXT PRIMARY KEY, count) WITHOUT ROWID")
            self._spilled = bytearray(_FILTER_BITS // 8)
        with self._database:
            in_order = ((digest, self._recent[digest]) for digest in sorted(self._recent))
            self._database.executemany("REPLACE INTO counts VALUES (?, ?)", in_order)
        for byte, mask in map(_filter_bit, self._recent):
            self._spilled[byte] |= mask
        self._recent.clear()


def _filter_bit(digest: str) -> tuple[int, int]:
    bit = hash(digest) % _FILTER_BITS
    return bit >> 3, 1 << (bit & 7)
