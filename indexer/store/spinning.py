"""Exchanges that take only microseconds. Sleeping, and redis-py's sending and parsing, would cost as much again."""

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


def is_plain(connection: Connection) -> bool:
    """Whether the connection is a socket without TLS, whose replies hiredis parses."""
    return _CAN_SPIN and type(connection._sock) is socket.socket and hasattr(connection._parser, "_reader")


def send(connection: Connection, request: bytes) -> None:
    """On a plain connection."""
    try:
        sent = os.write(connection._sock.fileno(), request)
    except OSError:  # redis-py meets the same fault, and reports it
        sent = 0
    if sent < len(request):
        connection.send_packed_command((request[sent:],), False)


class Spinner:
    """After a wait that outlasts the spin it skips more and more waits, so a distant server costs no CPU."""

    def __init__(self) -> None:
        self._to_skip = self._backoff = 0

    def got_zero(self, connection: Connection) -> bool:
        """Wait briefly on a plain connection. Any reply but 0 is left for `read_response`."""
        descriptor = connection._sock.fileno()
        try:
            data = os.read(descriptor, _READ_BYTES)
        except BlockingIOError:
            return self._spin(descriptor) and self.got_zero(connection)
        except OSError as error:
            raise exceptions.ConnectionError(error.strerror) from None
        if data != _ZERO:
            connection._parser._reader.feed(data)
        return data == _ZERO

    def _spin(self, descriptor: int) -> bool:
        if self._to_skip > 0:
            self._to_skip -= 1
            return False
        poller, deadline = select.poll(), perf_counter() + _SPIN_S
        poller.register(descriptor, select.POLLIN)
        while not poller.poll(0):
            if perf_counter() > deadline:
                self._to_skip, self._backoff = self._backoff, min(2 * self._backoff + 1, _MAX_SKIPPED)
                return False
            os.sched_yield()  # Redis may be waiting for this core
        self._backoff = 0
        return True
