import json
import signal

from tests.docs.page import assert_extras_exist, of
from tests.docs.shell import bash
from tests.support import ROOT


@of("README.md")
def test_readme(page):
    assert_extras_exist(page.take("pip install", altered=True))
    page.save("async def audit", "audit.py")
    _, ran, _, planned, resumed = page.shell("durable run")
    assert len(json.loads(ran.splitlines()[-1])) == 2
    assert "2 calls would be reused" in planned
    assert "Calls: 2 reused, 2 ran again, 0 new." in resumed


@of("docs/tutorial.md")
def test_tutorial(page):
    page.shell("mkdir logs")
    page.save("import gzip", "archive.py")
    page.shell("$ CRASH_AT", codes={"CRASH_AT": -signal.SIGKILL})
    page.shell("with 1 errors?", codes={"--no-wait": 75})
    page.edit(".upper()", "archive.py")
    page.shell("--dry-run", codes={"--no-wait": 75})
    page.shell("durable approve")
    page.edit("missing_ok", "archive.py")
    page.shell("--keep delete", codes={"--yes": 75})
    assert bash("gunzip < logs/2.log.gz") == "error: no route\n"


@of("docs/development.md")
def test_development(page):
    *jobs, ci = (line.split() for line in page.take("dev.py test", altered=True).splitlines())
    usage = bash(f"python '{ROOT / 'dev.py'}'", code=1)
    assert all(job[1] == "dev.py" and job[2] in usage for job in jobs)
    bash(f"bash -n '{ROOT / ci[1]}'")
    page.shell("tests.simulator", fill={".venv/bin/": "", "10000": 3}, altered=True)
