"""A single Apache Kafka broker in KRaft mode, run from its jars."""

import base64
import secrets
from collections.abc import Mapping

from deploy.servers.certificates import make_certificates
from deploy.servers.install import locate
from deploy.servers.packages import run
from deploy.servers.process import HOST, Server

SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

_QUICK_JVM = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
_FULL_JVM = ("-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20")

_SINGLE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
}
_QUICK_TO_REACT = {
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    # A killed broker cannot register again until its old session has run out.
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 4000,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.initial.task.delay.ms": 500,
    "log.retention.check.interval.ms": 1000,
}
_LOGGING = """
rootLogger.level=WARN
rootLogger.appenderRef.console.ref=console
appender.console.type=Console
appender.console.name=console
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=%d %p %m (%c)%n
logger.lifecycle.name=kafka.server.KafkaRaftServer
logger.lifecycle.level=INFO
"""


class KafkaBroker(Server):
    """A broker whose `address` is plain text and whose topics must be created by hand, by default.

    `secure` adds SSL, SASL_PLAINTEXT and SASL_SSL to `addresses`. They trust `ca_file`, and take `username`
    and `password` under each of SASL_MECHANISMS. `full_jit` gives up a quick start for throughput.
    `config` overrides any of the broker's properties.
    """

    def __init__(
        self,
        secure: bool = False,
        *,
        auto_create_topics: bool = False,
        full_jit: bool = False,
        config: Mapping[str, object] | None = None,
    ) -> None:
        self._class_path = str(locate("kafka") / "libs" / "*")
        super().__init__("kafka")
        self._jvm_flags = _FULL_JVM if full_jit else _QUICK_JVM
        protocols = ["PLAINTEXT", *(["SSL", "SASL_PLAINTEXT", "SASL_SSL"] if secure else [])]
        self.addresses = {protocol: f"{HOST}:{self._reserve_port()}" for protocol in protocols}
        self.address = self.addresses["PLAINTEXT"]
        self._scram_users: list[str] = []
        properties = {
            **_SINGLE_NODE,
            **_QUICK_TO_REACT,
            **self._listeners(),
            **(self._set_up_security() if secure else {}),
            "auto.create.topics.enable": str(auto_create_topics).lower(),
            **(config or {}),
        }
        text = "".join(f"{key}={value}\n" for key, value in properties.items())
        (self.folder / "server.properties").write_text(text)
        (self.folder / "log4j2.properties").write_text(_LOGGING)

    def client_options(self, protocol: str = "PLAINTEXT", mechanism: str = "PLAIN") -> dict[str, str]:
        """The keyword arguments that connect a kafka-python client to one listener."""
        options = {"bootstrap_servers": self.addresses[protocol], "security_protocol": protocol}
        if protocol.endswith("SSL"):
            options["ssl_cafile"] = str(self.ca_file)
        if protocol.startswith("SASL"):
            options["sasl_mechanism"] = mechanism
            options["sasl_plain_username"] = self.username
            options["sasl_plain_password"] = self.password
        return options

    def _listeners(self) -> dict[str, str]:
        controller = f"{HOST}:{self._reserve_port()}"
        advertised = ",".join(f"{protocol}://{address}" for protocol, address in self.addresses.items())
        protocols = ",".join(f"{protocol}:{protocol}" for protocol in self.addresses)
        return {
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{advertised},CONTROLLER://{controller}",
            "advertised.listeners": advertised,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
        }

    def _set_up_security(self) -> dict[str, str]:
        certificates = make_certificates(self.folder)
        self.ca_file = certificates.ca_file
        self.username, self.password = "indexer", secrets.token_hex(12)
        keystore = certificates.key_file.read_text() + certificates.certificate_file.read_text()
        (self.folder / "keystore.pem").write_text(keystore)
        properties = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "keystore.pem",
            "sasl.enabled.mechanisms": ",".join(SASL_MECHANISMS),
        }
        for mechanism in SASL_MECHANISMS:
            if mechanism == "PLAIN":
                module = f'plain.PlainLoginModule required user_{self.username}="{self.password}"'
            else:
                module = "scram.ScramLoginModule required"
                self._scram_users.append(f"{mechanism}=[name={self.username},password={self.password}]")
            for listener in ("sasl_plaintext", "sasl_ssl"):
                key = f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"
                properties[key] = f"org.apache.kafka.common.security.{module};"
        return properties

    def _java(self, flags: tuple[str, ...], *arguments: str) -> list[str]:
        logging = "-Dlog4j2.configurationFile=log4j2.properties"
        return ["java", *flags, logging, "-cp", self._class_path, *arguments]

    def start(self) -> None:
        """Start; if the `data` folder is gone, as a new cluster with a new id."""
        if not (self.folder / "data").exists():
            cluster_id = base64.urlsafe_b64encode(secrets.token_bytes(16)).decode().rstrip("=")
            arguments = [f"--cluster-id={cluster_id}", "--config=server.properties"]
            arguments += [f"--add-scram={user}" for user in self._scram_users]
            run(*self._java(_QUICK_JVM, "kafka.tools.StorageTool", "format", *arguments), cwd=self.folder)
        super().start()

    def _command(self) -> list[str]:
        return self._java(self._jvm_flags, "kafka.Kafka", "server.properties")

    def _is_ready(self) -> bool:
        # Logged once the broker is unfenced and every listener accepts requests.
        return "Kafka Server started" in self.log()
