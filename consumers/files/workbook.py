"""Opening a workbook without holding its text: Excel keeps every cell's string in one table, which goes to disk."""

import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import IO, Any, BinaryIO
from xml.etree.ElementTree import iterparse

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS


class _Reader(ExcelReader):
    """It stands in for its own list of strings, which sheets only index."""

    def __init__(self, stream: BinaryIO, database: sqlite3.Connection) -> None:
        super().__init__(stream, read_only=True, data_only=True, keep_links=False)
        self._database = database

    def read_strings(self) -> None:
        self._database.execute("CREATE TABLE strings (number INTEGER PRIMARY KEY, text)")
        if (part := self.package.find(SHARED_STRINGS)) is not None:  # type: ignore[no-untyped-call]
            with self.archive.open(part.PartName[1:]) as source:
                self._database.executemany("INSERT INTO strings VALUES (?, ?)", enumerate(_strings(source)))
        self.shared_strings = self  # type: ignore[assignment]

    def __getitem__(self, number: int) -> Any:
        return self._database.execute("SELECT text FROM strings WHERE number = ?", (number,)).fetchone()[0]


def _strings(source: IO[bytes]) -> Iterator[str]:
    events = iterparse(source, ("start", "end"))
    _, root = next(events)
    for event, node in events:
        if event == "end" and node.tag == f"{{{SHEET_MAIN_NS}}}si":
            text: Any = Text.from_tree(node)
            yield text.content.replace("_x005F_", "_")  # Excel's escape for an underscore
            root.clear()


def open_workbook(stream: BinaryIO, stack: ExitStack) -> Any:
    database = stack.enter_context(closing(sqlite3.connect("", check_same_thread=False)))  # a temporary file
    reader = _Reader(stream, database)
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
        reader.read()
    return stack.enter_context(closing(reader.wb))
