"""Every error that the library raises on purpose, grouped by what the caller should do."""


class IndexerError(Exception):
    """Base class. The message names the cause and the way out, and is safe to show and to log."""


class UsageError(IndexerError, ValueError):
    """The call is wrong. Correct it and call again."""


class LimitError(UsageError):
    """The input is past a stated limit of size or nesting."""


class SettingsMismatchError(UsageError):
    """The options differ from those that the index was created with."""


class BadRecordError(IndexerError, ValueError):
    """One record cannot be indexed. A stream keeps it as a reject and goes on."""


class IndexNotFoundError(IndexerError):
    """No index has this name."""


class DocumentNotFoundError(IndexerError):
    """No live document has this id."""


class UnavailableError(IndexerError):
    """A server cannot serve the call now. Nothing is lost; the same call may succeed later."""


class OutOfMemoryError(UnavailableError):
    """Redis is at `maxmemory`. Searches and deletes still work."""


class AccessDeniedError(IndexerError):
    """A server refused the credentials, or a command that they do not allow."""


class WaitTimeoutError(IndexerError):
    """The index did not reach the requested offset in time."""


class DamagedIndexError(IndexerError):
    """Stored data is missing or corrupt. Restore a backup or replay the source."""


class FormatVersionError(IndexerError):
    """The data was written in a format that this release does not read."""


class UnsafeServerError(IndexerError):
    """Redis is configured so that it could silently drop the index."""


class RejectsFullError(IndexerError):
    """The index holds as many rejects as it may. Retry or clear them."""


class StaleOffsetsError(IndexerError):
    """The stored offsets are not where this batch began. Seek to the stored offsets and read again."""
