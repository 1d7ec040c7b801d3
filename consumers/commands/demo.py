"""`demo`: the whole job in an index that is thrown away afterwards."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from indexer.cli import Call, Commands, Option
from indexer.errors import IndexerError

if TYPE_CHECKING:
    from indexer.index import Index


def register(commands: Commands) -> None:
    commands.add(
        "demo",
        demo,
        "show the whole job in a throwaway index",
        Option("--serve", "open the web page over a running stream, until Ctrl-C", kind=bool),
        Option("--port", "of the page (default: any free one)", kind=int, default=0, metavar="N"),
        Option("--no-browser", "only print the page's address", kind=bool),
        section="Start",
        details="It needs no server and downloads nothing. With --redis it works there, under a name of its own "
        "that it drops afterwards; --index is not used.",
    )


def demo(call: Call) -> None:
    import tempfile

    from consumers.commands.demo_story import tell
    from consumers.commands.demo_stream import serve

    with tempfile.TemporaryDirectory(prefix="indexer-demo-") as folder:
        (serve if call.args.serve else tell)(call, call.args.redis or folder)


@contextlib.contextmanager
def throwaway(store: str, **settings: Any) -> "Iterator[Index]":
    from indexer.index import Index

    with Index.create(store, f"demo-{os.urandom(4).hex()}", **settings) as index:
        try:
            yield index
        finally:
            try:
                index.drop()
            except IndexerError as error:
                logging.getLogger(__name__).warning("Index %r was not dropped. %s", index.name, error)
