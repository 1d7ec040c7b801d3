"""What the requests of one worker share."""

import logging
import threading
from collections.abc import Callable

from indexer.errors import DamagedIndexError, FormatVersionError, IndexerError, IndexNotFoundError
from indexer.server.config import OPEN_INDEXES, Config, Team
from indexer.server.indexes import Indexes
from indexer.server.lanes import Lane, ThreadLane
from indexer.server.metrics import Metrics
from indexer.server.relay import Relay
from indexer.store.link import Target

_WARM_RETRY_S = 0.5
_log = logging.getLogger("indexer.server")


class Service:
    def __init__(
        self, target: Target, config: Config, team: Team | None = None, on_warm: Callable[[], None] | None = None
    ) -> None:
        self.config, self._team, self._on_warm = config, team, on_warm
        self.indexes = Indexes(target, config)
        self.metrics = Metrics(team.host_metrics if team else None)
        self.relay = Relay(ThreadLane("reads", threads=32, queue=512, patience_s=2))
        # Work of one kind cannot use up the threads of another.
        self.lanes: dict[str, Lane] = {
            "reads": self.relay,
            "waits": ThreadLane("waiting searches", threads=128, queue=0, patience_s=5),
            "batches": ThreadLane("large reads", threads=4, queue=64, patience_s=30),
            "writes": ThreadLane("writes", threads=4, queue=256, patience_s=30),
            "jobs": ThreadLane("long jobs", threads=2, queue=4, patience_s=30),
            "kafka": ThreadLane("questions to Kafka", threads=2, queue=32, patience_s=5),
            "probes": ThreadLane("probes", threads=8, queue=64, patience_s=1),
        }
        self._warm, self._closing = threading.Event(), threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._warm_up, name="indexer-warm-up", daemon=True).start()

    def close(self) -> None:
        self._closing.set()
        for lane in self.lanes.values():
            lane.close()
        self.indexes.close()

    def is_warm(self) -> bool:
        """A probe reaches any one worker, so it speaks for them all."""
        return self._warm.is_set() and (self._team is None or all(file.exists() for file in self._team.ready_files))

    def _warm_up(self) -> None:
        reported = ""
        while not self._closing.is_set():
            try:
                self._load()
            except IndexerError as error:
                if reported != (reported := str(error)):
                    _log.warning("Not ready yet. %s", error)
                self._closing.wait(_WARM_RETRY_S)
            else:
                if self._on_warm is not None:
                    self._on_warm()
                if self._team is not None:
                    self._team.ready_files[self._team.member].touch()
                return self._warm.set()

    def _load(self) -> None:
        for name in list(dict.fromkeys([self.config.index, *self.indexes.catalog.names()]))[:OPEN_INDEXES]:
            try:
                self.indexes.get(name).warm()
            except (IndexNotFoundError, DamagedIndexError, FormatVersionError) as error:  # the others can be served
                _log.error("Index %r cannot be loaded. %s", name, error)
