import asyncio
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import durable
from journal import JournalDamaged, JournalError, frames, open_store
from journal.records import Blob
from tests.faults.kit import JOURNAL, sql
from tests.faults.kit import abc as main
from tests.runtime.kit import (
    begun,
    hold,
    mend,
    opened,
    ran,
    records,
    release,
    run,
    script,
    start,
    stop,
    traced,
    write_journal,
)


async def test_a_commit_too_large_for_one_frame_is_split(monkeypatch):
    monkeypatch.setattr(frames, "_SPLIT_ABOVE", 150)
    blobs = [Blob(b"", bytes([i]) * 100) for i in range(5)]
    await write_journal(JOURNAL, blobs)
    assert await records() == blobs
    assert sql("SELECT count(*) FROM frames") == [(5,)]


@pytest.mark.parametrize("content", [b"x", b"\n", b"notes\n", b"name,age\n" * 1000])
async def test_a_file_that_is_no_journal_is_refused_and_left_alone(content):
    Path("notes").write_bytes(content)
    with pytest.raises(JournalError, match="notes is not a journal"):
        await run(main, journal="notes")
    assert Path("notes").read_bytes() == content
    assert os.listdir() == ["notes"]


async def test_another_program_s_database_is_refused_and_left_alone():
    sql("CREATE TABLE users (name)", path="app.db")
    before = Path("app.db").read_bytes()
    with pytest.raises(JournalError, match="another program's"):
        await run(main, journal="app.db")
    assert Path("app.db").read_bytes() == before


@pytest.mark.parametrize(
    ("location", "message"),
    [
        (".", "is a folder"),
        ("new/", "is a folder"),
        ("file/journal.db", "Not a directory|File exists"),
        (":memory:", "temporary"),
        ("x" * 300, "too long"),
        ("a\0b", "null"),
        ("loop", "loop"),
        ("mysql://user:hunter2@localhost/db", "mysql:// URLs are not supported$"),
    ],
)
async def test_a_place_where_no_journal_can_be_gets_one_clear_error(location, message):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    with pytest.raises(JournalError, match=message):
        await run(main, journal=location)
    assert sorted(os.listdir()) == ["file", "loop"]


async def test_looking_for_a_journal_creates_none():
    with pytest.raises(JournalError, match="there is no journal"):
        await open_store(None, create=False)
    assert os.listdir() == []


@pytest.mark.parametrize(
    "name", ["a b/é?mode=ro#%41.db", "file:x.db", "~/j.db", os.fsdecode(b"\xff/\xfe.db")]
)
async def test_any_path_can_hold_a_journal(name, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DURABLE_JOURNAL", name)
    await run(main)
    await run(main)
    assert ran() == list("abc")
    assert Path(name).expanduser().stat().st_size


async def test_the_journal_is_private():
    hold("a")
    umask = os.umask(0)
    try:
        running = start(main)
        await begun("a")
    finally:
        os.umask(umask)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path(".durable").glob("journal.db*")}
    assert modes == {
        "journal.db": 0o600,
        "journal.db-wal": 0o600,
        "journal.db-shm": 0o600,
        "journal.db-owners": 0o700,
    }
    assert stat.S_IMODE(JOURNAL.parent.stat().st_mode) == 0o700
    await stop(running)


@pytest.mark.parametrize(("given", "kept"), [(0o644, 0o600), (0o664, 0o660), (0o666, 0o666)])
async def test_an_empty_file_that_becomes_a_journal_is_read_only_by_those_who_may_write(given, kept):
    JOURNAL.parent.mkdir()
    JOURNAL.touch()
    JOURNAL.chmod(given)
    async with opened():
        await run(main)
        files = [path for path in JOURNAL.parent.glob("journal.db*") if path.is_file()]
        assert [stat.S_IMODE(path.stat().st_mode) for path in files] == [kept] * 3


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("folder_exists", [False, True])
async def test_git_ignores_the_default_journal(folder_exists):
    if folder_exists:
        JOURNAL.parent.mkdir()
    await run(main)
    subprocess.run(["git", "init", "-q"], check=True)
    assert subprocess.check_output(["git", "status", "--short"], text=True) == "?? trace.txt\n"


async def test_the_journal_is_in_wal_mode_and_syncs_fully():
    async with opened() as store:
        assert await store._query("SELECT * FROM pragma_journal_mode, pragma_synchronous") == [("wal", 2)]


SECOND = "position = (SELECT position FROM frames ORDER BY position LIMIT 1 OFFSET 1)"


@pytest.mark.parametrize(
    "damage",
    [
        f"UPDATE frames SET data = substr(data, 2) WHERE {SECOND}",
        f"UPDATE frames SET data = 'text' WHERE {SECOND}",
        f"UPDATE frames SET data = CAST(substr(data, 2) AS TEXT) WHERE {SECOND}",
        f"UPDATE frames SET checksum = checksum + 1 WHERE {SECOND}",
        f"DELETE FROM frames WHERE {SECOND}",
        "DELETE FROM frames WHERE position = 0",
        "DELETE FROM frames WHERE position = (SELECT max(position) FROM frames)",
        "DELETE FROM frames",
    ],
)
async def test_damage_is_reported_and_never_replayed_and_other_runs_go_on(damage):
    await run(main)
    ran()
    sql(damage)
    with pytest.raises(JournalDamaged, match="run 'r' is damaged"):
        await run(main)
    assert ran() == []
    assert await durable.run(main) == list("abc")


async def test_frames_of_another_run_do_not_pass():
    await durable.run(main, id="other")
    sql("UPDATE frames SET run = 'r'")
    with pytest.raises(JournalDamaged):
        await run(main)


@pytest.mark.parametrize("damage", ["DELETE FROM runs", "UPDATE runs SET length = 'many'"])
async def test_a_run_outlasts_the_loss_of_its_row_and_a_resume_restores_that(damage):
    await run(main)
    sql(damage)
    await run(main)
    assert ran() == list("abc")
    assert sql("SELECT id, status, calls FROM runs") == [("r", "success", 3)]


async def test_a_write_waits_while_another_program_holds_the_lock():
    await run(main)
    ran()
    with closing(sqlite3.connect(JOURNAL, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        running = asyncio.create_task(durable.run(main))
        await asyncio.wait([running], timeout=0.1)
        assert traced() == []
    assert await running == list("abc")


async def test_the_last_to_close_leaves_one_whole_file_and_no_descriptor():
    await run(main)
    before = len(os.listdir("/dev/fd"))
    async with opened():
        await run(main)
    assert len(os.listdir("/dev/fd")) == before
    assert sorted(os.listdir(".durable")) == [".gitignore", "journal.db", "journal.db-owners"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no lock that lasts through this")
async def test_an_activity_that_reads_the_journal_s_files_costs_the_run_nothing(project):
    flow = script(
        project,
        """
        @activity
        def read_every_file():
            return sum(len(path.read_bytes()) for path in Path().rglob("*") if path.is_file()) > 0

        async def main():
            await read_every_file()
            return [await step(name) for name in "abc"]
        """,
    )
    hold("a", "c")
    process = project.spawn(flow)
    await begun("a")
    async with durable.Runtime() as onlooker:
        status = await (await onlooker.get("r")).status()
    release("a")
    await begun("c")
    process.kill()
    process.wait()
    mend()
    project.python(flow)
    assert (status, ran()) == ("running", ["c"])


def replace_journal():
    shutil.copy(JOURNAL, "copy")
    os.replace("copy", JOURNAL)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda: shutil.rmtree(".durable"), "was deleted"),
        (lambda: os.unlink(f"{JOURNAL}-wal"), "was deleted"),
        (replace_journal, "was replaced"),
    ],
)
async def test_a_journal_that_is_deleted_or_replaced_stops_its_run_before_the_next_call(harm, message):
    hold("a")
    running = start(main)
    await begun("a")
    harm()
    release("a")
    with pytest.raises(JournalError, match=f"journal.db {message} while it was in use"):
        await running
    assert ran() == ["a"]


async def test_a_deleted_working_folder_gets_a_clear_error(monkeypatch):
    os.mkdir("gone")
    monkeypatch.chdir("gone")
    os.rmdir("../gone")
    with pytest.raises(JournalError, match="the working folder has been deleted"):
        await run(main)
