"""Cut JSON text of any length into records: the items of top-level arrays, and top-level objects."""

import json
import re
from collections.abc import Iterator

from consumers.files.rows import MAX_DEPTH, MAX_RECORD_BYTES, UnreadableFileError
from consumers.files.streams import TextFile

_RECORD_START = re.compile(r"[^\s,\ufeff]")
_STRUCTURE = re.compile(r'["\[\]{},\n]')
_NESTED_STRUCTURE = re.compile(r'["\[\]{}]')
_STRING_END = re.compile(r'["\\]')
# Past this depth, finding the record's end is not worth the time that it takes.
_MAX_SKIPPED_DEPTH = 10_000
_raw_decode = json.JSONDecoder().raw_decode


def split_records(file: TextFile, start: str, line: int) -> Iterator[tuple[int, str]]:
    """Each record's first line and text, unvalidated. `start` was already read, beginning on `line`."""
    cursor = _Cursor(file, start, line)
    in_array = False
    while char := cursor.skip_to_record():
        if char == ("]" if in_array else "["):
            in_array = not in_array
            cursor.offset += 1
        else:
            yield cursor.line, cursor.take_record()
    if in_array:
        reason = "The file ends before its JSON array is closed. Get a whole copy of the file."
        raise UnreadableFileError(file.label, cursor.line, reason)


class _Cursor:
    """A place in the file. Only one chunk, and at most one size limit of a record, is held at a time."""

    def __init__(self, file: TextFile, chunk: str, line: int) -> None:
        self._file, self._chunk, self.line, self.offset = file, chunk, line, 0

    def skip_to_record(self) -> str:
        """Move to the next character that is no space or comma and return it, or "" at the end."""
        while self._chunk:
            if match := _RECORD_START.search(self._chunk, self.offset):
                self._advance(match.start())
                return match.group()
            self._next_chunk()
        return ""

    def take_record(self) -> str:
        """The value at the cursor. One past the size limit is cut short, though still past the limit."""
        start = self.offset
        if self._chunk[start] == "{":
            try:
                self._advance(_raw_decode(self._chunk, start)[1])
                return self._chunk[start : self.offset]
            except (ValueError, RecursionError):
                pass  # It is malformed, or it goes on in the next chunk.
        first_line, parts, size = self.line, [], 0
        scanner = _Scanner(self._chunk[start])
        end = scanner.find_end(self._chunk, start + 1)
        while True:
            if size <= MAX_RECORD_BYTES:
                parts.append(self._chunk[self.offset : end])
                size += len(parts[-1])
            if scanner.depth > _MAX_SKIPPED_DEPTH:
                reason = f"The record is nested more than {MAX_DEPTH} levels deep. Flatten or remove it."
                raise UnreadableFileError(self._file.label, first_line, reason)
            if end is not None:
                self._advance(end)
                return "".join(parts)
            self._next_chunk()
            if not self._chunk:
                reason = "The JSON record that starts here never ends. Look for a missing quote or bracket."
                raise UnreadableFileError(self._file.label, first_line, reason)
            end = scanner.find_end(self._chunk, 0)

    def _advance(self, offset: int) -> None:
        self.line += self._chunk.count("\n", self.offset, offset)
        self.offset = offset

    def _next_chunk(self) -> None:
        self._advance(len(self._chunk))
        self._chunk, self.offset = self._file.read(), 0


class _Scanner:
    """Finds a value's end from its quotes and brackets alone, so it also passes over a malformed one."""

    def __init__(self, first_char: str) -> None:
        self.depth = int(first_char in "[{")
        self._in_string = first_char == '"'
        self._carry = 0  # 1 when the last chunk ended on a backslash

    def find_end(self, chunk: str, offset: int) -> int | None:
        offset += self._carry
        while match := self._pattern().search(chunk, offset):
            char, offset = match.group(), match.end()
            if char == "\\":
                offset += 1
            elif char == '"':
                self._in_string = not self._in_string
            elif char in "[{":
                self.depth += 1
            elif self.depth == 0:
                return match.start()
            else:
                self.depth -= 1
                if self.depth == 0:
                    return offset
        self._carry = int(offset > len(chunk))
        return None

    def _pattern(self) -> re.Pattern[str]:
        if self._in_string:
            return _STRING_END
        return _NESTED_STRUCTURE if self.depth else _STRUCTURE
