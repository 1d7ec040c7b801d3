"""Threads for blocking calls, behind a bounded queue."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol, TypeVar

from indexer.errors import UnavailableError
from indexer.server.replies import overloaded

_Result = TypeVar("_Result")


class Lane(Protocol):
    def run(self, work: Callable[[], _Result]) -> "asyncio.Future[_Result]":
        """Call it in the event loop. Raises at once if too much is waiting."""

    def close(self) -> None: ...


class ThreadLane:
    def __init__(self, name: str, *, threads: int, queue: int, patience_s: float) -> None:
        """A call that had to wait longer than `patience_s` for a thread is refused, so a backlog clears quickly."""
        self._name, self._capacity, self._patience_s = name, threads + queue, patience_s
        self._executor = ThreadPoolExecutor(threads, f"indexer-{name}")
        self._calls: set[object] = set()

    def run(self, work: Callable[[], _Result]) -> "asyncio.Future[_Result]":
        if len(self._calls) >= self._capacity:
            raise overloaded(self._name)
        deadline = time.monotonic() + self._patience_s

        def begin() -> _Result:
            if time.monotonic() > deadline:
                raise UnavailableError(f"Earlier {self._name} are slow, so this one was not begun. Try again.")
            return work()

        call = self._executor.submit(begin)
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        return asyncio.wrap_future(call)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)
