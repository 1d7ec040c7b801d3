"""Processes that the Kafka benchmarks run beside the engine being timed.

python -m benchmarks.feeders pace KAFKA TOPIC SECONDS   produces 2,000 events a second
python -m benchmarks.feeders load KAFKA TOPIC,... PORT INDEX   is a bulk loader for OpenSearch
"""

import queue
import sys
import threading
import time

import orjson
from kafka import KafkaConsumer, KafkaProducer

from benchmarks import corpus
from benchmarks.engines import BATCH
from benchmarks.engines.opensearch import OpenSearch

RATE = 2_000
PROBE_EVERY = 50
# OpenSearch refreshes once a second, so smaller bulks would only cost it work.
_LINGER_S = 0.2


def pace(kafka: str, topic: str, seconds: str) -> None:
    """Prints the word that only a probe event holds, and the clock just before it is sent."""
    events = corpus.changes(corpus.passages(), RATE * int(seconds))
    producer = KafkaProducer(bootstrap_servers=kafka, linger_ms=1)
    producer.partitions_for(topic)
    started = time.monotonic()
    for number, event in enumerate(events):
        if (early := started + number / RATE - time.monotonic()) > 0.001:
            time.sleep(early)
        if number % PROBE_EVERY == 0:
            word = f"probe{time.time_ns()}"
            event = {"id": word, "text": f"{word} {event.get('text', '')}"}
            print(word, time.monotonic(), flush=True)
        producer.send(topic, orjson.dumps(event) if "text" in event else None, str(event["id"]).encode())
    producer.close()


def load(kafka: str, topics: str, port: str, index: str) -> None:
    """Values go into bulks unparsed, and one bulk is sent while the next is fetched. Prints the running total."""
    engine, bulks = OpenSearch(int(port), index, create=False), queue.Queue[list[tuple[bytes, bytes | None]]](2)
    consumer = KafkaConsumer(
        *topics.split(","),
        bootstrap_servers=kafka,
        group_id=index,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        max_poll_records=BATCH,
    )

    def send() -> None:
        total = 0
        while True:
            engine.write_raw(bulk := bulks.get())
            print(total := total + len(bulk), flush=True)

    threading.Thread(target=send, daemon=True).start()
    bulk, send_at = list[tuple[bytes, bytes | None]](), 0.0
    while True:
        polled = consumer.poll(20 if consumer.assignment() else 3000, BATCH - len(bulk))
        bulk += [(record.key, record.value) for records in polled.values() for record in records]
        if not bulk:
            send_at = time.monotonic() + _LINGER_S
        elif len(bulk) >= BATCH or time.monotonic() >= send_at:
            bulks.put(bulk)
            bulk, send_at = [], time.monotonic() + _LINGER_S


if __name__ == "__main__":
    {"pace": pace, "load": load}[sys.argv[1]](*sys.argv[2:])
