import asyncio
from typing import Any

import click
from msgspec.structs import replace

from durable.cli.acting import outlook
from durable.cli.attempt import request_for
from durable.cli.loading import Target
from durable.cli.options import JournalPlace
from durable.cli.streams import put_text, reserve_stdout, say
from durable.cli.terms import Terms, launch_options
from durable.cli.text import styled
from durable.replay.controls import Controls
from durable.runtime.request import Request
from durable.runtime.runtime import Runtime
from durable.runtime.view import view_of
from journal.store import DEFAULT_QUEUE


@click.command("start")
@click.argument("target", metavar="FILE[:NAME]")
@click.option("--id", metavar="ID", help="The run's id. A known one starts nothing. Default: a new one.")
@click.option("--queue", default=DEFAULT_QUEUE, metavar="NAME", help="The run's queue. Default: default.")
@click.option("--priority", default=0, metavar="N", help="Higher goes first in its queue. Default: 0.")
@launch_options
def command(target: str, id: str | None, queue: str, priority: int, **options: Any) -> None:
    """Queue a run for the workers, and print its id."""
    terms = Terms(**options)
    reserve_stdout()
    request = request_for(Target.parse(target), terms.given(), terms, id)
    request = replace(
        request, controls=Controls(strict=True), limits=terms.limits(None), queue=queue, priority=priority
    )
    asyncio.run(_start(request, terms.journal))


async def _start(request: Request, journal: JournalPlace) -> None:
    async with Runtime(journal.location) as runtime:
        is_known = request.id and await runtime.connection.store.row(request.id)
        id = await runtime.enqueue(request)
        put_text(id)
        if is_known:
            say(f"There is a run {styled(id)} already, so nothing new was started.")
        say(outlook(await view_of(runtime.connection, id), journal.flag))
