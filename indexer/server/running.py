"""Starting and stopping a server."""

import os
import socket
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from indexer.errors import IndexerError, UsageError
from indexer.server.config import Config
from indexer.store.link import Target, connect

if TYPE_CHECKING:
    from indexer.server.supervisor import Supervisor
    from indexer.server.worker import Worker

_BACKLOG = 2_048
_MAX_WORKERS = 256


class Server:
    """Serves from entering a `with` block until leaving it, while the calling thread does as it likes."""

    def __init__(
        self,
        target: Target = None,
        config: Config | None = None,
        *,
        workers: int | None = None,
        logs: tuple[str, str] = ("plain", "info"),
        on_failure: Callable[[], None] | None = None,
    ) -> None:
        """With `workers`, that many processes serve, and log in this format and level; else a thread of this one.

        If the server cannot go on, its thread calls `on_failure`, and leaving the block raises the cause.
        """
        if workers is not None and not 1 <= workers <= _MAX_WORKERS:
            raise UsageError(f"--workers must be from 1 to {_MAX_WORKERS}. One for each core is a good start.")
        if workers and (sys.platform == "win32" or not (target is None or isinstance(target, str | os.PathLike))):
            raise UsageError("Worker processes need Linux or macOS, and a store named by a URL or a folder.")
        connect(target).close()  # refuses a bad URL here, where the caller sees it
        self._target, self._config, self._workers, self._logs = target, config or Config(), workers, logs
        self._on_failure = on_failure
        self._runner: Worker | Supervisor | None = None
        self._sockets: list[socket.socket] = []
        self._failure: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name="indexer-server", daemon=True)
        self.stopping = threading.Event()
        """Set to make `wait` return. The server sets it too if it cannot go on."""
        self.url = ""

    def __enter__(self) -> Self:
        self._sockets = _listen(self._config, self._workers or 1)
        address, port = self._sockets[0].getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        if self._workers:
            from indexer.server.supervisor import Supervisor

            self._runner = Supervisor(self._target, self._config, self._sockets, self._logs)
        else:
            from indexer.server.service import Service
            from indexer.server.worker import Worker

            self._runner = Worker(Service(self._target, self._config), self._sockets[0])
        self._thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        """Answer the requests in hand, then stop."""
        if self._runner is not None:
            self._runner.stop()
            self._thread.join()
        for each in self._sockets:
            each.close()
        if self._failure is not None:
            raise self._failure

    def wait(self) -> None:
        while not self.stopping.wait(0.5):  # a signal that another thread took is acted on only when this one wakes
            pass

    def _run(self) -> None:
        try:
            assert self._runner is not None
            self._runner.run()
        except BaseException as error:
            self._failure = error
            if self._on_failure is not None:
                self._on_failure()
        finally:
            self.stopping.set()


def _listen(config: Config, workers: int) -> list[socket.socket]:
    """A socket for each worker. On one shared socket, the quickest worker takes most lasting connections."""
    try:
        # Bound without SO_REUSEPORT first, so that a port in use by another server is refused, not shared.
        first = _listener(config.host, config.port, shared=False)
        if workers == 1 or sys.platform != "linux":
            return [first] * workers
        with first:
            port = first.getsockname()[1]
        return [_listener(config.host, port, shared=True) for _ in range(workers)]
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such address"
        raise IndexerError(
            f"Cannot listen on {config.host}, port {config.port}: {reason}. Choose another --port or --host."
        ) from None


def _listener(host: str, port: int, shared: bool) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=_BACKLOG, reuse_port=shared)
    # Connections inherit it. asyncio does not set it on a socket made like this, and answers would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
