"""Answering, sending to and steering a run. Commands that load no code are called in this process."""

import asyncio
import json
import shutil
import signal
from datetime import datetime

import click
import pytest
from click.testing import CliRunner

import durable
from durable.cli.app import app
from durable.cli.options import DEADLINE, SECONDS, journal_option
from durable.cli.schemas import in_words
from tests.support import eventually

FLOW = """
import asyncio, os, time
from dataclasses import dataclass
from durable import Usage, activity, approve, ask, current_call, parallel, receive, restart, saga, spawn, workflow

@dataclass
class Order:
    item: str
    count: int = 1

@activity
def note(text: str) -> str:
    with open("notes", "a") as notes:
        print(text, file=notes)
    current_call().charge(Usage(10, 5, 0.25))
    return text

@activity
def hold() -> int:
    open("holding", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    return 0

@workflow
async def publish(title: str):
    async with saga() as steps:
        await note("draft")
        steps.undo(note, "undone")
        approval = await approve(f"Publish {title}?")
    return await note(approval.votes[0].comment)

@workflow
async def survey():
    return await parallel([ask("How many?", int), ask("Name \\x1b[2J?"), receive("orders", Order)])

@workflow
async def board():
    await approve("Merge?", assignees=["ann", "bo"], mode="all")

@workflow
async def held():
    return await hold()

@workflow
async def steps():
    return [await note("a"), await note.options(label="second")("b"), await note("c")]

@workflow
async def family(again: bool = True):
    return restart(False) if again else await (await spawn(steps))
"""


@pytest.fixture
def flow(project):
    project.write("flow.py", FLOW)
    return project.load(FLOW)


def cli(*args, code=0):
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def shown(*args):
    return json.loads(cli("show", *args, "--json"))


def reference():
    """That of the oldest open question."""
    return next((each["reference"] for each in json.loads(cli("inbox", "--json"))), None)


def go(fn, *args, id="r"):
    """Its result, or None once it can only wait."""
    try:
        return asyncio.run(durable.run(fn, *args, id=id, wait=False))
    except durable.RunPaused as paused:
        assert paused.status == "waiting"


def test_a_run_that_can_only_wait_exits_75_and_goes_on_once_approved(project, flow):
    left = project.durable("run", "flow.py:publish", "title=it", "--id", "r", "--no-wait", code=75)
    assert (
        "is waiting" in left.stderr and f"Approve with: durable approve r -q {reference()}\n" in left.stderr
    )
    assert [(each["run"], each["text"]) for each in json.loads(cli("inbox", "--json"))] == [
        ("r", "Publish it?")
    ]
    assert "$0.2500" in cli("ls", "--status", "waiting") and "No success runs" in cli(
        "ls", "--status", "success"
    )

    assert "If you have none: durable resume r" in cli(
        "approve", "r", "-q", "publish", "--as", "ann", "-m", "fine"
    )
    assert "No open questions" in cli("inbox")
    done = project.durable("resume", "r")
    assert done.stdout == "fine\n" and "1 reused, 0 ran again, 2 new" in done.stderr
    assert "approved by ann (fine) at 2" in cli("show", "r")


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_off_a_terminal_a_question_that_is_not_named_is_not_answered(flow, verb):
    go(flow.board)
    assert f"add: -q {reference()}" in cli(verb, "r", "--as", "ann", code=2)
    assert [each["answered_by"] for each in json.loads(cli("inbox", "--json"))] == [[]]


def test_answers_and_messages_reach_what_they_name(flow):
    go(flow.survey)
    inbox = cli("inbox")
    assert "Expects: a whole number" in inbox and f"-q {reference()}" in inbox and "\x1b" not in inbox
    assert "several open questions" in cli("answer", "r", "5", code=2)
    assert "stays open" in cli("answer", "r", "five", "-q", "many", code=2)
    assert "waits for an answer" in cli("approve", "r", code=2)
    cli("answer", "r", "-5", "-q", "many")
    assert f"add: -q {reference()}" in cli("answer", "r", "008", code=2)
    cli("answer", "r", "007", "-q", reference())

    assert "not valid JSON" in cli("send", "r", "orders", "{item}", code=2)
    cli("send", "r", "orders", '{"count": 2}')
    cli("send", "r", "orders", '{"item": "tea"}', "--key", "k")
    assert "Not sent again" in cli("send", "r", "orders", '{"item": "gin"}', "--key", "k")
    assert go(flow.survey) == [-5, "007", flow.Order("tea")]
    assert [bool(reply["refusal"]) for reply in shown("r", "receive")["replies"]] == [True, False]
    assert "refused a message" in cli("show", "r")


def test_an_approval_by_all_stays_open_for_the_others(flow):
    go(flow.board)
    assert "not for cy" in cli("approve", "r", "--as", "cy", code=2)
    assert "stays open for bo" in cli("approve", "r", "-q", reference(), "--as", "ann")
    assert "No open questions" in cli("inbox", "--for", "ann") and "so far: ann" in cli(
        "inbox", "--for", "bo"
    )
    assert "stays open" not in cli("reject", "r", "-q", reference(), "--as", "bo", "-m", "no tests")
    with pytest.raises(durable.Rejected, match="no tests"):
        go(flow.board)


def test_off_a_terminal_a_run_says_once_what_it_waits_for_and_can_be_followed(project, flow):
    with open("err", "w") as err, open("followed", "w") as followed:
        run = project.spawn("-m", "durable", "run", "flow.py:publish", "title=it", "--id", "r", stderr=err)
        hint = f"  Approve with: durable approve r -q {eventually(reference)}"
        eventually(lambda: hint in project.lines("err"))
        follower = project.spawn("-m", "durable", "show", "r", "--follow", stderr=followed)
    eventually(lambda: hint in project.lines("followed"))
    assert shown("r")["status"] == "waiting"
    cli("approve", "r", "-q", reference(), "-m", "fine")
    assert run.communicate()[0] == "fine\n"
    assert project.lines("err").count(hint) == 1
    assert follower.communicate()[0].startswith("r  success") and follower.returncode == 0


def test_pausing_and_requeueing_are_no_attempts(flow):
    go(flow.publish, "it")
    assert "durable resume r --queue" in cli("pause", "r", "-m", "audit", "--as", "ann")
    assert shown("r")["reason"] == "ann paused it: audit"
    assert "as it is" in cli("resume", "r", "--queue", "title=x", code=2)
    assert "A worker will go on" in cli("resume", "r", "--queue")
    assert shown("r")["status"] == "queued"
    assert [attempt["status"] for attempt in shown("r")["attempts"]] == ["waiting"]


def test_cancel_runs_the_clean_up_itself_and_force_needs_no_code(project, flow):
    for id in "r", "gone":
        go(flow.publish, "it", id=id)
    assert "was cancelled" in project.durable("cancel", "r").stderr
    assert project.lines("notes") == ["draft", "draft", "undone"]

    (project.folder / flow.__file__).unlink()
    assert "durable cancel gone --force" in project.durable("cancel", "gone", code=2).stderr
    project.durable("cancel", "gone", "--force")
    assert (shown("gone")["status"], len(project.lines("notes"))) == ("cancelled", 3)


@pytest.mark.parametrize(
    "name", ["typo.py", "9" * 300, "a" * 300], ids=["missing", "long file", "long module"]
)
def test_a_mistyped_workflow_is_refused_and_cancels_nothing(project, flow, name):
    go(flow.publish, "it")
    assert "Traceback" not in project.durable("cancel", "r", "--workflow", name, code=2).stderr
    assert shown("r")["status"] == "waiting"
    assert "was cancelled" in project.durable("cancel", "r", "--workflow", "flow.py:publish").stderr


def test_a_deadline_cancels_a_waiting_run(project, flow):
    late = project.durable("run", "flow.py:publish", "title=it", "--deadline", "0.3s", code=1)
    assert "was cancelled" in late.stderr and "passed its deadline" in late.stderr


def test_a_fork_runs_again_from_its_call(project, flow):
    go(flow.steps)
    project.durable("fork", "r", "--at", "second", "--id", "f", "--redo", "nothing", code=2)
    assert "1 call would be reused" in project.durable("fork", "r", "--at", "second", "--dry-run").stdout
    assert [run["id"] for run in json.loads(cli("ls", "--json"))] == ["r"]
    project.durable("fork", "r", "--at", "second", "--id", "f")
    assert project.lines("notes") == ["a", "b", "c", "b", "c"]


def test_show_has_a_runs_family_and_restarts(flow):
    go(flow.family)
    run = shown("r")
    [child] = run["children"]
    assert (run["restarts"], shown(child)["parent"]) == (1, "r")
    assert f"children   {child}" in cli("show", "r")


def test_a_claim_shows_in_the_tree_with_its_verdict():
    async def main():
        await durable.refute("The moon is cheese", model="test")

    go(main)
    assert "upheld (3 of 3 in favour): The moon is cheese" in cli("show", "r")


def test_a_worker_takes_its_queue_and_drains(project, flow):
    assert project.durable("start", "flow.py:held", "--id", "r", "--queue", "slow").stdout == "r\n"
    assert (shown("r")["status"], shown("r")["queue"], shown("r")["attempts"]) == ("queued", "slow", [])
    with open("log", "w") as log:
        worker = project.spawn("-m", "durable", "worker", "flow.py", "--queue", "slow=1", stderr=log)
    eventually((project.folder / "holding").exists)
    worker.send_signal(signal.SIGTERM)
    eventually(lambda: "draining" in project.lines("log")[-1])
    project.write("go", "")
    assert worker.wait() == 0
    assert shown("r", "hold")["state"] == "success"
    assert "run started" in project.lines("log")[1]


def test_a_second_signal_stops_a_worker_and_a_stuck_call_takes_a_given_result(project, flow):
    project.durable("start", "flow.py:held", "--id", "r")
    with open("log", "w") as log:
        worker = project.spawn("-m", "durable", "worker", "flow.py", stderr=log)
    eventually((project.folder / "holding").exists)
    worker.send_signal(signal.SIGINT)
    eventually(lambda: "draining" in project.lines("log")[-1])
    worker.send_signal(signal.SIGINT)
    assert worker.wait() == 130
    assert shown("r")["reason"] == "its worker was shut down"
    cli("give", "r", "hold", "7", "--as", "ann")
    assert go(flow.held) == 7
    assert "given by ann" in cli("show", "r")


def test_check_names_the_runs_that_new_code_would_block_and_changes_nothing(project, flow):
    go(flow.publish, "it")
    go(flow.board, id="fine")
    before = shown("r")["attempts"], project.lines("notes")
    assert "2 unfinished runs: none would block" in project.durable("check", "flow.py").stderr
    project.write("flow.py", FLOW.replace('note("draft")', 'note("outline")'))
    out = project.durable("check", "flow.py", code=1).stdout
    assert "Run r would block" in out and "fine" not in out
    assert "recorded: note('draft')" in out and "note('outline') at flow.py:28" in out
    assert (shown("r")["attempts"], project.lines("notes")) == before


def test_a_resume_replaces_only_the_keyword_arguments_that_it_gives(project):
    project.write("flow.py", "async def main(**given: int):\n    return given")
    project.durable("run", "flow.py", "a=1", "b=2", "--id", "r")
    assert json.loads(project.durable("resume", "r", "b=3").stdout) == {"a": 1, "b": 3}


def test_a_copied_project_resumes_its_own_code_in_its_own_folder(project):
    project.write("a/flow.py", "async def main():\n    return 'original'")
    project.durable("run", "flow.py", "--id", "r", cwd="a")
    shutil.copytree("a", "b")
    project.write("b/flow.py", "async def main():\n    return 'copy'")
    done = project.durable("resume", "r", cwd="b")
    assert done.stdout == "copy\n" and "Working in" not in done.stderr


def test_a_printed_journal_has_no_password():
    place = click.command()(journal_option(lambda journal: journal))
    journal = place(["--journal", "postgresql://ann:secret@db/runs"], standalone_mode=False)
    assert f"{journal}" == journal.flag == "postgresql://ann@db/runs"


def test_check_lists_the_problems_of_a_graph_file(project):
    project.write("graph.yaml", "nodes: [")
    assert "graph.yaml" in project.durable("check", "graph.yaml", code=1).stdout


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("1.5s", 1.5), ("1h30m", 5400), ("2d", 172800)])
def test_durations(text, seconds):
    assert SECONDS.convert(text, None, None) == DEADLINE.convert(text, None, None) == seconds


@pytest.mark.parametrize("text", ["", "soon", "-5", "nan", "2001-01-01"])
def test_a_bad_or_past_deadline_is_refused(text):
    assert "--deadline" in cli("start", "flow.py", "--deadline", text, code=2)


def test_a_deadline_may_be_a_time():
    assert DEADLINE.convert("2999-01-31T17:00", None, None) == datetime(2999, 1, 31, 17).astimezone()


def test_a_recursive_schema_reads_as_one_line():
    fields = {
        "level": {"enum": ["low", "high"]},
        "parts": {"type": "array", "items": {"$ref": "#/$defs/Job"}},
    }
    job = {"type": "object", "properties": fields, "required": ["level"]}
    assert in_words({"$ref": "#/$defs/Job", "$defs": {"Job": job}}) == (
        '{"level": "low" or "high", "parts": [Job, ...] (optional)}'
    )
