"""A Hypothesis state machine: after any history, the index must equal the oracle."""

import operator

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from indexer import Index
from indexer.errors import StaleOffsetsError
from tests.core import support
from tests.core.support import scored
from tests.oracle import Oracle, holds_phrase

HOUR_MS = 3_600_000
START_MS = 1_800_000_000_000
SCORINGS = ["tfidf", "tfidf-smooth", "tfidf-sqrt", "bm25"]
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}

words = st.sampled_from(["ant", "anvil", "bee", "cow", "c++", "台", "台中", "中午", "台中午", "山水"])
texts = st.lists(words, max_size=7).map(" ".join)
doc_ids = st.sampled_from(["a", "b", "c", "d", "e", "é", "10", "9"])
upserts = st.fixed_dictionaries(
    {"id": doc_ids, "text": texts | st.lists(texts, max_size=2), "age_hours": st.integers(0, 12)},
    optional={"lang": st.sampled_from(["en", "zh", ["en", "zh"]]), "views": st.integers(0, 3)},
)
events = st.lists(upserts | upserts | doc_ids.map(support.remove), min_size=1, max_size=6)
clauses = st.lists(
    st.tuples(st.sampled_from(["", "", "+", "-"]), words | st.sampled_from(["an*", "c*", "z*"]))
    | st.tuples(st.sampled_from(["+", "-"]), st.lists(words, min_size=2, max_size=3).map(" ".join)),
    max_size=4,
)
filters = st.lists(
    st.tuples(st.just("lang"), st.sampled_from(["=", "!="]), st.sampled_from(["en", "zh", "fr"]))
    | st.tuples(st.just("views"), st.sampled_from([*COMPARISONS, "!="]), st.integers(0, 3)),
    max_size=2,
)
either = st.integers(0, 1)


def _passes(fields, name, comparison, wanted):
    value = fields.get(name)
    values = value if isinstance(value, list) else [] if value is None else [value]
    if comparison == "!=":
        return wanted not in values
    return any(COMPARISONS[comparison](each, wanted) for each in values)


class Machine(RuleBasedStateMachine):
    """Two handles write and read, one of them also from a log. Time moves only when a rule says so."""

    def __init__(self, target, shard_counts, disturb):
        super().__init__()
        self.target, self.shard_counts, self.disturb = target, shard_counts, disturb
        self.name, self.oracle, self.log, self.indexes, self.now = support.new_name(), Oracle(), [], [], START_MS
        self.patch = support.without_background_work()
        self.patch.setattr("indexer.times.now_ms", lambda: self.now)

    @initialize(data=st.data())
    def create(self, data):
        shards = data.draw(st.sampled_from(self.shard_counts))
        options = {"tag_fields": "lang", "number_fields": "views", "time_field": "at", "retain": "10h"}
        self.indexes = [Index.create(self.target, self.name, shards=shards, **options) for _ in range(2)]
        self.stream = support.open_stream(self.indexes[0])

    def teardown(self):
        self.patch.undo()
        if self.indexes:
            self.indexes[0].drop()
        for index in self.indexes:
            index.close()

    def _record(self, batch):
        batch = [{**e, "at": self.now - e["age_hours"] * HOUR_MS} if "text" in e else e for e in batch]
        self.oracle.apply(batch)
        self._expire()
        return batch

    def _expire(self):
        for doc_id, document in list(self.oracle.documents.items()):
            if document.fields["at"] <= self.now - 10 * HOUR_MS:
                self.oracle.delete(doc_id)

    @rule(who=either, batch=events)
    def write(self, who, batch):
        assert self.indexes[who].upsert(self._record(batch)).events == len(batch)

    @rule(batch=events, size=st.integers(1, 200))
    def write_many(self, batch, size):
        """Enough like documents to fill several windows and to earn their terms a stored row."""
        self.indexes[0].upsert(self._record([{**batch[i % len(batch)], "id": f"n{i}"} for i in range(size)]))

    @rule(first=events, second=events)
    def race(self, first, second):
        """The other writer commits between this one's lookup and its commit."""
        first = self._record(first)
        second = self._record(second)
        support.before(self.indexes[0], "commit", lambda: self.indexes[1].upsert(first))
        self.indexes[0].upsert([*second, support.put("anchor", "", at=self.now)])
        del self.indexes[0].handle.link.run
        # A delete that found nothing to delete may have been ordered before the other writer.
        deletes = [doc_id for doc_id in {e["id"] for e in second} if doc_id not in self.oracle.documents]
        self.indexes[0].delete([*deletes, "anchor"])

    @rule(batch=events)
    def lose_reply(self, batch):
        support.intercept(self.indexes[0], "commit", lambda send: (send(), send())[1], times=9)
        self.indexes[0].upsert(self._record(batch))
        del self.indexes[0].handle.link.run

    @rule(batch=events)
    def consume(self, batch):
        batch = self._record(batch)
        assert self.stream.positions()[support.PARTITION].next_offset == len(self.log)
        support.consume(self.stream, len(self.log), batch)
        self.log += batch

    @rule(back=st.integers(1, 9))
    def replay(self, back):
        if self.log:
            start = max(0, len(self.log) - back)
            try:
                support.consume(self.stream, start, self.log[start:])
            except StaleOffsetsError:
                return
            raise AssertionError("a replayed batch was accepted")

    @rule(who=either, start=st.integers(0, 3), size=st.integers(1, 4))
    def merge(self, who, start, size):
        self.indexes[who].handle.reload()
        support.merge(self.indexes[who], start, start + size)

    @rule(hours=st.integers(1, 4))
    def wait(self, hours):
        self.now += hours * HOUR_MS
        self._expire()

    @rule(who=either)
    def tidy(self, who):
        self.indexes[who].tidy()
        support.assert_equals_oracle(self.indexes[who], self.oracle)

    @rule()
    def reopen(self):
        self.indexes[1].close()
        self.indexes[1] = Index.open(self.target, self.name)

    @rule(data=st.data())
    def rebuild(self, data):
        self.indexes[1].rebuild(shards=data.draw(st.sampled_from(self.shard_counts)))

    @rule(who=either, clauses=clauses, filters=filters, scoring=st.sampled_from(SCORINGS), k=st.integers(1, 12))
    def search(self, who, clauses, filters, scoring, k):
        query = " ".join(sign + (f'"{text}"' if " " in text else text) for sign, text in clauses)
        expected = self.oracle.rank(clauses, scoring, lambda fields: all(_passes(fields, *f) for f in filters))
        if not clauses and not filters:
            expected = []
        if query == "台中午":
            whole = {i for i, d in self.oracle.documents.items() if any(holds_phrase(t, query) for t in d.texts)}
            expected.sort(key=lambda hit: hit[0] not in whole)
        options = {"scoring": scoring, "filters": ["".join(map(str, each)) for each in filters]}
        result = self.indexes[who].search(query, k, count=True, **options)
        assert scored(result) == expected[:k]
        assert result.total == len(expected)
        if result.cursor:
            assert (
                scored(self.indexes[1 - who].search(query, k, cursor=result.cursor, **options)) == expected[k : 2 * k]
            )

    @invariant()
    def agrees(self):
        self.disturb(self)
        frequencies = self.oracle.frequencies()
        for index in self.indexes:
            stats = index.stats(["ant", "bee", "台", "台中"])
            assert (stats.documents, stats.tokens) == (len(self.oracle.documents), self.oracle.tokens)
            assert {term: each.df for term, each in stats.terms.items()} == {t: frequencies[t] for t in stats.terms}
            assert scored(index.search("ant cow 台中", 3)) == self.oracle.rank("ant cow 台中")[:3]


def run_machine(target, examples, shard_counts=(1, 1, 3), disturb=lambda _machine: None):
    """`disturb` is called after every step, and may harm the servers."""
    chosen = settings(max_examples=examples, stateful_step_count=30)
    run_state_machine_as_test(lambda: Machine(target, shard_counts, disturb), settings=chosen)
