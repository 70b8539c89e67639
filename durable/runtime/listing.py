"""The list of runs, with each one's status as it is now."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from durable.runtime.connection import Connection
from durable.runtime.view import view_of
from journal import JournalDamaged, RunRow

Status = Literal[
    "queued",
    "running",
    "waiting",
    "paused",
    "blocked",
    "interrupted",
    "success",
    "failed",
    "cancelled",
    "moved",
]

_MAY_BE_HELD = "running", "waiting", "queued"
_LARGEST_PAGE = 5000


def is_named(workflow: str, name: str) -> bool:
    """In full, or by its function alone."""
    return name in (workflow, workflow.rpartition(":")[2])


async def list_runs(
    connection: Connection,
    workflow: str | None = None,
    limit: int | None = None,
    statuses: Sequence[str] = (),
    *,
    search: str | None = None,
    before: tuple[float, str] | None = None,
) -> list[RunRow]:
    """The store knows neither a function's name nor whose owner has died, so it is read in pages until enough fit."""
    function = workflow if workflow and ":" not in workflow else None
    stored = [*statuses, *_MAY_BE_HELD] if "interrupted" in statuses else statuses
    found, size = list[RunRow](), limit
    while True:
        rows = await connection.store.list_runs(
            workflow=None if function else workflow,
            statuses=stored or None,
            search=search or function,
            before=before,
            limit=size,
        )
        for row in rows:
            if function and not is_named(row.workflow, function):
                continue
            if (row := await _as_it_is(connection, row)).status in (statuses or [row.status]):
                found.append(row)
                if len(found) == limit:
                    return found
        if not size or len(rows) < size:
            return found
        before, size = (rows[-1].updated, rows[-1].id), min(size * 4, _LARGEST_PAGE)


async def _as_it_is(connection: Connection, row: RunRow) -> RunRow:
    """A crash leaves a row that says `running`, and a little behind, so such a run's records are read."""
    if not row.owner or await connection.store.is_alive(row.owner):
        return row
    try:
        run = await view_of(connection, row.id)
    except JournalDamaged:  # `show` says how; the other runs must still be listed
        return row._replace(status="interrupted")
    usage = run.history.usage
    return row._replace(status=run.status, calls=run.history.steps, tokens=usage.tokens, usd=usage.usd or 0.0)
