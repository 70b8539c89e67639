import asyncio
import sys
import time

import click

from durable.api.workflow import Definition
from durable.cli.acting import outlook, process_of
from durable.cli.attempt import attempt, prepare_process
from durable.cli.errors import FAILED
from durable.cli.loading import load
from durable.cli.options import JournalPlace, journal_option, name_option, reason_option
from durable.cli.reading import on_run, read_run
from durable.cli.resuming import go_to, place_options
from durable.cli.streams import say
from durable.cli.terms import Terms
from durable.cli.text import command_line, styled
from durable.replay.errors import UsageError
from durable.runtime import acts
from durable.runtime.connection import Connection
from durable.runtime.mailroom import POLL_INTERVAL
from durable.runtime.request import Request
from durable.runtime.view import RunView, view_of
from journal import RunBusy

_FOR_ITS_OWNER = 3.0
_FOR_A_RING = 0.3


@click.command("cancel")
@click.argument("id")
@click.option("--force", is_flag=True, help="End it now, without its clean-up. This needs no code.")
@reason_option
@name_option
@place_options
@journal_option
def command(
    id: str,
    force: bool,
    reason: str,
    by: str | None,
    workflow: str | None,
    directory: str | None,
    journal: JournalPlace,
) -> None:
    """Cancel a run and its children. The workflow gets a CancelledError, and its clean-up calls run.

    If no process has the run and no worker takes it, this command loads its workflow and runs the clean-up.
    """
    signals = prepare_process()

    async def cancel(connection: Connection) -> RunView:
        await acts.cancel(connection, id, reason, by, force=force)
        return await _left_to_others(connection, id)

    def code_of(run: RunView) -> Definition:
        return load(go_to(id, run.launch, journal, workflow, directory))[0]

    named = None
    if not force and (workflow, directory) != (None, None):  # a mistyped option must cancel nothing
        named = code_of(read_run(journal, id))
    run = on_run(journal, id, cancel)
    if run.history.is_finished:
        say(outlook(run, journal.flag))
        sys.exit(0 if run.status == "cancelled" else FAILED)
    if run.is_held:
        say(f"Run {styled(id)} is being cancelled in {process_of(run)}.")
        return
    try:
        request = Request.resuming(named or code_of(run), id, run.history)
        request.adopts = workflow is not None
        attempt(request, Terms(journal), signals, goal="cancelled")
    except RunBusy:
        say(f"Run {styled(id)} is being cancelled in another process.")
    except UsageError as error:
        who = "that script" if run.launch.script else "a worker with the code"
        error.add_note(f"The cancellation is recorded, and {who} will run the clean-up.")
        error.add_note(f"To go without it: {command_line('cancel', id, journal.flag, '--force')}")
        raise


async def _left_to_others(connection: Connection, id: str) -> RunView:
    """The run, once its owner or a worker has had time to end it."""
    began = time.monotonic()
    while True:
        run = await view_of(connection, id)
        for_a_worker = _FOR_A_RING + POLL_INTERVAL * bool(run.launch.queue)
        patience = _FOR_ITS_OWNER if run.is_held else for_a_worker
        if run.history.is_finished or time.monotonic() - began > patience:
            return run
        await asyncio.sleep(0.05)
