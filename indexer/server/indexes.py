"""The open indexes of a worker: a bounded number, on one set of connections."""

import threading
from collections import OrderedDict
from typing import cast

from indexer.handle import Handle
from indexer.index import Index
from indexer.server.config import OPEN_INDEXES, Config
from indexer.settings import Settings
from indexer.store.catalog import Catalog
from indexer.store.link import Link, Target, connect


class _Borrowed:
    """A link that stays open when an index closes it."""

    def __init__(self, link: Link) -> None:
        self.run, self.prepare, self.read, self.info = link.run, link.prepare, link.read, link.info
        self.description, self.embedded = link.description, link.embedded

    def close(self) -> None:
        """The link is `Indexes`'s to close."""


class Indexes:
    def __init__(self, target: Target, config: Config) -> None:
        self._first_settings = {config.index: config.settings}
        self._link = connect(target)
        self._borrowed = cast(Link, _Borrowed(self._link))
        self._open: OrderedDict[str, Index] = OrderedDict()
        self._lock = threading.Lock()
        self.catalog = Catalog(self._link)

    def forget(self, name: str) -> None:
        with self._lock:
            forgotten = self._open.pop(name, None)
        del forgotten

    def get(self, name: str) -> Index:
        """The index, which need not exist. A name that has none takes no place from one that has."""
        with self._lock:
            if (index := self._open.get(name)) is not None:
                self._open.move_to_end(name)
                return index
        index = self.transient(name)
        if not index.exists():
            return self.transient(name, self._first_settings.get(name))
        with self._lock:
            index = self._open.setdefault(name, index)
            # An index closes itself once the last request that uses it lets go, which must not be under the lock.
            evicted = self._open.popitem(last=False) if len(self._open) > OPEN_INDEXES else None
        del evicted
        return index

    def transient(self, name: str, wanted: Settings | None = None) -> Index:
        """An index for one call, which leaves the open ones as they are."""
        return Index(Handle(self._borrowed, name, wanted))

    def close(self) -> None:
        with self._lock:
            indexes, self._open = self._open, OrderedDict()
        for index in indexes.values():
            index.handle.close(settle=False)
        self._link.close()
