"""Reading counters and segments that belong to the same commit of each shard."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from indexer import times
from indexer.errors import UnavailableError
from indexer.mirror.shard_mirror import Commit, ShardMirror
from indexer.mirror.source import SegmentGoneError
from indexer.mirror.view import View
from indexer.store.catalog import Definition
from indexer.store.counters import UNCHANGED, checked, frequencies_in, totals_in
from indexer.store.link import Pending, replies_to
from indexer.store.shard import Shard

_MAX_RESTARTS = 200
_EXPIRY_STEP_MS = 250


class State(NamedTuple):
    view: View
    documents: int
    tokens: int
    commits: tuple[Commit, ...]


def _start_all(starts: list[Callable[[], Pending]]) -> Pending:
    return partial(replies_to, [start() for start in starts])


class Mirror:
    """Safe to share between threads."""

    def __init__(self, definition: Definition, shards: Sequence[Shard], on_sealed: Callable[[], None]) -> None:
        """`on_sealed` raises if another generation has taken over, for then these shards are out of date."""
        self._shards = shards
        self._on_sealed = on_sealed
        self._retain_ms = definition.settings.retain_ms
        self._mirrors = [ShardMirror(shard, definition, number) for number, shard in enumerate(shards)]
        self._lock = threading.Lock()
        self._unexpired: tuple[State, int, State] | None = None
        self._question: tuple[object, Callable[[], Pending]] = (None, partial(_start_all, []))
        """The commits last asked about, and the prepared call."""
        self._unchanged = UNCHANGED if len(shards) == 1 else [UNCHANGED] * len(shards)
        self.state = State(View([]), 0, 0, tuple(mirror.commit for mirror in self._mirrors))
        self.confirmed = (-math.inf, self.state)
        """When a search last asked the store, by `time.perf_counter`, and the state that the reply showed."""
        self.quiet = False
        """Whether the last read found nothing new, so that `state` is probably current."""

    def ask(self, state: State) -> Pending:
        """Start the one round trip of a query: is the store still in this state? Hand the result to `answer`."""
        commits, start = self._question
        if commits is not state.commits:
            pairs = zip(self._shards, state.commits, strict=True)
            starts = [shard.prepare_read(commit.token, commit.version) for shard, commit in pairs]
            start = starts[0] if len(starts) == 1 else partial(_start_all, starts)
            self._question = state.commits, start
        return start()

    def answer(self, state: State, pending: Pending) -> State:
        """The state that the store was in. Its view counts every df as the store's counters did."""
        reply = pending()
        self.quiet = quiet = reply == self._unchanged
        return state if quiet else self._follow(state, [reply] if len(self._shards) == 1 else reply, ())[0]

    def stored(self) -> State:
        """Like `snapshot`, but with the documents that have expired and that no writer has removed yet."""
        state = self.state
        return self.answer(state, self.ask(state))

    def stored_with_counters(self, terms: Sequence[bytes]) -> tuple[State, list[int]]:
        """Like `stored`, with the store's own df of the terms in that state."""
        state = self.state
        state, replies = self._follow(state, self._read(state, terms), terms)
        return state, frequencies_in(replies)

    def snapshot(self) -> State:
        return self.unexpired(self.stored())

    def unexpired(self, state: State) -> State:
        """Queries write nothing, so they discount what has expired since a writer last swept."""
        if self._retain_ms is None:
            return state
        cutoff = (times.now_ms() - self._retain_ms) // _EXPIRY_STEP_MS * _EXPIRY_STEP_MS
        known = self._unexpired
        if known is None or known[0] is not state or known[1] != cutoff:
            view, current = state.view.between(cutoff, math.inf), state
            if view.documents != state.documents:
                overdue = state.view.between(-math.inf, cutoff).total_length()
                current = State(view, view.documents, state.tokens - overdue, state.commits)
            known = self._unexpired = (state, cutoff, current)
        return known[2]

    def close(self, wait: bool) -> None:
        for mirror in self._mirrors:
            mirror.loader.close(wait)

    def _read(self, state: State, terms: Sequence[bytes]) -> list[Any]:
        pairs = zip(self._shards, state.commits, strict=True)
        return replies_to([shard.read(commit.token, commit.version, terms) for shard, commit in pairs])

    def _follow(self, asked: State, replies: list[Any], terms: Sequence[bytes]) -> tuple[State, list[Any]]:
        """The state that the replies show, or a later one, and its replies in full."""
        replies = self._in_full(asked, replies)
        if max(map(len, replies)) == 2:
            return asked, replies
        with self._lock:
            return self._catch_up(asked, replies, terms)

    def _in_full(self, asked: State, replies: list[Any]) -> list[Any]:
        pairs = zip(asked.commits, replies, strict=True)
        return checked([commit.as_reply() if reply == UNCHANGED else reply for commit, reply in pairs], self._on_sealed)

    def _catch_up(self, asked: State, replies: list[Any], terms: Sequence[bytes]) -> tuple[State, list[Any]]:
        for _ in range(_MAX_RESTARTS):
            commits = tuple(mirror.commit for mirror in self._mirrors)
            if [reply[0][0] for reply in replies] == [commit.token for commit in self.state.commits]:
                return self.state, replies
            if commits == asked.commits:  # else another thread moved on, and these replies may be behind it
                try:
                    for mirror, reply in zip(self._mirrors, replies, strict=True):
                        if len(reply) > 2:
                            mirror.update(reply)
                except SegmentGoneError:
                    pass
                else:
                    view = View([part for mirror in self._mirrors for part in mirror.parts.values()])
                    self.state = State(view, *totals_in(replies), tuple(m.commit for m in self._mirrors))
                    return self.state, replies
            asked = asked._replace(commits=tuple(mirror.commit for mirror in self._mirrors))
            replies = self._in_full(asked, self._read(asked, terms))
        raise UnavailableError("Segments are merged faster than this process can fetch them. Try again.")
