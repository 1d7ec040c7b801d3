"""The analyzer of one index: normalization, the Han fold, tokenization, stop words and stemming."""

import threading
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from indexer import limits
from indexer.analysis.characters import CharacterTable, is_normal_enough, is_unspaced, normalize
from indexer.analysis.tokenizer import (
    END_OF_DOCUMENT,
    LABEL,
    LABEL_PREFIX,
    OUTPUT_BYTES_PER_BYTE,
    TEXT,
    tokenize,
)
from indexer.analysis.tokens import Tokens
from indexer.errors import LimitError, UsageError
from indexer.native.jit import I64, U8
from indexer.native.strings import Strings, starts_of

# Part of the stored format: an index names this list and does not hold a copy.
ENGLISH_STOP_WORDS = (
    "a an and are as at be been but by for from had has have he her his i if in into is it its of on or our "
    "she so than that the their them then there these they this those to was we were which will with you your"
)
_FIELD_BOUNDARY = LABEL + TEXT
_UNWANTED = np.empty(0, np.int64)


class Span(NamedTuple):
    """A term, and the characters of the original text that it came from."""

    term: str
    start: int
    end: int


def prepare(text: str) -> bytes:
    """One text as the tokenizer reads it. It lowers ASCII and folds Han characters itself."""
    return text.encode() if text.isascii() or is_normal_enough(text) else _normalized(text)


def _normalized(text: str) -> bytes:
    return normalize(text).encode(errors="replace")


def prepare_document(texts: Iterable[str], tags: Iterable[bytes] = ()) -> bytes:
    """Texts that no phrase may span, followed by the terms that `tag_term` made."""
    return LABEL.join([_FIELD_BOUNDARY.join(map(prepare, texts)), *(tag[1:] for tag in tags)])


def tag_term(field_number: int, value: str) -> bytes:
    text = unicodedata.normalize("NFC", f"{field_number}={value}").replace("\0", "\ufffd")
    return LABEL_PREFIX + text.encode(errors="replace")


class Analyzer:
    def __init__(self, han_fold: str, stem: str | None = None, stop_words: Sequence[str] = ()) -> None:
        self._characters = CharacterTable(han_fold)
        self._language = stem
        self._per_thread = threading.local()
        self._stop_words: frozenset[bytes] = frozenset()
        if stop_words:
            listed = " ".join(ENGLISH_STOP_WORDS if word == "@english" else word for word in stop_words)
            self._stop_words = frozenset(self.raw_terms(listed))
        if any(is_unspaced(word.decode()) for word in self._stop_words):
            raise UsageError(
                "Chinese is indexed by character, so it has no stop words. "
                "To keep a word out of keywords, give it to their own stop list."
            )
        self._rewrites = bool(stem or stop_words)

    def fold(self, text: str) -> str:
        """The text as it is indexed, before it is cut into terms."""
        return self.fold_normalized(normalize(text))

    def fold_normalized(self, text: str) -> str:
        return text.translate(self._characters.fold)

    def raw_terms(self, text: str, as_query: bool = False) -> list[bytes]:
        """Terms before stop words and stemming."""
        if len(text) > limits.DOCUMENT_BYTES:
            raise LimitError(f"A text may have {limits.DOCUMENT_BYTES:,} characters. Split it.")
        if text.isascii() and text.replace(" ", "").isalpha():  # as most queries are, which then need no kernel
            return text.lower().encode().split()
        return self._terms_of(prepare(text), as_query)

    def terms(self, text: str, as_query: bool = False) -> list[bytes]:
        return self.rewrite(self.raw_terms(text, as_query))

    def rewrite(self, raw_terms: list[bytes]) -> list[bytes]:
        """Drop stop words and stem the rest."""
        return list(filter(None, self._stems(raw_terms))) if self._rewrites else raw_terms

    def spans(self, text: str) -> list[Span]:
        """The indexed terms of a text, each with its place in the text as written."""
        source, origins, ends = _prepare_with_origins(text)
        spans = np.empty(2 * len(source) + 2, np.int64)
        terms = self._terms_of(source, False, spans)
        firsts, lasts = origins[spans[: 2 * len(terms) : 2]], ends[spans[1 : 2 * len(terms) : 2] - 1]
        found = zip(self._stems(terms), firsts.tolist(), lasts.tolist(), strict=True)
        return [Span(term.decode(), start, end) for term, start, end in found if term]

    def spellings(self, text: str) -> dict[bytes, str]:
        """How a text writes those of its terms that the Han fold may have changed."""
        spans = () if text.isascii() else self.spans(text)
        return {
            term.encode(): text[start:end]
            for term, start, end in spans
            if is_unspaced(term) and end - start == len(term)
        }

    def analyze(self, documents: Sequence[bytes]) -> Tokens:
        """Analyze what `prepare` or `prepare_document` returned for each document, in one pass."""
        source = END_OF_DOCUMENT.join([*documents, b""])
        starts, table = np.empty(len(source) + 1, np.int64), np.empty(2 * len(documents), np.int64)
        data = self._tokenize(source, False, starts, table, _UNWANTED)
        terms, stream = Strings(data, starts[: (table[-2] if documents else 0) + 1]).distinct()
        tokens = Tokens(terms, stream, np.concatenate(([0], table[::2])), table[1::2].copy())
        return self._rewrite_all(tokens) if self._rewrites else tokens

    def _terms_of(self, text: bytes, as_query: bool, spans: I64 = _UNWANTED) -> list[bytes]:
        return self._tokenize(text + END_OF_DOCUMENT, as_query, _UNWANTED, _UNWANTED, spans).tobytes().split(b"\0")[:-1]

    def _tokenize(self, source: bytes, as_query: bool, starts: I64, table: I64, spans: I64) -> U8:
        data = np.empty(OUTPUT_BYTES_PER_BYTE * len(source), np.uint8)
        while (size := tokenize(source, self._characters.entries, as_query, data, starts, table, spans)) < 0:
            self._characters.learn(source)
        return data[:size]

    def _stems(self, terms: list[bytes]) -> list[bytes]:
        """Each term's stem, or nothing for a stop word."""
        stems = terms
        if self._language is not None:
            if not hasattr(self._per_thread, "stemmer"):  # a stemmer must not be shared between threads
                import Stemmer

                self._per_thread.stemmer = Stemmer.Stemmer(self._language, 0)
            stems = self._per_thread.stemmer.stemWords(terms)
        return [
            b"" if term in self._stop_words else term if term.startswith(LABEL_PREFIX) else stem or term
            for term, stem in zip(terms, stems, strict=True)
        ]

    def _rewrite_all(self, tokens: Tokens) -> Tokens:
        # The empty string goes first, so that number 0 stands for every stop word.
        terms, numbers = Strings.of([b"", *self._stems(tokens.terms.tolist())]).distinct()
        stream = numbers[1:].take(tokens.stream)
        kept = stream != 0
        starts = starts_of(kept)[tokens.starts]
        lengths = tokens.lengths - np.diff(tokens.starts - starts)
        return Tokens(terms.take(np.arange(1, len(terms))), stream[kept] - np.uint32(1), starts, lengths)


def _prepare_with_origins(text: str) -> tuple[bytes, I64, I64]:
    """`_normalized(text)`, and for each of its bytes where the characters behind it begin and end in `text`."""
    source = _normalized(text)
    if text.isascii():
        places = np.arange(len(text) + 1)
        return source, places[:-1], places[1:]
    pieces = {character: _normalized(character) for character in set(text)}
    sizes, starts = [len(pieces[character]) for character in text], list(range(len(text)))
    if b"".join([pieces[character] for character in text]) != source:
        sizes, starts = _composing_clusters(text)
    return source, np.repeat(starts, sizes), np.repeat([*starts[1:], len(text)], sizes)


def _composing_clusters(text: str) -> tuple[list[int], list[int]]:
    """Cut the text wherever normalization does not reach across. Returns prepared sizes and starts."""
    starts = [0]
    for i in range(1, len(text)):
        if not unicodedata.combining(unicodedata.normalize("NFKD", text[i])[0]):
            cluster = text[starts[-1] : i]
            if _normalized(cluster) + _normalized(text[i]) == _normalized(cluster + text[i]):
                starts.append(i)
    ends = [*starts[1:], len(text)]
    return [len(_normalized(text[start:end])) for start, end in zip(starts, ends, strict=True)], starts
