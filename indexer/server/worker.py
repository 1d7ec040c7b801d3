"""One uvicorn server, in a thread or, as `python -m indexer.server.worker`, in a process of a `Supervisor`."""

import asyncio
import gc
import os
import pickle
import signal
import socket
import sys
import threading

import uvicorn

from indexer import logs
from indexer.server.app import App
from indexer.server.config import DRAIN_S
from indexer.server.protocol import LimitedProtocol
from indexer.server.service import Service

_KEEP_ALIVE_S = 75
# A search gives up the GIL several times, and beside a busy thread waits this long for it each time.
_GIL_SWITCH_S = 0.0005


class Worker:
    def __init__(self, service: Service, listener: socket.socket) -> None:
        self._listener, self._relay = listener, service.relay
        options = uvicorn.Config(
            App(service),
            http=LimitedProtocol,
            ws="none",
            lifespan="on",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=DRAIN_S,
        )
        self._server = uvicorn.Server(options)

    def run(self) -> None:
        with asyncio.Runner(loop_factory=self._server.config.get_loop_factory()) as runner:
            self._relay.drive(runner.get_loop().create_task(self._server.serve([self._listener])))

    def stop(self) -> None:
        self._server.should_exit = True


def main() -> None:
    """The orders come on standard input, where no other user sees them. Its end means stop."""
    target, config, team, descriptor, log_options = pickle.load(sys.stdin.buffer)
    logs.configure(*log_options)
    for token in filter(None, (config.token, config.read_token)):
        logs.hide(token)
    sys.setswitchinterval(_GIL_SWITCH_S)
    worker = Worker(Service(target, config, team, on_warm=gc.freeze), socket.socket(fileno=descriptor))

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        worker.stop()

    threading.Thread(target=stop_with_parent, daemon=True).start()
    signal.signal(signal.SIGTERM, lambda *_: worker.stop())
    worker.run()
    os._exit(0)  # without waiting for calls that outlasted the drain; every write is atomic


if __name__ == "__main__":
    main()
