"""The options of every command that reads files, and the declaration of `ingest`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from indexer.cli import SETTINGS, Call, Commands, Option
from indexer.errors import UsageError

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
    call: Call,
    settings: "Settings",
    on_progress: Callable[[int, int | None], None] | None = None,
    on_wait: Callable[[int], None] | None = None,
    paths: Sequence[str] | None = None,
) -> "Iterator[FileEvent | BadRow]":
    """The records of the command's files, or of `paths`. `on_progress` can be what `output.progress` yields."""
    from consumers.files import FieldNames, read

    if "" in call.args.files:  # an unset shell variable must not stand for the current folder
        raise UsageError("A file name is empty. Name a file, a folder, or - for standard input.")
    ids = [path for path in settings.id_fields if path in settings.declared_fields]
    others = [path for path in settings.declared_fields if path not in (*ids, *settings.text_fields)]
    return read(
        paths or call.args.files,
        fields=FieldNames(
            ids, settings.text_fields, [*others, *filter(None, [settings.op_field])], settings.number_fields
        ),
        format=call.args.format and call.args.format.lower(),
        encoding=call.args.encoding,
        delimiter=call.args.delimiter,
        sheet=call.args.sheet,
        on_progress=on_progress,
        on_wait=on_wait,
    )


def register(commands: Commands) -> None:
    commands.add(
        "ingest",
        _ingest,
        "index files, folders or standard input",
        FILES,
        FILE_FORMAT,
        *FILE_OPTIONS,
        *SETTINGS,
        section="Write",
        details="The first write creates the index with the settings given here. A record that does not fit is "
        "kept as a reject, the rest go on, and the exit code is 3.",
        examples=[
            "indexer ingest news.jsonl notes/",
            "indexer ingest posts.csv --text-field body --tag-field lang --encoding big5",
            "tail -f events.jsonl | indexer ingest -",
        ],
    )


def _ingest(call: Call) -> int:
    from consumers.commands.ingest import ingest

    return ingest(call)
