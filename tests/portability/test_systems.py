"""The core needs nothing that Windows or macOS lacks. These run on Linux, with such things taken away."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.runtime.kit import hold, kill_in, ran, release, traced
from tests.support import ROOT, eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it is Linux that pretends")

FLOW = """
    import os
    import durable
    from tests.runtime.kit import read, step

    @durable.activity(executor="process")
    def can_fork():
        return hasattr(os, "fork")

    @durable.workflow
    async def main():
        await read(__file__)
        await step("first")
        await step("second")
        await durable.approve("Go on?")
        return await can_fork()
"""


def pretending(platform, **more):
    path = os.pathsep.join(map(str, [Path(__file__).with_name("pretend"), ROOT]))
    return {"PYTHONPATH": path, "PRETEND_PLATFORM": platform, **more}


@pytest.mark.parametrize("platform", ["win32", "darwin"])
def test_a_run_is_killed_and_resumed_from_a_program_and_the_command_line(project, platform):
    env = pretending(platform)
    project.write("flow.py", FLOW)
    program = "import asyncio, durable, flow; asyncio.run(durable.run(flow.main, id='r'))"
    kill_in("second", project, "-c", program, env=env)

    hold("second")
    resumed = project.spawn("-m", "durable", "resume", "r", env=env)
    eventually(lambda: traced() or resumed.poll() is not None)
    assert json.loads(project.durable("ls", "--json", env=env).stdout)[0]["status"] == "running"
    release("second")
    [question] = eventually(lambda: json.loads(project.durable("inbox", "--json", env=env).stdout))
    project.durable("approve", "r", "-q", question["reference"], env=env)
    out, err = resumed.communicate()
    assert (resumed.returncode, json.loads(out)) == (0, platform != "win32"), err
    assert ran() == ["second"]


def test_the_core_imports_on_windows_and_a_user_with_no_name_can_act(project):
    program = """if True:
        import importlib, pkgutil
        for name in "journal", "sandbox", "durable.runtime", "durable.cli":
            for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
                if not module.name.startswith("journal.postgres"):
                    importlib.import_module(module.name)
        from durable.runtime.acts import person
        print(person(None))
    """
    nameless = dict.fromkeys(["LOGNAME", "USER", "LNAME", "USERNAME"], "")
    assert project.python("-c", program, env=pretending("win32", **nameless)).stdout == "unknown user\n"


async def test_on_windows_a_coding_agent_is_refused_before_it_starts(monkeypatch):
    import durable
    from durable.agents.backends import process

    monkeypatch.setattr(process, "sys", type("Windows", (), {"platform": "win32"}))
    with pytest.raises(durable.PauseRun, match="Linux or macOS"):
        await process.run([sys.executable, "-c", "open('started', 'w')"], "", ".", print)
    assert not Path("started").exists()
