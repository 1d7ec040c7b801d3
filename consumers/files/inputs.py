"""Turn the paths that a user gave into a checked, ordered list of files."""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from consumers.files.rows import BadRow, UnreadableFileError
from indexer.errors import UsageError

FORMATS = ("jsonl", "json", "csv", "tsv", "xlsx", "text")
_FORMAT_OF_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".txt": "text",
    ".text": "text",
    ".md": "text",
    ".markdown": "text",
}
_UNKNOWN_KIND = (
    f"The file's name does not show a format that can be read. Pass --format ({', '.join(FORMATS)}) "
    "if it is one of these, or else save it as one."
)
# "~$" marks the lock file that Office keeps beside an open workbook.
_HIDDEN_PREFIXES = (".", "~$")


@dataclass(frozen=True, slots=True)
class Input:
    """One file to read. Standard input has no `path`, and a pipe has no `size` or `document_id`."""

    path: Path | None
    label: str
    format: str
    size: int | None = None
    document_id: str | None = None


def list_inputs(paths: Iterable[str | os.PathLike[str]], format: str | None) -> list[Input | BadRow]:
    """Every file under `paths`, once each, with a `BadRow` in place of each that a folder cannot offer."""
    found: dict[str, Input | BadRow] = {}
    for given in paths:
        if os.fspath(given) == "-":
            found["-"] = Input(None, "<stdin>", format or "json")
            continue
        try:
            for path, entry in _expand(Path(given), format):
                found.setdefault(str(path.absolute()), entry)
        except OSError as error:
            label = _label(error.filename or given)
            raise UnreadableFileError(label, None, f"{error.strerror}. Check the path.") from None
    entries = list(found.values())
    _check_distinct_ids(entries)
    return entries


def _expand(path: Path, format: str | None) -> Iterator[tuple[Path, Input | BadRow]]:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        files = list(_walk(path))
        if not files:
            raise UnreadableFileError(_label(path), None, "The folder holds no files. Check the path.")
        for file in files:
            yield file, _folder_entry(file, path, format)
    elif not stat.S_ISREG(status.st_mode):
        yield path, Input(path, _label(path), format or _format_of(path) or "json")
    elif kind := format or _format_of(path):
        yield path, Input(path, _label(path), kind, status.st_size, _document_id(path, path.parent))
    else:
        raise UsageError(f"{_label(path)}: {_UNKNOWN_KIND}")


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(_HIDDEN_PREFIXES):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from _walk(path)
        else:
            yield path


def _folder_entry(path: Path, folder: Path, format: str | None) -> Input | BadRow:
    if not path.is_file():
        reason = "Skipped: this is not a regular file. A link to a folder is read only if you name it."
        return BadRow(b"", _label(path), None, reason)
    if kind := format or _format_of(path):
        return Input(path, _label(path), kind, path.stat().st_size, _document_id(path, folder))
    return BadRow(b"", _label(path), None, f"Skipped. {_UNKNOWN_KIND}")


def is_named_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if is_named_gzip(path) else path


def _format_of(path: Path) -> str | None:
    return _FORMAT_OF_SUFFIX.get(_without_gz(path).suffix.lower())


def _document_id(path: Path, folder: Path) -> str:
    return os.fsencode(_without_gz(path).relative_to(folder).as_posix()).decode(errors="backslashreplace")


def _label(path: str | os.PathLike[str]) -> str:
    """The path in a form that is safe to print."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in os.fspath(path))


def _check_distinct_ids(entries: Iterable[Input | BadRow]) -> None:
    owners: dict[str, Input] = {}
    for entry in entries:
        if isinstance(entry, Input) and entry.format == "text" and entry.document_id is not None:
            owner = owners.setdefault(entry.document_id, entry)
            if owner is not entry:
                raise UsageError(
                    f"{owner.label} and {entry.label} would both get the id {entry.document_id!r}. "
                    "Name a folder that holds both, or rename one."
                )
