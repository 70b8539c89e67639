import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from durable.agents.drafting import guide, python_blocks
from durable.agents.drafting_checks import problems_in
from durable.cli.app import app
from tests.agents.provider import Fail, Say
from tests.support import ROOT

HEAD = """\
import asyncio, os, time, uuid
import durable
from datetime import datetime
from pathlib import Path
from durable import activity, agent, parallel, workflow

@activity
def step(n):
    return open("f").read()

def stamp():
    return time.time()

"""
SOUND = 'from durable import workflow\n\nopen("ran", "w")\n\n@workflow\nasync def flow():\n    return 1\n'
FAULTY = SOUND.replace("return 1", "return nothing")


def in_workflow(body):
    return f"{HEAD}@workflow\nasync def flow(n):\n{textwrap.indent(body, '    ')}\n"


def cli(*args, code=0):
    result = CliRunner().invoke(app, args, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_the_guide_is_printed_and_its_code_passes_the_checks():
    blocks = python_blocks(cli("guide").stdout)
    assert len(blocks) == 5
    assert [problems_in(source) for source in blocks] == [[]] * 5


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_the_examples_raise_no_false_alarm(path):
    assert [problem for problem in problems_in(path.read_text("utf-8")) if problem.startswith("line")] == []


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ("return (", "never closed"),
        ("def inner():\n    await step(1)", "outside async"),
        ("return missing", "undefined name 'missing'"),
        ("await durable.paralel([])", "Did you mean parallel?"),
        ("from durable import task", "durable has no 'task'"),
        ("from durable.__main__ import x", "has no '__main__'"),
        ("await agent('x', temperature=0)", "unexpected keyword argument 'temperature'"),
        ("await parallel(step(1), step(2))", "too many positional"),
        ("activity(once=True, pure=True)", "both"),
        ("durable.Cron('every day')", "not a cron expression"),
        ("step(1)", "step() is never awaited"),
        ("step.options(label='x')(1)", "never awaited"),
        ("return agent('x')", "never awaited"),
        ("text = step(1)\nreturn text.upper()", "never awaited"),
        ("await step(step(1))", "never awaited"),
        ("asyncio.sleep(1)", "never awaited"),
        ("await durable.now()", "must not be awaited"),
        ("return datetime.now()", "durable.now()"),
        ("return uuid.uuid4()", "durable.uuid4()"),
        ("time.sleep(1)", "asyncio.sleep"),
        ("return os.environ['HOME']", "depends on the process"),
        ("return Path(n).read_text()", "file system"),
        ("return stamp()", "time.time() in stamp"),
        ("import requests\nrequests.get(n)", "network"),
    ],
)
def test_a_mistake_is_named_with_its_line(body, told):
    [problem] = problems_in(in_workflow(body))
    assert problem.startswith("line ") and told in problem


@pytest.mark.parametrize(
    "body",
    [
        "await parallel([step(1), *(step(i) for i in n)])",
        "later = step(1)\nreturn await later",
        "task = asyncio.create_task(step(1))\ntask.cancel()",
        "await agent('x', tools=[stamp])",
        "with durable.unguarded():\n    time.time()",
        "return time.strftime('%Y', n), durable.random().random()",
        "open = step = n\nopen(), step()",
    ],
)
def test_sound_code_passes(body):
    assert problems_in(in_workflow(body)) == []


def test_a_script_needs_an_async_workflow_and_no_agent_in_an_activity():
    assert "no workflow" in problems_in(HEAD)[0]
    assert "async def" in problems_in(HEAD + "@workflow\ndef flow(): ...")[0]
    misplaced = in_workflow("pass") + "@activity\nasync def think():\n    return await agent('x')"
    assert "only in workflow code" in problems_in(misplaced)[0]


def test_problems_go_back_to_the_model_and_the_draft_is_saved_but_never_run(provider):
    provider.answers(f"```python\n{FAULTY}```", f"Here:\n```python\n{SOUND}```\nThen:\n```sh\nls\n```")
    result = cli("draft", "count to one", "-o", "flow.py")
    assert result.stdout == Path("flow.py").read_text() == SOUND
    first, second = provider.requests
    assert first.prompt == "count to one" and guide() in first.body["messages"][0]["content"]
    assert "line 7: undefined name 'nothing'" in second.last
    assert [path.name for path in Path().iterdir()] == ["flow.py"]


def test_a_draft_that_stays_faulty_is_shown_and_not_saved(provider):
    provider.answers(FAULTY)
    Path("flow.py").write_text("mine")
    result = cli("draft", "x", "-o", "flow.py", "--force", "--attempts", "2", code=1)
    assert (result.stdout, len(provider.requests), Path("flow.py").read_text()) == (FAULTY, 2, "mine")


@pytest.mark.parametrize(
    ("output", "told"), [("flow.py", "--force"), ("no/flow.py", "no folder"), (".", "not a file")]
)
def test_a_file_that_cannot_be_written_is_refused_before_anything_is_paid(provider, output, told):
    Path("flow.py").write_text("mine")
    assert told in cli("draft", "x", "-o", output, code=2).stderr
    assert not provider.requests


def test_a_file_that_appears_meanwhile_is_not_overwritten(provider):
    provider.script = lambda asked: Path("flow.py").write_text("mine") and SOUND
    assert cli("draft", "x", "-o", "flow.py", code=2).stdout == SOUND
    assert Path("flow.py").read_text() == "mine"


@pytest.mark.parametrize(("answer", "told"), [(Fail(401), "API key"), (Say(SOUND, stop="length"), "cut off")])
def test_a_providers_fault_is_one_message(provider, answer, told):
    provider.answers(answer)
    assert told in cli("draft", "x", "-o", "flow.py", code=1).stderr
    assert not Path("flow.py").exists()
