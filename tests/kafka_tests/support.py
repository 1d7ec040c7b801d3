"""A topic, an index, and short ways to drive them."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager

from confluent_kafka import Producer

from consumers.kafka import Connection, Consumer, ConsumerOptions
from deploy.servers import wait_until
from indexer import Index
from indexer.cli import main

QUICK_GROUP = {"session_timeout_ms": 1500, "heartbeat_interval_ms": 100, "metadata_max_age_ms": 500}


def put(doc_id, text, **fields):
    return {"id": doc_id, "text": text, **fields}


def as_bytes(value):
    if value is None or isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


class Rig:
    """Records are written with librdkafka, so that what we read does not come from our own client."""

    def __init__(self, kafka, topic, redis_url, name, capsys):
        self.kafka, self.topic, self.url, self.name, self._capsys = kafka, topic, redis_url, name, capsys
        self.index = Index.open(redis_url, name)
        self._producer = self.producer()

    def producer(self, **config):
        return Producer({"bootstrap.servers": self.kafka.address, "log_level": 0, **config})

    def send(self, *records, partition=0, topic=None, producer=None, **options):
        """A record is a value, or a pair of key and value."""
        producer, failures = self._producer if producer is None else producer, []
        for record in records:
            key, value = map(as_bytes, record if isinstance(record, tuple) else (None, record))
            note = lambda error, _: error and failures.append(error)  # noqa: E731
            producer.produce(topic or self.topic, value, key, partition, note, **options)
        assert producer.flush(30) == 0 and not failures

    def options(self, **options):
        return ConsumerOptions(Connection(self.kafka.address, options=QUICK_GROUP), **{"topics": self.topic, **options})

    def consume(self, settings=None, **options):
        with Index.open(self.url, self.name, **(settings or {})) as index:
            return Consumer(index, self.options(until_caught_up=True, **options)).run()

    @contextmanager
    def running(self, settings=None, fails=None, **options):
        """A consumer in a thread. With `fails`, it must stop by itself with that error, which is `.error`."""
        with Index.open(self.url, self.name, **(settings or {})) as index:
            consumer = Consumer(index, self.options(**options))
            consumer.error = None

            def run():
                try:
                    consumer.run()
                except Exception as error:
                    consumer.error = error

            thread = threading.Thread(target=run)
            thread.start()
            try:
                wait_until(lambda: consumer.ready.is_set() or not thread.is_alive(), "the consumer to join")
                yield consumer
                if fails:
                    thread.join(20)
            finally:
                consumer.stop()
                thread.join()
                if consumer.error and not isinstance(consumer.error, fails or ()):
                    raise consumer.error
            assert consumer.error or not fails

    def reach(self, offset, partition=0):
        """Wait until the record at this offset is in."""
        self.index.wait_for({f"{self.topic}/{partition}": offset}, 30)

    def offsets(self):
        return [at.next_offset for _, at in sorted(self.index.positions().items())]

    def found(self, query):
        return sorted(hit.id for hit in self.index.search(query, 100).hits)

    def documents(self):
        return self.index.stats().documents

    def words(self, *words, kafka=True):
        where = ["--kafka", self.kafka.address, "--topic", self.topic] if kafka else []
        return [*map(str, words), "--redis", self.url, "--index", self.name, *where]

    def cli(self, *words, kafka=True):
        return self.run(self.words(*words, kafka=kafka))

    def run(self, words):
        """The exit code, standard output (parsed under --json) and standard error."""
        self._capsys.readouterr()
        code = main(words)
        out, err = self._capsys.readouterr()
        return code, json.loads(out) if "--json" in words and out else out, err

    @contextmanager
    def process(self, *words):
        command = [sys.executable, "-c", "import sys, indexer.cli; sys.exit(indexer.cli.main())", *self.words(*words)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()
