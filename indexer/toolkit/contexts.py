"""From a few characters of an unspaced script to the whole words that documents use them in.

The index holds characters and pairs of them. Each place where a sample of documents has such a *seed* votes for
the word around it. Where nearly all places go on alike, that stretch is taken to belong together, which keeps a
name whole although the segmenter does not know it.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from indexer import limits
from indexer.toolkit.lexicon import HAN, LONGEST_RUN, RUN, Lexicon, Text, Word, by_key, spans_of

_REACH = 12
"""How far on each side of a seed the segmenter reads."""


class Context(NamedTuple):
    """A seed at `start:end` of a Han run, or a word that is `settled` without the segmenter."""

    text: Text
    start: int
    end: int
    settled: bool = False


def contexts_of(
    lexicon: Lexicon, texts: Iterable[Text], seed: str, per_text: int, taken: Collection[str] = ()
) -> list[Context]:
    """Places where the seed overlaps one of the `taken` words are passed over."""
    found = []
    for text in texts:
        at, kept = -1, 0
        while kept < per_text and (at := text.folded.find(seed, at + 1)) >= 0:
            offset = max(0, at - limits.WORD_CHARACTERS)
            near = text.part(offset, at + len(seed) + limits.WORD_CHARACTERS)
            if context := _context(lexicon, near, at - offset, at - offset + len(seed), taken):
                found.append(context)
                kept += 1
    return found


def _context(lexicon: Lexicon, near: Text, start: int, end: int, taken: Collection[str]) -> Context | None:
    rest, listed = lexicon.without_listed(near.folded)
    for left, right in listed:
        if left <= start and end <= right:
            return Context(near.part(left, right), start - left, end - left, settled=True)
    for word in taken:
        rest = rest.replace(word, " " * len(word))
    run = next((run for run in RUN.finditer(rest) if run.start() <= start and end <= run.end()), None)
    if run is None or (run.lastgroup != HAN and len(run[0]) > LONGEST_RUN):
        return None
    left, right = run.span()
    if run.lastgroup == HAN:
        left, right = max(left, start - _REACH), min(right, end + _REACH)
    return Context(near.part(left, right), start - left, end - left, settled=run.lastgroup != HAN)


def words_around(contexts: Sequence[Context]) -> Counter[Word]:
    """Each word that holds the seed, with its votes. A guess needs half of all votes; a known word needs one."""
    votes = Counter(Word(*context.text) for context in contexts if context.settled)
    if open_ones := [context for context in contexts if not context.settled]:
        from indexer.toolkit import chinese

        shared = _shared_stretch(open_ones) if len(open_ones) >= chinese.FEWEST_FOR_EVIDENCE else None
        cast = [vote for context in open_ones if (vote := _vote(context, shared))]
        totals = by_key(Counter(word for word, _ in cast))
        votes.update(w for w, piece in cast if chinese.is_known(piece) or 2 * totals[w.key][1] >= len(open_ones))
    return votes


def _shared_stretch(contexts: Sequence[Context]) -> tuple[str, str]:
    """What nearly all contexts have just before the seed, and just after it."""
    before = _shared_start([c.text.folded[: c.start][::-1] for c in contexts])[::-1]
    return before, _shared_start([c.text.folded[c.end :] for c in contexts])


def _shared_start(texts: list[str]) -> str:
    from indexer.toolkit.chinese import AGREEMENT

    shared = ""
    while starts := Counter(text[: len(shared) + 1] for text in texts if len(text) > len(shared)):
        start, count = starts.most_common(1)[0]
        if count < AGREEMENT * len(texts):
            break
        shared = start
    return shared


def _vote(context: Context, shared: tuple[str, str] | None) -> tuple[Word, str] | None:
    """The word that holds the whole seed, also as the segmenter reads it."""
    from indexer.toolkit import chinese

    (folded, written), start, end, _ = context
    run = chinese.readable(folded, written)
    if shared and folded[:start].endswith(shared[0]) and folded[end:].startswith(shared[1]):
        # A known word that reaches across an end of the stretch shows that no word ends there.
        first, last = start - len(shared[0]), end + len(shared[1])
        touched = [span for span in spans_of(chinese.cut_known(run)) if span[1] < last and span[2] > first]
        offset = touched[0][1]
        pieces = spans_of(chinese.cut_repeated(run[offset : touched[-1][2]]), offset)
    else:
        pieces = spans_of(chinese.cut(run))
    for piece, left, right in pieces:
        if left <= start and end <= right and chinese.is_word(piece, alone=len(run) == 1):
            return Word(*context.text.part(left, right)), piece
    return None
