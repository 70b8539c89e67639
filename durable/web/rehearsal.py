"""The requests of a first visit, made once before the link is printed.

The first use of each route imports modules, builds validators and opens a lane, which takes five times as long as the
answer does.
"""

import asyncio

from starlette.types import ASGIApp, Message

from durable.web.tokens import Token


async def rehearse(app: ASGIApp, token: Token, paths: list[str]) -> None:
    async def receive() -> Message:
        return await asyncio.Future[Message]()  # no body, and no one who could hang up

    async def discard(_: Message) -> None:
        pass

    request = {"type": "http", "method": "GET", "query_string": b"", "headers": []}
    visits = (app(request | {"path": path, "state": {"token": token}}, receive, discard) for path in paths)
    await asyncio.gather(*visits, return_exceptions=True)  # whoever asks in earnest is told what is wrong
