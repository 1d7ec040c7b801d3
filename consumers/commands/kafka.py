"""The declarations of the commands that concern Kafka, and the options that they share with `serve`."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from consumers.commands.files import FILE_FORMAT, FILE_OPTIONS, FILES
from indexer import logs
from indexer.cli import SETTINGS, YES, Call, Commands, Option
from indexer.errors import UsageError

if TYPE_CHECKING:
    from consumers.kafka import Connection, ConsumerOptions

_connecting = partial(Option, shared=True, group="connecting to Kafka")
KAFKA = _connecting("--kafka", "brokers, with commas between", metavar="HOST:PORT")
SECURITY = (
    _connecting("--kafka-tls", "use TLS, trusting the system's certificates", kind=bool),
    _connecting("--kafka-ca-file", "use TLS, trusting this PEM file", metavar="FILE"),
    _connecting("--kafka-cert-file", "client certificate for TLS", metavar="FILE"),
    _connecting("--kafka-key-file", "its key", metavar="FILE"),
    _connecting("--kafka-username", "log in with SASL", metavar="NAME"),
    _connecting("--kafka-password", "better set as INDEXER_KAFKA_PASSWORD", metavar="PASSWORD", secret=True),
    _connecting("--kafka-mechanism", "of SASL (default: plain)", choices=("plain", "scram-sha-256", "scram-sha-512")),
    _connecting("--kafka-option", "any kafka-python option", metavar="KEY=VALUE", repeat=True, secret=True),
)
TOPICS = Option("--topic", "topic to read", metavar="NAME", dest="topics", repeat=True, shared=True)

_consuming = partial(Option, group="consuming")
FORMAT = _consuming("--format", "what a record's value is", choices=("json", "debezium", "text"), default="json")
GROUP = _consuming("--group", "consumer group (default: derived from the index)", metavar="NAME", shared=True)
REGISTRY = _consuming("--schema-registry", "for Avro and framed JSON", metavar="URL", shared=True)
ON_TRUNCATE = _consuming("--on-truncate", "at a Debezium truncate", choices=("stop", "ignore"), default="stop")
CONSUMING = (
    FORMAT,
    GROUP,
    REGISTRY,
    ON_TRUNCATE,
    _consuming("--accept-rejects", "go on even when nearly every record is rejected", kind=bool),
    _consuming("--keywords-topic", "send each document's keywords to this topic", metavar="NAME"),
    _consuming("--keywords-count", "how many keywords to send", metavar="N", kind=int, default=10),
)
"""With `KAFKA`, `SECURITY` and `TOPICS`, these are what `consumer_options` reads."""


def connection(call: Call) -> "Connection":
    from consumers.kafka import Connection

    args, options = call.args, {}
    # kafka-python logs every attempt to connect, where we log each outage once and with its way out.
    logging.getLogger("kafka").propagate = args.log_level == "debug"
    if not args.kafka:
        raise UsageError("--kafka HOST:PORT is missing. INDEXER_KAFKA sets it too.")
    for pair in args.kafka_option:
        name, equals, value = pair.partition("=")
        if not equals:
            raise UsageError("--kafka-option takes KEY=VALUE, such as session_timeout_ms=30000.")
        if "password" in name.lower():
            logs.hide(value)
        options[name] = value
    files = (args.kafka_ca_file, args.kafka_cert_file, args.kafka_key_file)
    login = (args.kafka_mechanism, args.kafka_username, args.kafka_password)
    return Connection(args.kafka, args.kafka_tls, *files, *login, options)


def consumer_options(call: Call) -> "ConsumerOptions":
    """From whichever of the consumer's options the command has."""
    from consumers.kafka import ConsumerOptions

    names = [*(option.attribute for option in CONSUMING), "until_caught_up"]
    given = {name: value for name in names if (value := getattr(call.args, name, None)) is not None}
    return ConsumerOptions(connection(call), call.args.topics, **given)


def _later(module: str, function: str) -> Callable[[Call], int | None]:
    def run(call: Call) -> int | None:
        code: int | None = getattr(import_module(f"consumers.commands.{module}"), function)(call)
        return code

    return run


def register(commands: Commands) -> None:
    _register_streams(commands)
    _register_operations(commands)
    _register_rejects(commands)


def _register_streams(commands: Commands) -> None:
    commands.add(
        "consume",
        _later("kafka_streams", "consume"),
        "index Kafka topics as their records arrive",
        replace(KAFKA, required=True),
        replace(TOPICS, required=True),
        Option("--until-caught-up", "stop once everything that the topics hold now is indexed", kind=bool),
        Option("--metrics-port", "serve Prometheus metrics at this port", metavar="PORT", kind=int),
        Option("--metrics-host", "address of the metrics", metavar="HOST", default="127.0.0.1"),
        *CONSUMING,
        *SECURITY,
        *SETTINGS,
        section="Write",
        details="The first run creates the index and starts at the earliest record. Run several to share the "
        "partitions. A bad record is kept as a reject; with --until-caught-up the exit code is then 3.",
        examples=[
            "indexer consume --kafka localhost:9092 --topic news",
            "indexer consume --kafka localhost:9092 --topic db.posts --format debezium --text-field body",
        ],
        service=True,
    )
    commands.add(
        "produce",
        _later("kafka_streams", "produce"),
        "send files to a Kafka topic, keyed by id",
        FILES,
        replace(KAFKA, required=True),
        replace(TOPICS, required=True, repeat=False, dest="topic", help="topic to write; created if it is missing"),
        Option("--partitions", "of a topic that is created (default: the broker's)", metavar="N", kind=int),
        FILE_FORMAT,
        *FILE_OPTIONS,
        *SECURITY,
        *(option for option in SETTINGS if option.attribute in ("id_fields", "text_fields")),
        section="Write",
        details="It prints the last offsets, which `indexer search --wait-for` takes. A row that cannot be read "
        "is named and not sent, and the exit code is 3.",
        examples=["indexer produce news.jsonl --kafka localhost:9092 --topic news"],
    )


def _register_operations(commands: Commands) -> None:
    commands.add(
        "check",
        _later("kafka_check", "check"),
        "try connections and permissions, and show ten records as mapped",
        replace(FILES, required=False),
        KAFKA,
        TOPICS,
        Option("--format", "of a topic: json, debezium or text; of files: as for ingest"),
        GROUP,
        REGISTRY,
        ON_TRUNCATE,
        *FILE_OPTIONS,
        *SECURITY,
        *SETTINGS,
        section="Start",
        details="It writes nothing. The exit code is 1 if a check fails or no record fits, and 3 if some do not.",
        examples=["indexer check --kafka localhost:9092 --topic news --text-field body", "indexer check posts.csv"],
    )
    commands.add(
        "status",
        _later("kafka_status", "status"),
        "show lag, rejects, segments, memory and durability",
        KAFKA,
        replace(TOPICS, help="topic whose lag to show (default: all that were consumed)"),
        *SECURITY,
        details="Lag needs --kafka.",
    )
    commands.add(
        "offsets",
        _later("kafka_status", "offsets"),
        "show or move the stored Kafka offsets",
        Option("--to", "earliest, latest, an offset, or a time such as now-1h or 2027-01-02T15:04Z", metavar="WHERE"),
        KAFKA,
        replace(TOPICS, help="topic to show or move"),
        Option("--partition", "only this partition", metavar="N", dest="partitions", kind=int, repeat=True),
        *SECURITY,
        details="Moving changes no document, and running consumers follow within a second.",
        examples=["indexer offsets --kafka localhost:9092 --topic news --to earliest"],
    )


def _register_rejects(commands: Commands) -> None:
    commands.add(
        "rejects list",
        _later("kafka_rejects", "listing"),
        "show the records that could not be indexed",
        Option("--limit", "how many, oldest first (default: 50, or all with --json)", metavar="N", kind=int),
    )
    commands.add(
        "rejects retry",
        _later("kafka_rejects", "retry"),
        "index the rejects that fit now",
        replace(FORMAT, default=None, help="read Kafka records so, not as they were consumed", group="options"),
        replace(REGISTRY, group="options"),
        details="A retry never overwrites a newer document. The exit code is 3 if rejects remain.",
    )
    commands.add(
        "rejects clear",
        _later("kafka_rejects", "clear"),
        "forget rejects",
        Option(
            "positions", "as `rejects list` shows them (default: all)", metavar="POSITION", repeat=True, required=False
        ),
        YES,
    )
