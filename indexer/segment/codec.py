"""The stored form of a segment and of its deletions: one checksummed zstd frame each.

Numbers are stored a byte plane at a time (all low bytes, then all second bytes, and so on), which zstd packs
as tightly as a varint code would. `decode` establishes every invariant that the kernels rely on.
"""

import struct
from typing import Any

import numpy as np
import zstandard
from numpy.typing import DTypeLike, NDArray

from indexer.analysis.tokens import Tokens
from indexer.errors import DamagedIndexError
from indexer.native.jit import I64
from indexer.native.strings import Strings, starts_of
from indexer.segment.segment import MAX_DOCUMENTS, MAX_ID_BYTES, Segment

# Documents, columns, stream entries, dictionary bytes, id bytes.
_HEADER = struct.Struct("<5I")
_MAX_BYTES = 2**31


def encode(segment: Segment) -> bytes:
    tokens = segment.tokens
    sizes = (len(segment), len(segment.columns), len(tokens.stream), len(tokens.terms.data))
    integers = (tokens.starts[1:] - tokens.starts[:-1], tokens.lengths, tokens.stream)
    return _seal(
        _HEADER.pack(*sizes, len(segment.ids.data)),
        tokens.terms.data.data,
        segment.ids.data.data,
        _planes(np.concatenate(integers, dtype="<u4", casting="unsafe")),
        _planes(np.concatenate((segment.seqs, segment.columns.ravel()), dtype="<f8")),
    )


def decode(blob: bytes, columns: int) -> Segment:
    payload = _unseal(blob)
    _require(len(payload) >= _HEADER.size, "it is too short")
    documents, stored_columns, entries, term_bytes, id_bytes = _HEADER.unpack_from(payload)
    sizes = (term_bytes, id_bytes, 4 * (2 * documents + entries), 8 * documents * (1 + columns))
    _require(stored_columns == columns and documents <= MAX_DOCUMENTS, "its shape is wrong")
    _require(_HEADER.size + sum(sizes) == len(payload), "its size is wrong")
    data, parts = np.frombuffer(payload, np.uint8, offset=_HEADER.size), []
    for size in sizes:
        parts.append(data[:size])
        data = data[size:]
    # Copied, so that they do not keep the whole payload alive.
    terms, ids = Strings.parse(parts[0].copy()), Strings.parse(parts[1].copy())
    integers, floats = _from_planes(parts[2], "<u4"), _from_planes(parts[3], "<f8")
    starts, stream = starts_of(integers[:documents]), integers[2 * documents :]
    _require(len(ids) == documents and starts[-1] == entries, "its parts disagree")
    _require(_are_ids(ids), "an id is not valid")
    _require(not entries or stream.max() < len(terms), "it names a term that it lacks")
    _require(bool((np.abs(floats[:documents]) < 2**53).all()), "a sequence number is out of range")
    tokens = Tokens(terms, stream, starts, integers[documents : 2 * documents].astype(np.int64))
    return Segment(ids, tokens, floats[:documents].astype(np.int64), floats[documents:].reshape(columns, documents))


def encode_kills(kills: I64) -> bytes:
    """`kills` has two rows: dead documents' sequence numbers, ascending, and when each was killed."""
    return _seal(_planes(kills.astype("<i8").ravel()))


def decode_kills(blob: bytes) -> I64:
    payload = _unseal(blob)
    _require(len(payload) % 16 == 0, "its deletions are cut short")
    return _from_planes(np.frombuffer(payload, np.uint8), "<i8").reshape(2, -1)


def _are_ids(ids: Strings) -> bool:
    sizes = ids.starts[1:] - ids.starts[:-1] - 1
    if len(sizes) and not 0 < sizes.min() <= sizes.max() <= MAX_ID_BYTES:
        return False
    data = ids.data.tobytes()
    return data.isascii() or data.decode(errors="ignore").encode() == data


def _planes(values: NDArray[Any]) -> bytes:
    return values.view(np.uint8).reshape(-1, values.itemsize).T.tobytes()


def _from_planes(data: NDArray[np.uint8], dtype: DTypeLike) -> NDArray[Any]:
    width = np.dtype(dtype).itemsize
    planes, values = data.reshape(width, -1), np.empty((len(data) // width, width), np.uint8)
    for plane in range(width):  # far faster than one transposing copy, whose inner loop would be `width` long
        values[:, plane] = planes[plane]
    return values.view(dtype).ravel()


def _seal(*parts: bytes | memoryview) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(b"".join(parts))


def _unseal(blob: bytes) -> bytes:
    try:
        frame = zstandard.get_frame_parameters(blob)
        _require(frame.has_checksum and frame.content_size <= _MAX_BYTES, "its frame is not ours")
        return zstandard.ZstdDecompressor().decompress(blob, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise _damaged(str(error)) from None


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise _damaged(problem)


def _damaged(problem: str) -> DamagedIndexError:
    return DamagedIndexError(f"A stored segment is damaged: {problem}. Run `indexer rebuild`, or restore a backup.")
