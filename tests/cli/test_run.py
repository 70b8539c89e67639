import json
import os
import shlex

import pytest

FLOW = """
import subprocess, sys
from durable import Usage, activity, current_call, current_run, parallel, workflow

@activity
def double(n: int) -> int:
    with open("ran.txt", "a") as file:
        print(n, file=file)
    current_call().charge(Usage(100, 0, 0.5))
    return 12 // n * 0 + n * 2

@workflow
async def main(ns: list[int], name: str = "nobody"):
    return {"name": name, "doubled": await parallel(map(double, ns))}
"""
TERMS = """
from durable import current_run

async def main():
    _, model, limits = current_run()
    return [model, limits.tokens, limits.usd, limits.agents, limits.concurrency]
"""


@pytest.fixture(autouse=True)
def _flow(project):
    project.write("flow.py", FLOW)


def test_a_resume_runs_only_what_changed_and_says_why(project):
    first = project.durable("run", "flow.py", "ns=[1,2]", "name=007", "--id", "r")
    assert json.loads(first.stdout) == {"name": "007", "doubled": [2, 4]}
    again = project.durable("resume", "r", "ns=[1,3]")
    assert json.loads(again.stdout) == {"name": "007", "doubled": [2, 6]}
    assert sorted(project.lines("ran.txt")) == ["1", "2", "3"]
    assert "its argument 'n' changed: 2 -> 3" in again.stderr
    assert "Calls: 1 reused, 1 ran again, 0 new.\nSpent 100 tokens, $0.5000. Saved 100 tokens" in again.stderr


def test_stdout_holds_the_result_alone_and_a_string_as_it_is(project):
    project.write(
        "noisy.py",
        """
        import subprocess, sys
        from durable import activity, log
        print("importing")

        @activity
        def shout():
            print("printing")
            log.info("logging")
            subprocess.run([sys.executable, "-c", "print('child')"])

        async def main():
            await shout()
            return 'caf\\xe9 "\\x1b[1m"'
        """,
    )
    done = project.durable("run", "noisy.py", encoding="utf-8")
    assert done.stdout == 'café "\x1b[1m"\n'
    assert all(word in done.stderr for word in ("importing", "printing", "logging", "child"))


def test_a_failure_shows_the_users_frames_and_a_resume_command_that_works(project):
    failed = project.durable(
        "run", "flow.py", "ns=[1,0]", "--id=-it's $x", "--journal", "my runs/j.db", code=1
    )
    assert failed.stdout == ""
    assert {line.split('"')[1] for line in failed.stderr.splitlines() if 'File "' in line} == {
        str(project.folder / "flow.py")
    }
    verb, *words = shlex.split(failed.stderr.rpartition("Resume with: durable ")[2])
    project.write("flow.py", FLOW.replace("12 // n * 0 + ", ""))
    assert "1 reused, 1 ran again" in project.durable(verb, "--keep-unchanged", *words).stderr


def test_a_resume_from_elsewhere_works_in_the_runs_own_directory(project):
    project.durable("run", "flow.py", "ns=[1]", "--id", "r")
    project.write("other/args.json", '{"ns": [2]}')
    flags = "--journal", "../.durable/journal.db", "--input", "args.json"
    project.durable("resume", "r", *flags, cwd=project.folder / "other")
    assert project.lines("ran.txt") == ["1", "2"]


def test_a_project_that_has_moved_with_its_journal_is_reused(project):
    project.write("old/flow.py", FLOW)
    project.durable("run", "flow.py", "ns=[1]", "--id", "r", cwd=project.folder / "old")
    (project.folder / "old").rename("new")
    assert "1 reused, 0 ran again" in project.durable("resume", "r", cwd=project.folder / "new").stderr


def test_a_renamed_workflow_needs_the_flag(project):
    project.durable("run", "flow.py", "ns=[1]", "--id", "r")
    (project.folder / "flow.py").rename("renamed.py")
    assert "--workflow" in project.durable("resume", "r", code=2).stderr
    assert "belongs to" in project.durable("run", "renamed.py", "ns=[1]", "--id", "r", code=2).stderr
    assert "1 reused" in project.durable("resume", "r", "--workflow", "renamed.py").stderr
    assert "1 reused" in project.durable("resume", "r").stderr


def test_the_model_and_each_limit_are_remembered_until_a_flag_replaces_them(project):
    project.write("terms.py", TERMS)
    project.durable("run", "terms.py", "--id", "r", "--model", "a", "--max-tokens", 5, "--concurrency", 2)
    resumed = project.durable("resume", "r", "--max-usd", 1.5, env={"DURABLE_MODEL": "b"})
    assert json.loads(resumed.stdout) == ["a", 5, 1.5, 1000, 2]
    resumed = project.durable("resume", "r", "--model", "c", "--max-agents", 7)
    assert json.loads(resumed.stdout) == ["c", 5, 1.5, 7, 2]


def test_a_cap_pauses_the_run_and_a_higher_one_finishes_it(project):
    project.write(
        "ask.py", "from durable import agent\nasync def main(): return [await agent(q) for q in 'ab']"
    )
    paused = project.durable("run", "ask.py", "--id", "r", "--model", "test", "--max-agents", 1, code=75)
    assert paused.stdout == "" and "--max-agents" in paused.stderr
    outcome = json.loads(project.durable("resume", "r", "--max-agents", 2, "--json").stdout)
    assert (outcome["status"], len(outcome["result"])) == ("success", 2)
    assert [call["label"] for call in outcome["summary"]["reused"]] == ["a"]


def test_a_result_given_by_hand_is_checked_and_the_call_is_not_made(project):
    project.write(
        "pay.py",
        """
        import os
        from durable import activity

        @activity(once=True)
        def pay() -> int:
            os._exit(9)

        async def main():
            return await pay() + 1
        """,
    )
    project.durable("run", "pay.py", "--id", "r", code=9)
    [call] = json.loads(project.durable("show", "r", "--json").stdout)["calls"]
    assert f"--result {call['id']}=VALUE" in project.durable("resume", "r", code=75).stderr
    assert (
        "expected int, got str 'x'"
        in project.durable("resume", "r", f"--result={call['id']}=x", code=2).stderr
    )
    assert "0 would run" in project.durable("resume", "r", f"--result={call['id']}=41", "--dry-run").stdout
    resumed = project.durable("resume", "r", f"--result={call['id']}=41")
    assert resumed.stdout == "42\n"
    assert "0 ran again, 0 new, 1 given" in resumed.stderr
    assert "given by hand" in project.durable("show", "r", str(call["id"])).stdout


def test_a_dry_run_changes_nothing(project):
    assert "1 would run" in project.durable("run", "flow.py", "ns=[1]", "--dry-run").stdout
    assert sorted(os.listdir()) == ["flow.py"]
    project.durable("run", "flow.py", "ns=[1,2]", "--id", "r")
    before = project.durable("show", "r", "--json").stdout
    plan = json.loads(project.durable("resume", "r", "ns=[1,3]", "--dry-run", "--json").stdout)
    assert [[call["title"] for call in plan[part]] for part in ("reused", "live", "superseded")] == [
        ["double(1)"],
        ["double(3)"],
        ["double(2)"],
    ]
    assert project.durable("show", "r", "--json").stdout == before


def test_sets_iterate_alike_in_every_attempt_and_children_keep_their_own_seed(project):
    project.write(
        "sets.py",
        """
        import os
        SEED = os.environ.get("PYTHONHASHSEED")
        async def main():
            return [SEED, *{str(n) for n in range(50)}]
        """,
    )
    one, other = (
        project.durable("run", "sets.py", env={"PYTHONHASHSEED": "random"}).stdout for _ in range(2)
    )
    assert one == other and json.loads(one)[0] is None


def test_a_thread_that_outlives_its_timeout_does_not_hold_up_the_exit(project):
    project.write(
        "slow.py",
        """
        import time
        from durable import activity

        @activity(timeout=0.05)
        def hang():
            time.sleep(600)

        async def main():
            await hang()
        """,
    )
    assert "TimeoutError" in project.durable("run", "slow.py", code=1).stderr


def test_a_short_run_imports_neither_rich_nor_structlog(project):
    imported = project.python("-X", "importtime", "-m", "durable", "run", "flow.py", "ns=[1]").stderr
    assert "aiosqlite" in imported
    assert not [name for name in ("rich", "structlog", "psutil", "pydantic") if f" {name}\n" in imported]


def test_a_run_outlives_the_reader_of_its_stderr(project):
    process = project.spawn("-m", "durable", "run", "flow.py", "ns=[1]")
    process.stderr.close()
    assert (json.loads(process.stdout.read())["doubled"], process.wait()) == ([2], 0)


def test_a_full_disk_gets_one_message_and_the_run_resumes_whole(project):
    resource = pytest.importorskip("resource")

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    project.write(
        "chain.py", "from flow import double\nasync def main(): return [await double(1) for _ in range(60)]"
    )
    stopped = project.durable("run", "chain.py", "--id", "r", code=1, preexec_fn=fill).stderr
    assert (
        "full" in stopped
        and stopped.endswith("Resume with: durable resume r\n")
        and "Traceback" not in stopped
    )
    assert json.loads(project.durable("resume", "r").stdout) == [2] * 60
    assert len(project.lines("ran.txt")) <= 61
