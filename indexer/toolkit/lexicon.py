"""Words as a person reads them, beside the terms that they are indexed by.

A word's *key* is what makes two spellings one word: its stem, or its folded characters.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from indexer.analysis.analyzer import ENGLISH_STOP_WORDS, Analyzer
from indexer.analysis.characters import DIGIT, LETTER, character_class, is_unspaced, normalize
from indexer.toolkit.inputs import WordLists

HAN = "han"
# A run of one unspaced script. Only Han has a segmenter; elsewhere the run is the word.
RUN = re.compile(
    f"(?P<{HAN}>[\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]+)"
    "|[\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff]+|[\u3041-\u3096\u309d-\u309f]+|[\uac00-\ud7a3]+"
    "|[\u0e01-\u0e3a\u0e40-\u0e4e]+|[\u0e81-\u0edf]+|[\u1000-\u1049\u1050-\u109d]+|[\u1780-\u17d3]+"
)
LONGEST_RUN = 32
_CASED_WORD = re.compile(r"\w+")


class Word(NamedTuple):
    key: str
    written: str


class Text(NamedTuple):
    """A normalized text. The two forms line up character by character."""

    folded: str
    written: str

    def part(self, start: int, end: int) -> "Text":
        return Text(self.folded[start:end], self.written[start:end])


class Lexicon:
    """One analyzer with one caller's word lists. It never changes, so calls and threads may share it."""

    def __init__(self, analyzer: Analyzer, lists: WordLists) -> None:
        self.analyzer = analyzer
        entries = {analyzer.fold(entry).strip() for entry in lists.dictionary}
        self.dictionary = {entry for entry in entries if self._can_be_cut(entry)}
        sizes: dict[str, set[int]] = {}
        for entry in self.dictionary:
            sizes.setdefault(entry[0], set()).add(len(entry))
        self._sizes = {first: sorted(found, reverse=True) for first, found in sizes.items()}
        listed = [ENGLISH_STOP_WORDS.split() if word == "@english" else [word] for word in lists.stop_words]
        self.stopped = frozenset(self._key(word) for words in listed for word in words)

    def text(self, text: str) -> Text:
        written = normalize(text)
        return Text(self.analyzer.fold_normalized(written), written)

    def terms(self, key: str) -> list[bytes]:
        """The terms that every document with the word holds."""
        if key in self.dictionary:
            return self.analyzer.terms(key, as_query=True)
        if len(key) <= 2 or not is_unspaced(key):
            return [key.encode()]
        return [pair.encode() for pair in pairs_of(key)]

    def count_spaced(self, text: str, source: str = "") -> Counter[Word]:
        """The words of scripts that have spaces, in lower case. `source` restores what case folding changed (ß)."""
        lowered = {}
        if not source.isascii() and (lower := source.lower()) != source.casefold():
            lowered = {word.casefold(): word for word in _CASED_WORD.findall(lower)}
        words = Counter[Word]()
        for term, count in Counter(self.analyzer.raw_terms(text)).items():
            written = term.decode()
            if (written.isascii() or not is_unspaced(written)) and (stem := self.analyzer.rewrite([term])):
                words[Word(stem[0].decode(), lowered.get(written, written))] = count
        return words

    def without_listed(self, folded: str) -> tuple[str, list[tuple[int, int]]]:
        """The text with spaces in place of the dictionary's words, and their spans. Leftmost and longest win."""
        spans, kept, done = [], list[str](), 0
        for start, character in enumerate(folded if self.dictionary else ""):
            for size in self._sizes.get(character, ()) if start >= done else ():
                end = start + size
                if end <= len(folded) and folded[start:end] in self.dictionary and _is_apart(folded, start, end):
                    spans.append((start, end))
                    kept += folded[done:start], " " * size
                    done = end
                    break
        return "".join([*kept, folded[done:]]), spans

    def _can_be_cut(self, entry: str) -> bool:
        """A single spaced word needs no dictionary, and one with no terms can have no df."""
        return bool(RUN.search(entry)) or len(self.analyzer.terms(entry)) > 1

    def _key(self, word: str) -> str:
        folded = self.analyzer.fold(word).strip()
        terms = [] if RUN.search(folded) else self.analyzer.terms(folded)
        return terms[0].decode() if len(terms) == 1 else folded


@lru_cache(maxsize=8)
def lexicon_of(analyzer: Analyzer, lists: WordLists) -> Lexicon:
    """A stream passes the same long lists with every batch."""
    return Lexicon(analyzer, lists)


def by_key(words: Counter[Word]) -> dict[str, tuple[str, int]]:
    """For each key, its commonest spelling (of those, the first in order) and the count of all its spellings."""
    merged: dict[str, tuple[str, int]] = {}
    for negated, written, key in sorted([(-count, written, key) for (key, written), count in words.items()]):
        spelling, count = merged.get(key, (written, 0))
        merged[key] = spelling, count - negated
    return merged


def pairs_of(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def spans_of(pieces: Iterable[str], start: int = 0) -> Iterator[tuple[str, int, int]]:
    for piece in pieces:
        yield piece, start, start + len(piece)
        start += len(piece)


def _is_apart(text: str, start: int, end: int) -> bool:
    """Whether neither end of a span is inside a spaced word."""
    return not any(
        0 < edge < len(text) and all(character_class(each) in (LETTER, DIGIT) for each in text[edge - 1 : edge + 1])
        for edge in (start, end)
    )
