"""Open an input as bytes or text, with decompression, progress, and errors that name the line."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, cast

from consumers.files.inputs import Input, is_named_gzip
from consumers.files.rows import MAX_RECORD_BYTES, UnreadableFileError
from indexer.errors import UsageError

OnWait = Callable[[int], None]

CHUNK = 2**16
_GZIP_MAGIC = b"\x1f\x8b"
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Metered(io.RawIOBase):
    """Reports the size of each read. Closing it leaves the file open, which standard input needs."""

    def __init__(self, file: io.BufferedIOBase, on_read: Callable[[int], None], on_wait: OnWait | None) -> None:
        self._file, self._on_read = file, on_read
        self._on_wait = None if file.seekable() else on_wait

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        if self._on_wait is not None:
            self._on_wait(self._file.fileno())
        count = self._file.readinto1(buffer)
        self._on_read(count)
        return count


@contextmanager
def open_bytes(source: Input, on_read: Callable[[int], None], on_wait: OnWait | None = None) -> Iterator[BinaryIO]:
    """The input's uncompressed bytes. `on_read` is told the size of each read from the file itself."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(source.path.open("rb")) if source.path else sys.stdin.buffer
            stream = io.BufferedReader(_Metered(cast(io.BufferedIOBase, file), on_read, on_wait), CHUNK)
            is_gzip = stream.peek().startswith(_GZIP_MAGIC) or (source.path and is_named_gzip(source.path))
        except OSError as error:
            raise UnreadableFileError(source.label, None, f"{error.strerror}.") from None
        yield cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=stream))) if is_gzip else stream


def check_encoding(encoding: str) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise UsageError(f"Unknown --encoding {encoding!r}. Try utf-8, utf-16, big5, gbk or cp1252.") from None


def is_undecodable(text: str) -> bool:
    """Whether `text`, from a `TextFile`, holds bytes that are invalid in the file's encoding."""
    return not text.isascii() and _SURROGATE.search(text) is not None


class TextFile:
    """Decoded text. Invalid bytes arrive as lone surrogates, so that a reader can name their exact line."""

    def __init__(self, stream: BinaryIO, label: str, encoding: str, *, keep_line_ends: bool = False) -> None:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        self._text = io.TextIOWrapper(stream, codec, "surrogateescape", "" if keep_line_ends else None)
        self._line = 1
        self.label = label
        self.encoding_advice = (
            f"The text is not valid {encoding}. Pass the file's encoding with --encoding: for example big5 "
            "(Traditional Chinese), gbk (Simplified Chinese), utf-16 or cp1252 (Western European)."
        )

    def wrong_encoding(self, line: int) -> UnreadableFileError:
        return UnreadableFileError(self.label, line, self.encoding_advice)

    def read(self, size: int = CHUNK) -> str:
        text = self._guarded(self._text.read, size)
        self._line += text.count("\n")
        return text

    def read_line_start(self) -> str:
        """The next line, or its first `CHUNK` characters."""
        text = self._guarded(self._text.readline, CHUNK)
        self._line += text.endswith("\n")
        return text

    def lines(self, start: str = "") -> Iterator[str]:
        """The remaining lines, after the text `start` that was already read.

        A line past the size limit is cut short, though still past the limit, and its rest is skipped.
        """
        *whole, partial = start.split("\n")
        yield from (line + "\n" for line in whole)
        readline, limit = self._text.readline, MAX_RECORD_BYTES + 1
        with self._faults_explained():
            line = partial + readline(limit)
            while line:
                yield line
                if len(line) >= limit:
                    while line and not line.endswith(("\n", "\r")):
                        line = readline(CHUNK)
                self._line += 1
                line = readline(limit)

    def _guarded(self, read: Callable[[int], str], size: int) -> str:
        with self._faults_explained():
            return read(size)

    @contextmanager
    def _faults_explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise self.wrong_encoding(self._line) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            reason = f"The gzip data is damaged or cut short ({error}). Get a whole copy of the file."
            raise UnreadableFileError(self.label, self._line, reason) from None
        except OSError as error:
            raise UnreadableFileError(self.label, self._line, f"{error.strerror}.") from None
