"""The commands that need only the index."""

from indexer.cli.commands import indexes
from indexer.cli.spec import Commands


def register(commands: Commands) -> None:
    for module in (indexes,):
        module.register(commands)
