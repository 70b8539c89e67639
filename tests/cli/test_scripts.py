"""A run that needs what its script's start-up sets goes on only with that."""

import pytest

SCRIPT = """
import asyncio, os, sys, time
import durable

{top}

@durable.activity
def crash():
    if os.path.exists("kill"):
        os.remove("kill")
        os._exit(9)

@durable.activity
def pay():
    open("paid", "a").write(RATE + "\\n")
    return RATE

@durable.workflow
async def flow():
    {steps}

if __name__ == "__main__":
    {start}
    print(asyncio.run(durable.run(flow, id="r")))
"""
PAY_FIRST = "rate = await pay(); await crash(); return rate"
CRASH_FIRST = "await crash(); return await pay()"


def interrupt(project, steps=PAY_FIRST, start="RATE = sys.argv[1]"):
    project.write("s.py", SCRIPT.format(top="RATE = 'A'", steps=steps, start=start))
    project.write("kill", "")
    project.python("s.py", "B", code=9)


@pytest.mark.parametrize("steps", [PAY_FIRST, CRASH_FIRST])
def test_the_cli_changes_nothing_and_the_script_goes_on(project, steps):
    interrupt(project, steps)
    for command in ("resume", "r"), ("run", "s.py", "--id", "r"):
        said = project.durable(*command, code=2).stderr
        assert "start-up sets RATE" in said
        assert "Run the script again" in said
        assert "keep=[...]" in said
        assert "durable resume r --without-start-up" in said
    assert "start-up sets RATE" in project.durable("check", "s.py", code=1).stdout
    assert project.python("s.py", "B").stdout == "B\n"
    assert project.lines("paid") == ["B"]


def test_a_worker_leaves_it_to_the_script(project):
    interrupt(project)
    worker = project.spawn("-m", "durable", "worker", "s.py", stderr=-2)
    assert any("start-up sets RATE" in line for line in worker.stdout)
    worker.terminate()
    worker.wait()
    assert project.python("s.py", "B").stdout == "B\n"
    assert project.lines("paid") == ["B"]


def test_the_cli_goes_on_without_the_start_up_if_told_to(project):
    interrupt(project)
    assert project.durable("resume", "r", "--without-start-up").stdout == "A\n"


def test_a_start_up_that_the_run_does_not_read_is_no_obstacle(project):
    interrupt(project, start="began = time.time()")
    assert project.durable("resume", "r").stdout == "A\n"
    assert project.lines("paid") == ["A"]


def test_a_logger_and_an_unread_entry_are_no_obstacle(project):
    top = "import logging\nlog = logging.getLogger('s')\nCFG = {'rate': 'A'}"
    start = "log.propagate = False; CFG['verbose'] = sys.argv[1]"
    text = SCRIPT.format(top=top, steps=PAY_FIRST, start=start)
    project.write(
        "s.py", text.replace("return RATE", "return log.info('') or RATE").replace("RATE", "CFG['rate']")
    )
    project.write("kill", "")
    project.python("s.py", "B", code=9)
    assert project.durable("resume", "r").stdout == "A\n"
    assert project.lines("paid") == ["A"]


def test_a_resume_is_not_advised_for_a_name_that_only_the_start_up_sets(project):
    project.write("s.py", SCRIPT.format(top="", steps=PAY_FIRST, start="RATE = sys.argv[1]"))
    said = project.durable("run", "s.py", code=1).stderr
    assert "Only the script's start-up sets RATE" in said
    assert "Resume with" not in said


@pytest.mark.parametrize("setting", ["CFG['rate']", "os.environ['RATE']"])
def test_a_setting_that_changes_between_two_runs_of_one_process_is_a_change(project, setting):
    script = f"""
import asyncio, os, durable
CFG = {{"rate": ""}}

@durable.activity
def pay():
    open("paid", "a").write({setting} + "\\n")

async def flow():
    await pay()

if __name__ == "__main__":
    for rate in "AAB":
        {setting} = rate
        asyncio.run(durable.run(flow, id="r"))
"""
    project.write("s.py", script)
    project.python("s.py")
    assert project.lines("paid") == ["A", "B"]
