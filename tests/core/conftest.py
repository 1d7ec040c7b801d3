import fakeredis
import pytest
import redis

from indexer import Index
from tests.core.support import new_name


@pytest.fixture
def client(redis_url):
    with redis.Redis.from_url(redis_url) as connection:
        yield connection


@pytest.fixture(params=["embedded", "fakeredis", "redis"])
def store(request, tmp_path):
    if request.param == "redis":
        return request.getfixturevalue("redis_url")
    return tmp_path / "store" if request.param == "embedded" else fakeredis.FakeRedis()


@pytest.fixture
def opener():
    """`opener(store, **settings)` opens the same index on each call, and closes them all afterwards."""
    name, opened = new_name(), []

    def open_index(target, **settings):
        opened.append(Index.open(target, settings.pop("name", name), **settings))
        return opened[-1]

    yield open_index
    for index in opened:
        index.handle.close(settle=False)


@pytest.fixture
def index(opener, store):
    """On each kind of store."""
    return opener(store)


@pytest.fixture
def make(opener, tmp_path):
    """`make(documents, **settings)` fills an embedded index, for tests to which the store makes no difference."""

    def make_index(documents=(), **settings):
        made = opener(tmp_path / "store", name=new_name(), **settings)
        made.upsert(documents)
        return made

    return make_index
