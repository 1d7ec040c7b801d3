"""Making kafka-python's clients, and turning its errors into ours. The library has no type annotations."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import orjson
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient

from consumers.kafka.options import Connection
from indexer.errors import AccessDeniedError, IndexerError, UnavailableError, UsageError

_KNOWN = {**KafkaAdminClient.DEFAULT_CONFIG, **KafkaProducer.DEFAULT_CONFIG, **KafkaConsumer.DEFAULT_CONFIG}
_COMMON = {
    "client_id": "indexer",
    "bootstrap_timeout_ms": 5_000,
    "reconnect_backoff_max_ms": 1_000,
    "allow_auto_create_topics": False,
    "metrics_enabled": False,
}
_RESERVED = {
    "bootstrap_servers": "Use --kafka.",
    "group_id": "Use --group.",
    "auto_offset_reset": "Offsets are kept in the index; move them with `indexer offsets --to`.",
    "enable_auto_commit": "Offsets are committed with the documents.",
    **dict.fromkeys(("key_deserializer", "value_deserializer", "key_serializer", "value_serializer"), "Use --format."),
}
_TEXT_OPTIONS = ("sasl_", "ssl_", "client_", "group_", "transactional_id")
_DENIED = (errors.AuthorizationError, errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError)
_PASSING = (errors.RetriableError, errors.UnknownBrokerIdError)


def open_client(kind: Any, connection: Connection, **defaults: Any) -> Any:
    """Connect an admin client, a consumer or a producer."""
    networks: list[Any] = []
    library_log = logging.getLogger("kafka")
    if not library_log.level and library_log.isEnabledFor(logging.DEBUG):
        library_log.setLevel(logging.INFO)  # its debug log holds passwords, and must be asked for by name

    def network(**config: Any) -> Any:
        networks.append(KafkaNetClient(**config))
        return networks[-1]

    config = {"kafka_client": network, **_COMMON, **defaults, **_configuration(connection)}
    with translated(connection), _connection_failures() as failures:
        try:
            return kind(**{name: value for name, value in config.items() if name in kind.DEFAULT_CONFIG})
        except Exception as error:
            for each in networks:  # a constructor that fails leaves its thread running
                each.close()
            if isinstance(error, errors.KafkaTimeoutError):
                raise _bootstrap_error(connection, failures, "SASL" in config["security_protocol"]) from None
            if isinstance(error, ValueError | TypeError | AssertionError):
                raise UsageError(f"kafka-python refused its options: {_safe(error, connection)}.") from None
            raise


@contextmanager
def translated(connection: Connection) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise translate(error, connection) from None


def translate(error: Exception, connection: Connection) -> IndexerError:
    cause = _safe(error, connection)
    if isinstance(error, errors.KafkaConfigurationError):
        return UsageError(f"kafka-python refused its options: {cause}.")
    if isinstance(error, _DENIED):
        return AccessDeniedError(
            f"Kafka at {connection.servers} refused access ({cause}). Check the user, password and SASL "
            "mechanism, and the user's rights on the topic and the group."
        )
    if isinstance(error, _PASSING):
        return _unreachable(connection, cause)
    return IndexerError(f"Kafka at {connection.servers} answered: {cause}.")


def _unreachable(connection: Connection, cause: str) -> UnavailableError:
    return UnavailableError(
        f"Cannot use Kafka at {connection.servers}: {cause.rstrip('.')}. Check that it is running, and that the "
        "address and the TLS and SASL options fit its listener."
    )


def _safe(error: object, connection: Connection) -> str:
    text = str(error)
    for secret in (connection.password, *(value for name, value in connection.options.items() if _is_secret(name))):
        text = text.replace(str(secret), "***") if secret else text
    return text[:300].rstrip(".")


def _is_secret(option: str) -> bool:
    return "password" in option or "proxy" in option


@contextmanager
def _connection_failures() -> Iterator[list[Exception]]:
    """A failed bootstrap raises only a timeout. Its causes, such as a wrong certificate, go to the log."""
    failures: list[Exception] = []
    logger = logging.getLogger("kafka.net.manager")

    def note(record: logging.LogRecord) -> bool:
        failures.extend(each for each in record.args or () if isinstance(each, errors.KafkaError))
        return record.levelno >= logging.getLogger("kafka").getEffectiveLevel()

    if not logger.isEnabledFor(logging.WARNING):
        logger.setLevel(logging.WARNING)
    logger.addFilter(note)
    try:
        yield failures
    finally:
        logger.removeFilter(note)
        logger.setLevel(logging.NOTSET)


def _bootstrap_error(connection: Connection, failures: list[Exception], logs_in: bool) -> IndexerError:
    # The last attempt is often cut short by the deadline, which says nothing.
    causes = [each for each in failures if not isinstance(each, errors.KafkaTimeoutError | errors.RequestTimedOutError)]
    if denial := next((cause for cause in causes if isinstance(cause, _DENIED)), None):
        return translate(denial, connection)
    cause = _safe(causes[-1], connection).rpartition("KafkaConnectionError: ")[2] if causes else "no answer"
    if logs_in and "disconnected" in cause:  # kafka-python drops a refusal that arrives with the end of the stream
        return AccessDeniedError(
            f"Kafka at {connection.servers} refused access: it closed the connection during the login. Check the "
            "user, password and SASL mechanism, and whether the listener needs --kafka-tls."
        )
    return _unreachable(connection, cause)


def _configuration(connection: Connection) -> dict[str, Any]:
    files = {
        "ssl_cafile": connection.ca_file,
        "ssl_certfile": connection.certificate_file,
        "ssl_keyfile": connection.key_file,
    }
    tls, sasl = connection.tls or any(files.values()), connection.username or connection.sasl_mechanism
    config: dict[str, Any] = {
        "bootstrap_servers": connection.server_list,
        "security_protocol": ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT"),
        "sasl_mechanism": (connection.sasl_mechanism or "PLAIN").upper() if sasl else None,
        "sasl_plain_username": connection.username,
        "sasl_plain_password": connection.password,
        **files,
        **dict(_option(name, value) for name, value in connection.options.items()),
    }
    needs_login = str(config["sasl_mechanism"]).startswith(("PLAIN", "SCRAM"))
    if needs_login and not (config["sasl_plain_username"] and config["sasl_plain_password"]):
        raise UsageError("SASL needs --kafka-username, and a password in INDEXER_KAFKA_PASSWORD or --kafka-password.")
    if config["security_protocol"].endswith("SSL") and not config.get("ssl_context"):
        config["ssl_context"] = _tls_context(config)
    return config


def _option(name: str, value: Any) -> tuple[str, Any]:
    """Java's dotted names are accepted, and text becomes the number or boolean that the option takes."""
    name = name.strip().lower().replace(".", "_").replace("-", "_")
    if name in _RESERVED:
        raise UsageError(f"The Kafka option {name} cannot be set. {_RESERVED[name]}")
    if name not in _KNOWN:
        from difflib import get_close_matches

        close = " or ".join(get_close_matches(name, _KNOWN, 2))
        raise UsageError(f"kafka-python has no option {name[:60]!r}." + (f" Did you mean {close}?" if close else ""))
    default = _KNOWN[name]
    if not isinstance(value, str) or (name.startswith(_TEXT_OPTIONS) and not isinstance(default, bool)):
        return name, value
    if name == "api_version" and value.replace(".", "").isdecimal():
        return name, tuple(map(int, filter(None, value.split("."))))
    try:
        return name, orjson.loads(value.lower())
    except orjson.JSONDecodeError:
        if isinstance(default, int | float) and name != "acks":
            kind = "true or false" if isinstance(default, bool) else "a number"
            raise UsageError(f"The Kafka option {name} takes {kind}.") from None
        return name, value


def _tls_context(config: dict[str, Any]) -> ssl.SSLContext:
    """Made here so that a bad file is named at once, and because kafka-python ignores ciphers and fails on a CRL."""
    try:
        context = ssl.create_default_context(cafile=config["ssl_cafile"])
        context.check_hostname = config.get("ssl_check_hostname", True)
        if config["ssl_certfile"]:
            context.load_cert_chain(config["ssl_certfile"], config["ssl_keyfile"], config.get("ssl_password") or "")
        if config.get("ssl_crlfile"):
            context.load_verify_locations(config["ssl_crlfile"])
            context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF
        if config.get("ssl_ciphers"):
            context.set_ciphers(config["ssl_ciphers"])
    except OSError as error:
        files = ", ".join(str(value) for name, value in config.items() if name.endswith("file") and value)
        raise UsageError(f"Cannot load Kafka's TLS files ({files}): {error}. They must be PEM files.") from None
    return context
