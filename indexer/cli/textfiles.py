"""The small files that options name: the config file, word lists and lists of queries."""

import io
import sys
from pathlib import Path

from indexer.errors import LimitError, UsageError

MAX_BYTES = 64 * 2**20


def read_text(path: str, flag: str, max_bytes: int = MAX_BYTES) -> str:
    """UTF-8 with any line ends and with or without a byte-order mark. `-` is standard input."""
    try:
        if path == "-":
            data = sys.stdin.buffer.read(max_bytes + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(max_bytes + 1)
    except OSError as error:
        raise UsageError(f"{flag} {path}: {error.strerror}. Check the path.") from None
    if len(data) > max_bytes:
        raise LimitError(f"{flag} {path}: the file is larger than {max_bytes >> 20} MiB. Split it.")
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
    if "\0" in text or text.count("\ufffd") > data.count("\ufffd".encode()):
        raise UsageError(f"{flag} {path}: the file's encoding is not UTF-8. Save it as UTF-8.")
    return text


def read_lines(path: str, flag: str) -> list[str]:
    """The lines that are not blank, without the space around them."""
    return [stripped for line in read_text(path, flag).split("\n") if (stripped := line.strip())]
