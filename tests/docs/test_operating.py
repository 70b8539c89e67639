"""The pages on running it in production."""

import asyncio
import configparser
import json
import random
import secrets
import shlex
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest
import yaml

import durable
from tests.docs.page import IMPORTS, assert_extras_exist, of
from tests.docs.shell import bash, cli, finishes_a_run, line_with, serve
from tests.support import ROOT

FLOWS = """
import durable

@durable.workflow
async def greet() -> str:
    return "hello"
"""

CLUSTER = """
import threading
from distributed import LocalCluster

cluster = LocalCluster(1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0")
print(cluster.scheduler_address, flush=True)
threading.Event().wait()
"""


@of("docs/deployment.md")
def test_deployment(page, project):
    project.write("flows.py", FLOWS)
    (unit := configparser.ConfigParser(interpolation=None)).read_string(page.take("[Unit]", altered=True))
    command = unit["Service"]["ExecStart"].removeprefix("/srv/app/.venv/bin/")
    serve(f"exec {command}", lambda worker: finishes_a_run(worker, "flows.py"))

    dockerfile = page.take("FROM python", altered=True)
    assert_extras_exist(dockerfile)
    assert json.loads(dockerfile.partition("CMD")[2]) == shlex.split(command)

    worker = yaml.safe_load(page.take("services:", altered=True))["services"]["worker"]
    drain = int(command.rpartition("--drain ")[2].removesuffix("s"))
    assert (
        int(worker["stop_grace_period"].removesuffix("s")) == int(unit["Service"]["TimeoutStopSec"]) > drain
    )


@of("docs/postgres.md")
def test_postgres(page, project, url):
    project.write("flows.py", FLOWS)
    asyncio.run(durable.run(project.load(FLOWS).greet, id="old"))
    ours = {"postgresql://app@db.example.com/app": shlex.quote(url)}
    page.shell("durable move", fill=ours, altered=True)
    assert "old  success" in cli("show", "old", "--journal", url)
    page.shell(
        "durable worker",
        fill=ours,
        altered=True,
        meanwhile=lambda worker: finishes_a_run(worker, "flows.py", "--journal", url),
    )

    fetch = page.load("across_workers", fill={"...": "return url"}).fetch
    assert asyncio.run(durable.run(fetch, "a", journal=url)) == "a"


@of("docs/executors.md")
def test_executors(page, project):
    pytest.importorskip("distributed")
    render = page.take('"process"', {"...": "return bytes(frame)"})
    project.write("frames.py", f"{IMPORTS}{render}\nasync def main():\n    return len(await render(3))")
    assert bash("durable run frames.py:main").endswith("\n3\n")

    address = project.spawn("-c", CLUSTER).stdout.readline().strip()
    study = page.take("distributed.Client", {"tcp://scheduler:8786": address}, altered=True)
    project.write("study.py", f"{IMPORTS}import distributed, random\n{study}")
    assert bash("durable run study.py n=1").endswith(f"\n{random.Random(0).random()}\n")


@of("docs/schedules.md")
def test_schedules(page):
    page.save("Cron(", "report.py", fill={"0 9 * * mon-fri": "* * * * * *"}, altered=True)

    page.shell("durable worker", meanwhile=lambda worker: line_with("succeeded", worker))
    assert "report:report@" in cli("ls", "--status", "success")


@of("docs/housekeeping.md")
def test_housekeeping(page, project, durable_harness, monkeypatch):
    monkeypatch.setenv("DURABLE_JOURNAL", str(durable_harness.journal))
    durable_harness.now = datetime(2020, 1, 1, tzinfo=UTC)
    asyncio.run(durable_harness.run(project.load(FLOWS).greet, id="audit"))
    page.shell("durable export")
    listed, _ = page.shell("durable gc")
    assert "audit" in listed and "audit" not in cli("ls")
    assert all("audit" in cli("ls", "--journal", copy) for copy in ("other.db", "all.db"))


@of("docs/telemetry.md")
def test_telemetry(page, project, site):
    project.write("report.py", FLOWS)
    page.shell("OTEL_", fill={"http://localhost:4318": site.url})
    assert any(path == "/v1/traces" and b"reports" in body for path, _, body in site.asked)


@of("docs/console.md")
def test_console(page):
    def admits_alice(server):
        link = line_with("http://", server)
        headers = {"Authorization": f"Bearer {token}"}
        offered = httpx.get(f"{link}api/workflows", headers=headers, trust_env=False, verify=False).text
        assert "publish:publish" in offered and '"order"' in offered

    Path("examples").symlink_to(ROOT / "examples")
    page.save("[alice]", "tokens.toml", fill={"...": (token := secrets.token_urlsafe())})
    page.shell(
        "durable ui", fill={"order.yaml": "order.yaml --port 0 --tokens tokens.toml"}, meanwhile=admits_alice
    )


@of("docs/http-api.md")
def test_http_api(page, monkeypatch):
    def ask(server):
        link = line_with("http://", server)
        listed, hooked = page.shell("curl", fill={"localhost:8765": link.split("/")[2], "curl": "curl -fsS"})
        assert json.loads(listed)["runs"] == [] and json.loads(hooked)["result"]["total"] == 69

    Path("examples").symlink_to(ROOT / "examples")
    monkeypatch.setenv("TOKEN", secrets.token_urlsafe())
    serve("DURABLE_UI_TOKEN=$TOKEN exec durable ui examples/graphs/order.yaml --port 0", ask)
