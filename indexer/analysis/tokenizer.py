"""The one tokenizer: normalized UTF-8 in, NUL-terminated terms out."""

from __future__ import annotations

from indexer.analysis.characters import CLASS_SHIFT, DIGIT, LETTER, SEPARATOR, UNKNOWN, UNSPACED
from indexer.native.jit import U32, OutI64, OutU8, helper, kernel
from indexer.native.memory import Pointer, address, u8_at, u32_at

# Markers in the input. UTF-8 never holds these bytes, so no text can imitate them.
END_OF_DOCUMENT = b"\xff"
LABEL = b"\xfe"
"""Begins a term that is copied as it is, up to the next marker, and that does not count in the length."""
TEXT = b"\xfd"
"""Ends a label; text follows."""
LABEL_PREFIX = b"\x01"
"""The first byte of a label's term, and of no word's."""

# A three-byte character may fold to four bytes, and then yields a unigram (5) and a bigram (9).
OUTPUT_BYTES_PER_BYTE = 5
_FIRST_MARKER, _LABEL, _END = TEXT[0], LABEL[0], END_OF_DOCUMENT[0]
_LABEL_PREFIX = LABEL_PREFIX[0]
_POINT_MASK = (1 << CLASS_SHIFT) - 1
_APOSTROPHE, _DOT, _PLUS, _SHARP, _A = b"'.+#a"
_CASE_BIT = 0x20


@helper
def _read(text: Pointer, at: int, table: Pointer) -> tuple[int, int, int]:
    """The class and indexed code point of the character at `at`, and where the next one begins."""
    lead = text[at] + 0
    if lead < 0x80:
        return table[lead] >> CLASS_SHIFT, table[lead] & _POINT_MASK, at + 1
    if lead >= _FIRST_MARKER:
        return SEPARATOR, 0, at + 1
    width = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    point = lead & (0x7F >> width)
    for i in range(1, width):
        point = point << 6 | text[at + i] & 0x3F
    return table[point] >> CLASS_SHIFT, table[point] & _POINT_MASK, at + width


@helper
def _write(out: Pointer, size: int, point: int) -> int:
    if point < 0x80:
        out[size] = point
        return size + 1
    width = 2 if point < 0x800 else 3 if point < 0x10000 else 4
    out[size] = (0xF00 >> width) & 0xFF | point >> 6 * (width - 1)
    for i in range(1, width):
        out[size + i] = 0x80 | (point >> 6 * (width - 1 - i)) & 0x3F
    return size + width


@helper
def _copy_word(text: Pointer, at: int, table: Pointer, out: Pointer, size: int) -> tuple[int, int]:
    """Copy the word at `at`. Returns where it ends in the text and in the output."""
    start, previous = at, SEPARATOR
    while True:
        while (text[at] | _CASE_BIT) - _A & 0xFF < 26:  # the commonest case, without the table
            out[size] = text[at] | _CASE_BIT
            at, size, previous = at + 1, size + 1, LETTER
        kind, point, after = _read(text, at, table)
        if kind != LETTER and kind != DIGIT:
            joins = (point == _APOSTROPHE and previous == LETTER) or (point == _DOT and previous == DIGIT)
            if not joins or _read(text, after, table)[0] != previous:
                break
        size = _write(out, size, point)
        at, previous = after, kind
    if at == start + 1 and previous == LETTER:  # c++ and c#, but neither count++ nor a#b
        if point == _PLUS and text[after] == _PLUS:
            return at + 2, _write(out, _write(out, size, _PLUS), _PLUS)
        if point == _SHARP and _read(text, after, table)[0] != LETTER:
            return at + 1, _write(out, size, _SHARP)
    return at, size


@helper
def _close(out: Pointer, size: int, count: int, starts: OutI64, spans: OutI64, begin: int, end: int) -> int:
    out[size] = 0
    if len(starts):
        starts[count + 1] = size + 1
    if len(spans):
        spans[2 * count], spans[2 * count + 1] = begin, end
    return size + 1


@kernel
def tokenize(
    source: bytes,
    characters: U32,
    as_query: bool,
    terms: OutU8,
    starts: OutI64,
    documents: OutI64,
    spans: OutI64,
) -> int:
    """Return the bytes of the terms written, or -1 if `characters` lacks one of the text's.

    `source` is valid UTF-8 apart from markers, and ends with END_OF_DOCUMENT. `terms` has room for
    OUTPUT_BYTES_PER_BYTE bytes a source byte. Each other output may be empty, and is then left out. `starts` has
    room for one entry a byte, and `spans` for two: where each term begins and ends in `source`. `documents` gets
    two entries a document: the number of terms up to its end, and its length.
    """
    text, table = u8_at(address(source)), u32_at(address(characters))
    out, at = u8_at(address(terms)), 0
    size = count = length = document = 0
    if len(starts):
        starts[0] = 0
    run_end = -1
    while at < len(source):
        kind, point, after = _read(text, at, table)
        if kind == LETTER or kind == DIGIT:
            after, size = _copy_word(text, at, table, out, size)
            size = _close(out, size, count, starts, spans, at, after)
            count, length = count + 1, length + 1
        elif kind == UNSPACED:
            next_kind, next_point, beyond = _read(text, after, table)
            if not as_query or (next_kind != UNSPACED and run_end != at):
                size = _close(out, _write(out, size, point), count, starts, spans, at, after)
                count += 1
            if next_kind == UNSPACED:
                size = _write(out, _write(out, size, point), next_point)
                size = _close(out, size, count, starts, spans, at, beyond)
                count += 1
            length, run_end = length + 1, after
        elif kind == UNKNOWN:
            return -1
        elif text[at] == _END and len(documents):
            documents[2 * document], documents[2 * document + 1] = count, length
            document, length = document + 1, 0
        elif text[at] == _LABEL:
            size = _write(out, size, _LABEL_PREFIX)
            while text[after] < _FIRST_MARKER:
                out[size] = text[after]
                size, after = size + 1, after + 1
            size = _close(out, size, count, starts, spans, at, after)
            count += 1
        at = after
    return size
