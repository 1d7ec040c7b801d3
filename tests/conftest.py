"""Real servers, and isolation from the user's own settings. Each xdist worker starts its own servers."""

import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from deploy.servers import KafkaBroker, RedisCluster, RedisServer, ServerMissingError, wait_until

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def _skip_if_a_server_is_missing():
    try:
        return (yield)
    except ServerMissingError as error:
        pytest.skip(str(error))


def _fail_skips_in_ci():
    report = yield
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"No test may be skipped when CI=true. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_if_a_server_is_missing())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_if_a_server_is_missing())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return (yield from _fail_skips_in_ci())


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return (yield from _fail_skips_in_ci())


@pytest.fixture(scope="session", autouse=True)
def _session_environment(tmp_path_factory):
    """Also covers fixtures wider than a test. The cache is shared, so that kernels compile only once."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("INDEXER_")]:
            patch.delenv(name)
        patch.setenv("INDEXER_DATA", str(tmp_path_factory.mktemp("data")))
        patch.setenv("INDEXER_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("INDEXER_DATA", str(tmp_path_factory.mktemp("data")))


@pytest.fixture(scope="session")
def redis_server():
    """Shared: a test that stops or reconfigures Redis starts a RedisServer of its own."""
    with RedisServer() as server:
        yield server


@pytest.fixture(scope="session")
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture(scope="session")
def redis_cluster():
    with RedisCluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def kafka():
    """Shared: plain text at `kafka.address`, TLS and SASL through `kafka.client_options`."""
    with KafkaBroker(secure=True) as broker:
        yield broker


@pytest.fixture(scope="session")
def kafka_admin(kafka):
    from kafka import KafkaAdminClient

    admin = KafkaAdminClient(bootstrap_servers=kafka.address)
    yield admin
    admin.close()


@pytest.fixture
def index_name():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def make_topic(kafka_admin):
    """`make_topic(3, cleanup_policy="compact")` creates a topic that is ready for use, and names it."""

    def has_leaders(name, partitions):
        described = kafka_admin.describe_topics([name])[0]["partitions"]
        return sum(partition["leader_id"] >= 0 for partition in described) == partitions

    def make(partitions=1, **config):
        name = f"topic-{uuid.uuid4().hex[:12]}"
        configs = {key.replace("_", "."): str(value) for key, value in config.items()}
        kafka_admin.create_topics({name: {"num_partitions": partitions, "replication_factor": 1, "configs": configs}})
        wait_until(lambda: has_leaders(name, partitions), f"topic {name} to have leaders")
        return name

    return make
