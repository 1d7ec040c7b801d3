"""OpenSearch over keep-alive HTTP: one shard, no replica, no hit counts, no caches, and its 1 s refresh."""

import contextlib
import http.client
import os
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import orjson

from benchmarks.corpus import Document
from deploy.servers.install import install
from deploy.servers.process import HOST, Server, wait_until

_NOBODY = 65_534


class OpenSearchServer(Server):
    def __init__(self) -> None:
        self._prefix = install("opensearch")
        super().__init__("opensearch")
        self.port, transport_port = self._reserve_port(), self._reserve_port()
        self.url = f"http://{HOST}:{self.port}"
        # It writes to its home, and will not run as root.
        self._home = Path(shutil.copytree(self._prefix / "libexec" / "opensearch", self.folder / "home"))
        settings = {
            "discovery.type": "single-node",
            "network.host": HOST,
            "http.port": self.port,
            "transport.port": transport_port,
            "cluster.routing.allocation.disk.threshold_enabled": False,
        }
        (self._home / "config" / "opensearch.yml").write_bytes(orjson.dumps(settings, option=orjson.OPT_INDENT_2))
        if os.geteuid() == 0:
            for path in (self.folder, *self.folder.rglob("*")):
                os.chown(path, _NOBODY, _NOBODY)

    def _command(self) -> list[str]:
        return [str(self._home / "bin" / "opensearch")]

    def _popen_options(self) -> dict[str, Any]:
        environment = {
            "PATH": os.environ["PATH"],
            "OPENSEARCH_JAVA_HOME": str(self._prefix / "lib" / "jvm"),
            "OPENSEARCH_JAVA_OPTS": "-Xms2g -Xmx2g",
            "OPENSEARCH_TMPDIR": str(self.folder),
            "TMPDIR": tempfile.gettempdir(),
        }
        return {"env": environment, **({"user": _NOBODY, "group": _NOBODY} if os.geteuid() == 0 else {})}

    def _is_ready(self) -> bool:
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=5)) as connection:
            connection.request("GET", "/_cluster/health")
            return connection.getresponse().status == 200

    def pause(self) -> None:
        """An idle JVM still collects and compiles, on cores that the engine being timed needs."""
        os.kill(self.pid, signal.SIGSTOP)

    @contextlib.contextmanager
    def awake(self) -> Iterator[None]:
        os.kill(self.pid, signal.SIGCONT)
        try:
            yield
        finally:
            self.pause()


class OpenSearch:
    def __init__(self, port: int, name: str, chinese: bool = False, create: bool = True) -> None:
        self._connection, self.name = http.client.HTTPConnection(HOST, port, timeout=300), name
        self.search_path = f"/{name}/_search?request_cache=false&filter_path=hits.hits._id,hits.hits._score"
        if create:
            han = {"tokenizer": "standard", "filter": ["lowercase", "both"]}
            analysis = {"filter": {"both": {"type": "cjk_bigram", "output_unigrams": True}}, "analyzer": {"han": han}}
            text = {"type": "text", **({"analyzer": "han", "search_analyzer": "cjk"} if chinese else {})}
            settings = {"number_of_replicas": 0, "refresh_interval": "1s", "translog.durability": "async"}
            mappings = {"dynamic": False, "properties": {"text": text}}
            self._call(
                "PUT", f"/{name}", orjson.dumps({"settings": {**settings, "analysis": analysis}, "mappings": mappings})
            )

    def write(self, events: Sequence[Document]) -> None:
        self.write_raw([(str(e["id"]).encode(), orjson.dumps(e) if "text" in e else None) for e in events])

    def write_raw(self, records: Sequence[tuple[bytes, bytes | None]]) -> None:
        lines = [
            b'{"index":{"_id":"%b"}}\n%b\n' % (key, value) if value else b'{"delete":{"_id":"%b"}}\n' % key
            for key, value in records
        ]
        if self._call("POST", f"/{self.name}/_bulk?filter_path=errors", b"".join(lines))["errors"]:
            raise RuntimeError("OpenSearch refused part of a bulk.")

    def refresh(self) -> None:
        self._call("POST", f"/{self.name}/_refresh")

    def finish(self) -> None:
        self.refresh()
        path = f"/{self.name}/_stats/merge"
        wait_until(lambda: not self._call("GET", path)["_all"]["total"]["merges"]["current"], "merges", 600)

    @staticmethod
    def search_body(query: str, k: int = 10) -> bytes:
        return orjson.dumps(
            {"query": {"match": {"text": query}}, "size": k, "track_total_hits": False, "_source": False}
        )

    def search(self, query: str, k: int = 10) -> Sequence[object]:
        reply = self._call("POST", self.search_path, self.search_body(query, k))
        return [hit["_id"] for hit in reply.get("hits", {}).get("hits", [])]

    def drop(self) -> None:
        self._call("DELETE", f"/{self.name}")

    def _call(self, method: str, path: str, body: bytes | None = None) -> Any:
        self._connection.request(method, path, body, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        data = response.read()
        if response.status >= 300:
            raise RuntimeError(f"OpenSearch answered {response.status}: {data[:500]!r}")
        return orjson.loads(data)
