"""One run: start everything, inject faults under load, then compare."""

import random
import tempfile
import time
import uuid
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from consumers.kafka import Cluster, Connection, ConsumerOptions
from deploy.servers import RedisCluster, RedisSentinel, RedisServer
from indexer import Index
from indexer.errors import UnavailableError, WaitTimeoutError
from tests.chaos import checks
from tests.chaos.crew import Worker
from tests.chaos.faults import FAULTS, SESSION_S
from tests.chaos.worker import LEASE_MS
from tests.chaos.workload import PARTITIONS, Workload

CONSUMERS = 3
_STORES = {
    "standalone": lambda: RedisServer("auto-aof-rewrite-percentage 0", aof=True),
    "sentinel": RedisSentinel,
    "cluster": RedisCluster,
}
_SHARDS = {"standalone": 1, "sentinel": 2, "cluster": 4}
_TICK_S = 0.025
_PATIENCE_S = 90
_ATTEMPTS = 10


@dataclass
class Outcome:
    faults: Counter
    documents: int
    answers: int
    """How often the reader was answered."""
    problems: list


def schedule(store, count, seed):
    """Every kind of fault once, and the rest by weight."""
    rng, faults = random.Random(seed), FAULTS[store]
    names = [
        *faults,
        *rng.choices(list(faults), [weight for _, weight in faults.values()], k=max(count - len(faults), 0)),
    ]
    return rng.sample(names, len(names))


def run(broker, store, faults, events, seed, checks_offsets=True, tell=lambda _: None):
    """`faults` lists names from `FAULTS[store]`."""
    with ExitStack() as stack:
        log_file = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="indexer-chaos-"))) / "consumers.log"
        try:
            return _Run(stack, broker, store, events, seed, log_file, checks_offsets).inject(faults, tell)
        except Exception as error:
            if log_file.exists():
                error.add_note(f"The consumers' log ends:\n{log_file.read_text()[-6000:]}")
            raise


class _Run:
    def __init__(self, stack, broker, store, events, seed, log_file, checks_offsets):
        self.broker, self._kind, self.random = broker, store, random.Random(seed)
        self.store = stack.enter_context(_STORES[store]())
        topic = f"chaos-{uuid.uuid4().hex[:8]}"
        with Cluster(Connection(broker.address)) as cluster:
            cluster.ensure_topic(topic, PARTITIONS)
        self._workload = Workload(broker.address, topic, events, seed)
        self.index = stack.enter_context(Index.create(self.store.url, topic, shards=_SHARDS[store]))
        group = {"session_timeout_ms": int(SESSION_S * 1000), "heartbeat_interval_ms": 100}
        options = ConsumerOptions(Connection(broker.address, options=group), topic)
        self._worker_arguments = (self.store.url, topic, options, log_file, checks_offsets)
        self.workers = [Worker(*self._worker_arguments) for _ in range(CONSUMERS)]
        stack.callback(lambda: [worker.kill() for worker in self.workers])
        self._reader = checks.Reader(self.store.url, topic)
        self._reader.start()
        stack.callback(self._reader.finish)
        self._share = self._allowed = 0

    def inject(self, faults, tell):
        happened, workload = Counter(), self._workload
        for number, name in enumerate(faults):
            for _ in range(_ATTEMPTS):
                self._share = (workload.count - workload.sent) // (len(faults) - number + 1)
                self._allowed = workload.sent + self._share
                self._await(lambda: all(worker.has_said("ready") for worker in self.workers), "the consumers to join")
                if FAULTS[self._kind][name][0](self):
                    break
            else:
                raise AssertionError(f"The fault {name!r} could not be brought about.")
            happened[name] += 1
            workload.send(max(self._allowed - workload.sent, 0))
            tell(f"{number + 1:3} {name} ({workload.sent:,} events)")
        workload.send(workload.count)
        self.catch_up()
        problems = [f"A consumer exited with {code}." for worker in self.workers if (code := worker.stop()) != 0]
        self._reader.finish()
        problems += [*self._reader.problems[:3], *checks.differences(self.index, workload)]
        problems += checks.orphans(self.index, self.masters(), LEASE_MS / 1000)
        return Outcome(happened, len(workload.oracle.documents), self._reader.answers, problems)

    def load(self, seconds, until=lambda: False):
        """Keep events coming: this fault's share within a second or so, and a trickle after. Returns `until()`."""
        deadline = time.monotonic() + seconds
        while not until() and time.monotonic() < deadline:
            self._workload.send(max(self._share // 40, 40) if self._workload.sent < self._allowed else 3)
            time.sleep(_TICK_S)
        return until()

    def catch_up(self):
        def has_everything():
            try:
                return self.index.wait_for(last_offsets, 0) is not None
            except (UnavailableError, WaitTimeoutError):
                return False

        last_offsets = self._workload.delivered()
        self._await(has_everything, "the index to catch up")

    def replace(self, worker):
        worker.kill()
        self.workers[self.workers.index(worker)] = Worker(*self._worker_arguments)

    def masters(self):
        if self._kind == "standalone":
            return [self.store]
        return self.store.masters() if self._kind == "cluster" else [self.store.master()]

    def _await(self, condition, what):
        deadline = time.monotonic() + _PATIENCE_S
        while not condition():
            assert all(worker.process.is_alive() for worker in self.workers), "A consumer stopped by itself."
            assert time.monotonic() < deadline, f"Waited {_PATIENCE_S} s for {what}."
            time.sleep(_TICK_S)
