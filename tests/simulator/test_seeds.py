import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.simulator.__main__ import main
from tests.simulator.kinds import play
from tests.simulator.programs import HANDOVERS, JOINS
from tests.simulator.story import Story

MIXES = {
    "joins": (*JOINS, "gate", "votes"),
    "handovers": (*HANDOVERS, "gate"),
    "failures": ("parallel", "group", "try", "finally", "handled", "unhandled", "retry", "retry_failed"),
    "cancellation": ("race", "first_success", "timeout", "deadline", "parallel", "finally", "sleep", "redo"),
    "controls": ("pure", "fresh", "once", "keep", "redo", "strict", "unfinished", "limit"),
}
CROWDED = (
    *("gate", "lock", "race", "timeout", "deadline", "limit", "group", "try", "finally", "votes"),
    *(
        "handled",
        "unhandled",
        "pure",
        "fresh",
        "once",
        "keep",
        "redo",
        "retry_failed",
        "strict",
        "unfinished",
    ),
)
FLEET_MIXES = {
    "children": ("child", "receive", "once", "unhandled", "edit", "cancel", "refusal", "shutdown"),
    "people": ("approve", "ask", "receive", "race", "impatient", "handled", "pause", "blackout"),
    "agents and graphs": ("agent", "graph", "once", "pure", "unhandled", "retry", "edit", "freeze"),
}


def check(seed, kind=None, features=None):
    report = play(seed, kind, features)
    assert not report.faults, f"seed {seed} ({report.kind})\n{report.text}"
    return report


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_random_programs_survive_crashes_and_edits(first):
    for seed in range(first, first + 100):
        check(seed)


@pytest.mark.parametrize("mix", [*MIXES, *FLEET_MIXES])
def test_features_that_bear_on_each_other_work_together(mix):
    for seed in range(40 if mix in MIXES else 20):
        check(seed, "replay" if mix in MIXES else "fleet", (MIXES | FLEET_MIXES)[mix])


@pytest.mark.parametrize(("kind", "seed"), [*(("replay-sweep", n) for n in range(3)), ("fleet-sweep", 2)])
def test_a_crash_at_any_commit_and_another_during_recovery_lose_nothing(kind, seed):
    counts = check(seed, kind).counts
    assert counts["crashes"] > counts["stories"] > 10


@pytest.mark.parametrize(
    ("seed", "features"),
    [
        pytest.param(50961, None, id="a result that a timeout kept the real pass from is reused later"),
        pytest.param(78173, None, id="results that an old failure cut off are reused once it is retried"),
        pytest.param(90406, None, id="a keep lapses when the retry of a failure supersedes more calls"),
        pytest.param(119, CROWDED, id="a fresh call is checked in the pass after a reopened failure"),
        pytest.param(1374, CROWDED, id="a pause remembers the old failure that led to it"),
        pytest.param(8002, None, id="a timer that cancelled a finished call stays fired"),
        pytest.param(20537, None, id="a once call whose given result was never reached stays in doubt"),
        pytest.param(4813, None, id="an overtaken pure result is reused"),
        pytest.param(127412, None, id="a pure result is reused by another way than the trial took"),
        pytest.param(77279, None, id="a model's repeat of a tool is offered no result by hand"),
        pytest.param(203001, None, id="the retry of a handled failure restores nothing"),
        pytest.param(205181, None, id="a superseded result does not displace a later one of its step"),
        pytest.param(6402, None, id="an overtaken kept result is reused"),
    ],
)
def test_rare_turns_of_events(seed, features):
    story = Story(seed, features=features)
    assert not story.play(), story


def test_a_step_that_moves_out_of_a_child_and_back_is_not_stale():
    check(414, "fleet", ("child", "once", "edit", "parallel"))


@pytest.mark.parametrize("kind", ["replay", "fleet"])
def test_a_seed_reproduces_and_prints_its_program(kind):
    first, second = (CliRunner().invoke(main, ["--seed", "5", "--kind", kind]) for _ in range(2))
    assert first.exit_code == 0
    assert "s0(0) v0" in first.output
    assert first.output == second.output


def test_the_command_counts_the_same_in_several_processes():
    done = subprocess.run(
        [sys.executable, "-m", "tests.simulator", "--seeds=8", "--jobs=2"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "7 stories" in done.stdout
    assert done.stdout == CliRunner().invoke(main, ["--seeds=8"]).output
