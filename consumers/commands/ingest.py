"""`ingest`: from files to the index, with an account of what became of each record."""

import contextlib
import os
import select
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

from consumers.commands.files import read_files
from consumers.files import BadRow, FileEvent, UnreadableFileError
from indexer.cli import EXIT_REJECTS, Call, output
from indexer.cli.correction import corrected_command
from indexer.cli.views import summary
from indexer.errors import BadRecordError, IndexerError
from indexer.index import Index
from indexer.results import WriteResult
from indexer.store.records import Reject

_REJECTS_SHOWN = 5
_SAMPLES = 100
# Rows are held back to preview a first write, and to batch what a pipe gives. These bound the memory and the delay.
_HELD_ROWS, _HELD_BYTES, _HELD_S = 40_000, 8 * 2**20, 0.1
_PREVIEW_ROWS = 1_000
# A slow pipe's first lines may be noise. Fewer than this do not show that the settings are wrong.
_ROWS_TO_REFUSE = 10

_Item = FileEvent | Reject


def ingest(call: Call) -> int:
    with call.open() as index:
        with output.progress("Indexing") as update:
            job = _Ingestion(call, index, update)
            try:
                job.run()
            except (IndexerError, KeyboardInterrupt) as error:
                for line in job.aftermath(error):
                    error.add_note(line)
                raise
        documents = index.stats().documents
    written = job.written
    rejects = [{"position": each.position, "reason": each.reason} for each in job.rejects.values()]
    counts = {name: getattr(written, name) for name in WriteResult.__dataclass_fields__}
    call.show(
        {**counts, "documents": documents, **({"first_rejects": rejects} if rejects else {})},
        lambda: output.line(f"{summary(written)}. Index {index.name!r} holds {output.count(documents, 'document')}."),
    )
    if not written.events:
        output.note("The input holds no records.")
    for reject in job.rejects.values():
        output.note(f"Rejected {job.shorten(reject.position)}: {reject.reason}")
    if written.rejected:
        more = written.rejected - len(job.rejects)
        output.note((f"And {more:,} more. " if more > 0 else "") + "They are kept: see `indexer rejects list`.")
    return EXIT_REJECTS if written.rejected else 0


class _Ingestion:
    def __init__(self, call: Call, index: Index, update: Callable[..., None]) -> None:
        self._call, self._index, self._update = call, index, update
        self.written = WriteResult()
        self.rejects: dict[str, Reject] = {}
        """The first few, by position."""
        self._samples: list[dict[str, Any]] = []
        self._held: list[_Item] = []
        self._held_since = 0.0
        self._bytes_read = self._bytes_written = 0
        self._is_first_write = not index.exists()
        # A reject replaces the one with its position, so positions name whole paths, and each run of a pipe.
        self._paths = [path if path == "-" else str(Path(path).absolute()) for path in call.args.files]
        self._pipes = {"<stdin>" if path == "-" else path for path in self._paths if _is_pipe(path)}
        self._run_mark = f"@{datetime.now(UTC):%Y%m%dT%H%M%S.%f}Z"

    def run(self) -> None:
        settings = self._call.settings_of(self._index)
        items = self._items(read_files(self._call, settings, self._advance, self._before_waiting, self._paths))
        if self._pipes:
            self._follow(items)
            return
        if self._is_first_write:  # a file that fails at its start creates nothing
            for item in items:
                if self._hold(item) or len(self._held) >= _PREVIEW_ROWS:
                    break
        preview, self._held = self._held, []
        self._write(chain(preview, items))

    def shorten(self, position: str) -> str:
        return position.removeprefix(f"{Path.cwd()}{os.sep}").replace(self._run_mark, "")

    def aftermath(self, error: BaseException) -> list[str]:
        """What the index holds now that `error` has stopped us, and what to run instead."""
        if self.written.events:
            return [f"Written before that: {summary(self.written)}."]
        if not (self._is_first_write and isinstance(error, BadRecordError | UnreadableFileError)):
            return []
        samples = list(getattr(error, "samples", ())) or self._samples
        command = corrected_command(self._call, samples, str(error))
        outcome = [] if isinstance(error, BadRecordError) else ["No index was created."]
        return [*outcome, f"Try: {command}"] if command else outcome

    def _items(self, rows: Iterable[FileEvent | BadRow]) -> Iterator[_Item]:
        for row in rows:
            mark = self._run_mark if row.path in self._pipes else ""
            if isinstance(row, BadRow):
                yield Reject(row.path + mark + row.position.removeprefix(row.path), row.reason, row.raw)
                continue
            row.path += mark
            if len(self._samples) < _SAMPLES and self._is_first_write and self._bytes_read < _HELD_BYTES:
                self._samples.append(row.fields or {})
            yield row

    def _follow(self, items: Iterator[_Item]) -> None:
        """What a pipe gave cannot be read again, so it is written whatever ends the reading."""
        try:
            for item in items:
                if self._hold(item):
                    self._write_held()
        except (UnreadableFileError, KeyboardInterrupt):
            if self._held:
                with contextlib.suppress(BadRecordError):
                    self._write_held()
            raise
        self._write_held()

    def _hold(self, item: _Item) -> bool:
        """Returns whether it is time to write."""
        if not self._held:
            self._held_since = time.monotonic()
        self._held.append(item)
        return len(self._held) >= _HELD_ROWS or self._bytes_read - self._bytes_written >= _HELD_BYTES

    def _before_waiting(self, descriptor: int) -> None:
        patience_s = self._held_since + _HELD_S - time.monotonic()
        if not self._held or (patience_s > 0 and _has_input(descriptor, patience_s)):
            return
        held = self._held
        try:
            self._write_held()
        except BadRecordError:
            if len(held) >= _ROWS_TO_REFUSE:
                raise
            self._held = held

    def _write_held(self) -> None:
        held, self._held, self._bytes_written = self._held, [], self._bytes_read
        self._write(held)

    def _write(self, items: Iterable[_Item]) -> None:
        before = self.written

        def landed(so_far: WriteResult) -> None:
            self.written = WriteResult()
            self.written += before
            self.written += so_far
            self._update(text=output.count(self.written.events, "record"))

        self._index.upsert(items, keep_rejects=True, on_reject=self._remember, on_progress=landed)

    def _remember(self, reject: Reject) -> None:
        if len(self.rejects) < _REJECTS_SHOWN:
            self.rejects[reject.position] = reject._replace(value=None)

    def _advance(self, done: int, total: int | None) -> None:
        self._bytes_read = done
        self._update(done, total)


def _is_pipe(path: str) -> bool:
    return path == "-" or not (Path(path).is_file() or Path(path).is_dir())


def _has_input(descriptor: int, timeout_s: float) -> bool:
    return os.name == "posix" and bool(select.select([descriptor], [], [], timeout_s)[0])
