"""Writing a file so that no reader ever sees a part of it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(file: Path, *, private: bool, durable: bool) -> Iterator[BinaryIO]:
    """An output that becomes `file` once it is whole and, if `durable`, on disk. After a failure `file` is as it was.

    Only its owner can read a `private` file. Any other keeps the permissions of the one that it replaces.
    """
    partial = file.with_name(f".{secrets.token_hex(8)}.partial")
    output = open(partial, "xb", opener=lambda path, flags: os.open(path, flags, 0o600 if private else 0o666))  # noqa: SIM115
    try:
        with output:
            if not private and file.exists():
                partial.chmod(file.stat().st_mode)
            yield output
            if durable:
                output.flush()
                os.fsync(output.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
