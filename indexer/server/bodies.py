"""Reading request bodies within a size limit, and within a budget that all requests share."""

import asyncio
import codecs
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from starlette.requests import ClientDisconnect, Request

from indexer.errors import UnavailableError, UsageError
from indexer.server import config
from indexer.server.replies import HttpError, overloaded

# Parsed, a value takes up to a hundred bytes however short it was.
_VALUES = 4_000_000


class Bodies:
    """Belongs to the event loop's thread."""

    def __init__(self) -> None:
        self._held_bytes = self._transfers = 0

    @asynccontextmanager
    async def in_memory(self, request: Request) -> AsyncIterator[bytes]:
        """The body counts against the budget until the block ends."""
        chunks, size = [], 0
        try:
            async for chunk in _chunks(request, config.BODY_BYTES, "Split it into several requests."):
                if self._held_bytes + len(chunk) > config.BODY_BYTES_AT_ONCE:
                    raise overloaded("request bodies")
                self._held_bytes, size = self._held_bytes + len(chunk), size + len(chunk)
                chunks.append(chunk)
            chunks = [b"".join(chunks)]
            yield chunks[0].removeprefix(codecs.BOM_UTF8)
        finally:
            self._held_bytes -= size

    @contextmanager
    def temporary_file(self) -> Iterator[Path]:
        if self._transfers >= config.TRANSFERS:
            raise overloaded("uploads and downloads")
        self._transfers += 1
        try:
            with TemporaryDirectory(prefix="indexer-transfer-") as folder:
                yield Path(folder, "file")
        except OSError as error:
            raise UnavailableError(f"The server cannot use its temporary folder: {error.strerror}.") from None
        finally:
            self._transfers -= 1


async def save(request: Request, file: Path, limit: int) -> None:
    with file.open("wb") as output:
        async for chunk in _chunks(request, limit, "Raise --max-restore, or use `indexer restore`."):
            await asyncio.to_thread(output.write, chunk)


async def _chunks(request: Request, limit: int, way_out: str) -> AsyncIterator[bytes]:
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HttpError(415, "compressed_body", "The body is compressed. Send it without Content-Encoding.")
    size, announced, stream = 0, int(request.headers.get("content-length", 0)), request.stream()
    while max(size, announced) <= limit:
        try:
            async with asyncio.timeout(config.BODY_IDLE_S):
                chunk = await anext(stream)
        except (TimeoutError, ClientDisconnect):
            raise HttpError(408, "body_incomplete", "The body stopped arriving. Nothing was done.") from None
        if not chunk:
            return
        size += len(chunk)
        yield chunk
    raise HttpError(413, "over_limit", f"This body may have {limit:,} bytes. {way_out}")


def check_values(body: bytes) -> None:
    """Refuse what would take gigabytes to parse. Commas in strings count too, but text has far fewer."""
    if len(body) > _VALUES and body.count(b",") + body.count(b"[") + body.count(b"{") > _VALUES:
        raise HttpError(413, "over_limit", f"A body may hold {_VALUES:,} JSON values. Split it into several requests.")


def parse_json(body: bytes) -> Any:
    check_values(body)
    try:
        return orjson.loads(body or b"{}")
    except orjson.JSONDecodeError as error:
        raise not_json(error) from None


def not_json(error: orjson.JSONDecodeError) -> UsageError:
    place = f"line {error.lineno}, column {error.colno}"
    return UsageError(f"The body is not JSON in UTF-8, so nothing was done: {error.msg} at {place}.")
