"""The operations, as methods of `Index`. Each imports what it needs when it is called."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from indexer.admin.results import Copied, Progress, RetryResult, Status, Verification, no_progress
from indexer.handle import Handle
from indexer.store.records import Reject

if TYPE_CHECKING:
    from indexer.admin.rejects import Decode


class Operations:
    handle: Handle

    def status(self) -> Status:
        """Sizes, rejects, offsets, and whether the store would survive a restart."""
        from indexer.admin.status import status

        return self.handle.run(status)

    def verify(self, *, on_progress: Progress | None = None) -> Verification:
        """Recount every counter from the stored documents. It writes nothing, and writers may go on."""
        from indexer.admin.verify import verify

        return self.handle.run(lambda generation: verify(generation, on_progress or no_progress))

    def tidy(self) -> None:
        """Do now what writers do in the background: remove what has expired, and merge segments."""
        self.handle.run(lambda generation: generation.upkeep.sweep())
        self.handle.run(lambda generation: generation.upkeep.merge())

    def rejects(self, limit: int | None = None) -> list[Reject]:
        """The records that could not be indexed, oldest first."""
        from indexer.admin import rejects

        return self.handle.run(rejects.listing)[:limit]

    def retry_rejects(self, decode: "Decode | None" = None) -> RetryResult:
        """Index the rejects that fit now. None overwrites a newer document.

        Records from Kafka need the `decode` that `consumers.kafka` provides.
        """
        from indexer.admin import rejects

        self.handle.reload()
        return self.handle.run(lambda generation: rejects.retry(generation, decode or rejects.decode_json))

    def clear_rejects(self, positions: Collection[str] | None = None) -> int:
        """Forget the rejects at these positions, or all. Returns how many."""
        from indexer.admin import rejects

        return self.handle.run(lambda generation: rejects.clear(generation, positions))

    def backup(self, file: str | os.PathLike[str], *, on_progress: Progress | None = None) -> Copied:
        """Write settings, documents, versions, rejects and offsets to one file. Writers may go on."""
        from indexer.admin.backup import backup

        return self.handle.run(lambda generation: backup(generation, Path(file), on_progress or no_progress))

    def restore(
        self,
        file: str | os.PathLike[str],
        *,
        shards: int | None = None,
        replace: bool = False,
        on_progress: Progress | None = None,
    ) -> Copied:
        """Make this index what a backup holds. Until that has wholly succeeded, nothing changes."""
        from indexer.admin.backup import restore

        return restore(self.handle, Path(file), shards, replace, on_progress or no_progress)

    def rebuild(self, *, on_progress: Progress | None = None, **settings: Any) -> Copied:
        """Index the stored documents again with these settings changed, while reading and writing go on."""
        from indexer.admin.rebuild import rebuild

        return rebuild(self.handle, settings, on_progress or no_progress)
