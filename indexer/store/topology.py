"""Which server to talk to: one Redis, the master that Sentinel names, or the Cluster node that owns a slot."""

import contextlib
from typing import Any, TypeAlias
from urllib.parse import unquote, urlsplit

import redis
from redis.connection import parse_url

from indexer.errors import UsageError
from indexer.store.catalog import SLOTS, slot_of

Address: TypeAlias = tuple[str, int] | None
"""None is the server that the URL or client names."""
Connection: TypeAlias = Any

_TIMEOUT_S = 5.0
_DISCOVERY_TIMEOUT_S = 1.0
_URL_HELP = (
    "Use redis://HOST:PORT, rediss:// for TLS, unix:///PATH, redis+cluster://HOST:PORT,HOST:PORT or "
    "redis+sentinel://HOST:PORT,HOST:PORT/MASTER. Percent-encode any of @ : / # ? in a password."
)


class Topology:
    def __init__(self, target: "str | redis.Redis") -> None:
        self.kind = "standalone"
        self._seeds: list[tuple[str, int]] = []
        self._owners: list[Address] = []
        self._master_name = ""
        if isinstance(target, str):
            try:
                self._options = self._parse(target)
                self._connection_class = self._options.pop("connection_class", redis.Connection)
                self._connection_class(**self._options)
            except (ValueError, TypeError, redis.RedisError):
                # The cause may quote the URL, and so its password.
                raise UsageError(f"That is not a Redis URL. {_URL_HELP}") from None
        elif isinstance(target, redis.Redis):
            self._connection_class = target.connection_pool.connection_class
            self._options = dict(target.connection_pool.connection_kwargs)
            self.description = "the given client's server"
        else:
            raise UsageError(f"Give a URL, a folder or a redis.Redis client, not a {type(target).__name__}.")
        self._options["decode_responses"] = False

    def _parse(self, url: str) -> dict[str, Any]:
        parts = urlsplit(url)
        scheme, _, kind = parts.scheme.partition("+")
        credentials, at, hosts = parts.netloc.rpartition("@")
        path = parts.path
        if kind:
            if kind not in ("cluster", "sentinel"):
                raise ValueError(kind)
            self.kind = kind
            default_port = 26379 if kind == "sentinel" else 6379
            seeds = [urlsplit(f"//{host}") for host in hosts.split(",")]
            self._seeds = [(seed.hostname or "localhost", seed.port or default_port) for seed in seeds]
        if kind == "sentinel":
            name, _, path = path.strip("/").partition("/")
            self._master_name, path = unquote(name) or "mymaster", f"/{path}"
        first = hosts.split(",")[0] if kind else hosts
        if "@" in parts.path + parts.fragment and scheme != "unix":
            raise ValueError("a password with a reserved character")
        options = dict(parse_url(f"{scheme}://{credentials}{at}{first}{path}?{parts.query}"))  # type: ignore[no-untyped-call]
        self.description = f"{parts.scheme}://{hosts}{parts.path}"
        self._sentinel_login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        return {"socket_timeout": _TIMEOUT_S, "socket_connect_timeout": _TIMEOUT_S, **options, "protocol": 2}

    def address(self, key: bytes) -> Address:
        if self.kind == "standalone":
            return None
        owners = self._owners or self._discover()
        return owners[slot_of(key) if self.kind == "cluster" else 0]

    def forget(self, moved_to: Address = None) -> None:
        """Ask again before the next call. A redirection also reveals that a plain URL names a cluster node."""
        if moved_to is not None:
            self.kind = "cluster"
            self._seeds = list(dict.fromkeys([moved_to, *self._seeds]))
        else:  # the next seed answers first, in case this one is behind
            self._seeds = self._seeds[1:] + self._seeds[:1]
        self._owners = []

    def open(self, address: Address, **overrides: Any) -> Connection:
        place = {"host": address[0], "port": address[1]} if address else {}
        connection = self._connection_class(**{**self._options, **place, **overrides})
        connection.connect()
        if self.kind == "sentinel" and not overrides:
            with contextlib.suppress(redis.exceptions.NoPermissionError):
                if _ask(connection, "ROLE")[0] != b"master":
                    raise redis.ConnectionError("Sentinel named a server that is no longer the master")
        return connection

    def _discover(self) -> list[Address]:
        failure: Exception = redis.ConnectionError("no server answered")
        quick = {"socket_timeout": _DISCOVERY_TIMEOUT_S, "socket_connect_timeout": _DISCOVERY_TIMEOUT_S}
        login = {**self._sentinel_login, "db": 0} if self.kind == "sentinel" else {}
        for seed in self._seeds:
            try:
                connection = self.open(seed, **quick, **login)
                try:
                    owners = self._owners = self._owners_according_to(connection, seed[0])
                finally:
                    connection.disconnect()
                return owners
            except (redis.ConnectionError, redis.TimeoutError) as error:
                failure = error
        raise failure

    def _owners_according_to(self, connection: Connection, host: str) -> list[Address]:
        if self.kind == "sentinel":
            master = _ask(connection, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._master_name)
            if master is None:
                raise redis.ConnectionError(f"Sentinel knows no master named {self._master_name!r}")
            return [(master[0].decode(), int(master[1]))]
        owners: list[Address] = [None] * SLOTS
        for first, last, *nodes in _ask(connection, "CLUSTER", "SLOTS"):
            addresses = [((node[0] or b"").decode() or host, int(node[1])) for node in nodes]
            owners[first : last + 1] = addresses[:1] * (last + 1 - first)
            self._seeds = list(dict.fromkeys([*self._seeds, *addresses]))
        return owners


def _ask(connection: Connection, *command: str) -> Any:
    connection.send_command(*command)
    return connection.read_response()
