"""Each sample of output in docs/cli.md comes from a real run."""

import re

from durable.cli.table import COMMANDS
from tests.cli.terminal import Terminal
from tests.docs.page import of
from tests.docs.shell import bash
from tests.support import ROOT

FLOW = """
import asyncio
from dataclasses import dataclass
from durable import Usage, activity, approve, ask, current_call, parallel, phase, workflow

@dataclass
class Job:
    tries: int

async def main(jobs: list[Job]): ...

@dataclass
class Order:
    item: str
    count: int = 1

async def shop():
    return await ask("What shall I order?", Order)

@activity
async def double(n: int) -> int:
    current_call().charge(Usage(100, 0, 0.005))
    return 2 * n

@activity
async def total() -> None: ...

async def demo(last: int):
    await parallel(map(double, [0, 1, last]))
    await total()

@activity
async def review(tokens: int) -> None:
    current_call().charge(Usage(tokens, 0, tokens * 4e-6))
    if tokens < 1000:
        raise TimeoutError("no answer")

@activity
async def vote() -> None:
    await asyncio.Event().wait()

async def audit():
    with phase("Review"):
        for name, tokens in ("api", 5400), ("db", 5400), ("auth", 900):
            try:
                await review.options(label=f"review {name}.py")(tokens)
            except TimeoutError:
                pass
    with phase("Verify"):
        await parallel(vote.options(label=f"voter {n}")() for n in (1, 2))
"""

POST = """
from durable import activity, approve, workflow

@activity
def note(text: str) -> None: ...

@workflow
async def post():
    await note("draft")
    await approve("Post it?")
"""


def from_on(words, text):
    return text[text.index(words) :]


@of("docs/cli.md")
def test_cli(page, project):
    project.write("flow.py", FLOW)
    page.shows(
        "expected int", bash("""durable run flow.py:main jobs='[{"tries": 1}, {"tries": "two"}]'""", 2)
    )

    bash("durable run flow.py:demo last=2 --id demo")
    page.shows("Ran again", from_on("Ran again", bash("durable resume demo last=5")).removesuffix("null\n"))

    with Terminal(project, "run", "flow.py:audit", "--id", "audit", columns=110) as terminal:
        page.shows("voter 1", from_on("audit  ", terminal.shows("2 running, 2 success", "voter 2")))
        terminal.process.kill()

    with Terminal(project, "run", "flow.py:shop", "--id", "shop") as terminal:
        terminal.shows("Answer:")
        terminal.type('{"item": "tea", "count": 2}')
        page.shows("shall I order", from_on("Run shop asks", terminal.shows('"count": 2}')))
        terminal.type("\n")
        assert terminal.exit_code() == 0

    project.write("post.py", POST)
    bash("durable run post.py --id post-7 --no-wait", 75)
    project.write("post.py", POST.replace("draft", "outline"))
    page.shows("would block", bash("durable check post.py", 1))


def test_the_overview_has_every_command():
    overview = (ROOT / "docs/cli.md").read_text(encoding="utf-8").partition("| Exit code")[0]
    cells = re.findall(r"^\| (`.*?) \|", overview, re.MULTILINE)
    assert {span.split()[0] for cell in cells for span in re.findall("`(.+?)`", cell)} == set(COMMANDS)
