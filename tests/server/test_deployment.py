"""The commands and settings of deploy/compose.yaml, run as processes. Only addresses and folders are changed."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import yaml

from deploy.servers import KafkaBroker, wait_until
from deploy.servers.install import locate
from indexer.cli import main

DEPLOY = Path(__file__).parents[2] / "deploy"
PORTS = ("6379", "19092", "9092", "9093", "9464", "8080")


def local_services():
    with contextlib.ExitStack() as stack:
        free = {port: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for port in PORTS}
    text = (DEPLOY / "compose.yaml").read_text().replace("/var/lib/kafka/data", "data")
    text = re.sub(r"\$\{\w+:([-?])(.*?)\}", lambda found: found[2] if found[1] == "-" else "compose-token", text)
    text = re.sub(r"0\.0\.0\.0|\b(redis|kafka|localhost)(?=:\d{4})", "127.0.0.1", text)
    text = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda found: str(free[found[1]]), text)
    return yaml.safe_load(text)["services"], free


def environment(service):
    return os.environ | {name: value or "" for name, value in service["environment"].items()}


@contextlib.contextmanager
def redis_of(service, port, folder):
    with_redis = os.environ | {"PATH": f"{locate('redis') / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    command = [*service["command"], "--bind", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, cwd=folder, env=with_redis, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None, "Redis to listen")
            yield
        finally:
            process.terminate()


def test_the_compose_services_work_together(launch, tmp_path, capsys):
    services, ports = local_services()
    consumer, server = services["consumer"], services["server"]
    broker = {name[6:].lower().replace("_", "."): value for name, value in services["kafka"]["environment"].items()}
    with redis_of(services["redis"], ports["6379"], tmp_path), KafkaBroker(config=broker):
        consuming = launch(*consumer["command"], env=environment(consumer))
        serving = launch(*server["command"], env=environment(server), token="compose-token")
        (tmp_path / "news.jsonl").write_text('{"id": "a1", "text": "颱風警報 issued"}', "utf-8")
        produce = ["produce", str(tmp_path / "news.jsonl"), "--kafka", f"127.0.0.1:{ports['9092']}"]
        assert main([*produce, "--topic", "documents", "--json"]) == 0
        api, wait_for = serving.client, json.loads(capsys.readouterr().out)["wait_for"]

        wait_until(lambda: api.get("").ok, "the consumer to create the index")
        assert api.ids("颱風", wait_for=wait_for, timeout=60) == ["a1"]
        assert len(api.ok("GET", "lag")["partitions"]) == 6
        (redis,) = api.ok("GET", "status")["servers"]
        assert (redis["survives_restart"], redis["eviction_policy"]) == (True, "noeviction")
        assert api.another().get("stats").status_code == 401
        subprocess.run([sys.executable, *server["healthcheck"]["test"][2:]], check=True)

        def unknown_metrics():
            scraped = api.get("/metrics").text + api.at(ports["9464"]).get("/metrics").text
            alerting = re.findall(r"indexer_\w+", (DEPLOY / "prometheus" / "alerts.yml").read_text())
            return [name for name in alerting if not re.search(rf"^{name}\b", scraped, re.MULTILINE)]

        wait_until(lambda: not unknown_metrics(), "every metric that an alert names to be scraped")
        for process in (consuming, serving):
            process.terminate()
        assert (consuming.wait(60), serving.wait(60)) == (0, 0)
