"""The consumer: from Kafka topics into an index, until it is stopped."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from consumers.formats import decoder
from consumers.kafka.cluster import Cluster
from consumers.kafka.errors import TopicNotFoundError
from consumers.kafka.lineage import Lineage
from consumers.kafka.options import ConsumerOptions
from consumers.kafka.reporting import Reporter
from indexer.errors import BadRecordError, IndexerError, OutOfMemoryError, UnavailableError
from indexer.index import Index
from indexer.results import WriteResult

_Result = TypeVar("_Result")
_log = logging.getLogger("indexer")
_NAP_S = 0.05
NO_INDEX_LEFT = "No index was created."


class Consumer:
    """`run` blocks, so give it a thread of its own if there is more to do. It installs no signal handler."""

    def __init__(self, index: Index, options: ConsumerOptions) -> None:
        self.index, self.options = index, options
        self.ready = threading.Event()
        """Set once the index exists and the consumer has its partitions."""
        self._reporter = Reporter(index.name)
        self._stopping = False

    @property
    def result(self) -> WriteResult:
        """What it has committed so far."""
        return self._reporter.total

    def stop(self) -> None:
        """Have `run` finish its batch and return. Safe from any thread, and from a signal handler."""
        self._stopping = True

    def run(self) -> WriteResult:
        """Consume until `stop`, or with `until_caught_up` until the index has what the topics held at the start.

        A server that cannot be reached at the start raises UnavailableError. Later outages are waited out.
        """
        check_decoding(self.options)
        self.index.exists()
        with Cluster(self.options.connection) as cluster, contextlib.closing(self._reporter):
            lineage = Lineage(self.index, self.options, cluster)
            try:
                self._consume(cluster, lineage)
            except IndexerError as error:
                if not self.result.added and lineage.discard():
                    error.add_note(NO_INDEX_LEFT)
                raise
        return self.result

    def _consume(self, cluster: Cluster, lineage: Lineage) -> None:
        from consumers.kafka.pipeline import Pipeline

        def open_index() -> None:
            cluster.partitions(self.options.topic_names)
            lineage.open()

        # A topic that is missing may be about to be created, unless the job is to read what it holds.
        absent = () if self.options.until_caught_up else (TopicNotFoundError,)
        self._persist(open_index, (OutOfMemoryError, *absent), None)
        if self._stopping:
            return
        with contextlib.ExitStack() as closing:
            pipeline = Pipeline(self.index, self.options, cluster, lineage, self._reporter, self._is_stopping, closing)
            topics = ", ".join(self.options.topic_names)
            _log.info("Consuming %s into index %r as group %s.", topics, self.index.name, pipeline.group)
            caught_up: bool | None = False
            while not (self._stopping or caught_up):
                caught_up = self._persist(pipeline.step, (UnavailableError, *absent), pipeline.wait)
                if pipeline.member.placed and not self.ready.is_set():
                    self.ready.set()
            pipeline.finish()

    def _is_stopping(self) -> bool:
        return self._stopping

    def _persist(
        self, work: Callable[[], _Result], passing: tuple[type[Exception], ...], meanwhile: Callable[[], None] | None
    ) -> _Result | None:
        """Repeat, with backoff, while it fails in a way that may pass. None if the consumer is stopped first."""
        while not self._stopping:
            try:
                return work()
            except passing as error:
                again_at = time.monotonic() + self._reporter.outage(error)
            while not self._stopping and time.monotonic() < again_at:
                if meanwhile is not None:
                    meanwhile()
                time.sleep(_NAP_S)
        return None


def check_decoding(options: ConsumerOptions) -> None:
    """Refuse a wrong format or registry now, not at the first record."""
    decode = decoder(
        options.format, text_field="text", schema_registry=options.schema_registry, on_truncate=options.on_truncate
    )
    with contextlib.suppress(BadRecordError):
        decode(None, bytes(5))  # framed with schema id 0, which a registry that works says it does not have
