"""How to reach Kafka, and what to consume."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from indexer.errors import UsageError

_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
_SERVER = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?")


@dataclass(frozen=True, slots=True)
class Connection:
    """TLS is on with `tls` or any certificate file, and SASL with a `username`."""

    servers: str
    """HOST:PORT, or several with commas between."""
    tls: bool = False
    ca_file: str | None = None
    certificate_file: str | None = None
    key_file: str | None = None
    sasl_mechanism: str | None = None
    """PLAIN unless given."""
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Any kafka-python option. Each goes to the clients that know it, and overrides our choice."""

    def __post_init__(self) -> None:
        # The text is not quoted back: a URL may hold a password.
        if not all(_SERVER.fullmatch(server) for server in self.server_list):
            raise UsageError("--kafka takes HOST:PORT, or several with commas between, without a scheme or a login.")

    @property
    def server_list(self) -> list[str]:
        return [server.strip() for server in self.servers.split(",")]


@dataclass(frozen=True, slots=True)
class ConsumerOptions:
    """Each name is also an option of `indexer consume`."""

    kafka: Connection | str
    topics: Sequence[str] | str
    group: str | None = None
    """By default it is derived from the index, so that two indexes never share one."""
    format: str = "json"
    schema_registry: str | None = field(default=None, repr=False)
    on_truncate: str = "stop"
    until_caught_up: bool = False
    """Return once the index holds everything that the topics held at the start."""
    accept_rejects: bool = False
    """Go on even when nearly every record is rejected."""
    keywords_topic: str | None = None
    keywords_count: int = 10

    def __post_init__(self) -> None:
        if not self.topic_names:
            raise UsageError("Name a topic with --topic.")
        for topic in [*self.topic_names, *filter(None, [self.keywords_topic])]:
            check_topic(topic)
        if self.keywords_topic in self.topic_names:
            raise UsageError("--keywords-topic must not be a topic that is consumed.")
        if self.keywords_count < 1:
            raise UsageError("--keywords-count must be at least 1.")

    @property
    def connection(self) -> Connection:
        return as_connection(self.kafka)

    @property
    def topic_names(self) -> list[str]:
        return [self.topics] if isinstance(self.topics, str) else list(dict.fromkeys(self.topics))


def as_connection(kafka: Connection | str) -> Connection:
    return Connection(kafka) if isinstance(kafka, str) else kafka


def check_topic(name: str) -> str:
    if not _TOPIC.fullmatch(name):
        raise UsageError(
            f"{name!r} cannot name a topic. Use letters, digits, '.', '_' and '-'; repeat --topic for more."
        )
    return name
