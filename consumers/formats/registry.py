"""A Schema Registry client that only reads, and asks for each schema once."""

import base64
import http.client
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from typing import Any

import orjson

from consumers.formats.payloads import parse_json
from indexer.errors import BadRecordError, UnavailableError, UsageError

_TIMEOUT_S = 10
_MAX_REPLY_BYTES = 16 * 2**20
# The registry's codes for an unknown subject, version and schema. Any other 404 is a wrong URL.
_NOT_FOUND_CODES = (40401, 40402, 40403)
# Binary keys can look framed. Remembering refusals keeps them from costing a request each.
_REFUSAL_TTL_S = 60
_MAX_REFUSALS = 10_000

Reader = Callable[[bytes], Any]


class Registry:
    def __init__(self, url: str) -> None:
        try:
            parts = urllib.parse.urlsplit(url)
            # An unescaped "/" in a password would leave the secret in the host or path, which are shown.
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            is_valid = is_valid and "@" not in parts.path + parts.query + parts.fragment
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UsageError(
                "--schema-registry takes a URL such as https://user:password@host:8081, "
                "with any special characters in the user and password percent-encoded."
            )
        self._url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._authorization = None
        if parts.username is not None:
            login = urllib.parse.unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._authorization = f"Basic {base64.b64encode(login).decode()}"
        self._avro_reader = _import_avro_reader()
        self._readers: dict[int, Reader] = {}
        self._refusals: dict[int, tuple[float, str]] = {}

    def decode(self, schema_id: int, body: bytes) -> Any:
        return (self._readers.get(schema_id) or self._load(schema_id))(body)

    def _load(self, schema_id: int) -> Reader:
        expiry, reason = self._refusals.get(schema_id, (0.0, ""))
        if time.monotonic() < expiry:
            raise BadRecordError(reason)
        try:
            reader = self._readers[schema_id] = self._build_reader(schema_id)
        except BadRecordError as error:
            if len(self._refusals) >= _MAX_REFUSALS:
                self._refusals.clear()
            self._refusals[schema_id] = (time.monotonic() + _REFUSAL_TTL_S, str(error))
            raise
        return reader

    def _build_reader(self, schema_id: int) -> Reader:
        entry = self._get(f"/schemas/ids/{schema_id}")
        kind = entry.get("schemaType") or "AVRO"
        if kind == "JSON":
            return parse_json
        if kind != "AVRO":
            name = "Protobuf" if kind == "PROTOBUF" else repr(kind)
            raise BadRecordError(
                f"The record is {name} (schema id {schema_id}), which is not read. Produce Avro or JSON."
            )
        return self._avro_reader(schema_id, self._with_references(entry, set()))

    def _with_references(self, entry: dict[str, Any], seen: set[str]) -> list[str]:
        """The texts of a schema and all that it refers to, each after those that it needs."""
        texts = []
        for reference in entry.get("references") or ():
            subject, version = (
                urllib.parse.quote(str(reference.get(part)), safe="") for part in ("subject", "version")
            )
            if (path := f"/subjects/{subject}/versions/{version}") not in seen:
                seen.add(path)
                # Old records still need a version that has been soft-deleted.
                texts += self._with_references(self._get(f"{path}?deleted=true"), seen)
        return [*texts, entry["schema"]]

    def _get(self, path: str) -> dict[str, Any]:
        status, reply = self._request(path)
        match status, reply:
            case 200, {"schema": str()}:
                return dict(reply)
            case 404, {"error_code": code} if code in _NOT_FOUND_CODES:
                raise BadRecordError(
                    f"The Schema Registry at {self._url} has no {path}. Check that it is the producer's."
                )
            case 401 | 403, _:
                advice = "Check the user and password in --schema-registry."
            case _ if status >= 500 or status == 429:
                advice = "It may recover."
            case _:
                advice = "Check that --schema-registry is the registry's address."
        raise UnavailableError(f"The Schema Registry at {self._url} gave no schema (HTTP {status}). {advice}")

    def _request(self, path: str) -> tuple[int, Any]:
        request = urllib.request.Request(self._url + path, headers={"Accept": "application/json"})
        if self._authorization:  # A redirect must not carry the password to another host.
            request.add_unredirected_header("Authorization", self._authorization)
        try:
            try:
                response = urllib.request.urlopen(request, timeout=_TIMEOUT_S)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                status, body = response.status, response.read(_MAX_REPLY_BYTES)
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise UnavailableError(f"The Schema Registry at {self._url} cannot be reached: {cause}.") from None
        try:
            return status, orjson.loads(body)
        except orjson.JSONDecodeError:
            return status, None


def _import_avro_reader() -> Callable[[int, list[str]], Reader]:
    try:
        from consumers.formats.avro import AvroReader
    except ImportError:
        raise UsageError(
            "--schema-registry needs the 'registry' extra: pip install 'tfidf-indexer[registry]'."
        ) from None
    return AvroReader
