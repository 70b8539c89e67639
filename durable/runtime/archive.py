"""Exporting and importing runs, whole."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from typing import BinaryIO

from durable.replay.errors import UsageError
from durable.runtime import archive_lines
from durable.runtime.archive_families import with_descendants
from durable.runtime.connection import Connection
from journal import RunBusy, RunRow
from journal.records import Launch
from journal.store import Loaded, WholeRun

_TRIES = 5
_NAMED = 5
_RUNS_AT_ONCE = 50
_CALLS_AT_ONCE = 500


async def export_runs(connection: Connection, ids: Iterable[str] | None, file: BinaryIO) -> list[str]:
    """Write these runs with their descendants, or all runs. Gives the ids of what was written."""
    if ids is None:
        rows = await connection.store.list_runs()
        known = {row.id for row in rows}
        heads = [row for row in reversed(rows) if row.root not in known]
    else:
        heads = [await connection.row(id) for id in ids]
    written: dict[str, None] = {}
    file.write(archive_lines.opening())
    for batch in _batches(heads):
        snapshots = await asyncio.gather(
            *(_snapshot(connection, head) for head in batch), return_exceptions=True
        )
        for snapshot in snapshots:
            if isinstance(snapshot, BaseException):
                raise snapshot
            for run in snapshot:
                if run.row.id not in written:
                    written[run.row.id] = None
                    file.writelines(archive_lines.lines_of(run))
    file.write(archive_lines.closing(len(written)))
    return list(written)


def _batches(rows: list[RunRow]) -> Iterator[list[RunRow]]:
    """Small runs are read together, since most of their cost is the wait for the store."""
    batch: list[RunRow] = []
    for row in rows:
        batch.append(row)
        if len(batch) == _RUNS_AT_ONCE or sum(each.calls for each in batch) >= _CALLS_AT_ONCE:
            yield batch
            batch = []
    yield batch


async def _snapshot(connection: Connection, head: RunRow) -> list[WholeRun]:
    """A child that ended between two reads would leave its parent's copy waiting for ever."""
    rows = await with_descendants(connection, head)
    for _ in range(_TRIES):
        runs = [run async for run in _whole(connection, rows)]
        before, rows = rows, await with_descendants(connection, head)
        if {(row.id, row.status) for row in rows} == {(row.id, row.status) for row in before}:
            return runs
    raise RunBusy(f"the children of run {head.id!r} start and end too fast to be exported. Pause it first.")


async def _whole(connection: Connection, rows: list[RunRow]) -> AsyncIterator[WholeRun]:
    store = connection.store
    for row in rows:
        if records := (await store.load(row.id, whole=True)).records:
            yield WholeRun(row, records, await store.inbox(row.id))


def read(path: str | os.PathLike[str]) -> list[WholeRun]:
    """The runs in an export, checked. Raises UsageError."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return archive_lines.parse(file, os.fspath(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def records_in(path: str | os.PathLike[str], id: str | None = None) -> tuple[str, Loaded]:
    """One run's id, and the run as a store would load it. With no id, the one that is no other's child."""
    runs = {run.row.id: run for run in read(path)}
    if id is None:
        heads = [name for name, run in runs.items() if _parent(run) not in runs]
        if len(heads) != 1:
            raise UsageError(f"{path} holds {len(heads):,} runs. Name one by its id: {_some(heads)}")
        [id] = heads
    if id not in runs:
        raise UsageError(f"there is no run {id!r} in {path}. It has {_some(list(runs))}")
    row, records, inbox = runs[id]
    unread = [letter for letter, _ in inbox if letter.number > row.letters_read]
    return id, Loaded(row.base, records[row.base :], unread)


def _parent(run: WholeRun) -> str:
    launches = (record for record in reversed(run.records) if isinstance(record, Launch))
    return next(launches).parent


async def import_runs(connection: Connection, runs: Sequence[WholeRun]) -> None:
    """Add all of them or, if an id is taken, none."""
    if taken := [run.row.id for run in runs if await connection.store.row(run.row.id)]:
        raise UsageError(
            f"this journal has {_some(taken)} already, so nothing was imported. "
            "Import into another --journal, or make room with `durable rm`."
        )
    await connection.store.put(runs)


def _some(ids: list[str]) -> str:
    more = f" and {len(ids) - _NAMED:,} more" if len(ids) > _NAMED else ""
    return (", ".join(map(repr, ids[:_NAMED])) or "none") + more
