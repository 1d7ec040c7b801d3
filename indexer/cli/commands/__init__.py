"""The commands that need only the index."""

from indexer.cli.commands import documents, indexes, operations, search, toolkit
from indexer.cli.spec import Commands


def register(commands: Commands) -> None:
    for module in (indexes, search, documents, toolkit, operations):
        module.register(commands)
