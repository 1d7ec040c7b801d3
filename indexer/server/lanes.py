"""Handing blocking calls to threads, at less cost than an executor and with a bounded queue.

Threads that take turns on the GIL are slower than one that works through a queue. So a lane uses a single
thread for as long as that keeps the queue moving, and adds others only while calls are slow or stuck.
"""

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from indexer.errors import UnavailableError
from indexer.server.replies import overloaded

_Result = TypeVar("_Result")
_Job = tuple[Callable[[], Any], "asyncio.Future[Any]", float]

_TICK_S = 0.002
_BRISK_CALLS_PER_TICK = 3


class Lane:
    """`run` and `close` belong to the event loop's thread."""

    def __init__(self, name: str, *, threads: int, queue: int, patience_s: float) -> None:
        """A call that no thread has taken after `patience_s` is refused."""
        self._name, self._max_threads, self._capacity, self._patience_s = name, threads, queue, patience_s
        self._queue: deque[_Job] = deque()
        self._idle: list[threading.Lock] = []
        self._threads = 0
        self._started_calls = 0
        self._watching = self._closed = False

    def run(self, work: Callable[[], _Result]) -> "asyncio.Future[_Result]":
        if len(self._queue) >= self._capacity:
            raise overloaded(self._name)
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        self._queue.append((work, future, time.monotonic()))
        if len(self._idle) == self._threads:
            self._add_thread()
        if not self._watching:
            self._watching, self._started_calls = True, 0
            loop.call_later(_TICK_S, self._watch)
        return future

    def close(self) -> None:
        self._closed = True
        while self._idle:
            self._idle.pop().release()

    def _watch(self) -> None:
        self._refuse_overdue()
        self._watching = bool(self._queue)
        if self._watching:
            if self._started_calls < _BRISK_CALLS_PER_TICK or len(self._idle) == self._threads:
                self._add_thread()
            self._started_calls = 0
            asyncio.get_running_loop().call_later(_TICK_S, self._watch)

    def _refuse_overdue(self) -> None:
        cutoff = time.monotonic() - self._patience_s
        with contextlib.suppress(IndexError):  # a thread may empty the queue at any moment
            while self._queue[0][2] < cutoff:
                error = UnavailableError(f"Earlier {self._name} are stuck, so this one was not begun. Try again.")
                _settle(self._queue.popleft()[1], None, error)

    def _add_thread(self) -> None:
        if self._idle:
            self._idle.pop().release()
        elif self._threads < self._max_threads:
            self._threads += 1
            threading.Thread(target=self._work, name=f"indexer-{self._name}", daemon=True).start()

    def _work(self) -> None:
        wake = threading.Lock()
        wake.acquire()
        while True:
            while self._work_once():
                pass
            # A call queued just before this thread is listed as idle is found by the next `_watch`.
            self._idle.append(wake)
            if not self._closed:
                wake.acquire()
            if self._closed:
                return

    def _work_once(self) -> bool:
        try:
            work, future, _ = self._queue.popleft()
        except IndexError:
            return False
        self._started_calls += 1
        try:
            outcome = work(), None
        except Exception as error:
            outcome = None, error
        with contextlib.suppress(RuntimeError):  # the loop has closed
            future.get_loop().call_soon_threadsafe(_settle, future, *outcome)
        return True


def _settle(future: "asyncio.Future[Any]", result: Any, error: Exception | None) -> None:
    if future.done():  # the request was cancelled
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)
