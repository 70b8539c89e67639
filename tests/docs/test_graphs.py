import json
import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

import durable
from durable import Graph, activity
from durable.nodes import Registry
from tests.docs.page import of
from tests.support import ROOT


@dataclass
class Review:
    ok: bool


@activity
def write(topic: str, last: str) -> str:
    return f"{last}{topic}."


@activity
def review(text: str) -> Review:
    return Review(text.count(".") == 2)


@activity
def publish(text: str) -> str:
    return f"published {text}"


@of("docs/graphs.md")
async def test_graphs(page):
    page.save("name: sums", "sums.yaml")
    assert page.shell("durable check")[-1].endswith("\n4\n")

    given = {"write": write, "review": review, "publish": publish, "durable": durable}
    main = page.function("Graph(", given, "result", fill={"await durable": "result = await durable"})
    assert await main() == "published tides.tides."


@of("docs/nodes.md")
async def test_nodes(page, site, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "made-up")
    send = yaml.safe_load(page.take("type: request", {"https://api.example.com": site.url}, altered=True))
    nodes = {"total": {"type": "calculate", "config": {"expression": "40"}}, "send": send}
    await durable.run(Graph.parse(json.dumps({"name": "send", "nodes": nodes})), {"id": 7})
    [(path, headers, body)] = site.asked
    assert (path, headers["Authorization"], json.loads(body)) == (
        "/orders/7",
        "Bearer made-up",
        {"total": 40},
    )

    assert headers["Idempotency-Key"]

    async def send_invoice(amount, callback):
        Path("token").write_text(callback)

    flow = page.load("class Pay", {"provider": SimpleNamespace(send_invoice=send_invoice)})

    async def collect():
        return await flow.Pay(flow.Invoice(40))

    with pytest.raises(durable.RunPaused):
        await durable.run(collect, id="r", wait=False)
    page.shell("durable complete", fill={"TOKEN": Path("token").read_text()})
    assert await durable.run(collect, id="r", wait=False) == "tx-1"

    page.load("class Attempts", {"suppress": suppress}, "attempts")
    graph = Graph("third", types=Registry(["attempts"]))
    graph.add("again", "attempts", {"times": 3})
    graph.branch("again", "body").add("lucky", "condition", {"expression": "attempt == 2"})
    assert await durable.run(graph, {}) is True

    shown = tomllib.loads(page.take("entry-points"))["project"]
    assert (
        shown.items()
        <= tomllib.loads((ROOT / "examples/payments/pyproject.toml").read_text())["project"].items()
    )
