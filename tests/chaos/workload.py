"""The events of a run, and what the index must hold after them."""

import json
import random
import zlib

from confluent_kafka import Producer

from tests.oracle import Oracle

PARTITIONS = 6
EVERYWHERE, HALVES = "everywhere", ("heads", "tails")
"""Each document holds the first word and one of the two others, which lets a reader notice half a commit."""
_BAD_EVERY = 1_000
_VOCABULARY = [f"w{rank}" for rank in range(5_000)] + ["的人", "大小", "中山", "天下"]
_WEIGHTS = [1 / (1 + rank % 5_000) for rank in range(len(_VOCABULARY))]


class Workload:
    """60% new documents, 30% updates and 10% deletes, with a bad record now and then."""

    def __init__(self, address, topic, count, seed):
        self.topic, self.count, self.sent = topic, count, 0
        self.oracle, self.bad_values, self._last_offsets, self._failures = Oracle(), set(), {}, []
        self._random, self._ids = random.Random(seed), 0
        self._words = self._random.choices(_VOCABULARY, _WEIGHTS, k=100_000)
        config = {"enable.idempotence": True, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self._producer = Producer({"bootstrap.servers": address, **config})

    def send(self, count):
        for _ in range(min(count, self.count - self.sent)):
            self.sent += 1
            key, value = self._next()
            self._producer.produce(self.topic, value, key, zlib.crc32(key.encode()) % PARTITIONS, self._delivered)
        self._producer.poll(0)

    def delivered(self):
        """Wait until Kafka has all that was sent, and return each partition's last offset."""
        assert self._producer.flush(60) == 0 and not self._failures, self._failures
        return self._last_offsets

    def queries(self, count):
        return [" ".join(self._random.sample(self._words, self._random.randint(1, 4))) for _ in range(count)]

    def _next(self):
        rng = self._random
        if self.sent % _BAD_EVERY == 0:
            self.bad_values.add(value := b'{"broken": %d' % self.sent)
            return str(self.sent), value
        draw = rng.random()
        if draw < 0.6 or not self._ids:
            doc_id, self._ids = f"d{self._ids}", self._ids + 1
        else:  # mostly a recent document, so that a late batch has something newer to overwrite for good
            doc_id = f"d{rng.randrange(max(self._ids - 200, 0) if rng.random() < 0.7 else 0, self._ids)}"
        if draw >= 0.9:
            self.oracle.delete(doc_id)
            return doc_id, rng.choice([None, json.dumps({"id": doc_id, "op": "delete"})])
        start = rng.randrange(len(self._words))
        text = " ".join(
            [EVERYWHERE, rng.choice(HALVES), f"n{self.sent}", *self._words[start : start + rng.randint(0, 20)]]
        )
        self.oracle.put(doc_id, text)
        return doc_id, json.dumps({"id": doc_id, "text": text})

    def _delivered(self, error, message):
        if error:
            self._failures.append(error)
        elif message.offset() is not None:
            self._last_offsets[f"{self.topic}/{message.partition()}"] = message.offset()
