"""Worker processes: starting them, replacing those that die, and sharing this process's metrics with them."""

import contextlib
import logging
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from prometheus_client import REGISTRY, write_to_textfile

from indexer.errors import IndexerError
from indexer.server.config import DRAIN_S, Config, Team
from indexer.store.link import Target

_POLL_S = 0.5
_DEATHS, _DEATHS_WITHIN_S = 5, 60
_log = logging.getLogger("indexer.server")


class Supervisor:
    def __init__(self, target: Target, config: Config, listeners: list[socket.socket], logs: tuple[str, str]) -> None:
        """The listeners stay open here, so connections wait for a worker that is being replaced."""
        self._target, self._config, self._listeners, self._logs = target, config, listeners, logs
        self._processes: list[subprocess.Popen[bytes]] = []
        self._deaths: list[list[float]] = [[] for _ in listeners]
        self._stopping = threading.Event()

    def run(self) -> None:
        with TemporaryDirectory(prefix="indexer-serve-") as folder:
            teams = [Team(Path(folder), len(self._listeners), member) for member in range(len(self._listeners))]
            try:
                self._processes.extend(map(self._start, teams))
                while not self._stopping.wait(_POLL_S):
                    with contextlib.suppress(OSError):  # a full disk must not stop searches
                        write_to_textfile(str(teams[0].host_metrics), REGISTRY)
                    for team in teams:
                        self._replace_if_dead(team)
            finally:
                self._end_all()

    def stop(self) -> None:
        self._stopping.set()

    def _start(self, team: Team) -> "subprocess.Popen[bytes]":
        descriptor = self._listeners[team.member].fileno()
        orders = pickle.dumps((self._target, self._config, team, descriptor, self._logs))
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "indexer.server.worker"],  # -P: no imports from the current folder
            stdin=subprocess.PIPE,
            pass_fds=[descriptor],
            env={**os.environ, "PROMETHEUS_MULTIPROC_DIR": str(team.folder)},
            start_new_session=True,  # Ctrl-C reaches only us, and we decide the order of stopping
        )
        assert process.stdin is not None
        process.stdin.write(orders)
        process.stdin.flush()
        return process

    def _replace_if_dead(self, team: Team) -> None:
        process, now = self._processes[team.member], time.monotonic()
        if process.poll() is None:
            return
        _dismiss(process)
        team.ready_files[team.member].unlink(missing_ok=True)
        deaths = self._deaths[team.member]
        deaths[:] = [*(each for each in deaths if now - each < _DEATHS_WITHIN_S), now]
        if len(deaths) >= _DEATHS:
            raise IndexerError(f"A worker died {_DEATHS} times in a minute. The log above says why.")
        _log.error("Worker %d ended with code %d. Starting another.", process.pid, process.returncode)
        self._processes[team.member] = self._start(team)

    def _end_all(self) -> None:
        for process in self._processes:
            _dismiss(process)
        deadline = time.monotonic() + DRAIN_S + 5
        for process in self._processes:
            try:
                process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _dismiss(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(BrokenPipeError):
        assert process.stdin is not None
        process.stdin.close()
