"""Near spellings: terms one or two edits away. An edit adds, drops or changes a letter, or swaps two neighbours."""

import unicodedata
from collections.abc import Iterator

import numpy as np

from indexer.analysis.analyzer import Analyzer
from indexer.mirror.view import View
from indexer.native.jit import U8, U64
from indexer.toolkit.weights import frequencies_of

_SHORTEST, _SHORTEST_FOR_TWO_EDITS, _LONGEST = 3, 6, 32
_ALPHABET_BLOCK = 128
_ACCENTED = {
    chr(point): unicodedata.normalize("NFD", chr(point))[0] for point in range(0xE0, 0x180) if chr(point).islower()
}


def near_terms(analyzer: Analyzer, view: View, word: str) -> Iterator[tuple[int, dict[str, int]]]:
    """The df of the live terms at one edit from a folded word, and then, if asked for, of those at two."""
    if _SHORTEST <= len(word) <= _LONGEST:
        yield 1, _live(view, list(set(analyzer.rewrite([each.encode() for each in _one_edit(word)]))))
    if _SHORTEST_FOR_TWO_EDITS <= len(word) <= _LONGEST:
        stem = b"".join(analyzer.rewrite([word.encode()])).decode() or word
        yield 2, _live(view, [term for term in _alike(view, stem) if _within(term.decode(), stem, 2)])


def _live(view: View, terms: list[bytes]) -> dict[str, int]:
    return {term.decode(): df for term, df in zip(terms, frequencies_of(view, terms).tolist(), strict=True) if df}


def _one_edit(word: str) -> set[str]:
    """New letters come from the word's own script, which its blocks of Unicode hold, or add an accent."""
    blocks = {ord(letter) // _ALPHABET_BLOCK * _ALPHABET_BLOCK for letter in word}
    nearby = {chr(point) for block in blocks for point in range(block, block + _ALPHABET_BLOCK)}
    letters = {*word, "'", *(each for each in nearby if each.isalnum() and each == each.casefold())}
    found = set()
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        found.update([head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]])
        found.update([head + letter + rest for rest in (tail, tail[1:]) for letter in letters])
        found.update([head + letter + tail[1:] for letter, plain in _ACCENTED.items() if plain == tail[:1]])
    return found


def _alike(view: View, word: str) -> set[bytes]:
    """Terms with the word's first two letters that are not ruled out by their size and their set of bytes."""
    encoded, found = word.encode(), set[bytes]()
    width = max(len(letter.encode()) for letter in word)
    ours = np.bitwise_or.reduce(_flags(np.frombuffer(encoded + b"\0", np.uint8)))
    for part in view.parts:
        terms, numbers = part.segment.tokens.terms, part.inverted.terms_with_prefix(word[:2].encode())
        sizes = terms.starts[numbers + 1] - terms.starts[numbers] - 1
        if len(numbers := numbers[abs(sizes - len(encoded)) <= 2 * width]):
            some = terms.take(numbers)
            theirs = np.bitwise_or.reduceat(_flags(some.data), some.starts[:-1])
            missing = np.maximum(np.bitwise_count(ours & ~theirs), np.bitwise_count(theirs & ~ours))
            found.update(some.take((missing <= 2 * width).nonzero()[0]).tolist())
    return found


def _flags(data: U8) -> U64:
    flags: U64 = np.left_shift(np.uint64(1), data & 63, dtype=np.uint64)
    return flags


def _within(one: str, other: str, edits: int) -> bool:
    if not edits or abs(len(one) - len(other)) > edits:
        return one == other
    at, shortest = 0, min(len(one), len(other))
    while at < shortest and one[at] == other[at]:
        at += 1
    if at == shortest:
        return True
    steps = [(1, 1), (1, 0), (0, 1), *([(2, 2)] if one[at : at + 2] == other[at : at + 2][::-1] else [])]
    return any(_within(one[at + ours :], other[at + theirs :], edits - 1) for ours, theirs in steps)
