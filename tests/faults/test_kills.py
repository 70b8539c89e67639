import pytest

from tests.faults.kills import NAMES, audit

BEGUN = [["begin", f"{name}:1"] for name in NAMES]
RESULT = ["result", *(f"{name}:1" for name in NAMES)]


def test_runs_that_are_killed_at_random_moments_end_right(project):
    assert project.python("-m", "tests.faults.kills", "--kills", 8).stdout.startswith("8 kills")


@pytest.mark.parametrize(
    ("events", "complaint"),
    [
        ([*BEGUN, ["recorded", "x0:1"], ["begin", "x0:2"]], "x0 ran again"),
        ([*BEGUN, ["begin", "y0:2", "x0:1"], ["begin", "x0:2"]], "x0 ran again"),
        ([*BEGUN, ["begin", "pay:2"]], "pay began again unasked"),
        ([*BEGUN, ["begin", "x0:2"], RESULT], "a stale result of x0"),
        ([*BEGUN, RESULT[:-1]], "the result is wrong"),
    ],
)
def test_the_audit_of_kills_can_fail(events, complaint):
    audit([*BEGUN, RESULT])
    with pytest.raises(AssertionError, match=complaint):
        audit(events)
