"""The lane of searches: they run on the event loop's own thread, and the loop moves away from a slow one.

Handing a call to another thread and back costs about twice as much CPU as a search does. So one thread, the
leader, alternates between running the loop and, with the loop stopped, making the calls that it queued. A
watchdog looks in every few milliseconds. If it finds the same call as before, it starts a new leader; the old
one finishes its call, posts the outcome as any thread would, and ends.

Invariant: only the leader touches the loop, other than through `call_soon_threadsafe`, and a leader can be
replaced only while it is inside a call.
"""

import asyncio
import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, TypeVar

from indexer.server.lanes import Lane
from indexer.server.replies import overloaded

_Result = TypeVar("_Result")
_Call = tuple[Callable[[], Any], "asyncio.Future[Any]"]

_WATCH_S = 0.003
_TURN_S = 0.005
_QUEUE = 512
# With this many calls left behind, the store is slow or hung, and each further one would stall the loop.
_SLOW_CALLS = 3


class Relay:
    def __init__(self, overflow: Lane) -> None:
        """`overflow` takes the calls while several are slow."""
        self._overflow = overflow
        self._queue: deque[_Call] = deque()
        self._lock = threading.Lock()
        self._current: _Call | None = None
        """The call that the leader is inside."""
        self._slow_calls = 0
        self._busy, self._finished = threading.Event(), threading.Event()

    def run(self, work: Callable[[], _Result]) -> "asyncio.Future[_Result]":
        if self._slow_calls >= _SLOW_CALLS:
            return self._overflow.run(work)
        if len(self._queue) >= _QUEUE:
            raise overloaded("reads")
        loop = asyncio.get_running_loop()
        if not self._queue:
            loop.stop()
        self._queue.append((work, future := loop.create_future()))
        return future

    def close(self) -> None:
        self._overflow.close()

    def drive(self, main: "asyncio.Task[_Result]") -> _Result:
        """Run a task's loop until the task is done. The calling thread is the watchdog."""
        main.add_done_callback(lambda _: main.get_loop().stop())
        self._start_leader(main)
        while True:
            before = self._current
            if self._finished.wait(_WATCH_S):
                return main.result()
            with self._lock:
                if stuck := before is not None and self._current is before:
                    self._current, self._slow_calls = None, self._slow_calls + 1
            if stuck:
                self._start_leader(main)
            elif before is None:
                self._rest()

    def _rest(self) -> None:
        """An idle server does not wake three hundred times a second."""
        self._busy.clear()
        if self._current is None and not self._finished.is_set():
            self._busy.wait()

    def _start_leader(self, main: "asyncio.Task[Any]") -> None:
        threading.Thread(target=self._lead, args=(main,), name="indexer-loop", daemon=True).start()

    def _lead(self, main: "asyncio.Task[Any]") -> None:
        loop, leading = main.get_loop(), True
        try:
            while leading and not main.done():
                if self._queue:
                    loop.stop()  # one pass, to send the answers so far and let other requests in
                loop.run_forever()
                turn_end = time.monotonic() + _TURN_S
                while leading and self._queue and time.monotonic() < turn_end:
                    leading = self._call(self._queue.popleft())
            for _ in range(2 if leading else 0):  # uses up stops still on their way, which would cut the cleanup short
                loop.stop()
                loop.run_forever()
        finally:
            if leading:
                self._finished.set()
                self._busy.set()

    def _call(self, call: _Call) -> bool:
        """Returns whether this thread is still the leader."""
        (work, future), result, error = call, None, None
        if self._slow_calls >= _SLOW_CALLS:
            future.get_loop().create_task(self._pass_on(call))
            return True
        self._current = call
        if not self._busy.is_set():
            self._busy.set()
        try:
            result = work()
        except Exception as failure:
            error = failure
        with self._lock:
            if leading := self._current is call:
                self._current = None
            else:
                self._slow_calls -= 1
        if leading:
            _settle(future, result, error)
        else:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                future.get_loop().call_soon_threadsafe(_settle, future, result, error)
        return leading

    async def _pass_on(self, call: _Call) -> None:
        work, future = call
        try:
            _settle(future, await self._overflow.run(work), None)
        except Exception as error:
            _settle(future, None, error)


def _settle(future: "asyncio.Future[Any]", result: Any, error: Exception | None) -> None:
    if future.done():  # the request was cancelled
        return
    if error is None:
        future.set_result(result)
    else:
        future.set_exception(error)
