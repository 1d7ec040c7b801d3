"""The export file: SciPy's layout of a CSR matrix, and the names of its rows and columns.

Names are JSON in arrays of bytes. An array of objects would need pickle, and one of fixed-width strings would
pad every name to the longest.
"""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import orjson

from indexer.errors import IndexerError, UsageError
from indexer.replacing import replacing
from indexer.toolkit.results import Vectors


@contextmanager
def writing(file: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Opened before the matrix is made, so that a wrong path fails early."""
    target = Path(file).resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise UsageError(f"Cannot export to {os.fspath(file)!r}. Name a regular file in a folder that exists.")
    try:
        with replacing(target, private=False, durable=True) as output:
            yield output
    except OSError as error:
        raise IndexerError(f"Cannot write {os.fspath(file)!r}: {error.strerror}. Export to another place.") from error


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
