"""Run a real Redis and a real Apache Kafka on loopback until interrupted. Their data is then deleted."""

import argparse
import signal
import sys
import time

from deploy.servers import KafkaBroker, RedisServer, ServerError, ServerMissingError
from deploy.servers.install import install
from deploy.servers.packages import FetchError


def serve() -> None:
    install("redis")
    install("kafka")
    print("Starting Redis and Kafka. Ctrl-C stops them and deletes their data.", file=sys.stderr)
    with RedisServer(aof=True) as redis, KafkaBroker(auto_create_topics=True, full_jit=True) as kafka:
        print(f"INDEXER_REDIS={redis.url}\nINDEXER_KAFKA={kafka.address}", flush=True)
        while redis.running and kafka.running:
            time.sleep(0.5)
        ended = kafka if redis.running else redis
        raise ServerError(f"{ended.name} stopped by itself. Its log ends:\n{ended.log()[-3000:]}")


def main() -> int:
    argparse.ArgumentParser(prog="deploy/local-servers", description=__doc__).parse_args()
    # SIGINT is set too, because a shell starts its background jobs with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        serve()
    except KeyboardInterrupt:
        pass
    except (FetchError, ServerError, ServerMissingError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
