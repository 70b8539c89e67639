"""Holding a run against every other attempt."""

from __future__ import annotations

from durable.replay.history import History
from durable.runtime.connection import Connection
from durable.runtime.mailroom import Mailbox
from durable.runtime.request import Request
from journal import RunBusy


class Claim:
    """`async with` gives the run's history. It raises RunBusy, or UsageError if the request does not fit."""

    def __init__(self, connection: Connection, request: Request | None, id: str) -> None:
        self._connection = connection
        self._request = request
        self._id = id

    async def __aenter__(self) -> History:
        connection, request, id = self._connection, self._request, self._id
        if id in connection.mailroom.boxes:
            raise RunBusy(f"run {id!r} is already running in this process")
        connection.mailroom.boxes[id] = Mailbox()
        try:
            history = History() if request and not request.id else await connection.load(id)
            if request:
                request.check(id, history)
            if await connection.is_running_elsewhere(history):
                process = history.attempts[-1].start.owner.partition("-")[0]
                raise RunBusy(f"run {id!r} is already running, in process {process}")
        except BaseException:
            await self.__aexit__()
            raise
        return history

    async def __aexit__(self, *exc_info: object) -> None:
        mailroom = self._connection.mailroom
        mailroom.boxes.pop(self._id).receiver = None
        mailroom.wake_workers()
