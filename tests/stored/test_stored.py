"""An upgrade must read the journals that users have, and must not make them pay again. See make.py."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import get_args

import pytest

from durable.replay.history import History
from journal import JournalError, open_store
from journal.records import Record
from journal.sqlite import FORMAT_VERSION
from journal.store import since_restart
from tests.faults.kit import cli, files, sql, verified
from tests.stored.make import PRESENT, make, runs_in
from tests.support import ROOT

FINISH = """
import asyncio, json, sys, time, durable, flows
from durable.runtime.clock import Clock

class Later(Clock):
    def now(self):
        return max(time.time(), float(sys.argv[2])) + 2 * 24 * 3600

async def main():
    async with durable.Runtime("journal.db", clock=Later()) as runtime:
        print(json.dumps(await flows.finish(runtime, strict=sys.argv[1] == "strict")))

asyncio.run(main())
"""
RESULTS = {
    "values": [True, 18000],
    "activities": [True, 1, "Hello, world!", "second try", 3, 6, "refuse"],
    "agents": ["fine", 4, "fine"],
    "asks": ["pay", 3, "that one", "asked"],
    "counts": 7,
    "sleeps": "after sleep",
    "parent": ["quick", "gone"],
    "graph": [[4, 5], "ship"],
    "interrupted": ["before the job", True],
    "queued": "queued",
}
LEFT_TO_DO = ["model", "asked", "after sleep", "ship", "taken up", "queued"]


@pytest.fixture(autouse=True)
def _stored(tmp_path):
    shutil.copytree(PRESENT, tmp_path, dirs_exist_ok=True)


async def test_it_is_sound_and_holds_every_type_of_record():
    assert (await verified("journal.db")).is_sound
    runs = await runs_in("journal.db")
    assert {type(record) for run in runs for record in run.records} == set(get_args(Record))
    assert {run.row.status for run in runs} >= {"success", "failed", "waiting", "interrupted", "queued"}
    for run in runs:
        assert (await cli("show", run.row.id, "--journal", "journal.db")).exit_code == 0


@pytest.mark.parametrize("way", ["explicit", "strict", "on another Python"])
async def test_its_runs_go_on_and_nothing_is_paid_for_again(way):
    python = os.environ.get("DURABLE_TEST_OTHER_PYTHON") if way == "on another Python" else sys.executable
    if not python:
        pytest.skip("needs DURABLE_TEST_OTHER_PYTHON")
    [(made,)] = sql("SELECT max(updated) FROM runs", path="journal.db")
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    out = subprocess.check_output([python, "-c", FINISH, way, str(made)], env=env)
    assert json.loads(out) == RESULTS
    assert Path("ran.txt").read_text().splitlines() == LEFT_TO_DO
    assert (await verified("journal.db")).is_sound


def pins(runs):
    """Each call's content, fingerprint and encoded values, but for those that hold a time or a random id."""
    found = Counter()
    for run in runs:
        base, records, _ = since_restart(run.records)
        history = History(records, base)
        for entry in history.entries.values():
            start, site = entry.start, entry.site
            if site.kind != "join" and site.name != "send":
                is_fixed = entry.succeeded and site.kind in ("activity", "agent", "turn")
                result = history.load(entry.end.result) if is_fixed else None
                found[
                    run.row.workflow, site.kind, site.name, start.content.hex(), site.code.hex(), result
                ] += 1
    return found


async def test_the_same_code_still_gives_the_same_keys_fingerprints_and_bytes():
    await make(Path("today.db"))
    stored, today = pins(await runs_in("journal.db")), pins(await runs_in("today.db"))
    assert stored.total() > 40
    assert (stored - today, today - stored) == ({}, {})


@pytest.mark.parametrize("command", [["ls"], ["verify"], ["rm", "values"], ["send", "counts", "add", "1"]])
async def test_a_later_format_is_refused_and_left_untouched(command):
    sql(f"PRAGMA user_version = {FORMAT_VERSION + 1}", path="journal.db")
    sql("ALTER TABLE frames RENAME TO something_new", path="journal.db")
    before = files(".")
    with pytest.raises(JournalError, match=f"has format {FORMAT_VERSION + 1}, from a newer version"):
        await open_store("journal.db")
    result = await cli(*command, "--journal", "journal.db")
    assert (result.exit_code, "Upgrade durable-journal" in result.stderr) == (1, True)
    assert files(".") == before
