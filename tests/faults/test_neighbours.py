"""Other programs and processes at the journal's files."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import durable
from durable.runtime.verification import verify
from journal import JournalError
from journal.snapshot import open_snapshot
from journal.sqlite import database
from tests.faults.kit import JOURNAL, abc, sql, verified
from tests.runtime.kit import begun, hold, mend, ran, release, run, script, start, step

LOCKER = """
import sqlite3, sys
db = sqlite3.connect(".durable/journal.db", isolation_level=None)
db.executescript(sys.argv[1])
print(flush=True)
sys.stdin.read()
"""


def lock(project, statements):
    process = project.spawn("-c", LOCKER, statements, stdin=subprocess.PIPE)
    assert process.stdout.readline()
    return process


async def test_a_lock_that_lasts_stops_the_run_and_it_resumes_whole(project, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.05)
    hold("b")
    running = start(abc)
    await begun("b")
    other = lock(project, "BEGIN IMMEDIATE")
    release("b")
    with pytest.raises(JournalError, match=r"another program keeps .*journal\.db locked"):
        await running
    assert (await verified()).is_sound
    other.communicate()
    other = lock(project, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")
    with pytest.raises(JournalError, match="another program keeps"):
        await run(abc)
    other.communicate()
    assert await run(abc) == list("abc")
    assert ran() == list("abbc")


async def test_a_reader_that_stays_holds_up_no_run(project):
    await run(abc)
    lock(project, "BEGIN; SELECT * FROM runs")
    assert await durable.run(abc) == list("abc")


@pytest.mark.parametrize("way", ["VACUUM INTO", "backup"])
async def test_a_run_goes_on_in_a_backup_that_was_made_while_it_ran(way, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 1)
    hold("c")
    running = start(abc)
    await begun("c")
    if way == "backup":
        with closing(sqlite3.connect(JOURNAL)) as source, closing(sqlite3.connect("copy.db")) as copy:
            source.backup(copy)
    else:
        sql("VACUUM INTO 'copy.db'")
    mend()
    await running
    assert await run(abc, journal="copy.db") == list("abc")
    assert ran() == ["c"]
    assert sql("PRAGMA journal_mode", path="copy.db") == [("wal",)]


async def test_a_backup_that_is_put_over_a_live_journal_does_not_get_the_other_s_log():
    await durable.run(step, "old", id="old")
    backup = shutil.copy(JOURNAL, "backup.db")
    await durable.run(step, "x" * 200, id="between")
    hold("b")
    running = start(abc)
    await begun("b")
    os.rename(JOURNAL, "aside.db")
    os.rename(backup, JOURNAL)
    release("b")
    with pytest.raises(JournalError, match="was replaced"):
        await running
    for path, ids in (JOURNAL, ["old"]), ("aside.db", ["between", "old", "r"]):
        report = await verified(path)
        assert (report.is_sound, [each.id for each in report.runs]) == (True, ids)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who holds a lock")
async def test_a_deleted_journal_is_not_made_anew_while_another_process_has_the_old_one(project):
    await run(abc)
    other = lock(project, "DELETE FROM runs")
    JOURNAL.unlink()
    with pytest.raises(JournalError, match="another process still has the old one open"):
        await run(abc)
    other.communicate()
    ran()
    assert await run(abc) == ran() == list("abc")
    assert (await verified()).is_sound


def test_a_child_that_was_forked_with_the_journal_open_may_use_only_another(project):
    flow = script(
        project,
        """
        import os

        async def in_child():
            try:
                await durable.run(step, "refused")
            except durable.JournalError as error:
                print(error)
            await durable.run(step, "elsewhere", journal="other.db")

        @activity
        def forks():
            if not (pid := os.fork()):
                asyncio.run(in_child())
                sys.stdout.flush()
                os._exit(0)
            return os.waitpid(pid, 0)[1]

        async def main():
            return await step("after", await forks())
        """,
    )
    assert "was forked while the journal" in project.python(flow).stdout
    assert ran() == ["elsewhere", "after"]


async def test_an_old_sqlite_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(JournalError, match=r"needs SQLite 3\.35"):
        await run(abc)
    assert os.listdir() == []


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it looks again")
async def test_a_writer_that_comes_and_goes_does_not_disturb_a_snapshot(project):
    await run(abc)
    snapshot = await open_snapshot(str(JOURNAL))
    try:
        lock(project, "DELETE FROM frames").communicate()
        assert ((await verify(snapshot)).is_sound, snapshot.has_held()) == (True, True)
    finally:
        await snapshot.close()
