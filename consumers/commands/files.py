"""The options of every command that reads files."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from indexer.cli import Call, Commands, Option

if TYPE_CHECKING:
    from consumers.files import BadRow, FileEvent
    from indexer.settings import Settings

FILES = Option("files", "files, folders, or - for standard input", metavar="FILE", repeat=True)
"""Use `dataclasses.replace(FILES, required=False)` where files are optional."""

_reading = partial(Option, group="reading files")
FILE_FORMAT = _reading("--format", "jsonl, json, csv, tsv, xlsx or text (default: by the name; JSON for -)")
FILE_OPTIONS = (
    _reading("--encoding", "such as big5, gbk, utf-16 or cp1252", metavar="NAME", default="utf-8"),
    _reading("--delimiter", "between the cells of CSV: one character, or tab (default: by the header)", metavar="CHAR"),
    _reading("--sheet", "sheet of a workbook (default: the one with a text column)", metavar="NAME"),
)
"""`read_files` needs these, `FILES`, and a `--format` such as `FILE_FORMAT`."""


def read_files(
    call: Call, settings: "Settings", on_progress: Callable[[int, int | None], None] | None = None
) -> "Iterator[FileEvent | BadRow]":
    """The records of the command's files. `on_progress` can be what `output.progress` yields."""
    from consumers.files import FieldNames, read

    ids = [path for path in settings.id_fields if path in settings.declared_fields]
    others = [path for path in settings.declared_fields if path not in (*ids, *settings.text_fields)]
    return read(
        call.args.files,
        fields=FieldNames(ids, settings.text_fields, [*others, *filter(None, [settings.op_field])]),
        format=call.args.format and call.args.format.lower(),
        encoding=call.args.encoding,
        delimiter=call.args.delimiter,
        sheet=call.args.sheet,
        on_progress=on_progress,
    )


def register(commands: Commands) -> None:
    pass
