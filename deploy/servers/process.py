"""The life of one server process: its ports, its scratch folder, and its end."""

import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

HOST = "127.0.0.1"

# Blocks on a pipe that only the parent writes to, so it fires however the parent ends, SIGKILL included.
# (Linux's parent-death signal will not do: it also fires when the starting *thread* ends.)
_WATCHDOG = 'read -r _; kill -9 "$1"; sleep 1; rm -rf -- "$2"'


class ServerError(RuntimeError):
    """A server did not start, or did not reach the state that was waited for."""


def wait_until(condition: Callable[[], object], what: str, timeout_s: float = 60) -> None:
    """Poll until `condition` is true. A connection that fails counts as "not yet"."""
    deadline = time.monotonic() + timeout_s
    last_error: OSError | None = None
    while time.monotonic() < deadline:
        try:
            if condition():
                return
        except OSError as error:
            last_error = error
        time.sleep(0.02)
    raise ServerError(f"Waited {timeout_s:g} s for {what}.") from last_error


class Managed(ABC):
    """Starts on entering a `with` block; closes on leaving it, and when starting fails."""

    @abstractmethod
    def start(self) -> None:
        """Start, and return once clients can connect."""

    @abstractmethod
    def close(self) -> None:
        """End every process and delete the data."""

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Server(Managed):
    """One process, which keeps its ports and folder across `stop`, `kill` and `start`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = Path(tempfile.mkdtemp(prefix=f"indexer-{name}-"))
        self.log_file = self.folder / "server.log"
        self._log_start = 0
        self._reservations: list[socket.socket] = []
        self._process: subprocess.Popen[bytes] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def _command(self) -> list[str]:
        """The command line. It must become the server, not fork it, so that signals reach it."""

    @abstractmethod
    def _is_ready(self) -> bool:
        """Whether clients can use the server. May raise OSError for "no"."""

    def _popen_options(self) -> dict[str, Any]:
        return {}

    def _reserve_port(self) -> int:
        """A free port that nothing else is given until `close`, even while the server is down.

        Linux lets a server listen on a port that is bound but not listened on. Other systems do not,
        so there the port is only known to be free now.
        """
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        port: int = holder.getsockname()[1]
        if sys.platform == "linux":
            self._reservations.append(holder)
        else:
            holder.close()
        return port

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def pid(self) -> int:
        if self._process is None:
            raise ServerError(f"{self.name} is not running.")
        return self._process.pid

    def log(self) -> str:
        """What the server has printed since it was last started."""
        return self.log_file.read_bytes()[self._log_start :].decode(errors="replace")

    def start(self) -> None:
        if self.running:
            return
        self.kill()  # Dismisses the watchdog of a process that ended by itself.
        self._spawn()
        try:
            wait_until(self._is_alive_and_ready, f"{self.name} to start", timeout_s=180)
        except ServerError as error:
            self.kill()
            raise ServerError(f"{error} Its log ends:\n{self.log()[-3000:]}") from error

    def stop(self) -> None:
        """Shut down cleanly, keeping the data."""
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        """End at once, as in a crash, keeping whatever had been written."""
        self._end(signal.SIGKILL)

    def restart(self) -> None:
        """Stop cleanly if running, then start on the same ports and data."""
        self.stop()
        self.start()

    def close(self) -> None:
        self.kill()
        for holder in self._reservations:
            holder.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _spawn(self) -> None:
        # Sessions of their own keep a terminal's Ctrl-C from both: the parent decides the order of stopping.
        command = self._command()
        with self.log_file.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._popen_options(),
            )
            self._watchdog = subprocess.Popen(
                ["sh", "-c", _WATCHDOG, "watchdog", str(self.pid), str(self.folder)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _is_alive_and_ready(self) -> bool:
        if not self.running:
            raise ServerError(f"{self.name} exited while starting.")
        return self._is_ready()

    def _end(self, first_signal: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(first_signal)
            self._process.send_signal(signal.SIGCONT)  # A paused process cannot act on SIGTERM.
            try:
                self._process.wait(timeout=30)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        if self._watchdog is not None:
            with self._watchdog:
                self._watchdog.kill()
        self._process = self._watchdog = None
