"""The commands that concern Kafka."""

import base64
import json
import logging
import re
import secrets
import shlex
import signal
import socket
import subprocess
import sys
import urllib.request

import pytest

from consumers.kafka import Cluster, Connection
from deploy.servers import RedisServer, wait_until
from tests.kafka_tests.support import put


def test_produce_consume_wait_and_status(rig, tmp_path):
    rig.topic += "-new"
    (tmp_path / "rows.csv").write_text("text\nplum tea\nplum tea\n")
    (tmp_path / "{book}.txt").write_text(secrets.token_hex(1_000_000).replace("a", " ") + " plum")
    (tmp_path / "rows.jsonl").write_text('{"id": 7, "text": "plum"}\n{"id":\n{"id": 7, "op": "delete"}\n')
    for expected in ({"added": 4, "replaced": 0}, {"added": 1, "replaced": 3}):
        code, sent, err = rig.cli("produce", tmp_path, "--partitions", 2, "--json")
        assert (code, sent["sent"], sent["rejected"]) == (3, 5, 1) and "rows.jsonl:2" in err
        if rig.index.exists():
            assert rig.cli("status", "--json")[1]["lag"]["records"] == 5
        code, result, _ = rig.cli("consume", "--until-caught-up", "--json")
        assert code == 0 and result.items() >= {**expected, "deleted": 1}.items()
    waits = [word for each in sent["wait_for"] for word in ("--wait-for", each)]
    assert len(rig.cli("search", "plum", *waits, "--json", kafka=False)[1]["hits"]) == 3
    status = rig.cli("status", "--json")[1]
    assert (status["documents"], status["lag"]["records"], sum(status["offsets"].values())) == (3, 0, 10)
    assert re.search(rf"durability.*{rig.topic}/1", rig.cli("status")[1], re.DOTALL)
    assert rig.cli("offsets", "--json", kafka=False)[1] == {"offsets": status["offsets"]}


def test_a_document_too_large_for_an_existing_topic_is_named(rig, tmp_path):
    (tmp_path / "book.txt").write_text(secrets.token_hex(1_500_000))
    code, _, err = rig.cli("produce", tmp_path / "book.txt")
    assert code == 1 and re.search(r"book.txt.*larger than the topic.*max.message.bytes", err)


@pytest.mark.parametrize(
    "record",
    [
        lambda n: {"post_id": n, "body": "green tea from Pinglin"},
        lambda n: {"body": "green tea from Pinglin"},
        lambda n: f"green tea number {n}",
        lambda n: {"op": "c", "before": None, "after": {"id": n, "body": "green tea"}, "source": {}},
    ],
    ids=["other fields", "no id", "plain text", "debezium"],
)
def test_a_wrong_first_consume_leaves_no_index_and_its_correction_works(rig, record):
    rig.send(*map(record, range(3)))
    code, _, err = rig.cli("consume", "--until-caught-up")
    assert code == 1 and "No index was created" in err and not rig.index.exists()
    assert rig.run(shlex.split(re.search(r"Try: indexer (.*)", err)[1]))[0] == 0
    assert len(rig.found("tea")) == 3


def test_rejects_are_listed_retried_and_cleared(rig):
    late, overtaken = ({"id": name, "body": "old tea"} for name in ("late", "overtaken"))
    rig.send(put("a", "tea"), late, overtaken, put("overtaken", "new"), (b"\x1b[2J", b"\xff\xfe"))
    assert rig.cli("consume", "--until-caught-up")[0] == 3
    rejects = rig.cli("rejects", "list", "--json", kafka=False)[1]["rejects"]
    assert [each["position"] for each in rejects] == [f"{rig.topic}/0@{offset}" for offset in (1, 2, 4)]
    assert json.loads(rejects[0]["value"]) == late and base64.b64decode(rejects[2]["value_base64"]) == b"\xff\xfe"
    assert "\x1b" not in rig.cli("rejects", "list", kafka=False)[1]
    rig.index.rebuild(text_fields=["text", "body"])
    code, result, _ = rig.cli("rejects", "retry", "--json", kafka=False)
    assert (code, result["remaining"], rig.found("tea"), rig.found("new")) == (3, 1, ["a", "late"], ["overtaken"])
    assert rig.cli("rejects", "clear", kafka=False)[0] == 2
    assert rig.cli("rejects", "clear", "--yes", "--json", kafka=False)[1] == {"cleared": 1}


def test_check_previews_and_writes_nothing(make_rig, own_redis, kafka_admin, tmp_path):
    rig = make_rig(2, own_redis.url)
    rig.send(*({"id": number, "body": "green tea"} for number in range(20)))
    rig.send(("3", None), partition=1)
    code, _, err = rig.cli("check")
    assert code == 1 and "--text-field body" in err
    code, result, _ = rig.cli("check", "--text-field", "body", "--json")
    assert code == 0 and len(result["records"]) == 10
    first, second = result["records"][:2]
    assert (first["id"], first["texts"], second["action"]) == ("0", ["green tea"], "delete")
    (tmp_path / "rows.jsonl").write_text('{"id": 1, "text": "plum tea"}\n{"id": 2}\n')
    code, out, _ = rig.cli("check", tmp_path / "rows.jsonl", kafka=False)
    assert code == 3 and "plum tea" in out and "no text field" in out
    assert own_redis.call("DBSIZE") == 0
    assert not [group for group in kafka_admin.list_groups() if rig.name in group["group_id"]]


def test_check_finds_a_user_who_cannot_write(rig):
    with RedisServer("user reader on >sesame ~* +@all -hset") as server:
        code, out, _ = rig.run(["check", "--redis", server.url.replace("//", "//reader:sesame@")])
    assert code == 1 and "may not run HSET" in out and "sesame" not in out


@pytest.mark.parametrize(
    ("protocol", "mechanism"),
    [("SSL", None), ("SASL_PLAINTEXT", "PLAIN"), ("SASL_PLAINTEXT", "SCRAM-SHA-256"), ("SASL_SSL", "SCRAM-SHA-512")],
)
def test_tls_and_sasl(rig, kafka, tmp_path, monkeypatch, protocol, mechanism):
    monkeypatch.setenv("INDEXER_KAFKA", kafka.addresses[protocol])
    monkeypatch.setenv("INDEXER_KAFKA_PASSWORD", kafka.password)
    flags = ["--topic", rig.topic, "--kafka-option", "client.id=7", "--kafka-option", "max_poll_records=1"]
    flags += ["--kafka-ca-file", kafka.ca_file] if "SSL" in protocol else []
    flags += ["--kafka-username", kafka.username, "--kafka-mechanism", mechanism] if mechanism else []
    (tmp_path / "a.txt").write_text("tea")
    assert rig.cli("produce", tmp_path / "a.txt", *flags, kafka=False)[0] == 0
    assert rig.cli("consume", "--until-caught-up", *flags, kafka=False)[0] == 0
    assert len(rig.found("tea")) == 1


def test_what_cannot_work_fails_at_the_start_with_its_cause(rig, kafka):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
        quick, slower = (["--kafka-option", f"bootstrap_timeout_ms={ms}"] for ms in (300, 2000))
        login = ["--kafka", kafka.addresses["SASL_PLAINTEXT"], "--kafka-username", kafka.username]
        for flags, expected, cause in [
            (["--kafka", nowhere, *quick], 1, f"Cannot use Kafka at {nowhere}"),
            (["--redis", f"redis://{nowhere}"], 1, "Cannot use Redis"),
            (["--schema-registry", f"http://user:hunter2@{nowhere}"], 1, "Schema Registry"),
            (["--kafka", kafka.addresses["SSL"], "--kafka-tls", *slower], 1, "CERTIFICATE_VERIFY_FAILED"),
            ([*login, "--kafka-password", "hunter2", *slower], 1, "refused access"),
            (login, 2, "SASL needs"),
            (["--topic", "no-such-topic"], 1, "has no topic"),
            (["--kafka", "kafka://user:hunter2@127.0.0.1:1"], 2, "HOST:PORT"),
            (["--kafka-ca-file", "missing.pem"], 2, "missing.pem"),
            (["--kafka-option", "session_timeout=1"], 2, "Did you mean session_timeout_ms"),
            (["--kafka-option", "session_timeout_ms=soon"], 2, "takes a number"),
            (["--kafka-option", "auto_offset_reset=latest"], 2, "indexer offsets"),
        ]:
            code, out, err = rig.run([*rig.words("consume", "--until-caught-up"), *flags])
            assert (code, cause in err, "hunter2" in out + err, "Traceback" in err) == (expected, True, False, False), (
                err
            )
    assert not rig.index.exists()


def test_the_clients_debug_log_holds_no_password(kafka, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("kafka"), "propagate", True)
    caplog.set_level(logging.NOTSET, "kafka")
    caplog.set_level(logging.DEBUG)
    Cluster(Connection(kafka.addresses["SASL_PLAINTEXT"], username=kafka.username, password=kafka.password)).close()
    assert "Bootstrap complete" in caplog.text and kafka.password not in caplog.text


def test_metrics_and_a_clean_stop_on_sigterm(rig, kafka_admin):
    rig.send(put("a", "tea"), put("a", "plum"), b"{")
    with rig.process("consume", "--metrics-port", 0, "--group", rig.name, "--json") as process:
        port = re.search(r"port (\d+) of 127.0.0.1", process.stderr.readline())[1]
        labels = f'index="{rig.name}"'
        wanted = [f'events_total{{{labels},outcome="{outcome}"}} 1.0' for outcome in ("added", "replaced", "rejected")]
        wanted += [f'lag_records{{{labels},partition="0",topic="{rig.topic}"}} 0.0', f"segments{{{labels}}}"]
        wanted += [f"delay_seconds_count{{{labels}}}", f"commit_seconds_count{{{labels}}}", f"rejects{{{labels}}} 1.0"]

        def has_all():
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}") as reply:
                text = reply.read().decode()
            return all(f"indexer_consumer_{each}" in text for each in wanted)

        wait_until(has_all, "the metrics")
        process.send_signal(signal.SIGTERM)
        out, _ = process.communicate(timeout=30)
    assert (process.returncode, json.loads(out)["replaced"]) == (0, 1)
    assert not kafka_admin.describe_groups([rig.name])[rig.name]["members"]
    assert [at.offset for at in kafka_admin.list_group_offsets(rig.name)[rig.name].values()] == [3]


def test_help_imports_no_client():
    program = "import sys, indexer.cli; indexer.cli.main(['consume', '--help']); sys.exit('kafka' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0 and "--until-caught-up" in result.stdout
