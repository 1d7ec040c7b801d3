"""The store that needs no server: the same Lua scripts, run in this process over hashes kept in SQLite.

A script is one transaction, so several processes can share a folder and an acknowledged write is on disk.
"""

import hashlib
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import orjson
import platformdirs
from lupa import lua51

from indexer.errors import DamagedIndexError, IndexerError, UnavailableError
from indexer.store.link import Argument, Pending, Script

_log = logging.getLogger("indexer")
_BUSY_TIMEOUT_S = 60
_LARGE_BYTES = 100 * 10**6
_SCHEMA = """
CREATE TABLE IF NOT EXISTS hashes (key INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB NOT NULL UNIQUE);
CREATE TABLE IF NOT EXISTS fields (key INTEGER NOT NULL, field BLOB NOT NULL, value BLOB NOT NULL);
CREATE UNIQUE INDEX IF NOT EXISTS by_field ON fields (key, field);
"""
_FIELDS_PER_QUERY = 500


class _Hashes:
    """The Redis commands that the scripts use, with Redis's replies."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.keys: dict[bytes, int | None] = {}
        """Valid within one transaction."""

    def _key(self, name: bytes) -> int | None:
        if name not in self.keys:
            row = self._database.execute("SELECT key FROM hashes WHERE name = ?", (name,)).fetchone()
            self.keys[name] = row and row[0]
        return self.keys[name]

    def _select(self, what: str, name: bytes, condition: str = "", *values: Any) -> list[Any]:
        query = f"SELECT {what} FROM fields WHERE key = ? {condition}"
        return self._database.execute(query, (self._key(name), *values)).fetchall()

    def exists(self, *names: bytes) -> int:
        return sum(self._key(name) is not None for name in names)

    def hget(self, name: bytes, field: bytes) -> bytes | None:
        return self.hmget(name, field)[0]

    def hmget(self, name: bytes, *fields: bytes) -> list[bytes | None]:
        found: dict[bytes, bytes] = {}
        for start in range(0, len(fields), _FIELDS_PER_QUERY):
            some = fields[start : start + _FIELDS_PER_QUERY]
            found.update(self._select("field, value", name, f"AND field IN (?{',?' * (len(some) - 1)})", *some))
        return [found.get(field) for field in fields]

    def hgetall(self, name: bytes) -> list[bytes]:
        return list(chain.from_iterable(self._select("field, value", name)))

    def hlen(self, name: bytes) -> int:
        return int(self._select("count(*)", name)[0][0])

    def hstrlen(self, name: bytes, field: bytes) -> int:
        return int(self._select("total(length(value))", name, "AND field = ?", field)[0][0])

    def hscan(self, name: bytes, cursor: bytes, _count: bytes, count: bytes) -> list[Any]:
        condition = "AND field >= ? ORDER BY field LIMIT ?"
        rows = self._select("field, value", name, condition, cursor[1:], int(count) + 1)
        following = b">" + rows.pop()[0] if len(rows) > int(count) else b"0"
        return [following, list(chain.from_iterable(rows))]

    def hset(self, name: bytes, *pairs: bytes) -> int:
        if self._key(name) is None:
            self.keys[name] = self._database.execute("INSERT INTO hashes (name) VALUES (?)", (name,)).lastrowid
        query = "INSERT INTO fields VALUES (?, ?, ?) ON CONFLICT (key, field) DO UPDATE SET value = excluded.value"
        return self._database.executemany(query, zip(repeat(self._key(name)), pairs[::2], pairs[1::2])).rowcount

    def hdel(self, name: bytes, *fields: bytes) -> int:
        query = "DELETE FROM fields WHERE key = ? AND field = ?"
        return self._database.executemany(query, zip(repeat(self._key(name)), fields)).rowcount

    def unlink(self, *names: bytes) -> int:
        existing = self.exists(*names)
        for name in names:
            for table in ("fields", "hashes"):
                self._database.execute(f"DELETE FROM {table} WHERE key = ?", (self._key(name),))
            self.keys[name] = None
        return existing

    def time(self) -> list[bytes]:
        return [b"%d" % part for part in divmod(time.time_ns() // 1000, 10**6)]


def _set_up(database: sqlite3.Connection) -> None:
    """When two connections turn a new file to WAL at once, SQLite refuses one of them without waiting."""
    deadline = time.monotonic() + _BUSY_TIMEOUT_S
    while True:
        try:
            database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA cache_size = -65536; {_SCHEMA}")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


class _Engine:
    def __init__(self, file: Path) -> None:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.pid = os.getpid()
        self.database = sqlite3.connect(file, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
        _set_up(self.database)
        self.hashes = _Hashes(self.database)
        self._lua = lua51.LuaRuntime(encoding=None, register_eval=False, register_builtins=False)
        self._functions: dict[Script, Any] = {}
        library = {
            b"call": self._call_from_lua,
            b"sha1hex": lambda data: hashlib.sha1(data).hexdigest().encode(),
        }
        self._lua.globals()[b"redis"] = self._lua.table_from(library)
        decode = {b"decode": lambda text: self._to_lua(orjson.loads(text))}
        self._lua.globals()[b"cjson"] = self._lua.table_from(decode)

    def call(self, command: Argument, *arguments: Argument) -> Any:
        return getattr(self.hashes, _to_bytes(command).decode().lower())(*map(_to_bytes, arguments))

    def run(self, script: Script, keys: Sequence[bytes], arguments: Sequence[Argument]) -> Any:
        if script not in self._functions:
            self._functions[script] = self._lua.eval(b"function(KEYS, ARGV) %b end" % script.source)
        tables = self._lua.table_from(list(keys)), self._lua.table_from(list(map(_to_bytes, arguments)))
        return _from_lua(self._functions[script](*tables))

    def _call_from_lua(self, *command: Argument) -> Any:
        return self._to_lua(self.call(*command))

    def _to_lua(self, value: Any) -> Any:
        if isinstance(value, list):
            return self._lua.table_from([item if type(item) is bytes else self._to_lua(item) for item in value])
        if isinstance(value, dict):
            return self._lua.table_from({key.encode(): self._to_lua(item) for key, item in value.items()})
        return value.encode() if isinstance(value, str) else False if value is None else value


def _to_bytes(value: Argument | float) -> bytes:
    return value if isinstance(value, bytes) else value.encode() if isinstance(value, str) else b"%d" % value


def _from_lua(value: Any) -> Any:
    if value is None or value is False:
        return None
    if isinstance(value, bytes | int | float):
        return value if isinstance(value, bytes) else int(value)
    return [_from_lua(value[i]) for i in range(1, len(value) + 1)]


class EmbeddedLink:
    embedded = True

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        folder = folder or os.environ.get("INDEXER_DATA") or platformdirs.user_data_dir("tfidf-indexer")
        self._file = Path(folder).expanduser().absolute() / "store.sqlite3"
        self.description = str(self._file.parent)
        self._lock = threading.Lock()
        self._engine: _Engine | None = None
        self._advised = False

    def run(
        self, script: Script, keys: Sequence[bytes], arguments: Sequence[Argument], replicated: bool = False
    ) -> Pending:
        return self._transaction(script.writes, lambda engine: engine.run(script, keys, arguments))

    def prepare(self, script: Script, keys: Sequence[bytes], arguments: Sequence[Argument]) -> Callable[[], Pending]:
        return partial(self.run, script, keys, arguments)

    def read(self, command: str, key: bytes, *arguments: Argument) -> Pending:
        return self._transaction(False, lambda engine: engine.call(command, key, *arguments))

    def info(self, key: bytes, *settings: str, sections: Sequence[str] = ()) -> dict[str, str]:
        files = self._file.parent.glob(f"{self._file.name}*")
        return {"used_memory": str(sum(file.stat().st_size for file in files))}

    def close(self) -> None:
        with self._lock:
            if self._engine is not None:
                self._engine.database.close()
                self._engine = None

    def _transaction(self, writes: bool, work: Callable[[_Engine], Any]) -> Pending:
        try:
            with self._lock:
                if self._engine is None or self._engine.pid != os.getpid():
                    self._engine = _Engine(self._file)
                with self._engine.database as database:
                    database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                    self._engine.hashes.keys.clear()
                    reply = work(self._engine)
                if writes:
                    self._advise_if_large()
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from None
        return lambda: reply

    def _advise_if_large(self) -> None:
        if not self._advised and self._file.stat().st_size > _LARGE_BYTES:
            self._advised = True
            _log.warning(
                "The embedded store has passed %d MB, and a Redis server would take writes several times faster. "
                "To move, run `indexer backup FILE`, then `indexer restore FILE --redis URL`.",
                _LARGE_BYTES // 10**6,
            )

    def _explain(self, error: Exception) -> IndexerError:
        if type(error) is sqlite3.DatabaseError:
            return DamagedIndexError(f"{self._file} is damaged ({error}). Move it away and restore a backup.")
        return UnavailableError(
            f"Cannot use the embedded store in {self.description}: {error}. "
            "Check the folder's permissions and free space, or choose another with INDEXER_DATA."
        )
