"""What a release stored must open whole in every later one. Never rewrite these fixtures: add a folder.

Each folder holds an embedded store and a backup of the index that `history` describes.
"""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import redis

from deploy.servers import RedisServer
from indexer.store.catalog import FORMAT_VERSION
from tests.core.support import PARTITION, assert_equals_oracle, ids, put, remove
from tests.oracle import Oracle

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))
AT = "2027-01-02T03:04:05Z"


def history():
    """Consumed three events a commit, with a merge after the fourth, then one reject."""
    events = [put(f"d{i}", f"fox w{i % 3} 山水", v=1, lang="zh" if i % 2 else "en", views=i, at=AT) for i in range(12)]
    return [*events, put("d0", ["owl " * 200, "fox"], v=2), remove("d1", v=5), put(7, "c++ owl", v=1)]


def test_the_current_format_has_fixtures():
    assert FOLDERS[-1].name == f"format-{FORMAT_VERSION}"


@pytest.fixture(params=["embedded", "redis", "backup"])
def opened(request, folder, opener, tmp_path):
    file = tmp_path / "store.sqlite3"
    if request.param == "backup":
        index = opener(tmp_path, name="kept")
        index.restore(folder / "backup")
        yield index
        return
    file.write_bytes(gzip.decompress((folder / "store.sqlite3.gz").read_bytes()))
    if request.param == "embedded":
        yield opener(tmp_path, name="kept")
        return
    with RedisServer() as server, closing(sqlite3.connect(file)) as database:
        client = redis.Redis.from_url(server.url)
        for row in database.execute("SELECT name, field, value FROM hashes JOIN fields USING (key)"):
            client.hset(*row)
        yield opener(server.url, name="kept")


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_opens_whole_and_takes_writes(opened):
    oracle = Oracle().apply(history())
    assert_equals_oracle(opened, oracle, ["fox w1", "山水 owl c++"])
    assert opened.get_many(["d0", "d1", "d2", 7]) == [history()[12], None, history()[2], history()[14]]
    assert ids(opened.search('"fox w0"', filters=["lang=zh", "views>3", f"at={AT}"])) == ["d9"]
    assert opened.positions()[PARTITION].next_offset == 15
    assert [(reject.position, reject.value) for reject in opened.rejects()] == [("topic/0@99", b"\xff")]
    assert (opened.settings.shards, opened.upsert([put("d1", "back", v=4)]).stale) == (2, 1)
    later = [put("d2", "changed", v=9), remove("d0"), remove(7)]
    opened.upsert(later)
    assert_equals_oracle(opened, oracle.apply(later), ["fox changed"])


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_its_stemmed_index_of_bare_texts_opens(folder, opener, tmp_path):
    (tmp_path / "store.sqlite3").write_bytes(gzip.decompress((folder / "store.sqlite3.gz").read_bytes()))
    index = opener(tmp_path, name="bare")
    assert index.search("runs 台风", documents=True).hits[0].document == put("a", "The running 颱風")
    assert index.verify().ok


@pytest.mark.parametrize(
    ("query", "cursor", "rest"),
    [
        ("颱風警報", "WzE1MDY0NzQ1MCwwLDUsMjAsWzIsMiwzXSwwLDAuMjU0NDMyMTkxNzQwMTA3OSwiYSJd", ["b", "c"]),
        ("颱風警報", "WzE1MDY0NzQ1MCwwLDUsMjAsWzIsMiwzXSwxLDAuMTY5NjIxNDYxMTYwMDcxOTMsImIiXQ", ["c"]),
        (
            'storm "storm surge" -drill su*',
            "WzI2OTY4MDExNjcsMCw1LDIwLFszLDMsMSwzXSwwLDAuNDQzNjk3NDk5MjMyNzEyNiwiZCJd",
            ["c"],
        ),
    ],
)
def test_cursors_of_the_first_release_go_on(make, query, cursor, rest):
    texts = ["颱風警報", "颱風 風警 警報", "警報 storm surge", "storm surge storm", "storm surge drill"]
    assert ids(make(map(put, "abcde", texts)).search(query, cursor=cursor)) == rest
