"""Serving the application on a port."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn

from durable.replay.errors import UsageError
from durable.web.app import open_app
from durable.web.console import Settings


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise UsageError(
            f"cannot listen on {host} port {port}: {reason}. Try another --port or --host."
        ) from None
    # Connections inherit it. Without it, a response's body waits some 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(settings: Settings, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Until SIGINT or SIGTERM."""

    async def serving() -> None:
        async with open_app(settings) as app:
            # No access log: a webhook's URL may hold its token.
            config = uvicorn.Config(
                app,
                lifespan="off",
                ws="none",
                log_level="warning",
                access_log=False,
                timeout_graceful_shutdown=2,
            )
            server = uvicorn.Server(config)
            # uvicorn raises the signal again when it has stopped, which would cut our own clean-up short.
            for number in signal.SIGINT, signal.SIGTERM:
                signal.signal(number, lambda *_: setattr(server, "should_exit", True))
            on_ready()
            await server.serve([listener])

    # A request takes the interpreter's lock many times, and waits this long each time that a busy lane has it.
    sys.setswitchinterval(0.0005)
    asyncio.run(serving())
