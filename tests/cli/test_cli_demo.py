import json
import math
import subprocess
import sys
import urllib.request

import pytest

from deploy.servers import wait_until
from indexer import Index


def test_the_demo_computes_its_figures_and_leaves_nothing(cli, redis_url):
    before = Index.names(redis_url)
    story = cli("demo", "--json", "--redis", redis_url).json
    assert Index.names(redis_url) == before
    assert story["stream"]["documents"] > 1_000
    scores = {(row["term"], row["id"]): row["score"] for row in story["worked_example"]["rows"]}
    half = math.log10(2)
    expected = {("T1", "D1"): 0.35, ("T2", "D1"): 0.15 * half, ("T1", "D2"): 0.2, ("T2", "D2"): 0.3 * half}
    assert scores == pytest.approx(expected, abs=1e-9)
    assert story["worked_example"]["best"] == {"T1": "D1", "T2": "D2"}
    first, rarer, commoner, back = (step["score"] for step in story["moving_score"]["steps"])
    assert commoner < first < rarer == back
    assert all(search["hits"] for search in story["searches"])


def test_the_demo_for_people_leaves_the_users_store_alone(cli):
    outcome = cli("demo")
    assert outcome.code == 0 and "0.301030" in outcome.out and "[烏龍茶]" in outcome.out
    assert Index.names() == []


def test_the_served_demo_has_something_to_show_and_cleans_up(tmp_path):
    command = [sys.executable, "-m", "indexer", "demo", "--serve", "--json", "--redis", str(tmp_path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            started = json.loads(process.stdout.readline())
            url = f"{started['url']}/v1/indexes/{started['index']}/stats"
            with urllib.request.urlopen(url) as reply:
                documents = json.load(reply)["documents"]
            with Index.open(tmp_path, started["index"]) as index:
                assert index.trending().terms[0].term == "颱風"
                assert len(index.rejects()) == 1
                assert set(index.search(facets=["lang"]).facets["lang"]) == {"en", "zh"}
                wait_until(lambda: index.stats().documents > documents, "the stream to add documents")
        finally:
            process.terminate()
    assert process.returncode == 0 and Index.names(tmp_path) == []
