"""One run of a command: its options, its index, and its answer."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from indexer import logs
from indexer.cli import output
from indexer.cli.options import SETTINGS
from indexer.cli.spec import Command
from indexer.errors import IndexerError, UsageError

if TYPE_CHECKING:
    from indexer.index import Index
    from indexer.settings import Settings


@dataclass(frozen=True)
class Call:
    command: Command
    args: argparse.Namespace
    """Every option of the command, from whichever source gave it."""
    sources: dict[str, str]
    """For each attribute of `args` that was given, the flag, variable or file that gave it."""

    def settings(self) -> dict[str, Any]:
        """The keyword arguments of `Index.open`: those options of `create` that were given."""
        names = [option.attribute for option in SETTINGS if option in self.command.options]
        return {name: getattr(self.args, name) for name in names if name in self.sources}

    def open(self) -> "Index":
        """The index that --redis and --index name. It need not exist yet."""
        from indexer.index import Index

        return Index.open(self.args.redis, self.args.index, **self.settings())

    def settings_of(self, index: "Index") -> "Settings":
        """The index's settings, or those that a first write would create it with."""
        return (index.handle.find() or index.handle.draft()).settings

    def show(self, result: Any, for_people: Callable[[], object]) -> None:
        """Print the result as JSON if that was asked for, and otherwise call `for_people`."""
        if self.args.json:
            output.json(result)
        else:
            for_people()

    def confirm(self, action: str) -> None:
        """Return only if the person agrees to an action such as "Drop index 'a'". The command needs `YES`."""
        if self.args.yes:
            return
        if not sys.stdin.isatty():
            raise UsageError(f"{action}? There is no terminal to ask on. Pass --yes to go ahead.")
        print(logs.printable(f"{action}? [y/N] "), end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise IndexerError("Cancelled. Nothing was changed.")
