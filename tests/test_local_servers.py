"""The server harness does what the other tests rely on, as seen by real clients."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
import redis
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from deploy.servers import (
    KafkaBroker,
    RedisCluster,
    RedisSentinel,
    RedisServer,
    ServerError,
    ServerMissingError,
    fetch,
    install,
    wait_until,
)
from deploy.servers.kafka import SASL_MECHANISMS

ROOT = Path(__file__).parents[1]


def is_listening(address):
    host, port = address.removeprefix("redis://").split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def produce(topic, value, **options):
    with closing(KafkaProducer(**options)) as producer:
        producer.send(topic, value).get(timeout=30)


def first_value(topic, **options):
    consumer = KafkaConsumer(topic, auto_offset_reset="earliest", consumer_timeout_ms=30_000, **options)
    with closing(consumer):
        return next(consumer).value


@pytest.mark.parametrize("flavor", ["redis", "redis7", "valkey"])
def test_redis_answers_on_every_listener_and_only_to_its_user(flavor):
    with RedisServer(flavor=flavor, tls=True, unix_socket=True, user=("reader", "p@ss/word")) as server:
        for expected, url in enumerate([server.url, server.tls_url, server.unix_url], start=1):
            with redis.Redis.from_url(url) as client:
                assert client.incr("visits") == expected
        assert ("valkey_version" in server.info()) == (flavor == "valkey")
        with pytest.raises(redis.AuthenticationError):
            redis.Redis.from_url(f"redis://{server.address}").ping()
    assert not server.folder.exists()


@pytest.mark.parametrize(("aof", "survivor"), [(True, "value"), (False, None)])
def test_only_aof_survives_a_kill(aof, survivor):
    with RedisServer(aof=aof) as server:
        server.call("SET", "key", "value")
        server.kill()
        assert not is_listening(server.address)
        # A server must outlive the thread that started it.
        starter = threading.Thread(target=server.restart)
        starter.start()
        starter.join()
        assert server.call("GET", "key") == survivor


def test_a_failed_start_shows_the_log():
    with pytest.raises(ServerError, match="no-such-option"), RedisServer("no-such-option 1"):
        pass


def test_a_server_dies_with_its_parent():
    script = "import deploy.servers as s; r = s.RedisServer(); r.start(); print(r.address, r.folder); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    install.locate("redis")
    with subprocess.Popen([sys.executable, "-uc", script], cwd=ROOT, **pipes) as parent:
        address, folder = parent.stdout.readline().strip().split(maxsplit=1)
        assert is_listening(address)
        parent.kill()
    wait_until(lambda: not Path(folder).exists(), "the folder to go")
    assert not is_listening(address)


def test_cluster_keeps_a_key_through_a_migration_and_a_failover():
    with RedisCluster() as cluster:
        slot = cluster.slot_of("key")
        source = cluster.master_of(slot)
        with redis.RedisCluster.from_url(source.url) as client:
            client.set("key", "value")
        target = next(node for node in cluster.masters() if node is not source)
        cluster.migrate_slot(slot, target)
        assert cluster.master_of(slot) is target
        [heir] = cluster.replicas_of(target)
        wait_until(lambda: heir.call("DBSIZE") == 1, "the key to replicate")

        target.kill()
        cluster.wait_healthy()
        assert cluster.master_of(slot) is heir
        assert heir.call("GET", "key") == "value"
        cluster.start()
        assert cluster.replicas_of(heir) == [target]


def test_sentinels_promote_the_replica():
    with RedisSentinel() as group:
        master, replica = group.master(), group.replica()
        watchers = redis.Sentinel([("127.0.0.1", server.port) for server in group.sentinels])
        watchers.master_for("mymaster").set("key", "value")
        wait_until(lambda: replica.call("GET", "key"), "the key to replicate")
        master.kill()
        group.wait_healthy()
        assert group.master() is replica
        assert watchers.master_for("mymaster").get("key") == b"value"


@pytest.mark.parametrize(
    "listener",
    [("PLAINTEXT",), ("SSL",), *((p, m) for p in ("SASL_PLAINTEXT", "SASL_SSL") for m in SASL_MECHANISMS)],
    ids="-".join,
)
def test_kafka_serves_a_group_on_every_listener(kafka, make_topic, listener):
    topic, options = make_topic(), kafka.client_options(*listener)
    produce(topic, b"hello", **options)
    assert first_value(topic, group_id=topic, **options) == b"hello"


def test_kafka_hides_aborted_transactions(kafka, make_topic):
    topic = make_topic()
    with closing(KafkaProducer(bootstrap_servers=kafka.address, transactional_id=topic)) as producer:
        producer.init_transactions()
        for value, end in [(b"aborted", producer.abort_transaction), (b"kept", producer.commit_transaction)]:
            producer.begin_transaction()
            producer.send(topic, value).get(timeout=30)
            end()
    assert first_value(topic, bootstrap_servers=kafka.address) == b"aborted"
    assert first_value(topic, bootstrap_servers=kafka.address, isolation_level="read_committed") == b"kept"


def test_kafka_keeps_records_through_a_kill():
    with KafkaBroker() as broker:
        with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
            admin.create_topics({"kept": {"num_partitions": 1, "replication_factor": 1}})
        produce("kept", b"hello", bootstrap_servers=broker.address)
        broker.kill()
        assert not is_listening(broker.address)
        broker.start()
        assert first_value("kept", bootstrap_servers=broker.address) == b"hello"


def test_local_servers_prints_working_settings_and_stops_on_sigterm():
    install.locate("redis")
    install.locate("kafka")
    command = [sys.executable, ROOT / "deploy" / "local-servers"]
    assert os.access(command[1], os.X_OK)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = dict(process.stdout.readline().strip().split("=") for _ in range(2))
            with redis.Redis.from_url(printed["INDEXER_REDIS"]) as client:
                assert client.info()["aof_enabled"] == 1
            produce("made-on-demand", b"hello", bootstrap_servers=printed["INDEXER_KAFKA"])
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert not any(map(is_listening, printed.values()))


@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", 1)])
def test_a_server_that_cannot_be_fetched_is_fatal_only_in_ci(ci, status, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(install, "SERVERS_FOLDER", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CI", ci)
    assert fetch.main(["kafka"]) == status
    assert "install Java 17" in capsys.readouterr().err
    with pytest.raises(ServerMissingError, match=r"deploy\.servers\.fetch kafka"):
        KafkaBroker()
