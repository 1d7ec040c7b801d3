"""The OpenAPI document, made from the handlers' signatures and docstrings."""

import dataclasses
import inspect
from collections.abc import Sequence
from importlib.metadata import version
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from indexer.server.guard import Access
from indexer.server.replies import BINARY, Error, Reply
from indexer.server.routing import Route

Schema = dict[str, Any]

_JSON = "application/json"
_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}
_FILE = {BINARY: {"schema": {"type": "string", "format": "binary"}}}
_EVENT = {"type": "object", "examples": [{"id": "a1", "text": "颱風警報 issued"}, {"id": "a0", "op": "delete"}]}
_EVENTS = {
    _JSON: {"schema": {"type": "array", "items": _EVENT}},
    "application/x-ndjson": {"schema": {"type": "string", "description": "One event on each line."}},
}
_PATH_PARAMETERS = {
    "name": {"type": "string", "minLength": 1, "maxLength": 64},
    "id": {"type": "string", "minLength": 1},
}


def describe(routes: Sequence[Route]) -> Schema:
    schemas: Schema = {}
    paths: Schema = {}
    for route in routes:
        if route.media_type:
            paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "tfidf-indexer", "version": version("tfidf-indexer")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _operation(route: Route, schemas: Schema) -> Schema:
    summary, _, details = (inspect.getdoc(route.handler) or "").partition("\n\n")
    if route.access is Access.WRITE:
        details = f"{details} The read-only token is refused.".strip()
    errors = {"description": "An error.", "content": {_JSON: {"schema": _answer(Error, schemas)}}}
    success = {"description": "Done.", "content": _content(route, schemas)}
    operation = {
        "operationId": route.handler.__name__,
        "tags": [route.handler.__module__.rpartition(".")[2]],
        "summary": summary,
        "description": details,
        "security": [{"token": []}, {}] if route.access else [],
        "parameters": _parameters(route),
        "responses": {**{str(status): success for status in route.statuses}, "default": errors},
    }
    if "body" in route.takes:
        operation["requestBody"] = {
            "required": True,
            "content": {_JSON: {"schema": route.takes["body"].model_json_schema()}},
        }
    elif "raw" in route.takes or "upload" in route.takes:
        operation["requestBody"] = {"required": True, "content": _EVENTS if "raw" in route.takes else _FILE}
    return operation


def _content(route: Route, schemas: Schema) -> Schema:
    if route.media_type == BINARY:
        return _FILE
    return {route.media_type: {"schema": {} if route.returns is Reply else _answer(route.returns, schemas)}}


def _parameters(route: Route) -> list[Schema]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": schema}
        for name, schema in _PATH_PARAMETERS.items()
        if f"{{{name}}}" in route.path
    ]
    model = route.takes["query"].model_json_schema() if "query" in route.takes else {}
    for name, schema in model.get("properties", {}).items():
        parameter = {"name": name, "in": "query", "required": name in model.get("required", ())}
        parameter["description"] = schema.pop("description", "")
        # A query string cannot say null; it leaves the parameter out.
        parameters.append({**parameter, "schema": schema["anyOf"][0] if "anyOf" in schema else schema})
    return parameters


def _answer(kind: Any, schemas: Schema) -> Schema:
    """The schema of what `json_fields` makes of a type. pydantic's differs: it would write None as null."""
    origin, arguments = get_origin(kind), get_args(kind)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        if kind.__name__ not in schemas:
            schemas[kind.__name__] = _result(kind, schemas)
        return {"$ref": f"#/components/schemas/{kind.__name__}"}
    if origin is UnionType:
        return {"anyOf": [_answer(each, schemas) for each in arguments]}
    if origin is list or origin is tuple:
        return {"type": "array", "items": _answer(arguments[0], schemas)}
    if origin is dict:
        return {"type": "object", "additionalProperties": _answer(arguments[1], schemas)}
    return {"type": _SCALARS[kind]} if kind in _SCALARS else {}


def _result(kind: type, schemas: Schema) -> Schema:
    properties, required = {}, []
    for name, hint in get_type_hints(kind).items():
        if name.startswith("_"):  # it stands behind a property
            name = name[1:]
            hint = get_type_hints(getattr(kind, name).fget)["return"]
        if NoneType in get_args(hint) and get_origin(hint) is UnionType:
            hint = get_args(hint)[0]
        else:
            required.append(name)
        properties[name] = _answer(hint, schemas)
    return {"type": "object", "properties": properties, "required": required}
