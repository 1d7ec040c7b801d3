"""The words whose share of documents rose most in a window of time."""

from bisect import insort
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from indexer import times
from indexer.analysis.characters import is_unspaced
from indexer.errors import UsageError
from indexer.generation import Generation
from indexer.mirror.view import View
from indexer.native.jit import F64, I64
from indexer.query.request import Request
from indexer.segment.segment import TIME_COLUMN
from indexer.toolkit.contexts import contexts_of, words_around
from indexer.toolkit.holders import Reader, filtered, holders
from indexer.toolkit.inputs import WordLists
from indexer.toolkit.lexicon import Lexicon, by_key, lexicon_of
from indexer.toolkit.results import Trend, Trending
from indexer.toolkit.weights import at_least_kth, frequencies_of

# One Chinese word rises as several characters and pairs, and many pairs lie across two words.
_SEEDS_PER_WORD, _SPARE_SEEDS = 12, 100
_FIRST_LOOKUPS = 4_000
_SAMPLE = 20


class _Shares(NamedTuple):
    window_documents: int
    rest_documents: int

    def scores(self, window_df: Any, rest_df: Any) -> F64:
        """Dunning's G² of the table (window, rest) × (holds the term, does not); 0 unless the share rose."""
        total, holding = self.window_documents + self.rest_documents, window_df + rest_df
        half: Any = 0.0
        for df, documents in ((window_df, self.window_documents), (rest_df, self.rest_documents)):
            for seen, overall in ((df, holding), (documents - df, total - holding)):
                half += seen * np.log(np.maximum(seen, 1) / (np.maximum(overall, 1) * (documents / total)))
        return np.where(window_df * self.rest_documents > rest_df * self.window_documents, np.maximum(2 * half, 0), 0.0)

    def trend(self, term: str, window_df: int, rest_df: int) -> Trend:
        return Trend(term, float(self.scores(window_df, rest_df)), window_df, rest_df)


def trending(
    generation: Generation, window_ms: int, at: str | float | datetime | None, request: Request, lists: WordLists
) -> Trending:
    settings, notes = generation.settings, list[str]()
    view = filtered(generation, generation.mirror.snapshot().view, request.filters, notes)
    end = times.query_instant_ms(
        "now" if at is None else at, times.now_ms(), settings.time_zone, settings.time_unit, notes
    )
    try:
        edges = times.format_instant(end - window_ms), times.format_instant(end)
    except OverflowError:
        raise UsageError("The window reaches outside the years 1 to 9999. Shorten it, or move `at`.") from None
    window = view.between(end - window_ms, end)
    shares, terms = _Shares(window.documents, view.documents - window.documents), []
    if view.documents and not window.documents:
        newest = max(part.segment.columns[TIME_COLUMN][part.documents()].max() for part in view.parts)
        notes.append(
            f"No document is in the window. The newest is from {times.format_instant(newest)}; try it as --at."
        )
    elif view.documents and not shares.rest_documents:
        notes.append("Every document is in the window, so there is nothing to compare it with. Shorten the window.")
    elif view.documents and request.k:
        terms = _Words(generation, lexicon_of(generation.analyzer, lists), view, window, shares).best(request.k)
    return Trending(terms, *shares, *edges, notes or None)


def _rising_terms(view: View, window: View, shares: _Shares, counts: Iterable[int]) -> Iterator[Trend]:
    """Indexed terms by falling score above 0; among equals, pairs before single characters.

    They are found in rounds, up to each of the ascending `counts`, since most callers stop after the first.
    """
    gathered = window.gather()
    if gathered is None or not len(terms := gathered.tokens.terms):
        return
    inside = gathered.tokens.count()[0] * gathered.tokens.is_word()
    rest, scores, given = np.zeros(len(terms), np.int64), np.zeros(len(terms)), 0
    some_rest = _largest_outside(view, window)
    # For a term not yet looked up, a score that it cannot exceed: at first, as if the rest of the index lacked it.
    bounds = shares.scores(np.arange(inside.max() + 1), 0)[inside]

    def look_up(numbers: I64) -> None:
        numbers = numbers[bounds[numbers] > 0]
        rest[numbers] = frequencies_of(view, terms.take(numbers).tolist()) - inside[numbers]
        scores[numbers], bounds[numbers] = shares.scores(inside[numbers], rest[numbers]), 0

    def best(count: int) -> I64:
        rising = scores.nonzero()[0]
        return rising[at_least_kth(scores[rising], count)]

    for count in counts:
        look_up(at_least_kth(inside, _FIRST_LOOKUPS + count))
        bar = scores[so_far].min() if len(so_far := best(count)) >= count else 0
        # Most terms that could reach the bar no longer can once a part of the rest is counted.
        hopeful = ((bounds > 0) & (bounds >= bar)).nonzero()[0]
        bounds[hopeful] = shares.scores(inside[hopeful], frequencies_of(some_rest, terms.take(hopeful).tolist()))
        look_up(hopeful[bounds[hopeful] >= bar])
        top = best(count)
        keys = map(bytes.decode, terms.take(top).tolist())
        trends = map(Trend, keys, scores[top].tolist(), inside[top].tolist(), rest[top].tolist())
        yield from sorted(trends, key=lambda each: (-each.score, len(each.term) == 1, each.term))[given:count]
        given = count


def _largest_outside(view: View, window: View) -> View:
    inside = {part.inverted: part.live for part in window.parts}
    parts = [part.only(~inside[part.inverted]) if part.inverted in inside else part for part in view.parts]
    return View(sorted(parts, key=lambda part: part.live_count)[-2:])


class _Words:
    """Turns rising terms into words. Until the end, a trend's `term` is its word's key."""

    def __init__(self, generation: Generation, lexicon: Lexicon, view: View, window: View, shares: _Shares) -> None:
        self._lexicon, self._view, self._window, self._shares = lexicon, view, window, shares
        self._reader = Reader(generation, lexicon, window)
        self._unspaced: dict[str, Trend] = {}
        """The rising words found so far, stopped ones included: their fragments must not take their place."""
        self._written: dict[str, str] = {}

    def best(self, k: int) -> list[Trend]:
        stopped, found = self._lexicon.stopped, list[Trend]()
        counts = k + 1 + len(stopped), _SEEDS_PER_WORD * k + _SPARE_SEEDS + len(stopped)
        for seed in _rising_terms(self._view, self._window, self._shares, counts):
            if len(found) >= k and seed.score <= found[k - 1].score:
                break
            word = self._word_around(seed) if is_unspaced(seed.term) else seed
            if word is not None and word.term not in stopped:
                insort(found, word, key=lambda each: (-each.score, each.term))
        spellings = [(self._written.get(each.term) or self._reader.spelling(each.term), each) for each in found[:k]]
        return [replace(each, term=written) for written, each in spellings if written]

    def _word_around(self, seed: Trend) -> Trend | None:
        if self._is_explained(seed):
            return None
        taken = [key for key in self._unspaced if len(key) > 1]
        votes = words_around(contexts_of(self._lexicon, self._reader.texts(seed.term, _SAMPLE), seed.term, 1, taken))
        if not votes:
            return None
        key, (written, _) = min(by_key(votes).items(), key=lambda item: (-item[1][1], item[0]))
        if key in self._written:
            return None
        self._written[key], word = written, seed
        if key != seed.term:
            inside, total = (holders(self._lexicon, each, key).documents for each in (self._window, self._view))
            word = self._shares.trend(key, inside, total - inside)
        if not word.score or self._is_explained(word):
            return None
        self._unspaced[key] = word
        return word

    def _is_explained(self, part: Trend) -> bool:
        """Whether characters owe most of their score to the longer words that hold them and are found already."""
        wholes = [whole for key, whole in self._unspaced.items() if part.term in key]
        if not wholes:
            return False
        window_df = max(0, part.window_df - sum(whole.window_df for whole in wholes))
        rest_df = max(0, part.rest_df - sum(whole.rest_df for whole in wholes))
        return 2 * self._shares.trend(part.term, window_df, rest_df).score < part.score
