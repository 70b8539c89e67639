"""Attempts run as `durable` commands. Each loads the code as it is now, and none can stall the server."""

from __future__ import annotations

import asyncio
import json
import os
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from tempfile import TemporaryFile
from typing import IO, Any

from durable.runtime.connection import Connection
from durable.web.offers import Offer
from durable.web.pacing import pause_since
from durable.web.replies import Refused
from durable.web.slots import Slots
from durable.web.tokens import VARIABLE

_TO_STOP = 10.0
_SAID = 8000


class Launcher:
    def __init__(
        self, connection: Connection, journal: str, nodes: Sequence[str], queue: str | None, slots: Slots
    ) -> None:
        self._store = connection.store
        self._nodes = [f"--nodes={module}" for module in nodes]
        self._queue = queue
        # Not an option, since a URL may hold a password and a command line is public.
        self._env = {name: value for name, value in os.environ.items() if name != VARIABLE}
        self._env["DURABLE_JOURNAL"] = journal
        self._slots = slots
        self._processes: dict[asyncio.subprocess.Process, asyncio.Task[None]] = {}
        self._launching: dict[str, asyncio.Event] = {}

    async def start(self, offer: Offer, id: str, input: dict[str, Any]) -> bool:
        """False if there is such a run already."""
        while other := self._launching.get(id):
            await other.wait()
        verb = ["run"] if self._queue is None else ["start", f"--queue={self._queue}"]
        words = [*verb, f"--id={id}", "--input=-", *self._nodes, "--", offer.target]
        return await self._launch(id, words, json.dumps(input).encode(), only_if_new=True)

    async def resume(self, id: str, *options: str) -> None:
        if id in self._launching:
            raise Refused(409, f"run {id!r} is being resumed already")
        await self._launch(id, ["resume", *options, "--", id])

    async def _launch(self, id: str, words: list[str], stdin: bytes = b"", only_if_new: bool = False) -> bool:
        done = self._launching[id] = asyncio.Event()
        try:
            if only_if_new and await self._store.row(id):
                return False
            await self._run_until_begun(id, words, stdin)
            return True
        finally:
            del self._launching[id]
            done.set()

    async def _run_until_begun(self, id: str, words: list[str], stdin: bytes) -> None:
        """The process goes on afterwards. If it ends before, what it said is the error."""
        await self._slots.take()
        with ExitStack() as files:
            try:
                before, began = await self._store.row(id), time.monotonic()
                said = files.enter_context(TemporaryFile("a+b"))
                process = await self._spawn(words, stdin, said)
            except BaseException as error:
                self._slots.give_back()
                if isinstance(error, OSError):
                    raise Refused(503, f"no process could be started: {error.strerror}") from None
                raise
            self._processes[process] = asyncio.create_task(self._reap(process))
            while True:
                code = process.returncode
                if await self._store.row(id) != before or code == 0:
                    return
                if code is not None:
                    said.seek(max(said.seek(0, os.SEEK_END) - _SAID, 0))
                    message = said.read().decode(errors="replace").strip().removeprefix("Error: ")
                    raise Refused(400, message or f"its process ended with code {code}")
                await pause_since(began)

    async def _spawn(self, words: list[str], stdin: bytes, said: IO[bytes]) -> asyncio.subprocess.Process:
        with TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            return await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "durable", *words),
                stdin=given,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=said,
                env=self._env,
                start_new_session=True,
            )

    async def _reap(self, process: asyncio.subprocess.Process) -> None:
        await process.wait()
        del self._processes[process]
        self._slots.give_back()

    async def close(self) -> None:
        """Their runs are left interrupted, and can be resumed."""
        await asyncio.gather(*map(_stop, self._processes))


async def _stop(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _TO_STOP)
        except TimeoutError:
            process.kill()
            await process.wait()
