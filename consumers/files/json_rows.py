"""JSON Lines, JSON arrays and pretty-printed objects. The content decides which, not the file's name."""

from collections.abc import Iterator

import orjson

from consumers.files.json_split import split_records
from consumers.files.rows import (
    MAX_DEPTH,
    BadRow,
    FileEvent,
    Row,
    is_oversize,
    oversize_row,
    to_bytes,
)
from consumers.files.streams import TextFile, is_undecodable
from consumers.formats.diagnosis import not_an_object
from indexer.write.paths import nests_deeper

_TOO_DEEP = f"The record is nested more than {MAX_DEPTH} levels deep. Flatten it."
# One undecodable record is damage. A run of them, or one at the very start, is the wrong encoding.
_MAX_UNDECODABLE_RUN = 10


def read_json(file: TextFile) -> Iterator[Row]:
    line, first = _next_filled_line(file)
    if "\0" in first:  # UTF-16 without a byte-order mark
        raise file.wrong_encoding(line)
    start = first
    is_lines = first.lstrip().startswith("{") and first.rstrip().endswith("}")
    if not is_lines:
        distance, second = _next_filled_line(file)
        start += "\n" * (distance - 1) + second
        is_lines = not _spans_lines(first, second)
    records = enumerate(file.lines(start), line) if is_lines else split_records(file, start, line)
    return _parse_records(records, file)


def _next_filled_line(file: TextFile) -> tuple[int, str]:
    """The start of the next line that is not blank, and how many lines on it is."""
    distance = 1
    while (text := file.read_line_start()).isspace():
        distance += text.endswith("\n")
    return distance, text


def _spans_lines(first: str, second: str) -> bool:
    """Tell an array or a pretty-printed object from JSON Lines whose first line is bad or very long."""
    is_cut, first = not first.endswith("\n"), first.strip()  # If it is cut, `second` is the same line.
    if first.startswith("["):
        return is_cut or first == "[" or first.endswith(",") or not second.startswith("{")
    return not is_cut and first.startswith("{") and second.lstrip().startswith(('"', "}", ","))


def _parse_records(records: Iterator[tuple[int, str]], file: TextFile) -> Iterator[Row]:
    path, loads = file.label, orjson.loads
    undecodable_run, is_first = 0, True
    for line, text in records:
        # Nesting costs two characters a level, so a short record is within both limits.
        is_long = len(text) > 2 * MAX_DEPTH
        if is_long and is_oversize(text):
            yield oversize_row(text, path, line)
            continue
        try:
            value = loads(text)
        except orjson.JSONDecodeError as error:
            if is_undecodable(text):
                undecodable_run += 1
                if is_first or undecodable_run == _MAX_UNDECODABLE_RUN:
                    raise file.wrong_encoding(line) from None
                yield _bad_row(text, path, line, file.encoding_advice)
            elif text.startswith("\ufeff"):  # files joined with `cat` keep their byte-order marks
                yield from _parse_records(iter([(line, text.lstrip("\ufeff"))]), file)
            elif text.strip():
                yield _bad_row(text, path, line, _syntax_reason(error, text))
            is_first = False
            continue
        undecodable_run, is_first = 0, False
        if type(value) is not dict:
            yield _bad_row(text, path, line, not_an_object(value))
        elif is_long and text.count("{") + text.count("[") > MAX_DEPTH and nests_deeper(value, MAX_DEPTH):
            yield _bad_row(text, path, line, _TOO_DEEP)
        else:
            yield FileEvent(value, None, False, None, (), None, None, path, line)


def _bad_row(text: str, path: str, line: int, reason: str) -> BadRow:
    return BadRow(to_bytes(text.removesuffix("\n")), path, line, reason)


def _syntax_reason(error: orjson.JSONDecodeError, text: str) -> str:
    if "depth" in error.msg or "recursion" in error.msg:
        return _TOO_DEEP
    return (
        f"The record is not valid JSON: {error.msg} at character {error.pos + 1} "
        f"({text[error.pos : error.pos + 12].rstrip()!r}). Correct it, or pass --format if it is not JSON."
    )
