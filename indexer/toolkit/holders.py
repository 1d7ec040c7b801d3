"""The documents that hold a word: counting them, and reading a sample to learn how the word is written."""

from collections import Counter
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from indexer import times
from indexer.analysis.characters import is_unspaced
from indexer.analysis.tokens import Tokens
from indexer.generation import Generation
from indexer.mirror.view import View
from indexer.native.jit import U32
from indexer.query.execution import Execution
from indexer.query.filters import parse_filter
from indexer.query.parser import REQUIRED, SCORED
from indexer.query.plan import Plan, make_plan
from indexer.segment.inverted import Inverted
from indexer.toolkit.inputs import text_of
from indexer.toolkit.lexicon import Lexicon, Text, Word, by_key
from indexer.toolkit.weights import at_least_kth

_SPELLING_SAMPLE = 8
# A sample ends early once it is this long, so that it costs little where documents are whole books.
_SAMPLE_LENGTH = 200_000

_id_hashes: WeakKeyDictionary[Inverted, U32] = WeakKeyDictionary()


def filtered(generation: Generation, view: View, filters: Sequence[str], notes: list[str]) -> View:
    if not filters:
        return view
    parsed = [parse_filter(each, generation.settings, times.now_ms(), notes) for each in filters]
    return Execution(make_plan(generation.analyzer, [], parsed, browse=True), view).matches()


def holders(lexicon: Lexicon, view: View, key: str) -> View:
    """What a search for the word in quotes matches."""
    if key in lexicon.dictionary or is_unspaced(key):
        plan = make_plan(lexicon.analyzer, [(key, SCORED | REQUIRED)], [], browse=False)
    else:  # a stem must not be stemmed again
        plan = Plan()
        plan.needs_any = False
        plan.add([key.encode()], REQUIRED)
    return Execution(plan, view).matches()


def sample(view: View, size: int) -> list[bytes]:
    """The ids with the highest hashes: a fair sample, and the same one whatever the shards and segments."""
    drawn: list[tuple[int, bytes, int]] = []
    for part in view.parts:
        documents, hashes = part.documents(), _hashes(part.inverted)
        documents = documents[at_least_kth(hashes[documents], size)]
        ids, lengths = part.segment.ids.take(documents).tolist(), part.segment.tokens.lengths[documents].tolist()
        drawn += zip(hashes[documents].tolist(), ids, lengths, strict=True)
    chosen, total = [], 0
    for _, doc_id, length in sorted(drawn, reverse=True)[:size]:
        if total < _SAMPLE_LENGTH:
            chosen.append(doc_id)
        total += length
    return chosen


def _hashes(segment: Inverted) -> U32:
    if (hashes := _id_hashes.get(segment)) is None:
        # The checksum of a document of one term and no length is that term's hash.
        steps = np.arange(len(segment) + 1)
        ids = Tokens(segment.segment.ids, steps[:-1].astype(np.uint32), steps, np.zeros(len(segment), np.int64))
        hashes = _id_hashes[segment] = ids.count()[1]
    return hashes


class Reader:
    """Reads samples of a view for one call. It fetches no document twice."""

    def __init__(self, generation: Generation, lexicon: Lexicon, view: View) -> None:
        self._generation, self._lexicon, self._view = generation, lexicon, view
        self._sources: dict[bytes, str] = {}
        self._texts: dict[str, Text] = {}

    def texts(self, key: str, size: int) -> list[Text]:
        sources = self._read(key, size)
        self._texts.update({source: self._lexicon.text(source) for source in sources if source not in self._texts})
        return [self._texts[source] for source in sources]

    def spelling(self, key: str, prefix: str = "", size: int = _SPELLING_SAMPLE) -> str | None:
        """The commonest spelling that begins with `prefix`, of a spaced word. None if the sample has none."""
        if self._generation.settings.stem is None and not key.endswith("σ"):  # case folding takes the final ς
            return key
        words = Counter[Word]()
        for source in self._read(key, size):
            found = self._lexicon.count_spaced(source, source)
            words.update({w: n for w, n in found.items() if w.key == key and w.written.casefold().startswith(prefix)})
        return by_key(words)[key][0] if words else None

    def _read(self, key: str, size: int) -> list[str]:
        ids = sample(holders(self._lexicon, self._view, key), size)
        missing = [doc_id for doc_id in ids if doc_id not in self._sources]
        for doc_id, document in zip(missing, self._generation.documents(missing), strict=True):
            self._sources[doc_id] = "" if document is None else text_of(self._generation, document)
        return [self._sources[doc_id] for doc_id in ids]
