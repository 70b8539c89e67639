"""The floor for many runs: the look-up, commits and tasks that each needs, with no replay, keys, codec or guard."""

import asyncio
import sys
import time

import common

from journal import RunRow, open_store
from journal.commit import GroupCommit
from journal.records import AttemptEnd, AttemptStart, End, Launch, Site, Start

OPENING = [
    Launch("with_store:chain", f"{__file__}:chain", sys.path[0], {"size": b"\x03"}),
    AttemptStart(0.0, "owner", True, 0),
    Site("activity", "step", "plain", ("i",), bytes(16), {"step": "0" * 8}, __file__, 1),
]
START, END = Start(-1, bytes(16), -1, 2, (b"\x00",), 0.0), End(3, 0.0, bytes(21))
COMMITS = [[*OPENING, START], [END, START], [END, START], [END, AttemptEnd(0.0, "success", b"\x03")]]
STATUSES = "running", None, None, "success"


async def step(i: int) -> dict[str, object]:
    return common.small(i)


async def main(size: int) -> None:
    store = await open_store(None)
    commits = GroupCommit(store)

    async def run(number: int) -> int:
        id, position = f"run-{number}", 0
        await store.load(id)
        for i, (records, status) in enumerate(zip(COMMITS, STATUSES, strict=True)):
            owner, now = "owner" * (status == "running"), time.time()
            await commits.append(
                id, position, records, status and RunRow(id, "chain", status, owner, now, now, i, 0)
            )
            position += len(records)
            if status != "success":
                await asyncio.create_task(step(i))
        return i

    await common.report(common.many(size, run))
    await store.close()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[2])))
