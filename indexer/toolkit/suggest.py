"""Completions of the last typed word, by live df."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from indexer import limits
from indexer.analysis.characters import is_unspaced
from indexer.generation import Generation
from indexer.mirror.view import View
from indexer.toolkit.contexts import Context, contexts_of, words_around
from indexer.toolkit.holders import Reader, holders
from indexer.toolkit.inputs import WordLists
from indexer.toolkit.lexicon import HAN, RUN, Lexicon, Text, Word, by_key, lexicon_of, spans_of
from indexer.toolkit.near import near_terms
from indexer.toolkit.prefixes import commonest
from indexer.toolkit.results import Suggestion, Suggestions
from indexer.toolkit.weights import frequencies_of

_UNSPACED_SAMPLE, _PLACES_PER_DOCUMENT = 100, 4
_LONGEST_HAN_PREFIX = 16
# A stem shorter than the prefix is offered only if a sample shows a form of it that fits. Such forms are rarer.
_SHORT_STEM_SAMPLE = 64
# These end a term by themselves, but may be the middle of one that is still being typed: don't, 3.14, c++.
_JOINERS = ("'", ".", "+")


class _Found(NamedTuple):
    written: str
    df: int
    edits: int = 0


def suggest(generation: Generation, typed: str, k: int, lists: WordLists) -> Suggestions:
    state, lexicon = generation.mirror.snapshot(), lexicon_of(generation.analyzer, lists)
    text, terms = lexicon.text(typed), generation.analyzer.raw_terms(typed)
    if not (k and terms and state.documents):
        return Suggestions([], state.documents)
    completer, last = _Completer(generation, lexicon, state.view, k), terms[-1].decode()
    end = text.folded.rindex(last) + len(last)
    if is_unspaced(last):
        start, found = completer.unspaced(text.part(0, end))
    else:
        start = end - len(last)
        found = completer.spaced(text.folded[start:]) if text.folded[end:] in _JOINERS else []
        found = found or completer.spaced(last) or completer.near(last)
    head = typed[:start] if len(typed) == len(text.written) else text.written[:start]
    return Suggestions([Suggestion(word, df, head + word, edits) for word, df, edits in found], state.documents)


class _Completer:
    def __init__(self, generation: Generation, lexicon: Lexicon, view: View, k: int) -> None:
        self._lexicon, self._view, self._k = lexicon, view, k
        self._reader = Reader(generation, lexicon, view)
        self._stemmed = generation.settings.stem is not None

    def spaced(self, prefix: str) -> list[_Found]:
        # On a stemmed index a few stems turn out to have no form with the prefix.
        stopped = sum(word.startswith(prefix) for word in self._lexicon.stopped)
        frequencies = commonest(self._view, prefix.encode(), self._k * (1 + self._stemmed) + stopped)
        if self._stemmed:  # "runn" completes to "running", which is indexed as "run"
            starts = [prefix[:end].encode() for end in range(1, min(len(prefix), limits.WORD_CHARACTERS) + 1)]
            stems = list({*starts, *self._lexicon.analyzer.rewrite([*starts, *(s + b"e" for s in starts[-4:])])})
            stems = [stem for stem in stems if len(stem) > 1]
            frequencies.update(zip(map(bytes.decode, stems), frequencies_of(self._view, stems).tolist(), strict=True))
        return list(islice(self._spelled(frequencies, prefix), self._k))

    def near(self, word: str) -> list[_Found]:
        """A word that documents hold, or that the index leaves out on purpose, is not misspelt."""
        terms = self._lexicon.analyzer.rewrite([word.encode()])
        if terms and not self._view.locate(terms)[1][0]:
            for edits, frequencies in near_terms(self._lexicon.analyzer, self._view, word):
                if found := list(islice(self._spelled(frequencies, ""), self._k)):
                    return [each._replace(edits=edits) for each in found]
        return []

    def unspaced(self, text: Text) -> tuple[int, list[_Found]]:
        """Where the last word begins is not known, so the longest ending that has completions is taken."""
        for start in _word_starts(text):
            if found := self._starting_with(text.folded[start:]):
                return start, found
        return 0, []

    def _starting_with(self, prefix: str) -> list[_Found]:
        texts, groups = self._reader.texts(prefix, _UNSPACED_SAMPLE), dict[str, list[Context]]()
        for context in contexts_of(self._lexicon, texts, prefix, _PLACES_PER_DOCUMENT):
            groups.setdefault("", []).append(context)
            if following := context.text.folded[context.end : context.end + 1]:
                groups.setdefault(following, []).append(context._replace(end=context.end + 1))
        votes = Counter[Word]()
        for contexts in groups.values():
            votes |= words_around(contexts)
        words = {
            key: written
            for key, (written, _) in by_key(votes).items()
            if key.startswith(prefix) and key not in self._lexicon.stopped
        }
        found = [_Found(written, holders(self._lexicon, self._view, key).documents) for key, written in words.items()]
        return sorted((each for each in found if each.df), key=lambda each: (-each.df, each.written))[: self._k]

    def _spelled(self, frequencies: dict[str, int], prefix: str) -> Iterator[_Found]:
        for key, df in sorted(frequencies.items(), key=lambda item: (-item[1], item[0])):
            if df and key not in self._lexicon.stopped:
                if key.startswith(prefix):
                    written = self._reader.spelling(key, prefix)
                else:
                    written = self._reader.spelling(key, prefix, _SHORT_STEM_SAMPLE)
                if written:
                    yield _Found(written, df)


def _word_starts(text: Text) -> Iterable[int]:
    """Where the word at the end of a text may begin, earliest first."""
    run = next((run for run in RUN.finditer(text.folded) if run.end() == len(text.folded)), None)
    if run is None or run.lastgroup != HAN:
        return [run.start()] if run else []
    from indexer.toolkit import chinese

    pieces = chinese.cut_known(chinese.readable(*text.part(*run.span())))
    starts = [run.start(), *(end for piece, _, end in spans_of(pieces, run.start()) if chinese.ends_a_word(piece))]
    return [start for start in starts if 0 < run.end() - start <= _LONGEST_HAN_PREFIX]
