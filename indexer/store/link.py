"""What the index needs from a store: hashes, and Lua scripts that run atomically."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    import redis

Argument: TypeAlias = bytes | str | int
Pending: TypeAlias = Callable[[], Any]
"""Waits for a reply and returns it. Call it at most once."""
Target: TypeAlias = "str | os.PathLike[str] | redis.Redis | None"

_LUA = Path(__file__).with_name("lua")


class Script:
    """A file of `lua/`, after the prelude that they share. Every script is safe to run twice."""

    def __init__(self, name: str, *, writes: bool, prelude: bool = True) -> None:
        self._files = ["prelude", name] if prelude else [name]
        self.name = name
        self.writes = writes

    @cached_property
    def source(self) -> bytes:
        return b"".join((_LUA / f"{name}.lua").read_bytes() for name in self._files)

    @cached_property
    def sha(self) -> bytes:
        return hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()


class Link(Protocol):
    description: str
    """Where the store is, without credentials."""
    embedded: bool

    def run(
        self, script: Script, keys: Sequence[bytes], arguments: Sequence[Argument], replicated: bool = False
    ) -> Pending:
        """Start a script. With `replicated`, its reply comes only when the replicas hold its writes."""

    def prepare(self, script: Script, keys: Sequence[bytes], arguments: Sequence[Argument]) -> Callable[[], Pending]:
        """For a call that is made many times: a function that starts it."""

    def read(self, command: str, key: bytes, *arguments: Argument) -> Pending:
        """Start an HMGET or an HSCAN."""

    def info(self, key: bytes, *settings: str, sections: Sequence[str] = ()) -> dict[str, str]:
        """What the server that holds a key says about itself, and these settings, as far as it lets us read."""

    def close(self) -> None: ...


def replies_to(pending: Sequence[Pending]) -> list[Any]:
    """The calls have all been started, so they are under way together."""
    return [each() for each in pending]


def connect(target: Target) -> Link:
    """A Redis URL, a redis-py client, or a folder for the embedded store. Nothing is contacted yet."""
    if target is None or isinstance(target, os.PathLike) or (isinstance(target, str) and _is_folder(target)):
        from indexer.store.embedded import EmbeddedLink

        return EmbeddedLink(target)
    from indexer.store.redis_link import RedisLink

    return RedisLink(target)


def _is_folder(target: str) -> bool:
    # "localhost:6379" is a URL with its scheme forgotten, and must not become a folder.
    return "://" not in target and not (":" in target and target.rpartition(":")[2].split("/")[0].isdigit())
