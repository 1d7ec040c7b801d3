"""CSV and TSV."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain

from consumers.files import table
from consumers.files.rows import (
    MAX_RECORD_BYTES,
    BadRow,
    FieldNames,
    FileEvent,
    Row,
    UnreadableFileError,
    is_oversize,
    oversize_row,
    to_bytes,
)
from consumers.files.streams import TextFile, is_undecodable
from indexer.errors import UsageError

_DELIMITERS = ",\t;|"
_GROUPED_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_HEADER_SEARCH_CHARS = 2**20
_QUOTING_ADVICE = "Put the cell in double quotes, and write each quote inside it twice."


def parse_delimiter(given: str) -> str:
    delimiter = "\t" if given in ("tab", r"\t") else given
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise UsageError(f"--delimiter takes one character, such as ';', or the word tab; not {given!r}.")
    return delimiter


def read_csv(file: TextFile, fields: FieldNames, delimiter: str | None, usual: str) -> Iterator[Row]:
    """Without a `delimiter`, the one that reveals the header is used, and `usual` settles a tie."""
    # The csv module has one limit for the whole process; `_Records` enforces ours.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_RECORD_BYTES))
    lines = file.lines()
    head = _read_head(lines, file)
    tables = {each: _split_head(head, each) for each in delimiter or usual + _DELIMITERS}
    headers = {each: found for each, (rows, _) in tables.items() if (found := table.find_header(rows, fields))}
    if not headers:
        rows = max((rows for rows, _ in tables.values()), key=lambda rows: sum(len(row) > 1 for row in rows))
        if table.has_content(rows):
            raise table.no_header_error(file.label, rows, fields)
        return
    delimiter = max(headers, key=lambda each: headers[each].strength)
    header = headers[delimiter]
    last_line = tables[delimiter][1][header.row_index]
    columns = table.Columns(header.cells, fields, file.label, last_line)
    is_padded = delimiter != " " and delimiter + " " in head[last_line - 1]
    records = _Records(file, chain(head[last_line:], lines), last_line + 1)
    split = records.split(delimiter, is_padded)
    numbers = [index for index, name in enumerate(columns.names) if name in fields.numbers]
    if numbers and delimiter == ";":
        split = (_unless_ambiguous(cells, numbers, records) for cells in split)
    yield from _to_rows(records, split, columns, file.label)


def _unless_ambiguous(cells: list[str] | BadRow, numbers: list[int], records: "_Records") -> list[str] | BadRow:
    """Spreadsheets save with semicolons where the comma is the decimal mark, and there a dot groups thousands."""
    for index in numbers:
        if (
            isinstance(cells, list)
            and index < len(cells)
            and _GROUPED_OR_DECIMAL.fullmatch(cell := cells[index].strip())
        ):
            return records.bad_row(f"{cell} could be {cell.replace('.', '')} or {cell}0. Write it as one of those.")
    return cells


def _read_head(lines: Iterator[str], file: TextFile) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        if is_undecodable(line) or (len(head) == 1 and "\0" in line):
            raise file.wrong_encoding(len(head))
        size += len(line)
        if len(head) == table.HEADER_SEARCH_ROWS or size > _HEADER_SEARCH_CHARS:
            break
    return head


def _split_head(head: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """The rows of `head`, and the last line of each."""
    clipped = (line[:_HEADER_SEARCH_CHARS] for line in head)
    reader = csv.reader(clipped, delimiter=delimiter, skipinitialspace=delimiter != " ")
    rows, last_lines = [], []
    for cells in reader:
        rows.append(cells)
        last_lines.append(reader.line_num)
    return rows, last_lines


class _OversizeError(Exception):
    """Stops the csv module in the middle of a record."""


class _Records:
    """Splits lines into records, remembering the current record's lines and where it starts."""

    def __init__(self, file: TextFile, lines: Iterator[str], line: int) -> None:
        self._file, self._lines, self.line = file, lines, line
        self._current: list[str] = []
        self._put_back: deque[str] = deque()

    def bad_row(self, reason: str) -> BadRow:
        return BadRow(to_bytes("".join(self._current).rstrip("\r\n")), self._file.label, self.line, reason)

    def split(self, delimiter: str, is_padded: bool) -> Iterator[list[str] | BadRow]:
        current = self._current
        while True:
            try:
                for cells in csv.reader(self._feed(), delimiter=delimiter, skipinitialspace=is_padded, strict=True):
                    yield cells
                    self.line += len(current)
                    current.clear()
                return
            except (csv.Error, _OversizeError) as error:
                yield self._recover(delimiter, isinstance(error, _OversizeError))
                self.line += len(current)
                current.clear()

    def _feed(self) -> Iterator[str]:
        current, put_back, size = self._current, self._put_back, 0
        for line in chain((put_back.popleft() for _ in range(len(put_back))), self._lines):
            if line.isascii():
                line_size = len(line)
            elif is_undecodable(line):
                raise self._file.wrong_encoding(self.line + len(current))
            else:
                line_size = len(line.encode())
            size = size + line_size if current else line_size
            current.append(line)
            if size > MAX_RECORD_BYTES:
                raise _OversizeError
            yield line

    def _recover(self, delimiter: str, is_too_large: bool) -> list[str] | BadRow:
        """What to make of a record that the csv module could not finish."""
        first, *rest = self._current
        if is_oversize(first) and first.count('"') % 2 == 0:
            return oversize_row(first, self._file.label, self.line)
        if is_too_large:
            reason = (
                f"The row that starts here is larger than {MAX_RECORD_BYTES >> 20} MiB. "
                "Look for a quote that is never closed, or split the row."
            )
        elif delimiter == "\t":
            # Many programs write TSV with no quoting, where a quote is an ordinary character.
            self._put_back.extendleft(reversed(rest))
            del self._current[1:]
            return first.rstrip("\r\n").split("\t")
        elif not rest:
            return self.bad_row(f"A quote is out of place. {_QUOTING_ADVICE}")
        else:
            reason = f"A quote in the row that starts here is not closed properly. {_QUOTING_ADVICE}"
        # Where the next record starts is unknown, and a guess would index pieces of this one.
        raise UnreadableFileError(self._file.label, self.line, reason)


def _to_rows(
    records: _Records, split: Iterator[list[str] | BadRow], columns: table.Columns, path: str
) -> Iterator[Row]:
    width, to_fields = len(columns.names), columns.to_fields
    for cells in split:
        if isinstance(cells, BadRow):
            yield cells
            continue
        if len(cells) != width:
            lacks_text = len(cells) <= columns.text_indexes[0] and "".join(cells).strip()
            if lacks_text or "".join(cells[width:]).strip():
                advice = "Complete or remove it." if lacks_text else _QUOTING_ADVICE
                yield records.bad_row(f"The header has {width} cells, but this row has {len(cells)}. {advice}")
                continue
            cells = cells[:width] + [""] * (width - len(cells))
        if (row := to_fields(cells)) is None:
            continue
        if columns.is_annotation(cells):
            yield records.bad_row(table.NOT_A_DOCUMENT)
        else:
            yield FileEvent(row, None, False, None, (), None, None, path, records.line)
