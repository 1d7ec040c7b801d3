"""Print results. Whatever is passed in is text: nothing in it can style, move or reorder a terminal's content."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from indexer import logs

Style = Literal["bold", "dim", "match", "good", "bad"]
_CODES: dict[Style, str] = {"bold": "1", "dim": "2", "match": "1;33", "good": "32", "bad": "31"}
_GAP = "  "
_NARROWEST_LAST_COLUMN = 20

_log = logging.getLogger("indexer")
_progress_allowed = True


class Styled(NamedTuple):
    text: str
    style: Style | None


def is_colored() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def columns() -> int | None:
    """The terminal's width. Output that goes elsewhere is never wrapped or cut."""
    import shutil

    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def line(*parts: object) -> None:
    """One line of standard output, made of text, numbers and `Styled` pieces."""
    print("".join(map(_painted, parts)))


def note(text: str) -> None:
    """Say something beside the result, on standard error."""
    _log.info("%s", text)


def json(result: Any, *, one_line: bool = False) -> None:
    """One line, or indented in a terminal."""
    from indexer.results import as_json

    indent = 2 if sys.stdout.isatty() and not one_line else None
    is_utf8 = (sys.stdout.encoding or "utf-8").lower() in ("utf-8", "utf8")
    print(logs.printable_json(as_json(result), indent=indent, ascii_only=not is_utf8))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Numbers are formatted and set to the right. In a terminal, the last column wraps. Headers may be empty."""
    body = [list(row) for row in rows]
    numeric = [any(map(_is_number, column)) for column in zip(*body, strict=True)] or [False] * len(headers)
    grid = [[Styled(header, "dim") for header in headers]] * bool(headers) + [list(map(_cell, row)) for row in body]
    widths = [max(width(cell.text) for cell in column) for column in zip(*grid, strict=True)]
    for row in grid:
        parts: list[object] = [indent]
        for cell, room, right in zip(row, widths, numeric, strict=True):
            padding = " " * (room - width(cell.text))
            parts += [padding, cell, _GAP] if right else [cell, padding, _GAP]
        if numeric[-1] or not row[-1].text:
            while parts and not _cell(parts[-1]).text.strip():
                parts.pop()
            line(*parts)
        else:
            hanging(parts[:-3], [row[-1]])


def fields(values: Mapping[str, object], indent: str = "") -> None:
    """Names and values, one pair a line."""
    table((), [(Styled(name, "dim"), _cell(value)) for name, value in values.items()], indent)


def hanging(start: Sequence[object], pieces: Sequence[Styled]) -> None:
    """Print `start` and then the pieces, which in a terminal wrap under their own beginning."""
    margin = sum(width(_cell(part).text) for part in start)
    pieces = [_cell(piece) for piece in pieces]
    text, room = "".join(piece.text for piece in pieces), (columns() or 0) - margin
    cuts = [0, *(_breaks(text, room) if room >= _NARROWEST_LAST_COLUMN else ()), len(text)]
    for number in range(len(cuts) - 1):
        shown, at = [], 0
        for piece in pieces:
            low, high = (max(cut - at, 0) for cut in (cuts[number], len(text[: cuts[number + 1]].rstrip())))
            shown.append(Styled(piece.text[low:high], piece.style))
            at += len(piece.text)
        line(*([" " * margin] if number else start), *shown)


def _breaks(text: str, room: int) -> Iterator[int]:
    """Where lines start: after a space or between wide characters if there is such a place, else anywhere."""
    start = chance = used = 0
    for at, character in enumerate(text):
        cells = width(character)
        if at and character != " " and (text[at - 1] == " " or (cells == 2 and character.isalnum())):
            chance = at
        if used + cells > room and character != " ":
            start = chance if chance > start else at
            used = width(text[start:at])
            yield start
        used += cells


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(byte_count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if byte_count < 1000:
            return f"{byte_count:.{0 if unit == 'B' else 1}f} {unit}"
        byte_count /= 1000
    return f"{byte_count:,.1f} TB"


def allow_progress(allowed: bool) -> None:
    global _progress_allowed
    _progress_allowed = allowed


@contextmanager
def progress(label: str) -> Iterator[Callable[..., None]]:
    """Yields `update(done=None, total=None, text=None)`. A bar shows on standard error if that is a terminal."""
    if not (_progress_allowed and sys.stderr.isatty()):
        yield lambda done=None, total=None, text=None: None
        return
    from rich import progress as bars
    from rich.console import Console

    parts = [
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(24),
        bars.TaskProgressColumn(),
        bars.TextColumn("{task.fields[text]}", markup=False),
        bars.TimeElapsedColumn(),
    ]
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    with bars.Progress(*parts, console=console, transient=True, redirect_stdout=False, refresh_per_second=5) as bar:
        task = bar.add_task(logs.printable(label), total=None, text="")

        def update(done: int | None = None, total: int | None = None, text: str | None = None) -> None:
            words: dict[str, Any] = {} if text is None else {"text": logs.printable(text)}
            bar.update(task, completed=done, total=total, **words)

        yield update


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _cell(value: object) -> Styled:
    if isinstance(value, Styled):
        return Styled(logs.printable(value.text), value.style)
    if isinstance(value, bool):
        return Styled("yes" if value else "no", None)
    if isinstance(value, int):
        return Styled(f"{value:,}", None)
    if isinstance(value, float):
        return Styled(f"{value:.2e}" if 0 < abs(value) < 1e-4 else f"{value:,.6f}", None)
    return Styled("-" if value is None else logs.printable(str(value)), None)


def _painted(part: object) -> str:
    text, style = _cell(part)
    return f"\x1b[{_CODES[style]}m{text}\x1b[0m" if text and style and is_colored() else text
