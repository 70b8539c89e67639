"""Makes the stored journal of the present format: `python -m tests.stored.make`.

NEVER make the file of a released format again. It stands for the journals that users have. If a test fails on it,
the change would make them pay again or lose their runs: undo the change, or add a format with a migration.
"""

import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import zlib
from contextlib import closing
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from journal.records import Blob
from journal.sqlite import FORMAT_VERSION
from journal.store import WholeRun
from tests.runtime.kit import opened
from tests.support import ROOT

RELEASED = ()
"""The formats that a release has written. Add each here when it is released."""
PRESENT = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
_RECORD = """
import asyncio, os, durable, flows
from tests.runtime.kit import records, until
from journal.records import Heartbeat

async def main():
    async with durable.Runtime("journal.db") as runtime:
        await flows.record(runtime)
        await until(lambda: records(Heartbeat, "interrupted", "journal.db"))
        os._exit(0)

asyncio.run(main())
"""


async def runs_in(path):
    async with opened(path) as store:
        return [
            WholeRun(row, (await store.load(row.id, whole=True)).records, await store.inbox(row.id))
            for row in await store.list_runs()
        ]


def _moved(item, folder):
    """With every path as if the runs had been made in /project."""
    match item:
        case str():
            return item.replace(folder, "/project")
        case Struct():
            return type(item)(*_moved(astuple(item), folder))
        case list() | tuple():
            return type(item)(_moved(each, folder) for each in item)
        case dict():
            return {_moved(key, folder): _moved(each, folder) for key, each in item.items()}
    return item


async def make(target):
    with tempfile.TemporaryDirectory() as temporary:
        folder = os.path.realpath(temporary)
        shutil.copytree(PRESENT, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("journal.db*"))
        env = {**os.environ, "PYTHONPATH": str(ROOT)}
        subprocess.run([sys.executable, "-c", _RECORD], cwd=folder, env=env, check=True)
        runs = [
            run._replace(records=_moved(run.records, folder)) for run in await runs_in(f"{folder}/journal.db")
        ]
        async with opened(clean := Path(folder, "clean.db")) as store:
            await store.put(runs)
        with closing(sqlite3.connect(clean)) as db:
            db.execute("VACUUM")
        data = clean.read_bytes()
    unpacked = [zlib.decompress(each.data) for run in runs for each in run.records if type(each) is Blob]
    for private in folder, str(ROOT), sys.prefix, sys.base_prefix:
        assert not any(f"{private}/".encode() in part for part in (data, *unpacked)), f"it names {private}"
    target.write_bytes(data)


if __name__ == "__main__":
    if FORMAT_VERSION in RELEASED:
        sys.exit(f"Format {FORMAT_VERSION} is released.\n\n{__doc__}")
    asyncio.run(make(PRESENT / "journal.db"))
    print(
        f"Made {PRESENT.name}/journal.db. Never do this once format {FORMAT_VERSION} is released: list it in RELEASED."
    )
