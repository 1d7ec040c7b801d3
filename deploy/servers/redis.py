"""One Redis or Valkey server, and what groups of them have in common."""

from typing import Any, Literal
from urllib.parse import quote

from deploy.servers import resp
from deploy.servers.certificates import make_certificates
from deploy.servers.install import locate
from deploy.servers.process import HOST, Managed, Server

Flavor = Literal["redis", "redis7", "valkey"]


class RedisServer(Server):
    """A server that keeps nothing on disk unless `aof` is set.

    `extra_config` holds redis.conf lines, such as "maxmemory 10mb", which override ours. `tls` and
    `unix_socket` add listeners beside the plain one. `user` is a name and password: it becomes the only
    account, and every URL here carries it.
    """

    def __init__(
        self,
        *extra_config: str,
        flavor: Flavor = "redis",
        aof: bool = False,
        tls: bool = False,
        user: tuple[str, str] | None = None,
        unix_socket: bool = False,
    ) -> None:
        self._program = locate(flavor) / "bin" / ("valkey-server" if flavor == "valkey" else "redis-server")
        super().__init__(flavor)
        self.port = self._reserve_port()
        self.address = f"{HOST}:{self.port}"
        self.user = user
        login = "".join(f"{quote(part, safe='')}{end}" for part, end in zip(user or (), ":@", strict=False))
        self.url = f"redis://{login}{self.address}"
        self._config_file = self.folder / "redis.conf"
        self.configure(f"bind {HOST}", f"port {self.port}", 'save ""', "maxmemory-policy noeviction")
        self.configure("repl-diskless-sync-delay 0", f"appendonly {'yes' if aof else 'no'}")
        if user:
            self.configure("user default off", f'user {user[0]} on ">{user[1]}" ~* &* +@all')
        if unix_socket:
            self.socket_file = self.folder / "redis.sock"
            self.unix_url = f"unix://{login}{quote(str(self.socket_file))}"
            self.configure(f'unixsocket "{self.socket_file}"')
        if tls:
            certificates = make_certificates(self.folder)
            self.ca_file = certificates.ca_file
            self.tls_port = self._reserve_port()
            self.tls_url = f"rediss://{login}{HOST}:{self.tls_port}?ssl_ca_certs={quote(str(self.ca_file))}"
            self.configure(
                f"tls-port {self.tls_port}",
                f'tls-cert-file "{certificates.certificate_file}"',
                f'tls-key-file "{certificates.key_file}"',
                "tls-auth-clients no",
            )
        self.configure(*extra_config)

    def configure(self, *lines: str) -> None:
        """Add redis.conf lines for the next start. Appends, because failovers rewrite the file too."""
        with self._config_file.open("a", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)

    def call(self, *command: str | int) -> Any:
        """Run one command and return its reply, with strings decoded."""
        return resp.call(self.port, *([("AUTH", *self.user)] if self.user else []), command)

    def info(self, section: str = "default") -> dict[str, str]:
        return resp.parse_info(self.call("INFO", section))

    def _command(self) -> list[str]:
        return [str(self._program), str(self._config_file)]

    def _is_ready(self) -> bool:
        try:
            self.call("PING")
        except resp.ReplyError as error:
            return not str(error).startswith("LOADING")  # NOAUTH, say, is an answer.
        return True


class RedisGroup(Managed):
    """Servers that start and end together."""

    def __init__(self, servers: list[RedisServer]) -> None:
        self._servers = servers

    def start(self) -> None:
        """Start whichever servers are not running."""
        for server in self._servers:
            server.start()

    def close(self) -> None:
        for server in self._servers:
            server.close()


def is_master(server: RedisServer) -> bool:
    try:
        role = server.call("ROLE")
    except ConnectionError:  # Sentinel cuts every client of a server whose role it changes
        role = server.call("ROLE")
    return bool(role[0] == "master")


def is_in_sync(server: RedisServer) -> bool:
    """Whether a server is a master, or a replica that has loaded its master's data and is linked to it."""
    return server.info("replication").get("master_link_status", "up") == "up"
