"""A streaming TF-IDF index with exact statistics. Start with `Index.open`."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from indexer.errors import IndexerError as IndexerError
    from indexer.event import Event as Event
    from indexer.index import Index as Index
    from indexer.results import as_json as as_json
    from indexer.results import to_dataframe as to_dataframe
    from indexer.settings import Settings as Settings

# Imported on first use, so that `indexer --help` loads no library.
_HOMES = {
    "Event": "event",
    "Index": "index",
    "IndexerError": "errors",
    "Settings": "settings",
    "as_json": "results",
    "to_dataframe": "results",
}
__all__ = ["Event", "Index", "IndexerError", "Settings", "as_json", "to_dataframe"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'indexer' has no attribute {name!r}")
    return getattr(importlib.import_module(f"indexer.{_HOMES[name]}"), name)
