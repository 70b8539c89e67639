"""`return restart(...)`: the run goes on under its id with new arguments, and replays from there."""

from __future__ import annotations

from msgspec.structs import replace

from durable.api.arguments import Arguments
from durable.replay.controls import Controls
from durable.replay.history import History
from durable.runtime.origin import created_of, origin_of
from durable.runtime.request import Request, arguments_in, digest_of
from journal.records import Carried, Launch


def restarted(request: Request, arguments: Arguments) -> Request:
    controls = Controls(strict=request.controls.strict)
    return replace(request, arguments=arguments.encoded, values=arguments.values, controls=controls)


def carry_over(old: History, new: History, launch: Launch) -> None:
    """Begin the new stretch of records with what must outlast the old."""
    before = old.launch and old.launch.carried
    launch.carried = Carried(
        before.restarts + 1 if before else 1,
        new.base,
        created_of(old),
        before.first_arguments if before else digest_of(arguments_in(old)),
        old.usage,
        old.agents,
        old.mail.read,
        origin.source if (origin := origin_of(old)) else "",
    )
    new.add(launch)
    for message in old.mail.messages():
        new.add(message)
