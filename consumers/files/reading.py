"""Send each input to its reader, give ids to rows that lack one, and report progress."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, BinaryIO

from consumers.files.content_ids import ContentIds
from consumers.files.csv_rows import parse_delimiter, read_csv
from consumers.files.inputs import FORMATS, Input, list_inputs
from consumers.files.json_rows import read_json
from consumers.files.rows import (
    MAX_RECORD_BYTES,
    BadRow,
    FieldNames,
    FileEvent,
    Row,
    is_oversize,
    oversize_row,
)
from consumers.files.streams import OnWait, TextFile, check_encoding, is_undecodable, open_bytes
from consumers.formats.values import get_path, set_path
from indexer.errors import UsageError

OnProgress = Callable[[int, int | None], None]


@dataclass(frozen=True, slots=True)
class _Options:
    fields: FieldNames
    encoding: str
    delimiter: str | None
    sheet: str | None
    on_wait: OnWait | None


def read(
    paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    *,
    fields: FieldNames,
    format: str | None = None,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    sheet: str | None = None,
    on_progress: OnProgress | None = None,
    on_wait: OnWait | None = None,
) -> Iterator[FileEvent | BadRow]:
    """Stream the records of files, folders and `-` (standard input), in order.

    The options and paths are checked by this call, before anything is read. Iterating raises
    `UnreadableFileError` at a fault that spoils the rest of a file. `on_progress` gets the bytes
    read so far and the total, which is None when an input is a pipe. `on_wait` gets a pipe's
    descriptor before each read from it, which may block for long.
    """
    if format is not None and format not in FORMATS:
        raise UsageError(f"Unknown --format {format!r}. Files can be {', '.join(FORMATS)}.")
    if not fields.texts:
        raise UsageError("Name at least one text field.")
    check_encoding(encoding)
    options = _Options(fields, encoding, None if delimiter is None else parse_delimiter(delimiter), sheet, on_wait)
    entries = list_inputs([paths] if isinstance(paths, str | os.PathLike) else paths, format)
    return _read_all(entries, options, _Progress(entries, on_progress))


class _Progress:
    def __init__(self, entries: list[Input | BadRow], report: OnProgress | None) -> None:
        sizes = [entry.size for entry in entries if isinstance(entry, Input)]
        self._total = None if None in sizes else sum(filter(None, sizes))
        self._report = report
        self._done = 0
        self._file_end: int | None = None

    def start_file(self, size: int | None) -> None:
        self._file_end = None if size is None else self._done + size

    def advance(self, count: int) -> None:
        self._done += count
        if self._file_end is not None:  # Parts of a workbook are read twice.
            self._done = min(self._done, self._file_end)
        if self._report is not None:
            self._report(self._done, self._total)


def _read_all(entries: list[Input | BadRow], options: _Options, progress: _Progress) -> Iterator[Row]:
    id_paths = options.fields.ids
    first_id = id_paths[0] if id_paths else ""
    with closing(ContentIds()) as content_ids:
        for entry in entries:
            if isinstance(entry, BadRow):
                yield entry
                continue
            progress.start_file(entry.size)
            with open_bytes(entry, progress.advance, options.on_wait) as stream:
                for row in _read_one(entry, stream, options):
                    if (
                        type(row) is FileEvent
                        and (fields := row.fields) is not None
                        and fields.get(first_id) is None
                        and row.fallback_id is None
                        and all(get_path(fields, path) is None for path in id_paths)
                    ):
                        row.fallback_id = content_ids.next_id(fields)
                    yield row
            progress.advance(entry.size or 0)


def _read_one(source: Input, stream: BinaryIO, options: _Options) -> Iterable[Row]:
    if source.format == "xlsx":
        from consumers.files.xlsx_rows import read_xlsx  # openpyxl is slow to import

        return read_xlsx(stream, source.label, options.fields, options.sheet)
    is_table = source.format in ("csv", "tsv")
    file = TextFile(stream, source.label, options.encoding, keep_line_ends=is_table)
    if is_table:
        return read_csv(file, options.fields, options.delimiter, "," if source.format == "csv" else "\t")
    if source.format == "text":
        return [_read_document(file, options.fields.texts[0], source.document_id)]
    return read_json(file)


def _read_document(file: TextFile, text_field: str, document_id: str | None) -> Row:
    parts, size = [], 0
    while size <= MAX_RECORD_BYTES and (part := file.read()):
        parts.append(part)
        size += len(part)
    text = "".join(parts)
    if is_oversize(text):
        return oversize_row(text, file.label, 1)
    if "\0" in text[:2]:  # UTF-16 without a byte-order mark
        raise file.wrong_encoding(1)
    if is_undecodable(text):
        lines = enumerate(text.split("\n"), 1)
        raise file.wrong_encoding(next(n for n, line in lines if is_undecodable(line)))
    fields: dict[str, Any] = {}
    set_path(fields, text_field, text)
    return FileEvent(fields, fallback_id=document_id, path=file.label)
