"""Run consumers, Redis and Kafka through faults, and compare the index with a naive oracle."""

import argparse
import sys
import time

from deploy.servers import KafkaBroker
from tests.chaos.faults import FAULTS
from tests.chaos.run import run, schedule


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--store", choices=list(FAULTS), default="standalone")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--faults", type=int, default=100, help="each kind happens at least once")
    parser.add_argument("--without-offset-check", action="store_true", help="show that the run then fails")
    args, started = parser.parse_args(), time.monotonic()

    def tell(line):
        print(f"{time.monotonic() - started:4.0f} s {line}", file=sys.stderr)

    with KafkaBroker() as broker:
        faults = schedule(args.store, args.faults, args.seed)
        outcome = run(broker, args.store, faults, args.events, args.seed, not args.without_offset_check, tell)
    for name, count in outcome.faults.most_common():
        print(f"{count:4} {name}")
    print(
        f"{args.events:,} events, {outcome.faults.total()} faults, {outcome.documents:,} documents and "
        f"{outcome.answers:,} reads in {time.monotonic() - started:.0f} s."
    )
    print(*outcome.problems or ["The index equals the oracle's."], sep="\n")
    return 1 if outcome.problems else 0


if __name__ == "__main__":
    sys.exit(main())
