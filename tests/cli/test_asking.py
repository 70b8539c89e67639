"""Questions asked in place, at a real pseudo-terminal."""

import pytest

from tests.cli.test_control import cli, go, reference, shown
from tests.support import eventually

pytest.importorskip("termios")
from tests.cli.terminal import Terminal

FLOW = """
import asyncio, os
from dataclasses import dataclass
from durable import activity, approve, ask, parallel, spawn

@dataclass
class Order:
    item: str
    count: int = 1

    def __post_init__(self):
        if self.count > 9:
            raise ValueError("too many")

@activity
async def beside():
    while not os.path.exists("go"):
        await asyncio.sleep(0.01)
    print("the other branch has run")

async def shipping():
    return (await approve("Ship it?")).votes[0].comment

async def orders():
    order, _ = await parallel([ask("What shall I order?", Order), beside()])
    return f"{order.count} {order.item}, {await (await spawn(shipping))}"

async def twice():
    return [await ask("First?"), await ask("Second?")]
"""


@pytest.fixture(autouse=True)
def _flow(project):
    project.write("flow.py", FLOW)


@pytest.mark.parametrize("flags", [[], ["--plain"]])
def test_a_wrong_answer_is_asked_again_while_other_branches_run(project, flags):
    with Terminal(project, "run", "flow.py:orders", *flags) as terminal:
        terminal.shows('Expects: {"item": text, "count": a whole number (optional)}', "Answer:")
        project.write("go", "")
        terminal.shows("the other branch has run")
        terminal.type("tea\n")
        terminal.shows("does not fit")
        terminal.type('{"item": "tea", "count": 10}\n')
        terminal.shows("too many")
        terminal.type('{"item": "tea", "count": 2}\n')
        terminal.shows("Ship it?", "Approve?")
        terminal.type("perhaps\n")
        terminal.shows("Say y")
        terminal.type("y by sea\n")
        assert terminal.exit_code() == 0
        assert terminal.text.endswith("2 tea, by sea")


def test_a_prompt_goes_when_it_is_answered_elsewhere_and_ctrl_c_pauses(project):
    with Terminal(project, "run", "flow.py:twice", "--id", "r") as terminal:
        terminal.shows("First?", "Answer:")
        terminal.type("half a tho")
        assert "goes on in process" in cli("answer", "r", "one", "-q", "first", "--as", "ann")
        terminal.shows("closed: answered by ann", "Second?")
        terminal.type("\n\x03")
        assert terminal.exit_code() == 130
    run = shown("r")
    assert (run["status"], [call["state"] for call in run["calls"]]) == ("paused", ["success", "waiting"])

    with Terminal(project, "resume", "r") as terminal:
        assert "First?" not in terminal.shows("Second?", "Answer:")
        terminal.type("\x04")
        terminal.shows(f"durable answer r VALUE -q {reference()}")
        cli("answer", "r", "two", "-q", "second")
        assert terminal.exit_code() == 0


def test_follow_draws_the_tree_of_a_run_that_another_process_owns(project):
    project.spawn("-m", "durable", "run", "flow.py:orders", "--id", "r")
    eventually(lambda: "What shall I order?" in cli("inbox"))
    with Terminal(project, "show", "r", "--follow") as terminal:
        terminal.shows("1 running, 1 waiting", "needs an answer", f"durable answer r VALUE -q {reference()}")
        project.write("go", "")
        terminal.shows("1 waiting, 1 success")
        cli("pause", "r")
        assert terminal.exit_code() == 75
        assert "r  paused" in terminal.text


def test_a_question_that_is_not_named_is_shown_first_and_no_other_takes_the_answer(project):
    flow = project.load(FLOW)
    go(flow.twice)
    with Terminal(project, "answer", "r", "late") as terminal:
        terminal.shows("First?", "Answer this?")
        assert f"First? [{reference()}]" in cli("answer", "r", "one", "-q", "first")
        go(flow.twice)
        terminal.type("y\n")
        assert terminal.exit_code() == 2 and "no longer open" in terminal.text
    assert "Second?" in cli("inbox")


@pytest.mark.parametrize(("typed", "code", "is_open"), [("\n", 75, True), ("y\n", 0, False)])
def test_an_approval_that_is_not_named_needs_a_yes(project, typed, code, is_open):
    go(project.load(FLOW).shipping)
    with Terminal(project, "approve", "r") as terminal:
        terminal.shows("Ship it?", "Approve this?")
        terminal.type(typed)
        assert terminal.exit_code() == code
    assert bool(reference()) == is_open
