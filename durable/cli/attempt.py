"""What `run` and `resume` share: from a target to a request, and from a request to an exit code."""

from __future__ import annotations

import asyncio
import sys
import time
import traceback
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import asdict
from typing import NoReturn

from durable.api.tracebacks import strip
from durable.cli.arguments import checked
from durable.cli.display import display_for
from durable.cli.errors import FAILED, INTERRUPTED, PAUSED, SUCCESS
from durable.cli.loading import Target, left_to_start_up, load
from durable.cli.lookout import Lookout
from durable.cli.prompts import Declined, confirm_discarding, offer_last_run
from durable.cli.report import family_lines, plan_lines, summary_lines
from durable.cli.signals import Signals
from durable.cli.stopping import Stopper
from durable.cli.streams import can_ask, put_json, put_lines, put_text, reserve_stdout, say
from durable.cli.terms import Terms
from durable.cli.text import command_line, duration, styled, verdict
from durable.replay.attempt import Attempt
from durable.replay.errors import RunPaused, UsageError
from durable.replay.history import History
from durable.runtime.documents import outcome_document, plan_document, summary_document
from durable.runtime.driver import Driver
from durable.runtime.family_summary import summarize_family
from durable.runtime.request import Request
from durable.runtime.runtime import Runtime
from durable.runtime.scripts import refuse_without_start_up
from durable.runtime.summary import summarize
from durable.runtime.view import RunView
from journal import JournalError, RunBusy
from journal.codec import ShapeError


def prepare_process() -> Signals:
    reserve_stdout()
    return Signals()


def request_for(
    target: Target, given: Mapping[str, object], terms: Terms, id: str | None, known: Mapping[str, bytes] = {}
) -> Request:
    """Imports the user's code. `known` are the arguments that the run remembers."""
    controls = terms.controls()
    workflow, target = load(target)
    signature = workflow.signature
    if gone := [name for name in known if name not in signature.parameters]:
        raise UsageError(
            f"{signature.name}() no longer takes the run's argument {gone[0]!r}. Give all its arguments anew, "
            f"with `durable run FILE name=value ... --id {id}`."
        )
    values = checked(signature, given, known)
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD and name in known and name in values:
            with suppress(ShapeError):  # then they are all given anew
                values[name] = signature.decode(name, known[name]) | values[name]
    encoded = {**known, **{name: signature.encode(name, value) for name, value in values.items()}}
    arguments = {name: encoded[name] for name in signature.names if name in encoded}
    request = Request(workflow, arguments, id, controls, terms.model, values=values, target=str(target))
    request.wait, request.deadline = not terms.no_wait, terms.deadline
    request.decode_arguments()
    return request


def attempt(
    request: Request,
    terms: Terms,
    signals: Signals,
    *,
    goal: str = "success",
    confirms: bool = True,
    fork_at: int | None = None,
    is_run_command: bool = False,
) -> NoReturn:
    """`goal` is the status that exits with 0. Without `confirms`, finished calls are discarded unasked.

    With `fork_at`, a dry run shows what a fork at that call would do.
    """
    if terms.dry_run:
        sys.exit(asyncio.run(_dry_run(request, terms, fork_at)))
    stopper = Stopper(signals)
    try:
        code = asyncio.run(_attempt(request, terms, stopper, goal, confirms, is_run_command))
    finally:
        stopper.finish()
    sys.exit(code)


async def _dry_run(request: Request, terms: Terms, fork_at: int | None) -> int:
    from durable.runtime.plan import plan_request

    plan = await plan_request(request, terms.journal.location, terms.limits, fork_at)
    put_json(plan_document(plan)) if terms.as_json else put_lines(plan_lines(plan))
    return SUCCESS


async def _attempt(
    request: Request, terms: Terms, stopper: Stopper, goal: str, confirms: bool, is_run_command: bool
) -> int:
    asks = can_ask() and not terms.yes
    async with Runtime(terms.journal.location) as runtime:
        if request.id is None and asks:
            request.id = await offer_last_run(runtime, request)
        id = request.id or request.new_id()
        async with runtime.claim(request, id) as history:
            if is_run_command:
                refuse_without_start_up(id, history.launch)
            request.limits = terms.limits(history.launch)
            verb = "Resuming" if any(span.start.owner for span in history.attempts) else "Starting"
            say(
                styled(f"{'Cancelling' if goal == 'cancelled' else verb} run {id} of {request.workflow.name}")
            )
            driver = await runtime.driver(request, id, history)
            return await _drive(runtime, driver, terms, stopper, goal, asks and confirms)


async def _drive(
    runtime: Runtime, driver: Driver, terms: Terms, stopper: Stopper, goal: str, confirms: bool
) -> int:
    run, began = RunView(driver.id, driver.history, is_live=True), time.monotonic()
    resume = command_line("resume", driver.id, terms.journal.flag)
    asks = can_ask() and not terms.yes  # before the live tree takes stderr
    display = display_for(run, driver.notes, terms.plain)

    async def confirm(attempt: Attempt) -> None:
        if confirms and not stopper.is_stopping:
            with display.suspended(), stopper.at_once():
                await confirm_discarding(run, attempt, terms.journal.flag)

    def follow(history: History) -> None:
        run.follow(history)
        display.start_over()

    async def drive() -> None:
        lookout = Lookout(runtime, display, terms.journal.flag, stopper, asks=asks)
        async with nullcontext() if terms.no_wait else lookout:
            await runtime.drive(driver)
        if not stopper.is_stopping:
            await runtime.settle()

    driver.confirm, driver.on_restart = confirm, follow
    try:
        with display:
            await stopper.watch(driver, asyncio.create_task(drive()), display, resume)
    except Declined:
        say("Nothing was changed.")
        return PAUSED
    except JournalError as error:
        if driver.is_accepted:
            error.add_note(f"Resume with: {resume}")
        raise
    except (RunBusy, RunPaused, UsageError):
        raise
    except Exception as error:  # a lifespan's
        say(styled("".join(traceback.format_exception(strip(error)))))
        if not driver.is_accepted:
            say("Nothing was changed.")
            return FAILED
        await _report(runtime, run, terms, began, resume)
        return FAILED
    if not driver.is_accepted:
        say("Stopped before any call began. Nothing was changed.")
        return INTERRUPTED
    await _report(runtime, run, terms, began, resume)
    if run.history.is_finished:
        return SUCCESS if run.status == goal else FAILED
    if goal == "cancelled":
        say(
            f"To cancel it without its clean-up: {command_line('cancel', run.id, terms.journal.flag, '--force')}"
        )
    return INTERRUPTED if stopper.is_stopping else PAUSED


async def _report(runtime: Runtime, run: RunView, terms: Terms, began: float, resume: str) -> None:
    run.is_live = False
    summary, status, end = summarize(run), run.status, run.history.attempts[-1].end
    family = await summarize_family(runtime.connection, run.id, run.history)
    if end and end.failure:
        say(styled(end.failure.traceback or f"{end.failure.type_name}: {end.failure.message}"))
    ending = f"{',' if status == 'waiting' else ':'} {styled(end.reason)}" if end and end.reason else "."
    say(
        *summary_lines(summary),
        *(family_lines(family, terms.journal.flag) if family else ()),
        f"Run {styled(run.id)} {verdict(status)} after {duration(time.monotonic() - began)}{ending}",
    )
    if status == "waiting":
        from durable.cli.waits import waiting_lines

        if lines := waiting_lines(run, terms.journal.flag):
            say(*lines)
    if end and end.failure and (name := left_to_start_up(end.failure, run.launch.target)):
        say(
            styled(f"Only the script's start-up sets {name}, and `durable` does not run that."),
            "Run the script itself, or set it at the top level of the file and then resume.",
        )
    elif status not in ("success", "cancelled"):
        say(f"Resume with: {resume}")
    if terms.as_json:
        document = outcome_document(run) | {"summary": summary_document(summary)}
        put_json(document | ({"family": asdict(family)} if family else {}))
    elif status == "success":
        put_text(result) if isinstance(result := run.result, str) else put_json(result)
