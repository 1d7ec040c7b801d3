"""Why a consumer stops. In each case no offset has passed the records in question."""

from collections.abc import Mapping, Sequence

from indexer.errors import IndexerError


class TopicNotFoundError(IndexerError):
    """The cluster has no such topic."""


class LogMismatchError(IndexerError):
    """Kafka's log does not continue from the stored offsets: it was recreated, cut short, or has expired."""


class WrongMappingError(IndexerError):
    """Nearly every record is rejected, so the options probably do not fit the topic."""

    def __init__(self, message: str, corrections: Mapping[str, Sequence[str]] | None = None) -> None:
        super().__init__(message)
        self.corrections = corrections or {}
        """Command-line options that would probably fit, with their values."""
