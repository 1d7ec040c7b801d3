"""Calls to Redis on redis-py's connections.

Its clients wait for each reply. Sending and receiving apart lets a search run its kernel, and a writer build
its next batch, while Redis works; and lets all shards work at once.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import hiredis
import redis
from redis import exceptions

from indexer.errors import AccessDeniedError, IndexerError, OutOfMemoryError, UnavailableError
from indexer.store.line import Line
from indexer.store.link import Argument, Pending, Script
from indexer.store.topology import Address, Connection, Topology

# How long a call is repeated before it fails. A failover takes seconds; a lone Redis is simply up or down.
_PATIENCE_S = {"standalone": 0.2, "sentinel": 4.0, "cluster": 4.0}
_REPLICA_WAIT_MS = 2_000
_INFO_LIFE_S = 2.0
_PASSING_FAULTS = ("BUSY", "MISCONF", "NOREPLICAS", "MASTERDOWN", "LOADING", "UNBLOCKED", "READONLY")
_UNREACHABLE = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.InvalidResponse,
    exceptions.ClusterDownError,
    exceptions.ReadOnlyError,
    exceptions.TryAgainError,
    exceptions.AskError,
)


_pack = cast(Callable[[tuple[Argument, ...]], bytes], hiredis.pack_command)


def _pack_call(script: Script, keys: Sequence[bytes], arguments: Sequence[Argument]) -> bytes:
    return _pack((b"EVALSHA" if script.writes else b"EVALSHA_RO", script.sha, len(keys), *keys, *arguments))


class RedisLink:
    embedded = False

    def __init__(self, target: "str | redis.Redis") -> None:
        self._topology = Topology(target)
        self.description = self._topology.description
        self._pid = os.getpid()
        self._idle: defaultdict[Address, list[Line]] = defaultdict(list)
        self._replicas: dict[Address, tuple[float, int]] = {}

    def run(
        self, script: Script, keys: Sequence[bytes], arguments: Sequence[Argument], replicated: bool = False
    ) -> Pending:
        return self._start(keys[0], _pack_call(script, keys, arguments), script, replicated)

    def prepare(self, script: Script, keys: Sequence[bytes], arguments: Sequence[Argument]) -> Callable[[], Pending]:
        return partial(self._start, keys[0], _pack_call(script, keys, arguments), script, False)

    def read(self, command: str, key: bytes, *arguments: Argument) -> Pending:
        return self._start(key, _pack((command, key, *arguments)), None, False)

    def info(self, key: bytes, *settings: str, sections: Sequence[str] = ()) -> dict[str, str]:
        flat = self._if_allowed(key, "CONFIG", "GET", *settings) if settings else None
        values = flat if isinstance(flat, dict) else dict(zip((flat or [])[::2], (flat or [])[1::2], strict=True))
        text = self._if_allowed(key, "INFO", *sections) or b""
        return _parse_info(text) | {k.decode(): v.decode() for k, v in values.items()}

    def _if_allowed(self, key: bytes, *command: str) -> Any:
        try:
            return self._start(key, _pack(command), None, False)()
        except UnavailableError:
            raise
        except IndexerError:  # hosted servers hide or forbid these commands
            return None

    def close(self) -> None:
        idle, self._idle = self._idle, defaultdict(list)
        for lines in list(idle.values()):
            while lines:
                lines.pop().connection.disconnect()

    def _start(self, key: bytes, request: bytes, script: Script | None, replicated: bool) -> Pending:
        try:
            address = self._topology.address(key)
            line = self._borrow(address)
            line.send(request)
        except redis.RedisError as error:
            return partial(self._repeat, error, key, request, script, replicated)
        return partial(self._finish, address, line, key, request, script, replicated)

    def _finish(
        self, address: Address, line: Line, key: bytes, request: bytes, script: Script | None, replicated: bool
    ) -> Any:
        """A reply that is never asked for takes its connection with it, so no later call can read it."""
        try:
            if script is not None and not script.writes and line.got_zero():
                self._idle[address].append(line)
                return 0
            return self._receive(address, line, replicated)
        except redis.RedisError as error:
            return self._repeat(error, key, request, script, replicated)

    def _borrow(self, address: Address) -> Line:
        if self._pid != os.getpid():  # after a fork the sockets are the parent's
            self._pid, self._idle = os.getpid(), defaultdict(list)
        try:
            return self._idle[address].pop()
        except IndexError:
            return Line(self._topology.open(address))

    def _receive(self, address: Address, line: Line, replicated: bool) -> Any:
        try:
            reply = line.connection.read_response()
            if replicated:
                self._await_replicas(address, line.connection)
        except BaseException:
            line.connection.disconnect()
            raise
        self._idle[address].append(line)
        return reply

    def _repeat(
        self, error: redis.RedisError, key: bytes, request: bytes, script: Script | None, replicated: bool
    ) -> Any:
        started, attempts = time.monotonic(), 0
        while True:
            before, redirected = self._recover(error, script)
            waited = time.monotonic() - started
            timed_out = isinstance(error, exceptions.TimeoutError) and self._topology.kind == "standalone"
            if timed_out or (attempts > 2 and waited > _PATIENCE_S[self._topology.kind]):
                raise self._unavailable(error) from None
            time.sleep(min(0.002 * (2**attempts - 1), 0.1))
            attempts += 1
            try:
                address = redirected or self._topology.address(key)
                line = self._borrow(address)
                for command in before:
                    line.connection.send_command(*command)
                    line.connection.read_response()
                line.send(request)
                return self._receive(address, line, replicated)
            except redis.RedisError as next_error:
                error = next_error

    def _recover(self, error: redis.RedisError, script: Script | None) -> tuple[list[tuple[Any, ...]], Address]:
        """Raise what cannot pass. Otherwise return commands to send first, and a server if one is named."""
        load = [("SCRIPT", "LOAD", script.source)] if script else []
        if isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError) or str(error).startswith(
            ("ACL failure", "NOPERM")
        ):
            raise AccessDeniedError(
                f"Redis at {self.description} refused access ({error}). Check the user and password in the "
                "URL, and that the user may run scripts and hash commands on indexer:* keys."
            ) from None
        if isinstance(error, exceptions.OutOfMemoryError):
            raise OutOfMemoryError(
                f"Redis at {self.description} is at its maxmemory, so nothing was written. "
                "Raise the limit or delete documents; searches still work."
            ) from None
        if isinstance(error, exceptions.MovedError):
            self._topology.forget(error.node_addr)
        elif isinstance(error, exceptions.AskError):
            return [*load, ("ASKING",)], error.node_addr
        elif isinstance(error, exceptions.NoScriptError):
            return load, None
        elif isinstance(error, _UNREACHABLE) or str(error).startswith(_PASSING_FAULTS):
            self.close()
            self._topology.forget()
        else:
            raise IndexerError(
                f"The server at {self.description} answered: {error}. It must be Redis 7 or later, or Valkey."
            ) from None
        return [], None

    def _unavailable(self, error: Exception) -> UnavailableError:
        return UnavailableError(
            f"Cannot use Redis at {self.description}: {str(error).rstrip('.')}. "
            "Check that it is running and that the URL is right."
        )

    def _await_replicas(self, address: Address, connection: Connection) -> None:
        """WAIT covers only its own connection's writes. A replica that has left is not waited for."""
        checked_at, replicas = self._replicas.get(address, (-_INFO_LIFE_S, 0))
        if time.monotonic() - checked_at >= _INFO_LIFE_S:
            replicas = self._count_replicas(address, connection)
        if replicas:
            connection.send_command("WAIT", replicas, _REPLICA_WAIT_MS)
            confirmed = connection.read_response()
            if confirmed < replicas and confirmed < self._count_replicas(address, connection):
                raise UnavailableError(
                    f"Redis at {self.description} took the write, but only {confirmed} of {replicas} replicas "
                    "confirmed it, so a failover could lose it. Check the replicas; repeating the write is safe."
                )

    def _count_replicas(self, address: Address, connection: Connection) -> int:
        connection.send_command("INFO", "replication")
        try:
            lines = _parse_info(connection.read_response())
        except exceptions.ResponseError:
            lines = {}
        replicas = sum("state=online" in value for value in lines.values())
        self._replicas[address] = (time.monotonic(), replicas)
        return replicas


def _parse_info(text: bytes) -> dict[str, str]:
    return dict(line.split(":", 1) for line in text.decode(errors="replace").splitlines() if ":" in line)
