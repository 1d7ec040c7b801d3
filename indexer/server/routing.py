"""The route table. A handler's signature says what it takes, and both parsing and OpenAPI follow from it.

Parameters are known by name:

    service   the worker's `Service`
    name      the index's name in the path; `index` is that index, opened
    began_at  when the request arrived, by `time.perf_counter`
    doc_id    the rest of the path
    query     the query string, as the annotated model
    body      the JSON body, as the annotated model; `raw` is the body as bytes
    upload    a temporary file that holds the body; `download` is one to write the answer to
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_origin, get_type_hints
from urllib.parse import unquote_to_bytes

from pydantic import BaseModel, ConfigDict, ValidationError

from indexer.errors import UsageError
from indexer.server.guard import Access
from indexer.server.replies import HttpError

_Handler = TypeVar("_Handler", bound=Callable[..., Any])
_INDEX_PATH = re.compile(rb"/v1/indexes/([^/]+)(/documents/(.+)|.*)")
_QUICK_RESULTS = 200
INDEX = "/v1/indexes/{name}"


class Arguments(BaseModel):
    # A misspelt `filter` that was ignored would give a wrong answer.
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


@dataclass(slots=True)
class Route:
    method: str
    path: str
    handler: Callable[..., Any]
    access: Access
    lane: str
    """Where a blocking handler runs. A coroutine has none, and runs in the event loop."""
    media_type: str
    """Empty for what is no part of the API."""
    statuses: Sequence[int]
    """The statuses that come with the handler's return type."""
    takes: dict[str, Any] = field(init=False)
    returns: Any = field(init=False)
    _lists: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.takes = get_type_hints(self.handler)
        self.returns = self.takes.pop("return")
        fields = self.takes.get("query", Arguments).model_fields
        self._lists = {name for name, each in fields.items() if get_origin(each.annotation) is list}

    def lane_for(self, arguments: BaseModel) -> str:
        given = vars(arguments)
        return "waits" if given.get("wait_for") else "batches" if given.get("k", 0) > _QUICK_RESULTS else self.lane

    def parse_query(self, query_string: bytes) -> BaseModel:
        given: dict[str, Any] = {}
        for pair in query_string.replace(b"+", b" ").split(b"&") if self.access else ():  # the page reads its own
            if not pair:
                continue
            raw_name, _, raw_value = pair.partition(b"=")
            name, value = _unquote(raw_name), _unquote(raw_value)
            if name in self._lists:
                given.setdefault(name, []).append(value)
            elif name in given:
                raise UsageError(f"The parameter {name[:100]!r} is given twice. Give it once.")
            elif value or name not in ("scoring", "k", "cursor"):  # a form sends its blank fields too
                given[name] = value
        return self._validate("query", given)

    def parse_body(self, body: Any) -> BaseModel:
        if not isinstance(body, dict):
            raise UsageError("The body must be a JSON object.")
        return self._validate("body", body)

    def _validate(self, part: str, given: dict[str, Any]) -> BaseModel:
        model: type[BaseModel] = self.takes.get(part, Arguments)
        try:
            return model.model_validate(given)
        except ValidationError as error:
            problem = error.errors()[0]
        subject = ".".join(map(str, problem["loc"]))[:100]
        if problem["type"] == "extra_forbidden":
            known = f"Choose from {', '.join(model.model_fields)}." if model.model_fields else "This call takes none."
            raise UsageError(f"Unknown parameter {subject!r}. {known}")
        raise UsageError(f"{subject or part}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}.")


def _unquote(raw: bytes) -> str:
    try:
        return (unquote_to_bytes(raw) if b"%" in raw else raw).decode()
    except UnicodeDecodeError:
        raise UsageError("The URL is not UTF-8. Percent-encode the UTF-8 bytes of its text.") from None


class Routes:
    def __init__(self, *others: "Routes") -> None:
        self.all: list[Route] = [route for other in others for route in other.all]
        self._by_path: dict[bytes, dict[str, Route]] = {}
        for route in self.all:
            self._by_path.setdefault(route.path.encode(), {})[route.method] = route

    def add(
        self,
        method: str,
        path: str,
        access: Access = Access.READ,
        lane: str = "reads",
        media_type: str = "application/json",
        statuses: Sequence[int] = (200,),
    ) -> Callable[[_Handler], _Handler]:
        def declare(handler: _Handler) -> _Handler:
            self.all.append(Route(method, path, handler, access, lane, media_type, statuses))
            return handler

        return declare

    def find(self, method: str, raw_path: bytes) -> tuple[Route, str, str]:
        """The route, the index's name and the document's id. Splitting precedes decoding, so ids may hold anything."""
        path, name, doc_id = raw_path, "", ""
        if match := _INDEX_PATH.fullmatch(raw_path):
            name, path = _unquote(match[1]), b"/v1/indexes/{name}" + match[2]
            if match[3]:
                doc_id, path = _unquote(match[3]), b"/v1/indexes/{name}/documents/{id}"
        if (methods := self._by_path.get(path)) is None:
            raise HttpError(404, "not_found", "Nothing is at this path. /openapi.json lists the routes.")
        if (route := methods.get("GET" if method == "HEAD" else method)) is None:
            allowed = ", ".join(methods)
            raise HttpError(405, "wrong_method", f"This path takes {allowed}.", [(b"allow", allowed.encode())])
        return route, name, doc_id
