"""Ways to harm a journal, and to look at it afterwards."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from click.testing import CliRunner

from durable.cli.app import app
from durable.runtime.verification import verify
from journal.snapshot import open_snapshot
from tests.runtime.kit import begun, hold, mend, start, step, stop

JOURNAL = Path(".durable/journal.db")
LOG, INDEX = Path(f"{JOURNAL}-wal"), Path(f"{JOURNAL}-shm")


async def abc():
    return [await step(name) for name in "abc"]


def sql(statement, *parameters, path=JOURNAL):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        return db.execute(statement, parameters).fetchall()


def files(folder=JOURNAL.parent):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def put_back(saved):
    shutil.rmtree(JOURNAL.parent)
    JOURNAL.parent.mkdir()
    for name, data in saved.items():
        JOURNAL.with_name(name).write_bytes(data)


def flipped(data, offset, bit=0):
    return data[:offset] + bytes([data[offset] ^ 1 << bit]) + data[offset + 1 :]


async def crashed_in(name, fn=abc):
    """Leave the files as a kill in this call would, with the commits in the log."""
    hold(name)
    running = start(fn)
    await begun(name)
    saved = files()
    await stop(running)
    mend()
    put_back(saved)
    return saved


async def verified(location=JOURNAL):
    snapshot = await open_snapshot(str(location))
    try:
        return await verify(snapshot)
    finally:
        await snapshot.close()


async def cli(name, *arguments):
    """A command that runs no workflow, in this process."""
    words = [name, *map(str, arguments)]
    return await asyncio.to_thread(CliRunner().invoke, app, words, catch_exceptions=False)
