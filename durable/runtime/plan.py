"""What going on with a run would do. Nothing is written, and no activity runs but the `fresh` ones."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from durable.api.workflow import Definition
from durable.replay.controls import Controls
from durable.replay.errors import UsageError
from durable.replay.history import History
from durable.runtime.connection import Location
from durable.runtime.forks import Copies, fork_id
from durable.runtime.request import Request, names_in
from durable.runtime.runtime import Runtime
from durable.runtime.scripts import refuse_without_start_up
from durable.runtime.summary import summarize
from durable.runtime.view import CallView, RunView
from journal.errors import NoJournal, RunBusy
from journal.records import Launch, Limits, Usage

LimitsFor = Callable[[Launch | None], Limits]
"""Makes the limits from those that the run remembers."""


@dataclass
class Plan:
    """Each call has an `id`, `name`, `title`, `arguments` and `reason`."""

    id: str
    reused: list[CallView]
    live: list[CallView]
    """Those that can be foreseen. What follows them depends on their results."""
    superseded: list[CallView]
    saved: Usage
    pause: str | None
    """What would pause or block the run, or a child that it resumes, before any call."""
    error: BaseException | None
    """What the workflow would raise on the recorded results alone."""


async def plan(
    fn: Callable[..., Awaitable[object]],
    /,
    *args: Any,
    id: str,
    journal: Location = None,
    model: str | None = None,
    limits: Limits | None = None,
    strict: bool = False,
    keep: object = (),
    redo: object = (),
    retry_failed: bool = False,
    yes: bool = False,
    results: Mapping[int, object] | None = None,
) -> Plan:
    """What `durable.run` would do with the same arguments."""
    controls = Controls(strict, names_in(keep), names_in(redo), retry_failed, yes, results or {})
    return await plan_request(
        Request.of(fn, args, id=id, controls=controls, model=model, limits=limits), journal
    )


async def plan_request(
    request: Request, journal: Location, limits: LimitsFor | None = None, fork_at: int | None = None
) -> Plan:
    """With `fork_at`, it is the plan of a fork at that call."""
    async with AsyncExitStack() as stack:
        try:
            runtime = await Runtime(journal).open(create=False)
        except NoJournal:  # an empty one stands in for it
            runtime = await Runtime(
                os.path.join(stack.enter_context(TemporaryDirectory()), "journal.db")
            ).open()
        stack.push_async_callback(runtime.close)
        return await rehearse(runtime, request, limits, fork_at, with_children=fork_at is None)


async def why_blocked(runtime: Runtime, workflow: Definition, id: str, history: History) -> str | None:
    """What would block a worker with this code. The run is not claimed, so its owner may be going on with it."""
    try:
        refuse_without_start_up(id, history.launch, workflow)
        request = Request.resuming(workflow, id, history)
    except UsageError as error:
        return str(error)
    driver = await runtime.driver(request, id, history, owns=False)
    driver.notes.show = lambda line: None
    await driver.rehearse()
    obstacle = driver.attempt.obstacle
    return obstacle.reason if obstacle and obstacle.status == "blocked" else None


async def rehearse(
    runtime: Runtime,
    request: Request,
    limits: LimitsFor | None = None,
    fork_at: int | None = None,
    *,
    with_children: bool = False,
) -> Plan:
    id = request.id or request.new_id()
    async with runtime.claim(request, id) as history:
        if limits:
            request.limits = limits(history.launch)
        planned_id = id if fork_at is None else fork_id(id)
        if fork_at is not None:
            copies = Copies(runtime.connection, planned_id)
            history = await copies.make(id, history, planned_id, history.entries[fork_at])
        driver = await runtime.driver(request, planned_id, history, owns=False)
        await driver.rehearse()
    run, attempt, first = RunView(id, history), driver.attempt, history.attempts[-1].position
    planned = attempt.planned
    pause = attempt.obstacle.reason if attempt.obstacle else None
    if with_children and not pause and not request.controls.strict:
        pause = await _pause_among(runtime, driver.children.to_resume(planned.wanted))
    summary = summarize(run, (entry.position for entry in planned.unclaimed))
    # A fresh call that reads something else has run already, as its check.
    ran = [call for call in (*summary.again, *summary.new) if call.started is not None]
    return Plan(
        id,
        [*summary.reused, *summary.given],
        sorted(ran + summary.unfinished, key=lambda call: call.id),
        [call for call in run.calls(superseded=True) if history.entries[call.id].superseded > first],
        summary.saved,
        pause,
        None if planned.goes_live else planned.last_pass.error,
    )


async def _pause_among(runtime: Runtime, children: Iterable[Request]) -> str | None:
    for child in children:
        assert child.id
        if await runtime.connection.store.row(child.id):
            with suppress(RunBusy):  # its owner goes on with it
                if pause := (await rehearse(runtime, child, with_children=True)).pause:
                    return f"its child {child.id!r} would pause: {pause}"
    return None
