import pytest

from tests.fuzz.kit import TIMES
from tests.limits import of_graphs, of_requests, of_runs  # noqa: F401
from tests.limits.caps import called, capped
from tests.limits.table import FIGURES, TRIALS


def test_each_figure_in_the_docs_has_a_trial():
    assert FIGURES.keys() == TRIALS.keys()


def from_both_sides(trial, figure):
    called(trial.attempt, figure)
    with pytest.raises(trial.error, match=trial.message or None):
        called(trial.attempt, figure + 1)


@pytest.mark.parametrize("what", [what for what, trial in TRIALS.items() if TIMES or not trial.is_slow])
def test_the_limit_is_taken_and_one_more_is_not(what):
    capped(from_both_sides, TRIALS[what], FIGURES[what])
