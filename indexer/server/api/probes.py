"""Health, metrics, the API's description and the web page. None of them shares threads with searches or writes."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import TypeVar

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from indexer.admin.results import Status
from indexer.errors import DamagedIndexError, FormatVersionError, IndexerError, IndexNotFoundError
from indexer.server.config import OPEN_INDEXES
from indexer.server.guard import Access
from indexer.server.replies import NO_SNIFFING, HttpError, Reply, json_reply
from indexer.server.routing import Routes
from indexer.server.service import Service

routes = Routes()

_Result = TypeVar("_Result")
_STORE_PATIENCE_S = 2.0
_PAGE_TYPES = {"html": b"text/html", "css": b"text/css", "js": b"text/javascript", "svg": b"image/svg+xml"}
_PAGE_HEADERS = (
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        b"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-cache"),
    NO_SNIFFING,
)


@routes.add("GET", "/healthz", Access.PUBLIC)
async def healthz() -> Reply:
    """200 while the process answers, whatever the store does."""
    return json_reply({"status": "ok"})


@routes.add("GET", "/readyz", Access.PUBLIC)
async def readyz(service: Service) -> Reply:
    """200 once every worker has loaded its kernels and segments, and while the store answers."""
    if await _ask_store(service, service.indexes.catalog.names) is None:
        raise HttpError(503, "unavailable", "The store does not answer. Check Redis.")
    if not service.is_warm():
        raise HttpError(503, "starting", "Kernels and segments are still loading. Try again shortly.")
    return json_reply({"status": "ready"})


@routes.add("GET", "/metrics", media_type="text/plain")
async def metrics(service: Service) -> Reply:
    """Prometheus metrics of all workers, the indexes, and the consumer if this server runs one."""
    statuses = await _ask_store(service, lambda: _statuses(service))
    text = await asyncio.to_thread(service.metrics.render, statuses)
    return Reply(200, text, [(b"content-type", CONTENT_TYPE_PLAIN_0_0_4.encode()), NO_SNIFFING])


@routes.add("GET", "/openapi.json", Access.PUBLIC)
async def openapi() -> Reply:
    """This description."""
    return await asyncio.to_thread(_description)


@cache
def _description() -> Reply:
    from indexer.server.api import ROUTES
    from indexer.server.openapi import describe

    return json_reply(describe(ROUTES.all))


async def _ask_store(service: Service, question: Callable[[], _Result]) -> _Result | None:
    """None if the store fails or is slow to answer. Why is not told, since a probe needs no token."""
    try:
        return await asyncio.wait_for(service.lanes["probes"].run(question), _STORE_PATIENCE_S)
    except (TimeoutError, IndexerError, HttpError):
        return None


def _statuses(service: Service) -> list[Status]:
    statuses = []
    for name in service.indexes.catalog.names()[:OPEN_INDEXES]:
        with contextlib.suppress(IndexNotFoundError, DamagedIndexError, FormatVersionError):
            statuses.append(service.indexes.transient(name).status())
    return statuses


def _add_page_file(name: str, content: bytes) -> None:
    media_type = _PAGE_TYPES[name.rpartition(".")[2]] + b"; charset=utf-8"
    reply = Reply(200, content, [(b"content-type", media_type), *_PAGE_HEADERS])

    @routes.add("GET", "/" if name == "index.html" else f"/page/{name}", Access.PUBLIC, media_type="")
    async def page() -> Reply:
        return reply


for _file in files("indexer.server").joinpath("page").iterdir():
    if _file.name.rpartition(".")[2] in _PAGE_TYPES:
        _add_page_file(_file.name, _file.read_bytes())
