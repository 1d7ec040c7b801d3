"""A consumer process with traps that the run can arm. They are patched in here; the product has no switches."""

import logging
import os
import signal
import threading

import redis

import consumers.kafka.pipeline  # noqa: F401
from consumers.kafka import Consumer
from indexer import Index
from indexer.errors import UnavailableError
from indexer.native.jit import load_kernels
from indexer.store import shard
from indexer.store.redis_link import RedisLink
from indexer.store.shard import Shard
from indexer.stream import Stream
from indexer.write import merger, writer

LEASE_MS = 2_000


class Traps:
    def __init__(self, pipe):
        self._pipe, self._armed = pipe, None
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        try:
            while True:
                self._armed = self._pipe.recv()
        except (EOFError, OSError):  # the run is gone
            os._exit(1)

    def springs(self, name, signal_number=None):
        if self._armed != name:
            return False
        self._armed = None
        self._pipe.send(name)
        if signal_number:
            os.kill(os.getpid(), signal_number)
        return True


def set_traps(traps):
    submit, commit, swap, receive = Stream.submit, Shard.commit, Shard.swap, RedisLink._receive

    def trapped_submit(stream, batch):
        if len(batch.changes) >= 10:
            traps.springs("freeze holding a batch", signal.SIGSTOP)
        return submit(stream, batch)

    def trapped_commit(self, plan, *arguments):
        pending = commit(self, plan, *arguments)
        if not plan.written_ids:
            return pending
        traps.springs("kill inside a commit", signal.SIGKILL)  # of several shards, only this one has it
        if traps.springs("lose a reply"):
            pending()
            raise UnavailableError("The reply was lost.")
        return pending

    def trapped_receive(link, address, connection, replicated):
        reply = receive(link, address, connection, replicated)
        if reply == b"done" and traps.springs("lose a reply and resend"):
            raise redis.ConnectionError("The reply was lost.")
        return reply

    def trapped_swap(self, *arguments):
        traps.springs("kill inside a merge", signal.SIGKILL)  # its output is uploaded, and not yet live
        return swap(self, *arguments)

    Stream.submit, Shard.commit, Shard.swap = trapped_submit, trapped_commit, trapped_swap
    RedisLink._receive = trapped_receive


def remove_offset_check():
    """A batch is then applied wherever the stored offsets stand, and merely moves them forward."""
    check = b"~= move[2] then return 'offsets' end"
    assert check in shard._COMMIT.source
    shard._COMMIT.source = shard._COMMIT.source.replace(check, b"~= move[2] then end")
    vars(shard._COMMIT).pop("sha", None)
    plan = writer.Writer._plan

    def untrimmed(self, flight, draft, found):
        spans = flight.batch.spans
        flight.batch.spans = {partition: span._replace(start=2**62) for partition, span in spans.items()}
        try:
            return plan(self, flight, draft, found)
        finally:
            flight.batch.spans = spans

    writer._check_offsets, writer.Writer._plan = lambda *_, **__: None, untrimmed


def work(pipe, url, name, options, log_file, checks_offsets):
    log = os.open(log_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.dup2(log, 2)
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(process)d %(message)s")
    logging.getLogger("kafka").propagate = False
    merger.LEASE_MS = LEASE_MS
    set_traps(Traps(pipe))
    if not checks_offsets:
        remove_offset_check()
    with Index.open(url, name) as index:
        consumer = Consumer(index, options)
        signal.signal(signal.SIGTERM, lambda *_: consumer.stop())
        threading.Thread(target=lambda: consumer.ready.wait() and pipe.send("ready"), daemon=True).start()
        consumer.run()


load_kernels()  # once, in the process that the workers are forked from
