"""`python -m indexer` is the `indexer` command."""

from indexer.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
