"""One process's go at a run under test. Whenever all is idle, the script speaks or the clock jumps."""

from __future__ import annotations

import asyncio
import math
from collections import Counter
from dataclasses import replace
from typing import Any

from durable.replay.calls import MODELS, UNLISTED
from durable.replay.describe import describe, describe_call
from durable.replay.history import History
from durable.runtime.driver import Driver
from durable.runtime.request import Request
from durable.runtime.runtime import Runtime
from durable.runtime.tries import WATCHERS, Try
from durable.testing.clock import JumpingClock
from durable.testing.mocks import Mocks
from durable.testing.script import Script

_QUIET_TURNS = 10
"""Enough turns of the loop for any chain of the runtime's own callbacks to show itself."""


class Stage(Runtime):
    has_queues = False

    def __init__(
        self,
        journal: str,
        clock: JumpingClock,
        mocks: Mocks,
        script: Script,
        resources: Any,
        model: str | None,
    ) -> None:
        super().__init__(journal, clock=clock)
        self.ran: Counter[str] = Counter()
        """The bodies that began."""
        self._jumping = clock
        self._mocks = mocks
        self._script = script
        self._fake_resources = resources
        self._real_model = model
        self._busy: set[asyncio.Task[Any]] = set()
        self._calm = asyncio.Event()
        self._tries = 0
        self._past_lifespan: set[str] = set()
        """The runs that have had a try. Before an attempt is accepted, that is the check of a `fresh` call."""

    async def driver(self, request: Request, id: str, history: History, *, owns: bool = True) -> Driver:
        if self._fake_resources is not None:
            request.workflow = replace(request.workflow, lifespan=None)
        self._past_lifespan.discard(id)
        others = tuple(watcher for watcher in WATCHERS.get() if watcher != self._watch)
        token = WATCHERS.set((*others, self._watch))
        try:
            return await super().driver(request, id, history, owns=owns)
        finally:
            WATCHERS.reset(token)

    def _watch(self, running: Try) -> None:
        call = running.call
        if running.around.shared is not self.shared:
            return  # an activity has a Runtime of its own
        self._busy.add(running.task)
        self._tries += 1
        self._past_lifespan.add(running.run_id)
        running.task.add_done_callback(self._at_rest)
        if call.action.kind in ("activity", *MODELS) and call.action.effect != "fresh":
            self.ran[describe_call(call)] += 1
        if self._fake_resources is not None:
            running.around.resources[call.lifespan] = self._fake_resources
        running.stand_in = self._mocks.stand_in(running, self._real_model, self._rest)

    def _at_rest(self, task: asyncio.Task[Any]) -> None:
        self._busy.discard(task)
        if not self._busy:
            self._calm.set()

    async def _rest(self, seconds: float) -> None:
        """A mock that takes time does not hold the clock."""
        if not seconds:
            return
        task, over = asyncio.current_task(), asyncio.Event()
        assert task
        nap = self._jumping.nap(seconds, over.set)
        self._at_rest(task)
        try:
            await over.wait()
        finally:
            nap.cancel()
            self._busy.add(task)

    async def play(self, request: Request) -> Any:
        assert request.id

        async def run() -> Any:
            _, value, error = await self.conclude(request)
            await self._until_children_end()
            if error:
                raise error
            return value

        director = asyncio.create_task(self._direct(request.id))
        running = asyncio.create_task(run())
        try:
            await asyncio.wait([running, director], return_when=asyncio.FIRST_COMPLETED)
            if not running.done():
                director.result()
            return running.result()
        finally:
            running.cancel()
            director.cancel()
            await asyncio.gather(running, director, return_exceptions=True)

    async def _until_children_end(self) -> None:
        while self.started:
            await asyncio.wait(list(self.started.values()))

    async def _direct(self, root: str) -> None:
        unsent = self._script.in_order()
        while True:
            await self._until_idle()
            state = self._state()
            histories = self._live()
            due = await self._script.play(self.connection, root, histories, unsent)
            if due is None or state is None or state != self._state():
                continue
            if (
                root not in self.drivers
            ):  # it has ended, and as with `durable.run` its children are left waiting
                await self.settle()
            elif (due := min(due, self._jumping.next_due)) == math.inf:
                if len(histories) == len(self.drivers):
                    raise AssertionError(_stuck(histories))
            else:
                self._jumping.jump_to(due)

    def _state(self) -> object:
        """None if something is plainly under way."""
        drivers = self.drivers
        if self._busy or not drivers or drivers.keys() != self.connection.mailroom.boxes.keys():
            return None
        live = self._live()
        if drivers.keys() - live.keys() - self._past_lifespan or any(each.ending for each in live.values()):
            return None
        return self._tries, [
            (id, id in live, each.history.base, len(each.history.records)) for id, each in drivers.items()
        ]

    def _live(self) -> dict[str, History]:
        return {id: driver.history for id, driver in self.drivers.items() if driver.is_accepted}

    async def _until_idle(self) -> None:
        connection = self.connection
        while True:
            if self._busy:
                self._calm.clear()
                await self._calm.wait()
            if (state := self._state()) is None:
                await asyncio.sleep(0.001)
                continue
            await _quiet()
            await connection.commits.drain()
            unread = [
                await connection.store.letters(id, history.mail.read) for id, history in self._live().items()
            ]
            await _quiet()
            if state == self._state() and not any(unread):
                return


async def _quiet() -> None:
    for _ in range(_QUIET_TURNS):
        await asyncio.sleep(0)


def _stuck(histories: dict[str, History]) -> str:
    waits = [
        f"\n  {entry.site.kind}: {describe(history, entry)}"
        for history in histories.values()
        for entry in history.counting()
        if entry.end is None and entry.site.kind not in UNLISTED
    ]
    return (
        f"the run would wait for ever, for:{''.join(waits[:20])}\n"
        "Script it beforehand, with answer(), approve(), reject() or send()."
    )
