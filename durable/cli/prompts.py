"""The questions that a person at a terminal is asked."""

from __future__ import annotations

import asyncio
import os
import threading
from concurrent.futures import Future

import click
from msgspec.structs import replace

from durable.cli.report import by_name
from durable.cli.streams import say
from durable.cli.text import command_line, cost, count, moment, one_line, styled
from durable.replay.attempt import Attempt
from durable.replay.calls import BODIES
from durable.replay.controls import Controls
from durable.replay.describe import describe_call
from durable.runtime.request import Request
from durable.runtime.runtime import Runtime
from durable.runtime.summary import total
from durable.runtime.view import RunView, view_of
from journal import JournalDamaged, RunBusy

_LOOKED_AT = 20


class Declined(Exception):
    pass


async def ask(question: str, *, default: bool) -> bool:
    """On a thread that the process need not wait for, since Ctrl-C does not end a read."""
    answer: Future[bool] = Future()
    answer.set_running_or_notify_cancel()

    def prompt() -> None:
        try:
            answer.set_result(click.confirm(question, default, err=True))
        except click.Abort as end_of_input:
            answer.set_exception(end_of_input)

    threading.Thread(target=prompt, daemon=True).start()
    return await asyncio.wrap_future(answer)


async def confirm_discarding(run: RunView, attempt: Attempt, journal: str | None) -> None:
    """Raises Declined. What the person has asked to redo or keep needs no second word."""
    controls, planned = attempt.controls, attempt.planned
    calls = [
        run.call(entry.position)
        for entry in planned.going()
        if entry.succeeded
        and entry.site.kind in BODIES
        and entry.site.effect != "fresh"
        and not (controls.redoes(entry) or controls.keeps(entry))
    ]
    if not calls:
        return
    paid = cost(total(call.usage for call in calls))
    heading = f"Going on discards {count(len(calls), 'finished call')}{f' ({paid})' if paid else ''}"
    first = [one_line(describe_call(call)) for call in planned.wanted if call.action.kind in BODIES][:3]
    say(
        *by_name(heading, calls),
        *([f"First to run: {', '.join(first)}"] if first else []),
        f"To see why: {command_line('resume', run.id, journal, '--dry-run')}",
    )
    try:
        agreed = await ask("Go on?", default=False)
    except click.Abort:
        agreed = False
    if not agreed:
        raise Declined


async def offer_last_run(runtime: Runtime, request: Request) -> str | None:
    """The id of the last run like this one, if it is unfinished or edited and the person wants to go on with it."""
    run = await _last_like(runtime, request)
    if run is None or run.is_held or run.status == "cancelled":
        return None
    if run.status != "success":
        state = "failed" if run.status == "failed" else f"is {run.status}"
    elif await _is_edited(runtime, request, run):
        state = "succeeded, and its code has been edited since"
    else:
        return None
    began = moment(run.created)
    say(styled(f"Run {run.id} of {began} has the same arguments. It {state}."))
    return run.id if await ask("Continue it, and reuse its finished calls?", default=True) else None


async def _last_like(runtime: Runtime, request: Request) -> RunView | None:
    connection = runtime.connection
    for row in await connection.store.list_runs(workflow=request.workflow.name, limit=_LOOKED_AT):
        try:
            run = await view_of(connection, row.id)
        except JournalDamaged:  # it must not stand in the way of a new run
            continue
        if {
            name: run.history.load(stored) for name, stored in run.launch.arguments.items()
        } == request.arguments:
            return run
    return None


async def _is_edited(runtime: Runtime, request: Request, run: RunView) -> bool:
    from durable.runtime.plan import rehearse

    file = request.workflow.file
    if os.path.isfile(file) and os.path.getmtime(file) > run.history.attempts[-1].start.at:
        return True
    try:
        plan = await rehearse(runtime, replace(request, id=run.id, controls=Controls(reads_again=False)))
    except RunBusy:
        return False
    return bool(plan.live or plan.superseded)
