"""What CSV files and spreadsheets share: finding the header, and turning cells into fields."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from consumers.files.rows import FieldNames, UnreadableFileError
from consumers.formats.values import set_path

HEADER_SEARCH_ROWS = 50
_MAX_COLUMNS_SHOWN = 30
_TOTAL_LABELS = frozenset({"total", "totals", "grand total", "subtotal", "合計", "總計", "小計", "合计", "总计"})
NOT_A_DOCUMENT = "The row has no text and no id of its own, like a row of units or totals. Remove it."


def fold(name: str) -> str:
    """A name without the differences that a person does not see or mean."""
    return unicodedata.normalize("NFKC", name).replace("\ufeff", "").strip().casefold()


class Header(NamedTuple):
    strength: tuple[int, bool]
    """How many declared fields it names, and whether it has more cells than a title has."""

    row_index: int
    cells: Sequence[str]


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def find_header(rows: Sequence[Sequence[str]], fields: FieldNames) -> Header | None:
    """The first of the rows that name a text field and the most declared fields."""
    declared, texts = set(map(fold, fields.declared)), set(map(fold, fields.texts))
    candidates, widest_above = [], 0
    for row_index, cells in enumerate(rows):
        names, width = declared.intersection(map(fold, cells)), _filled(cells)
        # One name under a row about as wide is more likely data, such as "text" in a column of types.
        if names & texts and (len(names) > 1 or widest_above < max(2, width - 1)):
            candidates.append(Header((len(names), width > 1), row_index, cells))
        widest_above = max(widest_above, width)
    return max(candidates, key=lambda header: header.strength, default=None)


def no_header_error(path: str, rows: Sequence[Sequence[str]], fields: FieldNames) -> UnreadableFileError:
    """List the columns of the row that looks most like a header."""
    widest = max(map(_filled, rows))
    likeliest = next(cells for cells in rows if _filled(cells) >= min(widest, max(2, widest - 1)))
    seen = [repr(cell.strip()[:60]) for cell in likeliest if cell.strip()][:_MAX_COLUMNS_SHOWN]
    error = UnreadableFileError(
        path,
        None,
        f"No column is named {' or '.join(map(repr, fields.texts))}. The columns are {', '.join(seen)}. "
        "Name the column to index with --text-field, or add a header row if there is none.",
    )
    below = filter(_filled, rows[rows.index(likeliest) + 1 :])
    error.samples = [dict(zip(map(str.strip, likeliest), cells, strict=False)) for cells in below]
    return error


def has_content(rows: Sequence[Sequence[str]]) -> bool:
    return any(map(_filled, rows))


class Columns:
    """Turns the rows under one header into fields."""

    def __init__(self, header: Sequence[str], fields: FieldNames, path: str, line: int) -> None:
        self._header = list(header)
        self.names = _name_columns(header, fields, path, line)
        self.text_indexes = [index for index, name in enumerate(self.names) if name in fields.texts]
        self._id_indexes = [index for index, name in enumerate(self.names) if name in fields.ids]
        unnamed = [name for name, cell in zip(self.names, header, strict=True) if not cell.strip()]
        exact = [name for name in self.names if name in fields.declared and name not in fields.texts]
        self._absent_if_empty = exact + unnamed
        self._dotted = [name for name in self.names if "." in name and name in fields.declared]

    def to_fields(self, cells: list[Any]) -> dict[str, Any] | None:
        """The fields of a row as wide as the header, or None for a blank row or a repeat of the header."""
        first = cells[0]
        may_be_blank = type(first) is str and not first.strip()
        if (may_be_blank and not any(str(cell).strip() for cell in cells)) or cells == self._header:
            return None
        row = dict(zip(self.names, cells, strict=False))
        for name in self._absent_if_empty:
            if type(cell := row[name]) is str:
                if cell := cell.strip():
                    row[name] = cell
                else:
                    del row[name]
        for name in self._dotted:
            if name in row:
                set_path(row, name, row.pop(name))
        return row

    def is_annotation(self, cells: list[Any]) -> bool:
        """Whether a row is about the table. Indexed, it would count as a document and shift every IDF."""
        if cells[self.text_indexes[0]] or not self._id_indexes:
            return False
        label = fold("".join(str(cells[index]) for index in self._id_indexes))
        return (not label or label in _TOTAL_LABELS) and not any(cells[i] for i in self.text_indexes)


def _name_columns(header: Sequence[str], fields: FieldNames, path: str, line: int) -> list[str]:
    """One distinct name a column, in the declared spelling where there is one."""
    names = [cell.strip() or f"column_{number}" for number, cell in enumerate(header, 1)]
    for declared in fields.declared:
        matches = [index for index, name in enumerate(names) if name == declared] or [
            index for index, name in enumerate(names) if fold(name) == fold(declared) and name not in fields.declared
        ]
        if len(matches) > 1:
            reason = f"Columns {matches[0] + 1} and {matches[1] + 1} are both named {declared!r}. Rename one."
            raise UnreadableFileError(path, line, reason)
        if matches:
            names[matches[0]] = declared
    taken, seen = set(names), set()
    for index, name in enumerate(names):
        if name in seen:
            while names[index] in taken:
                names[index] += f"_{index + 1}"
            taken.add(names[index])
        seen.add(name)
    return names
