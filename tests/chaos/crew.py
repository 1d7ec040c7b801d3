"""The consumer processes of a run."""

import multiprocessing
import os
import signal

from tests.chaos.worker import work

_PROCESSES = multiprocessing.get_context("forkserver")


class Worker:
    def __init__(self, *arguments):
        _PROCESSES.set_forkserver_preload([work.__module__])
        self._pipe, theirs = _PROCESSES.Pipe()
        self.process = _PROCESSES.Process(target=work, args=(theirs, *arguments), daemon=True)
        self.process.start()
        theirs.close()
        self._heard = set()

    def arm(self, trap):
        self._heard.discard(trap)
        self._pipe.send(trap)

    def has_said(self, word):
        """Either "ready", or the name of a trap that has sprung."""
        try:
            while self._pipe.poll():
                self._heard.add(self._pipe.recv())
        except (EOFError, OSError):
            pass
        return word in self._heard

    def signal(self, number):
        os.kill(self.process.pid, number)

    def kill(self):
        self.process.kill()
        self.process.join()
        self._pipe.close()

    def stop(self):
        """Returns the exit code."""
        self.signal(signal.SIGTERM)
        self.process.join(30)
        return self.process.exitcode
