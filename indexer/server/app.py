"""The ASGI application: check the caller, read the request, run its handler in a lane, answer."""

import inspect
import logging
from contextlib import AsyncExitStack
from functools import partial
from time import perf_counter
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.types import Receive, Scope, Send

from indexer.server import bodies
from indexer.server.api import ROUTES
from indexer.server.guard import Guard
from indexer.server.replies import Reply, error_reply, json_reply
from indexer.server.routing import Route
from indexer.server.service import Service

_access_log = logging.getLogger("indexer.server.access")
_STREAMED = frozenset(("body", "raw", "upload", "download"))


class App:
    def __init__(self, service: Service) -> None:
        self._service, self._guard, self._bodies = service, Guard(service.config), bodies.Bodies()
        self._in_loop = {route.handler for route in ROUTES.all if inspect.iscoroutinefunction(route.handler)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(receive, send)
        started, label = perf_counter(), "unknown"
        reply: Reply | None
        try:
            route, name, doc_id = ROUTES.find(scope["method"], scope["raw_path"])
            label = route.handler.__name__
            self._guard.check(dict(scope["headers"]), route.access)
            query = route.parse_query(scope["query_string"])
            given = {"service": self._service, "name": name, "doc_id": doc_id, "query": query, "began_at": started}
            if route.handler in self._in_loop:
                reply = await route.handler(*[given[each] for each in route.takes])
            elif _STREAMED.isdisjoint(route.takes):
                lane = self._service.lanes[route.lane_for(query)]
                reply = await lane.run(partial(self._call, route, given))
            else:
                reply = await self._transfer(route, given, Request(scope, receive), send)
        except Exception as error:
            reply = error_reply(error)
        if reply is not None:
            headers = [*reply.headers, (b"content-length", b"%d" % len(reply.body))]
            await send({"type": "http.response.start", "status": reply.status, "headers": headers})
            await send({"type": "http.response.body", "body": reply.body})
        status, seconds = reply.status if reply else 200, perf_counter() - started
        self._service.metrics.observe(label, status, seconds)
        if self._service.config.access_log:  # without the query string, which holds what people searched for
            _access_log.info("%s %a %d %.1f ms", scope["method"], scope["path"], status, seconds * 1000)

    async def _transfer(self, route: Route, given: dict[str, Any], request: Request, send: Send) -> Reply | None:
        """A request with a body or a download. None means that the answer has been sent."""
        lanes = self._service.lanes
        async with AsyncExitStack() as stack:
            if "upload" in route.takes or "download" in route.takes:
                given["upload"] = given["download"] = file = stack.enter_context(self._bodies.temporary_file())
                if "upload" in route.takes:
                    await bodies.save(request, file, self._service.config.restore_bytes)
            else:
                given["raw"] = await stack.enter_async_context(self._bodies.in_memory(request))
            lane = route.lane
            if "body" in route.takes:
                given["body"] = await lanes["reads"].run(lambda: route.parse_body(bodies.parse_json(given["raw"])))
                lane = route.lane_for(given["body"])
            answer: Reply | FileResponse = await lanes[lane].run(partial(self._call, route, given))
            if isinstance(answer, Reply):
                return answer
            # Each request makes the file anew, so a range of it would not fit an earlier download.
            await answer({**request.scope, "headers": []}, request.receive, send)
            return None

    def _call(self, route: Route, given: dict[str, Any]) -> Any:
        """Runs in a lane, since opening an index asks the store and a large answer takes time to encode."""
        if "index" in route.takes:
            given["index"] = self._service.indexes.get(given["name"])
        result = route.handler(*[given[each] for each in route.takes])
        if isinstance(result, Reply | FileResponse):
            return result
        return json_reply(result, getattr(result, "http_status", 200))

    async def _lifespan(self, receive: Receive, send: Send) -> None:
        await receive()
        self._service.start()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        self._service.close()
        await send({"type": "lifespan.shutdown.complete"})
