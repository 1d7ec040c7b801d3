"""The commands that read from outside the index. `indexer.cli` finds them through an entry point."""

from consumers.commands import demo, files, kafka, serve
from indexer.cli import Commands


def register(commands: Commands) -> None:
    for module in (demo, files, kafka, serve):
        module.register(commands)
