"""What the routes work with, and how they ask for it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import unquote

from fastapi import Depends, Query, Request
from fastapi.security import HTTPBearer
from pydantic import AfterValidator, BaseModel, ConfigDict

from durable.nodes.registry import Registry
from durable.runtime.connection import Connection
from durable.runtime.view import RunView
from durable.web.inbox import Inbox
from durable.web.lanes import Lanes
from durable.web.launcher import Launcher
from durable.web.offers import Offers
from durable.web.replies import Refused
from durable.web.savings import Savings
from durable.web.slots import Slots
from durable.web.tokens import Access, Token
from durable.web.views import Views
from journal.records import Launch


@dataclass
class Settings:
    journal: str
    tokens: Sequence[Token]
    offers: Offers
    types: Registry
    nodes: Sequence[str]
    """The modules that `types` has from `--nodes`."""
    hosts: Sequence[str]
    queue: str | None
    processes: int


class Standing(NamedTuple):
    """What an action needs to know of a run."""

    id: str
    launch: Launch
    status: str
    is_held: bool

    @classmethod
    def of(cls, run: RunView) -> Self:
        return cls(run.id, run.launch, run.status, run.is_held)


class Console:
    def __init__(self, settings: Settings, connection: Connection) -> None:
        self.settings = settings
        self.connection = connection
        self.offers = settings.offers
        self.lanes = Lanes(settings.journal)
        self.views = Views(connection, self.lanes)
        self.inbox = Inbox(self.lanes)
        self.savings = Savings(self.lanes)
        self.checking = asyncio.Lock()  # checking a graph changes sys.path for a while
        self.saving = asyncio.Lock()  # or two saves of one version could both find it unchanged
        slots = Slots(settings.processes)
        self.launcher = Launcher(connection, settings.journal, settings.nodes, settings.queue, slots)

    async def close(self) -> None:
        await asyncio.gather(self.launcher.close(), self.lanes.close())

    async def take_up(self, id: str) -> str:
        """After word was left for a run. Gives what keeps it from going on, if anything does."""
        run = await self.views.read(id, Standing.of)
        if run.is_held or run.launch.queue or run.status not in ("waiting", "interrupted", "queued"):
            return ""
        if not self.offers.behind(run.launch):
            return "No process has this run. It goes on when a worker takes it, or with `durable resume`."
        try:
            await self.launcher.resume(id, "--strict")
        except Refused as refused:
            return f"It is recorded, but the run could not be resumed: {refused}"
        return ""


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


_BEARER = HTTPBearer(auto_error=False)  # for the OpenAPI description: the gate has done the checking


def needs(access: Access) -> Any:
    async def holder(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Token:
        token: Token = request.state.token
        if access not in token.allows:
            raise Refused(403, f"this needs {access} access, and the token has {token.access} access")
        return token

    return Depends(holder)


async def _console(request: Request) -> Console:
    console: Console = request.app.state.console
    return console


Here = Annotated[Console, Depends(_console)]
Segment = Annotated[str, AfterValidator(unquote)]
Offset = Annotated[int, Query(ge=0)]
Limit = Annotated[int, Query(ge=1, le=1000)]


async def _run(id: Segment, console: Here) -> Standing:
    return await console.views.read(id, Standing.of)


Run = Annotated[Standing, Depends(_run)]
