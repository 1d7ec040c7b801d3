"""The `indexer` command, and what another package needs to add commands to it.

Point an entry point of the group `indexer.commands` at a function like `register`:

    def register(commands: Commands) -> None:
        commands.add("count", count, "count a word", Option("word", "the word"), Option("--loud", "shout", kind=bool))

    def count(call: Call) -> int | None:            # the exit code; None is 0. Raise IndexerError to fail.
        with call.open() as index:
            stats = index.stats([call.args.word])
        call.show(stats, lambda: output.fields({"documents": stats.documents}))    # JSON, or text for people

Every command gets `COMMON`. Add `*SETTINGS` for the options of `create`, which `call.open` then applies. `register`
runs for `--help` too, so import anything heavy inside the command's function.
"""

from indexer.cli import output
from indexer.cli.call import Call
from indexer.cli.entry import main
from indexer.cli.options import COMMON, SETTINGS, YES
from indexer.cli.spec import EXIT_FAILURE, EXIT_REJECTS, EXIT_USAGE, Commands, Option

__all__ = [
    "COMMON",
    "EXIT_FAILURE",
    "EXIT_REJECTS",
    "EXIT_USAGE",
    "SETTINGS",
    "YES",
    "Call",
    "Commands",
    "Option",
    "main",
    "output",
]
