"""Recounting every counter from the documents. Writers may go on meanwhile.

Documents cannot be read at one instant, but segments can, together with the counters. So the proof has two
links: each stored document analyzes to what its segment holds, and the segments add up to the counters.
"""

from collections import Counter

import numpy as np

from indexer.admin.results import Progress, Verification
from indexer.analysis.tokens import Tokens
from indexer.errors import BadRecordError, DamagedIndexError
from indexer.generation import Generation
from indexer.mirror.source import SegmentGoneError, Source
from indexer.mirror.view import Part, View
from indexer.native.jit import I64
from indexer.store.counters import TERMS_PER_CALL
from indexer.store.shard import Shard

_DOCUMENTS_AT_A_TIME = 2_000
_SHOWN_OF_A_KIND = 10


class _Verifier:
    def __init__(self, generation: Generation) -> None:
        self._generation = generation
        self._kinds: Counter[str] = Counter()
        self.problems: list[str] = []

    def _report(self, kind: str, problem: str) -> None:
        self._kinds[kind] += 1
        if self._kinds[kind] <= _SHOWN_OF_A_KIND:
            self.problems.append(problem)

    def shard(self, number: int, shard: Shard) -> None:
        sizes = shard.sizes()
        if (stored := sizes.live_records) != sizes.documents:
            self._report("shard", f"Shard {number} counts {sizes.documents:,} documents and stores {stored:,}.")
        expected = sum(len(entry.chunk_fields) + bool(entry.summary.kills) for entry in sizes.entries)
        if not sizes.fields["claims"] and (found := sizes.fields["blobs"]) != expected:
            self._report("shard", f"Shard {number} holds {found} chunks, and its segments name {expected}.")
        # Searches may be reading a local copy, so the stored bytes are checked apart.
        source = Source(shard, self._generation.settings.columns)
        for entry in sizes.entries:
            try:
                if entry.summary.documents:
                    source.segment(entry)
            except SegmentGoneError:
                continue

    def documents(self, view: View, on_progress: Progress) -> None:
        changed, done = list[tuple[bytes, int]](), 0
        for part in view.parts:
            live = part.documents()
            for start in range(0, len(live), _DOCUMENTS_AT_A_TIME):
                some = live[start : start + _DOCUMENTS_AT_A_TIME]
                changed += self._compare(part, some)
                on_progress(done := done + len(some), view.documents)
        if changed:  # each must have been killed since, and so be gone from a later view
            later = {pair for part in self._generation.mirror.stored().view.parts for pair in _named(part)}
            for doc_id, _ in later.intersection(changed):
                self._report("record", f"Document {doc_id.decode()!r} is in a segment, but its record is not.")

    def _compare(self, part: Part, documents: I64) -> list[tuple[bytes, int]]:
        """Returns the id and sequence number of each document whose record is another."""
        generation, named = self._generation, _named(part, documents)
        records = generation.records([doc_id for doc_id, _ in named])
        same, texts, changed = [], [], []
        for document, (doc_id, seq), record in zip(documents.tolist(), named, records, strict=True):
            if record is None or not record.live or record.seq != seq:
                changed.append((doc_id, seq))
                continue
            same.append(document)
            texts.append(generation.mapper.analyzed_text(doc_id, record))
        if same:
            fresh, indexed = generation.analyzer.analyze(texts), part.segment.tokens.take(np.array(same))
            if not _equal(fresh, indexed):
                for i, document in enumerate(same):
                    if not _equal(fresh.take(np.array([i])), indexed.take(np.array([i]))):
                        name = part.segment.ids[document].decode()
                        self._report("terms", f"Document {name!r} is not indexed under the terms of its text.")
        return changed

    def counters(self, view: View) -> int:
        """Returns the number of distinct terms."""
        mirror, terms = self._generation.mirror, set[bytes]()
        for part in view.parts:
            tokens = part.segment.tokens
            terms.update(tokens.terms.take(tokens.is_word().nonzero()[0]).tolist())
        for shard in self._generation.shards:
            for page in shard.scan("df", 5_000):
                terms.update(page)
                for term in [term for term, df in page.items() if not (df.isdigit() and int(df))]:
                    self._report("df", f"The counter of {_shown(term)} is {_shown(page[term])}.")
                    terms.remove(term)
        listed, live = [term for term in terms if b"\0" not in term], 0
        for start in range(0, len(listed), TERMS_PER_CALL):
            some = listed[start : start + TERMS_PER_CALL]
            state, stored = mirror.stored_with_counters(some)
            for term, df, counted in zip(some, stored, state.view.locate(some)[1].tolist(), strict=True):
                live += counted > 0
                if df != counted:
                    self._report("df", f"The df of {_shown(term)} is {df:,}, and {counted:,} documents hold it.")
        return live

    def totals(self) -> None:
        state = self._generation.mirror.stored()
        counters, length = self._generation.stored_counters(), state.view.total_length()
        # The mirror reads the total only when the token moves; if it has not, the total must not have either.
        if length != state.tokens or (length != counters.tokens and self._generation.mirror.stored() is state):
            self._report("total", f"The total length is {counters.tokens:,}, and the documents have {length:,}.")


def _named(part: Part, documents: I64 | None = None) -> list[tuple[bytes, int]]:
    documents = part.documents() if documents is None else documents
    seqs = part.segment.seqs[documents] + part.entry.first_seq
    return list(zip(part.segment.ids.take(documents).tolist(), seqs.tolist(), strict=True))


def _equal(one: Tokens, other: Tokens) -> bool:
    """Both number their terms by first appearance, so equal documents give equal arrays."""
    pairs = zip(*((t.terms.data, t.stream, t.starts, t.lengths) for t in (one, other)), strict=True)
    return all(np.array_equal(ours, theirs) for ours, theirs in pairs)


def _shown(value: bytes) -> str:
    return repr(value[:60].decode(errors="replace"))


def verify(generation: Generation, on_progress: Progress) -> Verification:
    verifier, documents, terms = _Verifier(generation), 0, 0
    try:
        for number, shard in enumerate(generation.shards):
            verifier.shard(number, shard)
        view = generation.mirror.stored().view
        verifier.documents(view, on_progress)
        verifier.totals()
        documents, terms = view.documents, verifier.counters(view)
    except (DamagedIndexError, BadRecordError) as error:
        verifier.problems.append(str(error))
    return Verification(not verifier.problems, documents, terms, verifier.problems)
