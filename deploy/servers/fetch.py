"""Fetch missing servers into the checkout's .servers folder. Failing to is fatal only when CI=true."""

import argparse
import os
import sys

from deploy.servers.install import RECIPES, ServerMissingError, install

TEST_SERVERS = ("redis", "redis7", "valkey", "kafka")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m deploy.servers.fetch", description=__doc__)
    parser.add_argument("servers", nargs="*", default=TEST_SERVERS, help="default: those the tests use")
    names = parser.parse_args(arguments).servers
    if unknown := set(names) - set(RECIPES):
        parser.error(f"unknown server {', '.join(sorted(unknown))}; choose from {', '.join(RECIPES)}")
    missing = []
    for name in names:
        try:
            install(name)
        except ServerMissingError as error:
            print(error, file=sys.stderr)
            missing.append(RECIPES[name].title)
    if missing and os.environ.get("CI") == "true":
        return 1
    if missing:
        print(f"Going on without {', '.join(missing)}: what needs it is skipped.", file=sys.stderr)
    return 0


if __name__ == "__main__":
    sys.exit(main())
