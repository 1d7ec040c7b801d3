"""The export file: SciPy's layout of a CSR matrix, and the names of its rows and columns.

Names are JSON in arrays of bytes. An array of objects would need pickle, and one of fixed-width strings would
pad every name to the longest.
"""

import os
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import orjson

from indexer.errors import IndexerError, UsageError
from indexer.toolkit.results import Vectors


@contextmanager
def replacing(file: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """An output that becomes `file` once it is whole and on disk. After a failure `file` is as it was."""
    target = Path(file).resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise UsageError(f"Cannot export to {os.fspath(file)!r}. Name a regular file in a folder that exists.")
    partial = target.with_name(f".export-{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as output:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield output
            output.flush()
            os.fsync(output.fileno())
        partial.replace(target)
    except OSError as error:
        raise IndexerError(f"Cannot write {os.fspath(file)!r}: {error.strerror}. Export to another place.") from error
    finally:
        if partial.exists():
            partial.unlink()


def write(matrix: Vectors, output: BinaryIO) -> None:
    np.savez(
        output,
        format=b"csr",
        shape=matrix.shape,
        data=matrix.data,
        indices=matrix.indices,
        indptr=matrix.indptr,
        vocabulary=np.frombuffer(orjson.dumps(matrix.vocabulary), np.uint8),
        ids=np.frombuffer(orjson.dumps(matrix.ids), np.uint8),
        weighting=matrix.weighting,
    )


def read(file: str | os.PathLike[str]) -> Vectors:
    with Path(file).open("rb") as source:
        try:
            arrays = np.lib.npyio.NpzFile(source)
            vocabulary, ids = (orjson.loads(arrays[name].tobytes()) for name in ("vocabulary", "ids"))
            weighting = str(arrays["weighting"])
            return Vectors(arrays["data"], arrays["indices"], arrays["indptr"], vocabulary, len(ids), weighting, ids)
        except (KeyError, ValueError, zipfile.BadZipFile):
            raise UsageError(f"{os.fspath(file)!r} is not a whole file from `indexer export`. Export again.") from None
