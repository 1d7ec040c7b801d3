"""Servers on free loopback ports, and a client for them."""

import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from deploy.servers import wait_until
from indexer.server import Config, Server


class Client(requests.Session):
    """A path without a leading slash is one of the index's."""

    def __init__(self, url, index="default", token=None):
        super().__init__()
        self.url, self.index, self.trust_env = url, index, False
        self.address = ("127.0.0.1", int(url.rpartition(":")[2]))
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, path, **options):
        if not path.startswith("/"):
            path = f"/v1/indexes/{self.index}/{path}".removesuffix("/")
        return super().request(method, self.url + path, **{"timeout": 60, **options})

    def ok(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.status_code == 200, response.text
        return response.json()

    def ids(self, query, **parameters):
        return [hit["id"] for hit in self.ok("GET", "search", params={"q": query, **parameters})["hits"]]

    def another(self):
        return Client(self.url, self.index)

    def at(self, port):
        return Client(f"http://127.0.0.1:{port}")

    def await_ready(self):
        wait_until(lambda: self.get("/readyz").ok, "the server to be ready", timeout_s=180)


@pytest.fixture
def serve(index_name):
    """`serve(target, **config)` starts a server in a thread, and gives a client of the test's index."""
    with contextlib.ExitStack() as stack:

        def start(target=None, **config):
            server = stack.enter_context(Server(target, Config(port=0, index=index_name, **config)))
            return stack.enter_context(Client(server.url, index_name, config.get("token")))

        yield start


@pytest.fixture
def api(serve):
    return serve()


@pytest.fixture
def launch(tmp_path):
    """`launch("serve", ...)` runs the command. A server's process gets a `client`, and any has a `log()`."""
    processes = []

    def start(*words, index="default", token=None, **options):
        file = tmp_path / f"log-{len(processes)}"
        with file.open("w") as log:
            command = [str(Path(sys.executable).with_name("indexer")), *words]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, **options)
        processes.append(process)
        process.log = file.read_text
        if words[0] == "serve":
            line = process.stdout.readline()
            while line.startswith("{") and not line.rstrip().endswith("}"):
                line += process.stdout.readline()
            assert line, process.log()
            url = json.loads(line)["url"] if line.startswith("{") else line.split()[2]
            process.client = Client(url, index, token)
            process.client.await_ready()
        return process

    yield start
    for process in processes:
        process.send_signal(signal.SIGTERM)
    for process in processes:
        process.communicate(timeout=60)
