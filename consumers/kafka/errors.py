"""Why a consumer stops. In each case no offset has passed the records in question."""

from typing import Any

from indexer.errors import IndexerError


class TopicNotFoundError(IndexerError):
    """The cluster has no such topic."""


class LogMismatchError(IndexerError):
    """Kafka's log does not continue from the stored offsets: it was recreated, cut short, or has expired."""


class WrongMappingError(IndexerError):
    """Nearly every record is rejected, so the options probably do not fit the topic."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.reason = ""
        """Why the first of them was rejected."""
        self.rows: list[dict[str, Any]] = []
        """Those that could be decoded."""
        self.corrections: dict[str, Any] = {}
        """Options under which the others probably could."""
