"""`serve`: the HTTP API and the web page, and with a topic also its consumer."""

import _thread
import argparse
import contextlib
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from consumers.commands.kafka import CONSUMING, KAFKA, SECURITY, TOPICS, connection, consumer_options
from indexer.cli import SETTINGS, Call, Commands, Option, output

if TYPE_CHECKING:
    from indexer.server import Config

_token = partial(Option, metavar="TOKEN", kind=str.strip, shared=True, secret=True)


def register(commands: Commands) -> None:
    commands.add(
        "serve",
        serve,
        "run the HTTP API and the web page",
        Option("--host", "address to listen on; any but loopback needs a token", default="127.0.0.1"),
        Option("--port", "0 takes any free one", kind=int, default=8080),
        Option("--workers", "processes that answer requests; use one for each core", metavar="N", kind=int, default=1),
        _token("--token", "allows reading and writing; better set as INDEXER_TOKEN"),
        _token("--read-token", "allows reading; better set as INDEXER_READ_TOKEN"),
        Option("--allow-host", "a name that the server is reached by, such as a proxy's", metavar="NAME", repeat=True),
        Option("--max-restore", "largest backup that may be uploaded", metavar="MIB", kind=int, default=4096),
        Option("--access-log", "log every request", kind=bool),
        replace(KAFKA, help="brokers to ask for lag, and to consume --topic from"),
        replace(TOPICS, help="also consume this topic into --index"),
        *CONSUMING,
        *SECURITY,
        *SETTINGS,
        section="Start",
        details="It serves every index of the store. If the consumer has to stop, the server stops with it and the "
        "exit code is not 0.",
        examples=["indexer serve", "indexer serve --workers 4 --kafka localhost:9092 --topic news"],
        service=True,
    )


def serve(call: Call) -> None:
    from indexer.server import Server

    args, config = call.args, _config(call)
    if args.topics:
        consumer_options(call)  # a wrong call fails before anything listens
    if config.settings is not None:
        with call.open() as index:
            index.handle.find()  # refuses settings that differ from an existing index's
    server = Server(
        args.redis,
        config,
        workers=None if args.workers == 1 and sys.platform == "win32" else args.workers,
        logs=(args.log_format, args.log_level),
        on_failure=partial(_thread.interrupt_main, signal.SIGTERM),
    )
    with _stopped_by_signals(), server, contextlib.suppress(KeyboardInterrupt):
        call.show({"url": server.url}, lambda: output.line(f"Serving at {server.url}"))
        sys.stdout.flush()
        if args.topics:
            from consumers.commands.kafka_streams import consume

            # In this process, apart from the workers, so that catching up takes no GIL from searches.
            consume(replace(call, args=argparse.Namespace(**vars(args), metrics_port=None)))
        else:
            server.wait()


def _config(call: Call) -> "Config":
    from consumers.kafka import decode_reject
    from consumers.service import LagProbe
    from indexer.server import Config
    from indexer.settings import Settings

    args = call.args
    return Config(
        host=args.host,
        port=args.port,
        index=args.index,
        settings=Settings.of(**call.settings()) if call.settings() else None,
        token=args.token,
        read_token=args.read_token,
        allowed_hosts=tuple(args.allow_host),
        restore_bytes=args.max_restore * 2**20,
        access_log=args.access_log,
        lag=LagProbe(connection(call)) if args.kafka else None,
        decoder=partial(decode_reject, schema_registry=args.schema_registry),
    )


@contextlib.contextmanager
def _stopped_by_signals() -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
