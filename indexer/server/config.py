"""How a server is set up, and the limits that keep its memory bounded."""

import ipaddress
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from indexer.errors import UsageError
from indexer.store.catalog import check_name

if TYPE_CHECKING:
    from indexer.admin.rejects import Decode
    from indexer.index import Index
    from indexer.settings import Settings

# Each holds for one worker.
HEAD_BYTES = 64 * 2**10
BODY_BYTES = 32 * 2**20
BODY_BYTES_AT_ONCE = 128 * 2**20
BODY_IDLE_S = 30.0
RECORDS = 100_000
CONNECTIONS = 2_048
OPEN_INDEXES = 64
TRANSFERS = 4
WAIT_S = 60
DRAIN_S = 10
BATCH = 1_000
BATCH_RESULTS = 100_000


@dataclass(slots=True)
class PartitionLag:
    topic: str
    partition: int
    records: int
    seconds: float
    """The age of the oldest record that is not indexed."""
    problem: str | None = None


class Team:
    """The folder through which worker processes share their metrics and their readiness."""

    def __init__(self, folder: Path, size: int, member: int = 0) -> None:
        self.folder = folder
        self.host_metrics = folder / "host.prom"
        self.ready_files = [folder / f"ready-{number}" for number in range(size)]
        self.member = member


def _from_environment(name: str) -> str | None:
    return os.environ.get(name, "").strip() or None


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@dataclass(frozen=True, slots=True)
class Config:
    host: str = "127.0.0.1"
    port: int = 8080
    """0 takes any free port."""
    index: str = "default"
    """The index that the page opens on."""
    settings: "Settings | None" = None
    """What a first write creates that index with."""
    token: str | None = field(default_factory=lambda: _from_environment("INDEXER_TOKEN"), repr=False)
    read_token: str | None = field(default_factory=lambda: _from_environment("INDEXER_READ_TOKEN"), repr=False)
    allowed_hosts: tuple[str, ...] = ()
    """Names that the server is reached by, such as a reverse proxy's."""
    restore_bytes: int = 4 * 2**30
    access_log: bool = False
    lag: "Callable[[Index], list[PartitionLag]] | None" = None
    """Asks Kafka how far behind an index is. Like `decoder`, it is pickled for worker processes."""
    decoder: "Callable[[Settings], Decode] | None" = None
    """Gives what reads an index's rejects for a retry."""

    def __post_init__(self) -> None:
        check_name(self.index)
        if not 0 <= self.port <= 65_535:
            raise UsageError(f"A port is a number from 0 to 65535, not {self.port}.")
        if not (self.token or self.read_token or is_loopback(self.host)):
            raise UsageError(
                f"Other machines can reach {self.host or 'every address'}, so it needs a token. Set INDEXER_TOKEN, "
                "for example to the output of `openssl rand -hex 24`, or serve on 127.0.0.1."
            )
        if self.token and self.token == self.read_token:
            raise UsageError("INDEXER_READ_TOKEN equals INDEXER_TOKEN, so readers could write. Give it its own value.")
        if not all("!" <= character <= "~" for character in (self.token or "") + (self.read_token or "")):
            raise UsageError("A token travels in an HTTP header. Use ASCII letters, digits and punctuation only.")
        for name in self.allowed_hosts:
            if not name or not name.isascii() or set(name) & set("/:* "):
                raise UsageError(f"--allow-host takes a bare name such as search.example.org, not {name!r}.")
