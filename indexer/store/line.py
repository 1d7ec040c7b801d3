"""A connection with shortcuts for exchanges that take only microseconds.

Going to sleep for such a reply, and redis-py's sending and parsing, would cost as much again.
"""

import os
import select
import socket
from time import perf_counter

from redis import exceptions

from indexer.store.topology import Connection

_SPIN_S = 150e-6
_MAX_SKIPPED = 64
_CAN_SPIN = hasattr(select, "poll") and hasattr(os, "sched_yield")
_ZERO = b":0\r\n"
_READ_BYTES = 400


class Line:
    """Only a socket without TLS whose replies hiredis parses takes the shortcuts. Either call may raise RedisError."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self._socket = connection, connection._sock
        self._plain = _CAN_SPIN and type(self._socket) is socket.socket and hasattr(connection._parser, "_reader")
        self._to_skip = self._backoff = 0

    def send(self, request: bytes) -> None:
        try:
            sent = os.write(self._socket.fileno(), request) if self._plain else 0
        except OSError:  # redis-py has reconnected, or will meet the same fault and report it
            sent, self._plain = 0, False
        if sent < len(request):
            self.connection.send_packed_command((memoryview(request)[sent:] if sent else request,), False)

    def got_zero(self) -> bool:
        """Wait briefly for the reply 0. Any other, or a later one, is left for `read_response`."""
        if not self._plain:
            return False
        try:
            data = os.read(self._socket.fileno(), _READ_BYTES)
        except BlockingIOError:
            return self._spin() and self.got_zero()
        except OSError as error:
            raise exceptions.ConnectionError(error.strerror) from None
        if data == _ZERO:
            return True
        self.connection._parser._reader.feed(data)
        return False

    def _spin(self) -> bool:
        """After a wait that outlasts the spin more and more waits are skipped, so a distant server costs no CPU."""
        if self._to_skip > 0:
            self._to_skip -= 1
            return False
        poller, deadline = select.poll(), perf_counter() + _SPIN_S
        poller.register(self._socket, select.POLLIN)
        while not poller.poll(0):
            if perf_counter() > deadline:
                self._to_skip, self._backoff = self._backoff, min(2 * self._backoff + 1, _MAX_SKIPPED)
                return False
            os.sched_yield()  # Redis may be waiting for this core
        self._backoff = 0
        return True
