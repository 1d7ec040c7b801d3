"""Searches a second over HTTP, beside OpenSearch under the same load generator."""

import socket
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from benchmarks import queries
from benchmarks.engines import load
from benchmarks.engines.opensearch import OpenSearch
from benchmarks.http_load import Call, run_load
from benchmarks.lab import US, Lab, command, running
from deploy.servers import wait_until
from deploy.servers.process import HOST

_SECONDS, _WARM_UP_S = 4, 40


@contextmanager
def serving(redis_url: str, workers: int) -> Iterator[tuple[str, int]]:
    """The server's URL and process id, once it is ready."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with running(command(redis_url, "serve", "--port", str(port), "--workers", str(workers))) as process:
        wait_until(lambda: urllib.request.urlopen(f"http://{HOST}:{port}/readyz").read(), "the server")
        yield f"http://{HOST}:{port}", process.pid


def _rate(url: str, calls: list[Call], connections: int, seconds: int = _SECONDS) -> float:
    outcome = run_load(url, calls, connections, seconds)
    if outcome.errors:
        raise RuntimeError(f"{url} gave {outcome.errors} errors.")
    return outcome.per_second


def http(lab: Lab) -> None:
    sets, opensearch = queries.english(lab.passages), lab.opensearch
    with opensearch.awake():
        load(peer := OpenSearch(opensearch.port, lab.name()), lab.passages)
        theirs = {
            name: [("POST", peer.search_path, peer.search_body(q)) for q in texts] for name, texts in sets.items()
        }
        _rate(opensearch.url, [call for calls in theirs.values() for call in calls], 4, _WARM_UP_S)
    ours = {
        name: [("GET", f"/v1/indexes/bench/search?q={quote(q)}", None) for q in texts] for name, texts in sets.items()
    }
    with lab.ours() as (engine, server):
        load(engine, lab.passages)
        with serving(server.url, workers=2) as (url, _):
            _rate(url, [call for calls in ours.values() for call in calls], 32)
            for connections in (1, 32):
                for name in sets:
                    rates = {US: _rate(url, ours[name], connections)}
                    with opensearch.awake():
                        rates["OpenSearch"] = _rate(opensearch.url, theirs[name], connections)
                    lab.record(f"HTTP search, `{name}`, {connections} at a time", "searches/s", rates, 1.5, 3)
