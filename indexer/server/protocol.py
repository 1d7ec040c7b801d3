"""uvicorn's HTTP protocol, with the limits that it lacks and its refusals in JSON."""

import asyncio
from http import HTTPStatus
from typing import cast
from urllib.parse import quote_from_bytes

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from indexer.server.config import CONNECTIONS, HEAD_BYTES
from indexer.server.replies import HttpError, error_reply

_HEAD_TOO_LARGE = f"A URL and its headers may have {HEAD_BYTES:,} bytes. Send a long query or text with POST."
_HEADER_COST_BYTES = 32
_ASCII = bytes(range(128))


class _HeadWithBody:
    """Stands for the transport of one answer, and sends its head with its body: one system call, one packet."""

    __slots__ = ("_head", "_transport", "close", "is_closing")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self.close, self.is_closing = transport, transport.close, transport.is_closing
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""


class LimitedProtocol(HttpToolsProtocol):
    _in_head = True
    _head_bytes = 0
    """Counts the reads that lay wholly within the current head, so it is short by at most one read."""
    _began = False
    _between_requests = True

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > CONNECTIONS:
            self._refuse(HttpError(503, "overloaded", "The server has too many connections. Try again shortly."))
        else:
            self._close_if_silent()

    def data_received(self, data: bytes) -> None:
        self._began = False
        if self._between_requests and not data.isascii():  # curl sends ?q=颱風 as typed, which the parser refuses
            line, newline, rest = data.partition(b"\n")
            data = quote_from_bytes(line, _ASCII).encode() + newline + rest
        super().data_received(data)
        if self._in_head and not self._began:
            self._head_bytes += len(data)
            if self._head_bytes > HEAD_BYTES and not self.transport.is_closing():
                self._refuse(HttpError(431, "over_limit", _HEAD_TOO_LARGE))
        if (self.cycle is None or self.cycle.response_complete) and not self.transport.is_closing():
            self._close_if_silent()

    def on_message_begin(self) -> None:
        self._in_head, self._began, self._head_bytes = True, True, 0
        self._between_requests = False
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._between_requests = True
        super().on_message_complete()

    def on_headers_complete(self) -> None:
        size = len(self.url)
        for name, value in self.headers:
            size += len(name) + len(value) + _HEADER_COST_BYTES
        self._in_head, self._head_bytes = False, size
        if size > HEAD_BYTES:
            raise ValueError  # the parser stops, and `send_400_response` is called
        super().on_headers_complete()
        if self.scope["method"] == "GET" and not self.expect_100_continue:  # so a body follows the first write
            self.cycle.transport = cast(asyncio.Transport, _HeadWithBody(self.transport))

    def send_400_response(self, msg: str) -> None:
        if self._head_bytes > HEAD_BYTES:
            self._refuse(HttpError(431, "over_limit", _HEAD_TOO_LARGE))
        else:
            advice = "Use plain HTTP/1.1, and percent-encode spaces in the URL."
            self._refuse(HttpError(400, "bad_request", f"{msg} {advice}"))

    def _close_if_silent(self) -> None:
        """uvicorn times a connection out only after its first answer."""
        self.timeout_keep_alive_task = self.loop.call_later(self.timeout_keep_alive, self.timeout_keep_alive_handler)

    def _refuse(self, error: HttpError) -> None:
        status, body, headers = error_reply(error)
        lines = [b"HTTP/1.1 %d %b" % (status, HTTPStatus(status).phrase.encode()), *map(b": ".join, headers)]
        self.transport.write(b"\r\n".join([*lines, b"content-length: %d" % len(body), b"connection: close", b"", body]))
        self.transport.close()
