"""Watching a run that another process owns."""

from __future__ import annotations

import asyncio
import time

from durable.api.output import render
from durable.cli.display import display_for
from durable.cli.streams import reserve_stdout, say
from durable.cli.waits import lines_for, open_waits
from durable.replay.history import History
from durable.runtime.connection import Connection
from durable.runtime.notes import Notes
from durable.runtime.view import RunView, view_of
from journal.records import Log

_INTERVAL = 0.2


async def watch(connection: Connection, id: str, journal: str | None) -> RunView:
    """Until it has ended, or only a person can make it go on."""
    run = RunView(id, await connection.history(id))
    run.is_live = await connection.is_held(id, run.history)
    if _goes_on(run):
        reserve_stdout()
        await _show(connection, run, journal)
    return await view_of(connection, id)


def _goes_on(run: RunView) -> bool:
    is_for_workers = run.status == "interrupted" and bool(run.launch.queue)
    return is_for_workers or run.status in ("queued", "running", "waiting")


async def _show(connection: Connection, run: RunView, journal: str | None) -> None:
    notes = Notes(run.history, connection.clock, _say)
    told: set[int] = set()
    rest = _INTERVAL
    with display_for(run, notes, plain=False) as display:
        while _goes_on(run):
            if waits := [wait for wait in open_waits(run) if wait.id not in told]:
                told.update(wait.id for wait in waits)
                say(*lines_for(run, waits, journal))
            await asyncio.sleep(rest)
            began = time.monotonic()
            # Asked first, or a run that ends in between would pass for interrupted.
            owner = run.history.attempts[-1].start.owner
            is_gone = bool(owner) and not await connection.store.is_alive(owner)
            base, records, _ = await connection.store.load(run.id)
            if not records:  # it has been removed
                return
            if base != run.history.base:
                run.follow(History(base=base))
                display.start_over()
                told.clear()
            for record in records[len(run.history.records) :]:
                run.history.add(record)
                if type(record) is Log and record.level != "debug":
                    notes.show(record)
            run.is_live = not is_gone or run.history.attempts[-1].start.owner != owner
            rest = max(_INTERVAL, 5 * (time.monotonic() - began))


def _say(line: Log) -> None:
    say(render(line.at, line.level, line.event, line.fields))
