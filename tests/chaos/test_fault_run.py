"""The fault run in short: each fault once. `make chaos` is the long form."""

import pytest

from deploy.servers import KafkaBroker
from tests.chaos.run import run, schedule


@pytest.fixture(scope="module")
def broker():
    """Not the shared one, because it is restarted."""
    with KafkaBroker() as broker:
        yield broker


@pytest.mark.parametrize(
    ("store", "faults"),
    [
        ("standalone", schedule("standalone", 0, seed=1)),
        ("cluster", ["migrate a slot", "kill inside a commit", "kill a master", "lose a reply"]),
        ("sentinel", ["fail over to a replica that is behind", "lose a reply and resend"]),
    ],
    ids=["standalone", "cluster", "sentinel"],
)
def test_the_index_equals_the_oracle_after_faults(broker, store, faults):
    outcome = run(broker, store, faults, events=5_000 + 1_500 * len(faults), seed=1)
    assert outcome.problems == []
    assert outcome.answers and outcome.documents > 1_000


def test_the_run_fails_without_the_offset_check(broker):
    outcome = run(broker, "standalone", ["freeze a consumer"] * 2, events=9_000, seed=1, checks_offsets=False)
    assert any("documents differ from the oracle's" in problem for problem in outcome.problems)
