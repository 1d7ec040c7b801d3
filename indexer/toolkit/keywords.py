"""The words of a text with the highest TF × IDF."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby

from indexer import scoring
from indexer.analysis.analyzer import prepare
from indexer.generation import Generation
from indexer.toolkit.inputs import Sources, WordLists
from indexer.toolkit.lexicon import HAN, LONGEST_RUN, RUN, Lexicon, Text, Word, by_key, lexicon_of, pairs_of, spans_of
from indexer.toolkit.results import Keyword, Keywords


def keywords(generation: Generation, sources: Sources, k: int, name: str | None, lists: WordLists) -> list[Keywords]:
    name = name or generation.settings.scoring
    shape, rarity = scoring.formulas(name)
    lexicon, texts = lexicon_of(generation.analyzer, lists), sources.read(generation)
    readings = [_Reading(lexicon, text) for text in texts]
    terms = list(set[bytes]().union(*(reading.terms() for reading in readings)))
    counters = generation.counters(terms)
    frequencies = dict(zip(terms, counters.frequencies, strict=True))
    lengths = generation.analyzer.analyze([prepare(text) for text in texts]).lengths.tolist()

    answers = []
    for reading, length in zip(readings, lengths, strict=True):
        # A word of several terms has no counter. It is in no more documents than the rarest of them.
        words = [
            (written, n, min([frequencies[term] for term in lexicon.terms(key)]))
            for key, (written, n) in by_key(reading.settle(frequencies)).items()
            if key not in lexicon.stopped
        ]
        tf = {n: scoring.tf(shape, n, length, counters.average_length) for n in {n for _, n, _ in words}}
        idf = {df: scoring.idf(rarity, counters.documents, df) for df in {df for _, _, df in words}}
        ranked = sorted([(-tf[n] * idf[df], written, n, df) for written, n, df in words])
        best = [Keyword(written, tf[n] * idf[df], tf[n], idf[df], n, df) for _, written, n, df in ranked[:k]]
        answers.append(Keywords(best, counters.documents, name))
    for answer, doc_id in zip(answers, sources.ids, strict=False):
        answer.id = doc_id.decode()
    return answers


class _Reading:
    """A text's words, and the stretches of Han that hold no known word: the counters help to cut those."""

    def __init__(self, lexicon: Lexicon, source: str) -> None:
        self._lexicon, self._unsure = lexicon, list[Text]()
        if source.isascii() and not lexicon.dictionary:
            self._words = lexicon.count_spaced(source)
            return
        text = lexicon.text(source)
        rest, listed = lexicon.without_listed(text.folded)
        self._words = lexicon.count_spaced(RUN.sub(" ", rest), source)
        found = [Word(*text.part(start, end)) for start, end in listed]
        for run in RUN.finditer(rest):
            if run.lastgroup == HAN:
                found += self._cut(text.part(*run.span()))
            elif len(run[0]) <= LONGEST_RUN:
                found.append(Word(*text.part(*run.span())))
        self._words.update(found)

    def terms(self) -> set[bytes]:
        """Every term whose df is needed, however the unsure stretches are cut."""
        unsure = {term for folded, _ in self._unsure for term in (*folded, *pairs_of(folded))}
        return {term for key, _ in self._words for term in self._lexicon.terms(key)}.union(map(str.encode, unsure))

    def settle(self, frequencies: Mapping[bytes, int]) -> Counter[Word]:
        if not self._unsure:
            return self._words
        from indexer.toolkit import chinese

        found, here = list[Word](), Counter(pair for stretch in self._unsure for pair in pairs_of(stretch.folded))
        for stretch in self._unsure:
            support = [frequencies[pair.encode()] + here[pair] for pair in pairs_of(stretch.folded)]
            found += _words_among(stretch, spans_of(chinese.cut_by_support(stretch.folded, support)))
        return self._words + Counter(found)

    def _cut(self, run: Text) -> list[Word]:
        from indexer.toolkit import chinese

        sure: list[tuple[str, int, int]] = []
        pieces = spans_of(chinese.cut(chinese.readable(*run)))
        for known, group in groupby(pieces, lambda span: chinese.is_known(span[0])):
            spans = list(group)
            if known or spans[-1][2] - spans[0][1] < 3:
                sure += spans
            else:
                self._unsure.append(run.part(spans[0][1], spans[-1][2]))
        return _words_among(run, sure)


def _words_among(run: Text, pieces: Iterable[tuple[str, int, int]]) -> list[Word]:
    from indexer.toolkit.chinese import is_word

    folded, written = run
    return [Word(folded[a:b], written[a:b]) for piece, a, b in pieces if is_word(piece, alone=len(folded) == 1)]
