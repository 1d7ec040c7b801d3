"""Inverted segments on the local disk, so that processes share one copy and start quickly.

The cache is disposable: a file that is missing, stale or damaged is made again from the store.
"""

import contextlib
import mmap
import os
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import orjson
import platformdirs
import xxhash

from indexer.replacing import replacing

# Raise this with any change to `Inverted.arrays`.
_LAYOUT = 2
_ALIGNMENT = 64
_DIGEST_BYTES = 8
_ABANDONED_AFTER_S = 7 * 86_400
_IN_USE_S = 60

Arrays = dict[str, Any]


def _root() -> Path:
    return Path(os.environ.get("INDEXER_CACHE") or platformdirs.user_cache_dir("tfidf-indexer")) / "segments"


def forget_generation(generation: str) -> None:
    shutil.rmtree(_root() / generation, ignore_errors=True)


class SegmentCache:
    def __init__(self, generation: str, shard: int) -> None:
        self._folder = _root() / generation / str(shard)
        with contextlib.suppress(OSError):
            if self._folder.parent.exists():
                self._folder.parent.touch()
            for other in _root().iterdir():  # indexes dropped or rebuilt from another machine
                if _age_s(other) > _ABANDONED_AFTER_S:
                    forget_generation(other.name)

    def get(self, name: bytes, make: Callable[[], Arrays]) -> Arrays:
        file = self._folder / f"{name.hex()}.{_LAYOUT}"
        if (arrays := _load(file)) is not None:
            return arrays
        arrays = make()
        with contextlib.suppress(OSError):  # with no writable disk the segment stays in memory
            _root().mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(parents=True, exist_ok=True)
            _save(file, arrays)
        return _load(file) or arrays

    def keep_only(self, names: Collection[bytes], retired: Collection[bytes]) -> None:
        """Remove retired segments, and others unless a process with a newer manifest may just have made them."""
        wanted, unwanted = {f"{name.hex()}.{_LAYOUT}" for name in names}, {name.hex() for name in retired}
        with contextlib.suppress(OSError):
            os.utime(self._folder.parent)
            for file in self._folder.iterdir():
                if file.stem in unwanted or (file.name not in wanted and _age_s(file) > _IN_USE_S):
                    file.unlink(missing_ok=True)


def _age_s(path: Path) -> float:
    return time.time() - path.stat().st_mtime


def _pieces(arrays: Arrays) -> Iterator[Any]:
    """A line of JSON that lists the arrays, then the arrays, each padded."""
    listing = orjson.dumps([(name, array.dtype.str, len(array)) for name, array in arrays.items()]) + b"\n"
    for piece in (memoryview(listing), *(array.data for array in arrays.values())):
        yield piece
        yield bytes(-piece.nbytes % _ALIGNMENT)


def _save(file: Path, arrays: Arrays) -> None:
    with replacing(file, private=True, durable=False) as output:
        digest = xxhash.xxh3_64()
        for piece in _pieces(arrays):
            digest.update(piece)
            output.write(piece)
        output.write(digest.digest())


def _load(file: Path) -> Arrays | None:
    import numpy as np

    try:
        with file.open("rb") as source:
            mapped = mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):
        return None
    # Kernels trust these arrays, so a file cut short by a power loss must not reach them.
    if xxhash.xxh3_64_digest(memoryview(mapped)[:-_DIGEST_BYTES]) != mapped[-_DIGEST_BYTES:]:
        return None
    arrays, listing = {}, mapped.readline()
    offset = len(listing)
    for name, dtype, length in orjson.loads(listing):
        offset += -offset % _ALIGNMENT
        arrays[name] = np.frombuffer(mapped, dtype, length, offset)
        offset += arrays[name].nbytes
    return arrays
