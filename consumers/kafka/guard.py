"""Telling a wrong mapping from bad records, so that a topic is not poured into the rejects.

A topic that has fitted before trips the guard only over a long stretch that is nine tenths rejects. One that
never has trips it as soon as its records fail for one and the same reason. A lone bad record always passes.
Deletes are no evidence, since they fit any mapping.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from consumers.kafka.advice import wrong_mapping
from consumers.kafka.errors import WrongMappingError
from consumers.kafka.filling import Filler
from indexer.store.positions import Partition
from indexer.store.records import Reject
from indexer.write.batch import Batch
from indexer.write.change import Change

STRETCH = 100
"""Rejects that trip the guard."""
_FORGIVEN_PER_FIT = 10
_NEARLY_ALL = 0.9
_KIND = re.compile(r"[A-Za-z -]{0,30}")


@dataclass(slots=True)
class _Evidence:
    debt: int = 0
    """One more for each reject, and less for each document that fits. The stretch ends when it is paid."""
    starts: dict[Partition, int] = field(default_factory=dict)
    """Each partition's first reject of the stretch."""
    sample: list[Reject] = field(default_factory=list)
    fits: int = 0
    kinds: Counter[str] = field(default_factory=Counter)

    @property
    def nearly_all_rejected(self) -> bool:
        rejected = self.kinds.total()
        return rejected > _NEARLY_ALL * (rejected + self.fits)


class Guard:
    def __init__(self, proven: Iterable[str]) -> None:
        """`proven` names the topics from which the index has taken documents before."""
        self._proven = set(proven)
        self._topics: dict[str, _Evidence] = defaultdict(_Evidence)

    def rewind(self) -> None:
        """Records are about to be read again, and must not count twice."""
        self._topics.clear()

    def see(self, partition: Partition, changes: Sequence[Change], rejects: Sequence[Reject]) -> bool:
        """Weigh the outcomes of one partition's next records. Returns whether the stretch is now too long."""
        evidence = self._topics[partition.topic]
        if not (rejects or evidence.debt) and partition.topic in self._proven:
            return False
        fits = [change for change in changes if change.text is not None]
        evidence.fits += len(fits)
        outcomes: list[Change | Reject] = [*fits, *rejects]
        for outcome in sorted(outcomes, key=lambda each: each.origin or ()):
            if isinstance(outcome, Reject):
                assert outcome.origin is not None
                evidence.debt += 1
                evidence.kinds[_kind(outcome)] += 1
                evidence.starts.setdefault(partition, outcome.origin[1])
                if len(evidence.sample) < STRETCH:
                    evidence.sample.append(outcome)
                if evidence.debt >= STRETCH:
                    return True
            elif evidence.debt:
                evidence.debt = max(evidence.debt - _FORGIVEN_PER_FIT, 0)
                if not evidence.debt:
                    evidence.starts, evidence.sample = {}, []
        return False

    @property
    def undecided(self) -> bool:
        """Whether more records should be seen before these are passed."""
        return any(e.nearly_all_rejected for topic, e in self._topics.items() if topic not in self._proven)

    def verdict(self) -> str | None:
        """Call before a batch is committed. Names a topic whose mapping seems wrong, if there is one."""
        for topic, evidence in self._topics.items():
            if evidence.debt >= STRETCH:
                return topic
            if topic not in self._proven and evidence.nearly_all_rejected:
                commonest = max(evidence.kinds.values())
                if evidence.sample and commonest > max(1, _NEARLY_ALL * evidence.kinds.total()):
                    return topic
            elif evidence.fits:
                self._proven.add(topic)
        return None

    def cut(self, batch: Batch, topic: str) -> None:
        """Take the topic's stretch out of a batch. What came before it stays, unless nothing of the topic fits."""
        evidence = self._topics[topic]
        hopeless = topic not in self._proven and evidence.nearly_all_rejected
        limits = {}
        for partition, span in batch.spans.items():
            if partition.topic == topic:
                end = span.start if hopeless else max(span.start, evidence.starts.get(partition, span.end))
                batch.spans[partition], limits[partition.source(span.topic_id)] = span._replace(end=end), end

        def stays(outcome: Change | Reject) -> bool:
            source, offset = outcome.origin or (0, 0)
            return offset < limits.get(source, offset + 1)

        batch.changes, batch.rejects = list(filter(stays, batch.changes)), list(filter(stays, batch.rejects))

    def error(self, topic: str, filler: Filler) -> WrongMappingError:
        return wrong_mapping(topic, self._topics[topic].sample, filler)


def _kind(reject: Reject) -> str:
    """How a reason starts, before any particulars."""
    found = _KIND.match(reject.reason)
    return found[0] if found else ""
