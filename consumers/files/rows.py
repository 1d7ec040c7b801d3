"""What the readers are told, what they yield, and the limits that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

from indexer import limits
from indexer.errors import IndexerError
from indexer.event import Event

MAX_RECORD_BYTES = limits.RECORD_BYTES
MAX_DEPTH = limits.NESTING
_OVERSIZE_SAMPLE_CHARS = 1024


@dataclass(frozen=True, slots=True)
class FieldNames:
    """The dotted paths that the index gives a meaning to."""

    ids: Sequence[str] = ("id",)
    texts: Sequence[str] = ("text",)
    others: Sequence[str] = ()
    """Tag, number, time, version and `op` fields."""
    numbers: Sequence[str] = ()
    """Those of `others` that are read as numbers."""

    @property
    def declared(self) -> tuple[str, ...]:
        return (*self.ids, *self.texts, *self.others)


def _position(path: str, line: int | None) -> str:
    return path if line is None else f"{path}:{line}"


@dataclass(slots=True)
class FileEvent(Event):
    """An event that knows where it was read. `line` is where it starts, or its spreadsheet row."""

    path: str = ""
    line: int = 1

    @property
    def position(self) -> str:
        return _position(self.path, self.line)


@dataclass(frozen=True, slots=True)
class BadRow:
    """A record that cannot be read, in a file that otherwise can. A skipped file has no `line`."""

    raw: bytes
    """The record as UTF-8, undecodable bytes as they were. Only its start if it is past the size limit."""

    path: str
    line: int | None
    reason: str

    @property
    def position(self) -> str:
        return _position(self.path, self.line)


Row = FileEvent | BadRow


class UnreadableFileError(IndexerError):
    """The rest of a file cannot be read. The rows yielded before this error are sound."""

    samples: Sequence[dict[str, str]] = ()
    """When a table lacks the text column, its first rows under their likeliest header."""

    def __init__(self, path: str, line: int | None, reason: str) -> None:
        super().__init__(path, line, reason)
        self.path, self.line, self.reason = path, line, reason

    def __str__(self) -> str:
        return f"{_position(self.path, self.line)}: {self.reason}"


def to_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # UTF-7 and the escape codecs can produce any surrogate
        return text.encode(errors="backslashreplace")


def is_oversize(text: str) -> bool:
    return len(text) > MAX_RECORD_BYTES // 4 and len(to_bytes(text)) > MAX_RECORD_BYTES


def oversize_row(text: str, path: str, line: int) -> BadRow:
    reason = f"The record is larger than {MAX_RECORD_BYTES >> 20} MiB. Split it into smaller documents."
    return BadRow(to_bytes(text[:_OVERSIZE_SAMPLE_CHARS]), path, line, reason)
