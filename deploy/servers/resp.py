"""Just enough of Redis's protocol to set servers up before any package is installed."""

import socket
from io import BufferedIOBase
from typing import Any

from deploy.servers.process import HOST, ServerError


class ReplyError(ServerError):
    """Redis answered with an error."""


def call(port: int, *commands: tuple[str | int, ...]) -> Any:
    """Send commands on one new connection and return the last reply.

    Bytes that are not UTF-8 come back as surrogate escapes, so any key can be sent again unchanged.
    """
    reply = None
    with (
        socket.create_connection((HOST, port), timeout=10) as connection,
        connection.makefile("rb") as stream,
    ):
        for command in commands:
            words = [str(word).encode(errors="surrogateescape") for word in command]
            body = b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)
            connection.sendall(b"*%d\r\n%b" % (len(words), body))
            reply = _read_reply(stream)
    return reply


def _read_reply(stream: BufferedIOBase) -> Any:
    line = stream.readline()
    kind, text = line[:1], line[1:-2].decode(errors="replace")
    match kind:
        case b"+":
            return text
        case b":":
            return int(text)
        case b"-":
            raise ReplyError(text)
        case b"$" | b"*" if text == "-1":
            return None
        case b"$":
            return stream.read(int(text) + 2)[:-2].decode(errors="surrogateescape")
        case b"*":
            return [_read_reply(stream) for _ in range(int(text))]
    raise ConnectionError("Redis closed the connection.")


def parse_info(text: str) -> dict[str, str]:
    """The fields of an INFO or CLUSTER INFO reply."""
    return dict(line.split(":", 1) for line in text.splitlines() if ":" in line)
