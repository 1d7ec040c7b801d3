"""`consume` and `produce`."""

import argparse
import contextlib
import gc
import logging
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any

from consumers import kafka
from consumers.commands.files import read_files
from consumers.commands.kafka import connection, consumer_options
from consumers.files import BadRow, FileEvent
from consumers.kafka import Consumer, WrongMappingError, metrics
from consumers.kafka.consumer import NO_INDEX_LEFT
from indexer.cli import EXIT_REJECTS, Call, output
from indexer.cli.correction import command_line, corrected_command
from indexer.cli.views import summary
from indexer.errors import IndexerError, UsageError
from indexer.settings import ID_FROM_OFFSET, Settings

_log = logging.getLogger("indexer")
_BAD_ROWS_SHOWN = 20


def consume(call: Call) -> int:
    options = consumer_options(call)
    with contextlib.ExitStack() as stack:
        index = stack.enter_context(call.open())
        consumer = Consumer(index, options)
        if call.args.metrics_port is not None:
            port = stack.enter_context(metrics.serving(call.args.metrics_port, call.args.metrics_host))
            _log.info("Metrics are at port %d of %s.", port, call.args.metrics_host)
        try:
            with _stopped_by_signals(consumer), _tuned_interpreter(consumer):
                result = consumer.run()
        except IndexerError as error:
            if isinstance(error, WrongMappingError):
                _add_advice(call, error, NO_INDEX_LEFT not in getattr(error, "__notes__", ()))
            if consumer.result.added or consumer.result.replaced or consumer.result.deleted:
                error.add_note(f"Before that: {summary(consumer.result)}.")
            raise
    call.show(
        asdict(result), lambda: output.line(f"Consumed {output.count(result.events, 'record')}: {summary(result)}.")
    )
    if result.rejected:
        output.note("The rejects are kept: see `indexer rejects list`.")
    return EXIT_REJECTS if result.rejected and options.until_caught_up else 0


def better_command(call: Call, error: WrongMappingError) -> str | None:
    """The same command, with options that would probably fit the records."""
    corrected = _with(call, error.corrections)
    command = corrected_command(corrected, error.rows, error.reason)
    if "--id-field" in error.reason and (command is None or "--id-field" not in command):
        corrected = _with(corrected, {"id_fields": [ID_FROM_OFFSET]})
        command = corrected_command(corrected, error.rows, "")
    return command or (None if corrected.args == call.args else command_line(corrected, {}))


def _with(call: Call, values: dict[str, Any]) -> Call:
    flags = {option.attribute: option.flag for option in call.command.options if option.attribute in values}
    return replace(call, args=argparse.Namespace(**vars(call.args) | values), sources=call.sources | flags)


def _add_advice(call: Call, error: WrongMappingError, index_remains: bool) -> None:
    if command := better_command(call, error):
        error.add_note(f"Try: {command}")
        if index_remains and (error.rows or "id_fields" in error.corrections):
            error.add_note(
                "The index keeps its fields. Change them first with `indexer rebuild`, or use a new --index."
            )


@contextlib.contextmanager
def _stopped_by_signals(consumer: Consumer) -> Iterator[None]:
    """The first signal lets the batch finish. A second ends the process, which loses nothing either."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def stop(*_: object) -> None:
        consumer.stop()
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)

    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _tuned_interpreter(consumer: Consumer) -> Iterator[None]:
    """A batch is many objects in no cycle, which the collector would scan again and again. And each poll hands
    over to kafka-python's thread and back, waiting out the switch interval whenever a merge holds the GIL.
    """

    def freeze_when_ready() -> None:  # or one scan of what numba loaded would stall the stream for tens of milliseconds
        consumer.ready.wait()
        gc.freeze()

    threading.Thread(target=freeze_when_ready, daemon=True).start()
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(100_000, 10, 100)
    sys.setswitchinterval(0.001)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)


def produce(call: Call) -> int:
    args, settings, bad = call.args, Settings.of(**call.settings()), list[dict[str, str]]()
    if args.partitions is not None and args.partitions < 1:
        raise UsageError("--partitions must be at least 1.")
    unread = 0

    def readable(rows: Iterable[FileEvent | BadRow]) -> Iterator[FileEvent]:
        nonlocal unread
        for row in rows:
            if isinstance(row, FileEvent):
                yield row
            elif (unread := unread + 1) <= _BAD_ROWS_SHOWN:
                bad.append({"position": row.position, "reason": row.reason})
                _log.warning("Not sent: %s: %s", row.position, row.reason)

    with output.progress("Sending") as update:
        result = kafka.produce(
            connection(call),
            args.topic,
            readable(read_files(call, settings, update)),
            id_fields=[path for path in settings.id_fields if path in settings.declared_fields],
            partitions=args.partitions,
            on_progress=lambda count: update(text=output.count(count, "record")),
        )
    wait_for = [f"{name}@{offset}" for name, offset in result.offsets.items()]

    def for_people() -> None:
        left = f" {output.count(unread, 'row')} could not be read." if unread else ""
        output.line(f"Sent {output.count(result.sent, 'record')} to {result.topic}.{left}")
        if wait_for:
            output.line("To search them as soon as they are in:", *(f" --wait-for {each}" for each in wait_for))

    call.show({**asdict(result), "wait_for": wait_for, "rejected": unread, "first_rejects": bad}, for_people)
    return EXIT_REJECTS if unread else 0
