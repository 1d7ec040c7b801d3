import pytest

from deploy.servers import RedisServer
from tests.kafka_tests.support import Rig


@pytest.fixture
def make_rig(kafka, make_topic, redis_url, index_name, capsys):
    rigs = []

    def make(partitions=1, url=redis_url, **config):
        rigs.append(Rig(kafka, make_topic(partitions, **config), url, index_name, capsys))
        return rigs[-1]

    yield make
    for rig in rigs:
        rig.index.close()


@pytest.fixture
def rig(make_rig):
    return make_rig()


@pytest.fixture
def own_redis():
    with RedisServer() as server:
        yield server
