"""Waiting for a reply that is only microseconds away. Going to sleep and being woken costs more than that."""

import os
import select
import socket
from time import perf_counter

_SPIN_S = 150e-6
_MAX_SKIPPED = 64
_CAN_SPIN = hasattr(select, "poll") and hasattr(os, "sched_yield")


class Spinner:
    """After a wait that outlasts the spin it skips more and more waits, so a distant server costs no CPU."""

    def __init__(self) -> None:
        self._to_skip = self._backoff = 0

    def wait(self, connection: object) -> None:
        if self._to_skip > 0 or not (_CAN_SPIN and isinstance(connection, socket.socket)):
            self._to_skip -= 1
            return
        poller, deadline = select.poll(), perf_counter() + _SPIN_S
        poller.register(connection, select.POLLIN)
        while not poller.poll(0):
            if perf_counter() > deadline:
                self._to_skip, self._backoff = self._backoff, min(2 * self._backoff + 1, _MAX_SKIPPED)
                return
            os.sched_yield()  # Redis may be waiting for this core
        self._backoff = 0
