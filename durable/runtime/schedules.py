"""Each tick of a schedule becomes one queued run, however many workers keep it.

The run's id is made from the tick, so two workers queue the same run. A mark holds the latest tick that has been
dealt with. It is raised after the run is on disk, so a crash loses no tick, and it outlasts the run's removal.
"""

from __future__ import annotations

import asyncio
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from durable.api.output import emit
from durable.api.workflow import Definition
from durable.replay.controls import Controls
from durable.replay.errors import UsageError
from durable.runtime.clock import Alarm
from durable.runtime.request import Request
from journal import JournalError
from journal.codec import UnstorableError

if TYPE_CHECKING:
    from durable.runtime.engine import Engine

_LOOK_AGAIN_AFTER = 1.0
_RETRY_AFTER = 5.0
_CLOCKS_DIFFER_BY = 60.0
_UNDER_WAY = ("queued", "running", "waiting", "interrupted")
"""Not paused or blocked: a run that a person has to see to must not stop the schedule unnoticed."""


async def keep_schedules(engine: Engine, workflows: list[Definition]) -> None:
    """Until it is cancelled. Raises UsageError at once if a schedule's arguments do not fit its workflow."""
    keepers = [_Keeper(engine, workflow) for workflow in workflows if workflow.schedule]
    async with asyncio.TaskGroup() as group:
        for keeper in keepers:
            group.create_task(keeper.keep())
        await asyncio.Future()


class _Keeper:
    def __init__(self, engine: Engine, workflow: Definition) -> None:
        assert workflow.schedule
        self._engine = engine
        self._workflow = workflow
        self._cron = workflow.schedule
        self._store, self._clock = engine.connection.store, engine.connection.clock
        # An edited schedule starts afresh: its past ticks were never due, so they were not missed.
        self._mark = f"schedule:{workflow.name}:{' '.join(self._cron.expression.split())}:{self._cron.tz}"
        self._any_mark = f"schedule:{workflow.name}"
        self._began = self._clock.now()
        self._is_behind = False
        try:
            self._request(self._began)
        except (UsageError, UnstorableError) as error:
            raise UsageError(f"the schedule of {workflow.name!r} cannot start it: {error}") from None

    async def keep(self) -> None:
        while True:
            try:
                due = await self._step()
            except JournalError as error:
                emit("error", "a schedule cannot use the journal, and will try again", {"error": str(error)})
                due = self._clock.now() + _RETRY_AFTER
            if due is None:
                return
            if due > self._clock.now():
                alarm = Alarm(self._clock, due, (rung := asyncio.Event()).set)
                try:
                    await rung.wait()
                finally:
                    alarm.cancel()

    async def _step(self) -> float | None:
        """Deal with one tick, if any is due. Gives the time to look again, or None if no tick is left."""
        cron, done, now = self._cron, await self._done(), self._clock.now()
        if (is_behind := done > now + _CLOCKS_DIFFER_BY) and not self._is_behind:
            self._warn("the clock is behind this schedule, which starts nothing until after this tick", done)
        self._is_behind = is_behind
        first = next(cron.after(done), None)
        if first is None or first > now:
            return first
        since = done if cron.lateness is None else max(done, now - cron.lateness)
        tick = next(cron.after(since), None) if cron.missed == "all" else cron.latest(since, now)
        if tick is None or tick > now:
            self._warn("ticks missed", first)
            await self._store.raise_mark(self._mark, since)
            return now
        if cron.overlap != "allow" and (earlier := await self._under_way(tick)):
            if cron.overlap == "wait":
                return now + _LOOK_AGAIN_AFTER
            self._warn("tick skipped", tick, unfinished=earlier)
        else:
            await self._start(tick)
        if tick > first:
            self._warn("ticks missed", first, before=_stamp(tick))
        await self._store.raise_mark(self._mark, tick)
        await self._store.raise_mark(self._any_mark, tick)
        return now

    async def _done(self) -> float:
        if (mark := await self._store.mark(self._mark)) is None:
            await self._store.raise_mark(self._mark, mark := self._began)
        # A schedule that is changed back has not missed the time in which the other was kept.
        return max(mark, await self._store.mark(self._any_mark) or mark)

    async def _under_way(self, tick: float) -> str | None:
        rows = await self._store.list_runs(workflow=self._workflow.name, statuses=_UNDER_WAY)
        id = self._id(tick)
        prefix = id.removesuffix(_stamp(tick))
        return next((row.id for row in rows if row.id.startswith(prefix) and row.id < id), None)

    async def _start(self, tick: float) -> None:
        try:
            await self._engine.enqueue(self._request(tick))
        except UsageError as error:  # a worker with other arguments came first, as during a deploy
            self._warn("tick has a run already", tick, error=str(error))
        self._engine.connection.mailroom.wake_workers()

    def _id(self, tick: float) -> str:
        return f"{self._workflow.name}@{_stamp(tick)}"

    def _request(self, tick: float) -> Request:
        cron = self._cron
        request = Request.of(
            self._workflow.fn,
            *cron.arguments(tick),
            id=self._id(tick),
            controls=Controls(strict=True),
            queue=cron.queue,
            priority=cron.priority,
        )
        request.workflow = self._workflow  # its bare function does not know what @workflow was told
        return request

    def _warn(self, event: str, tick: float, **fields: str) -> None:
        emit("warning", event, {"workflow": self._workflow.name, "tick": _stamp(tick), **fields})


def _stamp(tick: float) -> str:
    return f"{datetime.fromtimestamp(tick, UTC):%Y-%m-%dT%H:%M:%SZ}"
