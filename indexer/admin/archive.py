"""The backup file.

A first line with the format version; one zstd stream of sections; the SHA-256 of all that. A section is a
kind byte, a count, that many sizes, and that many byte strings. Numbers are 32-bit little-endian.
"""

import hashlib
import os
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path
from typing import IO

import zstandard

from indexer.errors import DamagedIndexError, FormatVersionError, UsageError
from indexer.replacing import replacing
from indexer.store.catalog import FORMAT_VERSION

HEAD, DOCUMENTS, REJECTS, END = b"H", b"D", b"R", b"E"

MAGIC = b"tfidf-indexer backup "
_SECTION = struct.Struct("<cI")
_DIGEST_BYTES = hashlib.sha256().digest_size
_BLOCK_BYTES = 2**20


class ArchiveWriter:
    def __init__(self, output: IO[bytes]) -> None:
        self._output, self._digest = output, hashlib.sha256()
        self._compressor = zstandard.ZstdCompressor(level=1).compressobj()
        self._write(b"%b%d\n" % (MAGIC, FORMAT_VERSION))

    def add(self, kind: bytes, items: Sequence[bytes]) -> None:
        sizes = struct.pack(f"<{len(items)}I", *map(len, items))
        self._write(self._compressor.compress(b"".join([_SECTION.pack(kind, len(items)), sizes, *items])))

    def finish(self) -> None:
        self.add(END, [])
        self._write(self._compressor.flush())
        self._output.write(self._digest.digest())

    def _write(self, data: bytes) -> None:
        self._digest.update(data)
        self._output.write(data)


@contextmanager
def writing(file: Path) -> Iterator[ArchiveWriter]:
    """The file appears only when it is whole and on disk, and only its owner can read it."""
    try:
        with replacing(file, private=True, durable=True) as output:
            yield (writer := ArchiveWriter(output))
            writer.finish()
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}.") from None


def sections(file: Path) -> Iterator[tuple[bytes, list[bytes]]]:
    """Checks the whole file before it yields anything."""
    try:
        with file.open("rb") as source:
            _check(source, file)
            with zstandard.ZstdDecompressor().stream_reader(source) as stream:
                while True:
                    kind, count = _SECTION.unpack(_read(stream, _SECTION.size))
                    if kind == END:
                        return
                    sizes = struct.unpack(f"<{count}I", _read(stream, 4 * count))
                    data = _read(stream, sum(sizes))
                    yield kind, [data[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except (EOFError, zstandard.ZstdError):
        raise damaged(file) from None


def _read(stream: zstandard.ZstdDecompressionReader, size: int) -> bytes:
    """In blocks, so that a false size costs no memory."""
    blocks = []
    while size:
        if not (block := stream.read(min(size, _BLOCK_BYTES))):
            raise EOFError
        blocks.append(block)
        size -= len(block)
    return b"".join(blocks)


def _check(source: IO[bytes], file: Path) -> None:
    """Leaves `source` just after the first line."""
    line = source.readline(64)
    if not line.startswith(MAGIC):
        raise UsageError(f"{file} is not a backup. Give a file that `indexer backup` wrote.")
    digest, left = hashlib.sha256(line), os.fstat(source.fileno()).st_size - len(line) - _DIGEST_BYTES
    while left > 0 and (block := source.read(min(left, _BLOCK_BYTES))):
        digest.update(block)
        left -= len(block)
    if source.read() != digest.digest():
        raise damaged(file)
    if (version := line[len(MAGIC) :].strip().decode(errors="replace")) != str(FORMAT_VERSION):
        raise FormatVersionError(
            f"{file} is in format {version}, and this release reads format {FORMAT_VERSION}. Upgrade tfidf-indexer."
        )
    source.seek(len(line))


def damaged(file: Path) -> DamagedIndexError:
    return DamagedIndexError(f"{file} is damaged or incomplete, so nothing was changed. Use another copy of it.")
