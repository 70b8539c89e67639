"""The pages on agents. Where a page names a hosted model, a loopback server answers."""

import asyncio
import shlex
import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import httpx
import pytest

import durable
import durable.testing
from durable.agents.drafting import guide
from tests.agents.provider import Say
from tests.agents.support import MCP_SERVER, ask, using
from tests.agents.test_coding import runs  # noqa: F401
from tests.agents.test_mcp import serve_http
from tests.docs.page import of
from tests.docs.shell import bash, cli, finishes_a_run
from tests.support import ROOT


def offline(main, *args):
    return durable.run(main, *args, model="test")


@of("docs/agents.md")
async def test_agents(page, project, provider):
    page.save("class Rating", "rate.py")
    provider.answers({"stars": 5, "reason": "fine"})
    [rated] = page.shell("durable run rate.py")
    assert rated.count('{"stars": 5, "reason": "fine"}') == 2

    assert "Now in one sentence." in await offline(page.function("Conversation()", returning="short"))

    project.write("invoice.pdf", "%PDF-1.4")
    reading = page.function("invoice.pdf", returning="total", fill={"await agent(": "total = await agent("})
    assert isinstance(await offline(reading), float)

    assert await offline(page.function("refute(", {"source": "pass"}, "len(verdict.votes)")) == 3


CATALOG = """
from mcp.server import MCPServer
server = MCPServer("catalog")
server.tool(name="price")(lambda: "3 dollars")
server.run()
"""


@of("docs/tools.md")
async def test_tools(page, project, provider, monkeypatch):
    monkeypatch.setenv("PATH", bash("echo -n $PATH"))
    project.write("catalog.py", CATALOG)
    provider.script = using(
        ("stock", {"article": "hinge"}), ("order", {"article": "hinge", "count": 2}), ("price", {})
    )
    await durable.run(page.function("hinges"))
    assert list(provider.requests[0].tools) == ["stock", "order", "price"]
    assert provider.requests[-1].results[-1] == "3 dollars"

    shutil.copy(MCP_SERVER, "server.py")
    fill = {"https://example.com/mcp": serve_http(project), '"close"': '"radar"'}
    servers = page.load("example.com", {"token": "made-up-abc"}, fill=fill, altered=True)
    provider.script = using(("temperature", {"city": "Oslo"}))
    for name in "files", "tracker":
        assert await ask(tools=[getattr(servers, name)], system=name) == "21 degrees in Oslo"


@of("docs/providers.md")
async def test_providers(page, site):
    site.answer = '{"text": "Hi", "tokens_in": 3, "tokens_out": 1}'
    async with httpx.AsyncClient(base_url=site.url, verify=False) as client:
        model = page.load("class InHouse", {"client": client}).InHouse()

        async def main():
            return await durable.agent("Hello", model=model), durable.budget.spent()

        assert await durable.run(main) == ("Hi", 4)

    setting, _, tests = page.take("pytest", altered=True).split()
    assert setting.partition("=")[0] in (ROOT / tests).read_text()


@of("docs/pydantic-ai.md")
async def test_pydantic_ai(page, project, provider):
    project.write("notes.txt", "Owls hunt at night.")
    provider.script = using(("read", {"path": "notes.txt"}))
    explain = page.load("Durability", altered=True).explain
    assert [await durable.run(explain, "When?", id="r") for _ in range(2)] == ["Owls hunt at night."] * 2
    assert len(provider.requests) == 2


@dataclass
class Outcome:
    passed: bool


@of("docs/coding-agents.md")
async def test_coding_agents(page, runs):  # noqa: F811
    Path("checkout").mkdir()
    main = page.function("claude-code", {"Outcome": Outcome}, "outcome", altered=True)
    assert isinstance(await durable.run(main), Outcome)
    assert {Path(each["cwd"]).name for each in runs()} == {"checkout"}


AUDIT = """
import durable
import durable.testing
async def audit(paths: tuple[str, ...] = ("a",)):
    return await durable.parallel(map(durable.agent, paths))
"""


@of("docs/spending.md")
async def test_spending(page, project, monkeypatch):
    monkeypatch.setenv("DURABLE_MODEL", "test")
    project.write("audit.py", AUDIT)
    ran, resumed = page.shell("--max-usd 10", fill={"ID": "r", "audit.py": "audit.py --id r"})
    assert "1 new" in ran and "1 reused" in resumed

    await page.function("Limits(usd", {"audit": project.load(AUDIT).audit, "paths": ("a",)})()

    looping = page.function("budget.remaining", returning="findings", fill={"while": "findings = []\nwhile"})
    assert await durable.run(looping, limits=durable.Limits(tokens=50_200))


@of("docs/drafting.md")
def test_drafting(page, provider):
    page.shell("durable guide")
    assert Path("AGENTS.md").read_text() == guide()

    script = "from durable import workflow\n\n\n@workflow\nasync def main() -> int:\n    return 1\n"
    provider.answers(Say(f"```python\n{script}```"))
    cli(*shlex.split(page.take("durable draft", altered=True))[1:])
    assert Path("flow.py").read_text() == script


@of("durable/agents/guide.md")
def test_guide(page, project):
    project.write("a.txt", "three short words")
    page.save("def count_words", "flow.py")
    asyncio.run(_run_the_guides_workflows(page))

    ran, *_ = page.shell(
        "durable run",
        fill={" ID order": " shop order"},
        meanwhile=lambda worker: finishes_a_run(worker, "flow.py", 'paths=["a.txt"]'),
    )
    assert ran.endswith("\n3\n")


async def _run_the_guides_workflows(page):
    essays = page.load("def essays")
    assert [type(each) for each in await offline(essays.essays, ["tea"])] == [essays.Review]
    assert await durable.run(page.load("def report").report, datetime(2024, 1, 1)) == "report for Monday"
    with durable.testing.Harness() as harness:
        harness.answer("seats", 2)
        harness.reject()
        assert await harness.run(page.load("def book").book) == "released"
        for order in 2, 3, 0:
            harness.send("order", order)
        shop = page.load("def shop").shop
        assert await harness.run(shop) == 10
    with pytest.raises(durable.RunPaused):
        await durable.run(shop, id="shop", wait=False)
