import uuid

import pytest

from indexer import Index
from tests.toolkit.material import churn, docstrings, numbered


def _indexes(redis_url):
    opened = []

    def make_index(documents=(), **settings):
        opened.append(Index.create(redis_url, f"toolkit-{uuid.uuid4().hex[:12]}", **settings))
        opened[-1].upsert(documents)
        return opened[-1]

    yield make_index
    for index in opened:
        index.drop()
        index.close()


@pytest.fixture
def make(redis_url):
    """`make(documents, **settings)` fills a new index."""
    yield from _indexes(redis_url)


@pytest.fixture(scope="package")
def make_shared(redis_url):
    yield from _indexes(redis_url)


@pytest.fixture(scope="package")
def churned(make_shared):
    """The same stream in one shard and in three, and its live documents. No test may write to them."""
    settings = {"text_fields": ["title", "text"], "tag_fields": ["lang"], "time_field": "at"}
    one, three = (make_shared(shards=shards, **settings) for shards in (1, 3))
    churn(one)
    return one, three, churn(three)


@pytest.fixture(scope="package")
def english(make_shared):
    """An index of real English in several segments, and its texts. No test may write to it."""
    texts, index = docstrings()[:600], make_shared(shards=2)
    documents = numbered(docstrings()[:700])
    for start in range(0, 700, 175):
        index.upsert(documents[start : start + 175])
    index.delete(document["id"] for document in documents[600:])
    return index, texts
