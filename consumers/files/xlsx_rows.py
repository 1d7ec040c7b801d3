"""Excel workbooks."""

import datetime
import io
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from typing import Any, BinaryIO

import orjson

from consumers.files import table
from consumers.files.rows import (
    BadRow,
    FieldNames,
    FileEvent,
    Row,
    UnreadableFileError,
    is_oversize,
    oversize_row,
)
from consumers.files.workbook import open_workbook
from indexer.errors import IndexerError

_MAX_SHEET_ROWS = 2**20
_MAX_EXACT_INTEGER = 2**63


def read_xlsx(stream: BinaryIO, path: str, fields: FieldNames, sheet_name: str | None) -> Iterator[Row]:
    line = None
    try:
        with ExitStack() as stack:
            sheets = _open_sheets(stream, stack)
            if chosen := _choose_sheet(sheets, sheet_name, path, fields):
                for row in _read_sheet(*chosen, path, fields):
                    line = row.line
                    yield row
    except IndexerError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip, XML and number parsers raise
        reason = (
            f"This is not a readable xlsx workbook ({type(error).__name__}). "
            "Save it again as .xlsx without a password, or as CSV."
        )
        raise UnreadableFileError(path, line, reason) from error


def _open_sheets(stream: BinaryIO, stack: ExitStack) -> list[Any]:
    if not (isinstance(stream, io.BufferedReader) and stream.seekable()):
        # A zip archive is read from its end, which a pipe or gzip stream cannot do.
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, copy)
        stream = copy
    sheets: list[Any] = open_workbook(stream, stack).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs record too small a range, which would drop rows.
    return sheets


def _choose_sheet(
    sheets: list[Any], name: str | None, path: str, fields: FieldNames
) -> tuple[Any, table.Header] | None:
    """The named sheet, or else the only visible one with a text column. None for an empty workbook."""
    if name is None:
        candidates = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    elif not (candidates := [sheet for sheet in sheets if table.fold(sheet.title) == table.fold(name)]):
        raise UnreadableFileError(path, None, f"No sheet is named {name!r}. {_sheet_advice(sheets)}")
    heads = [
        [[str(cell) for cell in cells] for cells in islice(_cell_rows(sheet), table.HEADER_SEARCH_ROWS)]
        for sheet in candidates
    ]
    found = [
        (sheet, header)
        for sheet, head in zip(candidates, heads, strict=True)
        if (header := table.find_header(head, fields))
    ]
    if len(found) > 1:
        advice = _sheet_advice([sheet for sheet, _ in found])
        raise UnreadableFileError(path, None, f"Several sheets have a text column. {advice}")
    if found:
        return found[0]
    if filled := [head for head in heads if table.has_content(head)]:
        raise table.no_header_error(path, max(filled, key=len), fields)
    return None


def _sheet_advice(sheets: list[Any]) -> str:
    return f"Pass --sheet with one of {', '.join(repr(sheet.title) for sheet in sheets)}."


def _read_sheet(sheet: Any, header: table.Header, path: str, fields: FieldNames) -> Iterator[Row]:
    names = list(header.cells)
    columns = table.Columns(names, fields, path, header.row_index + 1)
    for line, cells in islice(enumerate(_cell_rows(sheet), 1), header.row_index + 1, None):
        if line > _MAX_SHEET_ROWS:
            raise UnreadableFileError(path, line, "The sheet has more rows than xlsx allows. Save it as CSV.")
        if len(cells) > len(names):  # Cells to the right of the header are columns without a name.
            names += [""] * (len(cells) - len(names))
            columns = table.Columns(names, fields, path, line)
        cells += [""] * (len(names) - len(cells))
        for index in columns.text_indexes:
            cells[index] = str(cells[index])
        if (row := columns.to_fields(cells)) is None:
            continue
        text = orjson.dumps(row).decode()
        if is_oversize(text):
            yield oversize_row(text, path, line)
        elif columns.is_annotation(cells):
            yield BadRow(text.encode(), path, line, table.NOT_A_DOCUMENT)
        else:
            yield FileEvent(row, path=path, line=line)


def _cell_rows(sheet: Any) -> Iterator[list[Any]]:
    for values in sheet.iter_rows(values_only=True):
        yield [_to_json(value) for value in values]


def _to_json(value: Any) -> Any:
    if value is None:
        return ""
    if isinstance(value, str):
        # Excel writes a carriage return as this escape, and openpyxl leaves it in.
        return value.replace("_x000D_", "\r")
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, float) and math.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < _MAX_EXACT_INTEGER else value
    return value if isinstance(value, int) and abs(value) < _MAX_EXACT_INTEGER else str(value)
