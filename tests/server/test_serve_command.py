"""`indexer serve` as a process: workers, their metrics and logs, and the consumer beside them."""

import json
import signal
import socket

import psutil
import pytest
from kafka import KafkaProducer
from prometheus_client.parser import text_string_to_metric_families

from deploy.servers import wait_until
from indexer.cli import main
from indexer.server import Config
from indexer.server.running import _listen


def samples(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = [sample for family in families for sample in family.samples if sample.name == name]
    return [sample.value for sample in found if labels.items() <= sample.labels.items()]


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_one_command_runs_the_whole_product(launch, redis_url, kafka, make_topic, index_name, monkeypatch):
    monkeypatch.setenv("INDEXER_TOKEN", "a-token-for-no-log")
    topic = make_topic()
    options = ["--redis", redis_url, "--index", index_name, "--kafka", kafka.address, "--topic", topic]
    options += ["--port", "0", "--workers", "2", "--log-format", "json", "--access-log", "--tag-field", "lang"]
    process = launch("serve", *options, index=index_name, token="a-token-for-no-log")
    api = process.client
    producer = KafkaProducer(bootstrap_servers=kafka.address)
    producer.send(topic, b'{"id": "k1", "text": "typhoon", "lang": "en"}')
    offset = producer.send(topic, b'{"body": "typhoon"}', b"k2").get(30).offset
    producer.close()

    wait_until(lambda: api.get("").ok, "the consumer to create the index")
    assert api.ids("typhoon", filter="lang=en", wait_for=f"{topic}/0@{offset}", timeout=60) == ["k1"]
    assert [(each["topic"], each["records"]) for each in api.ok("GET", "lag")["partitions"]] == [(topic, 0)]
    api.ok("POST", "rebuild", json={"text_fields": ["text", "body"]})
    assert api.ok("POST", "rejects/retry")["written"]["added"] == 1  # its id is the Kafka key

    for _ in range(20):  # new connections, which spread over the workers
        with api.another() as client:
            assert client.get("stats").status_code == 401
    counted = {"name": "indexer_http_request_seconds_count", "route": "stats", "status": "401"}
    wait_until(lambda: samples(api, **counted) == [20], "every worker's requests to be counted")
    wait_until(lambda: samples(api, "indexer_consumer_events_total", outcome="added") == [1], "the consumer's metrics")

    workers = psutil.Process(process.pid).children()
    assert len(workers) == 2
    workers[0].kill()
    wait_until(lambda: "Starting another" in process.log(), "the worker to be replaced")
    api.await_ready()
    assert samples(api, **counted) == [20]

    workers = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0
    assert all(map(ended, workers))
    lines = [json.loads(line) for line in process.log().splitlines()]
    assert any("/stats' 401" in line["message"] for line in lines)
    assert "a-token" not in process.log()


def test_the_server_ends_with_a_consumer_that_has_to_stop(launch, redis_url, kafka, make_topic, index_name):
    topic = make_topic()
    options = ["--redis", redis_url, "--index", index_name, "--kafka", kafka.address, "--topic", topic]
    process = launch("serve", "--port", "0", *options, "--format", "debezium", index=index_name)
    producer = KafkaProducer(bootstrap_servers=kafka.address)
    producer.send(topic, b'{"op": "t", "before": null, "after": null, "source": {"table": "posts"}}').get(30)
    producer.close()
    assert process.wait(60) == 1
    assert "truncate" in process.log()
    with pytest.raises(ConnectionError):
        socket.create_connection(process.client.address)


def test_settings_reach_a_first_write_and_workers_end_with_a_killed_parent(launch):
    process = launch("serve", "--port", "0", "--stem", "english")
    process.client.ok("POST", "documents", json={"id": "a", "text": "storms"})
    assert process.client.ids("storm") == ["a"]
    assert main(["serve", "--port", "0", "--stem", "french"]) == 2
    (worker,) = psutil.Process(process.pid).children()
    process.kill()
    wait_until(lambda: ended(worker), "the worker to end")


def test_connections_to_any_worker_send_without_delay():
    for listener in _listen(Config(port=0), 2):
        with listener:
            assert listener.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--workers", "0"], "--workers"),
        (["--topic", "news"], "--kafka"),
        (["--allow-host", "https://a.example"], "bare name"),
        (["--redis", "localhost:6379"], "redis://"),
    ],
)
def test_a_wrong_call_says_why(words, said, capsys):
    assert main(["serve", "--port", "0", *words]) == 2
    assert said in capsys.readouterr().err
