"""The `demo` commands."""

from indexer.cli import Commands


def register(commands: Commands) -> None:
    pass
