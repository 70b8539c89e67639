"""The ASGI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from durable.replay.errors import UsageError
from durable.runtime.connection import connect
from durable.web.console import Console, Here, Settings, needs
from durable.web.gate import Gate
from durable.web.page import add_page
from durable.web.rehearsal import rehearse
from durable.web.replies import Json, Refused, refusal
from durable.web.routes import actions, graphs, inbox, runs, starting
from durable.web.tokens import Token
from journal import JournalError, RunBusy, shown

_STATUSES = {UsageError: 400, UnicodeEncodeError: 400, RunBusy: 409, JournalError: 503}


@asynccontextmanager
async def open_app(settings: Settings) -> AsyncIterator[ASGIApp]:
    async with connect(settings.journal) as connection:
        app = _routed()
        first_visit = [*add_page(app), "/api/runs", "/api/inbox", "/api/workflows", "/api/session"]
        console = app.state.console = Console(settings, connection)
        try:
            await rehearse(app, settings.tokens[0], first_visit)
            yield Gate(app, settings.tokens, settings.hosts)
        finally:
            await console.close()


def _routed() -> FastAPI:
    app = FastAPI(
        title="durable",
        version="1",
        description='Every route needs `Authorization: Bearer TOKEN`. An error is `{"error": "..."}`.',
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        default_response_class=Json,
    )
    for module in runs, inbox, actions, starting, graphs:
        app.include_router(module.router, prefix="/api")
    app.get("/api/session", tags=["session"])(session)
    for kind in Refused, HTTPException, RequestValidationError, *_STATUSES:
        app.add_exception_handler(kind, _explain)
    return app


async def session(console: Here, token: Annotated[Token, needs("read")]) -> Json:
    """Whose token this is, and what it allows."""
    return Json({"name": token.name, "allows": token.allows, "journal": shown(console.settings.journal)})


async def _explain(_: Request, error: Exception) -> Json:
    if isinstance(error, Refused):
        return refusal(error.status, str(error))
    if isinstance(error, HTTPException):
        return refusal(error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:10])
        hint = ". Send Content-Type: application/json." if isinstance(error.body, bytes) else ""
        return refusal(422, "; ".join(problems) + hint)
    return refusal(next(code for kind, code in _STATUSES.items() if isinstance(error, kind)), str(error))
