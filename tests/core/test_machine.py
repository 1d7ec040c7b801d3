"""The state machine on each kind of store. `INDEXER_TEST_EFFORT=20 pytest` runs twenty times the histories."""

import os

import fakeredis
import pytest

from deploy.servers import RedisServer
from tests.core.machine import run_machine

EFFORT = int(os.environ.get("INDEXER_TEST_EFFORT", "1"))


def test_on_redis(redis_url):
    run_machine(redis_url, 40 * EFFORT)


def test_on_fakeredis():
    run_machine(fakeredis.FakeRedis(), 10 * EFFORT)


def test_on_the_embedded_store(tmp_path):
    run_machine(tmp_path, 10 * EFFORT)


@pytest.mark.parametrize("flavor", ["redis7", "valkey"])
def test_on_other_servers(flavor):
    with RedisServer(flavor=flavor) as server:
        run_machine(server.url, 8 * EFFORT)
