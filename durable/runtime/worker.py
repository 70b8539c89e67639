"""A worker takes queued runs, recovers interrupted ones, and wakes waiting ones when they are due."""

from __future__ import annotations

import asyncio
import time
import traceback
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from durable.api.output import emit
from durable.api.retry import check_number
from durable.api.shielding import anyio_shield, to_its_end
from durable.api.tracebacks import strip
from durable.api.workflow import Definition
from durable.replay.errors import UsageError
from durable.replay.history import History
from durable.replay.obstacles import Obstacle
from durable.runtime import acts
from durable.runtime.clock import Alarm
from durable.runtime.idle import Amendment
from durable.runtime.mailroom import POLL_INTERVAL
from durable.runtime.probation import MOST_CRASHES, Probation, died, in_starting_order, is_suspect
from durable.runtime.request import Request, check_id
from durable.runtime.scripts import refuse_without_start_up
from durable.runtime.tasks import start_task
from journal import JournalDamaged, JournalError, RunBusy
from journal.records import Ending
from journal.store import DEFAULT_QUEUE, FINISHED, Claimed

if TYPE_CHECKING:
    from durable.runtime.children import Children
    from durable.runtime.engine import Engine

_RETRY_AFTER = 30.0
_CLAIM_AT_ONCE = 200
_LEVELS = {"failed": "error", "blocked": "error", "paused": "warning"}
_DRAINED = Obstacle("interrupted", "its worker was shut down")


class Worker:
    def __init__(
        self,
        engine: Engine,
        workflows: Iterable[Definition],
        queues: Mapping[str, int | None] | Iterable[str] | None,
        max_runs: int,
        drain: float,
    ) -> None:
        self._engine = engine
        self._workflows: dict[str, Definition] = {}
        for workflow in workflows:
            if self._workflows.setdefault(workflow.name, workflow).fn is not workflow.fn:
                raise UsageError(
                    f"two workflows are named {workflow.name!r}. Give one another @workflow(name=)."
                )
        if not self._workflows:
            raise UsageError("a worker needs at least one workflow")
        names = [queues] if isinstance(queues, str) else queues or [DEFAULT_QUEUE]
        self._queues: dict[str, int | None] = (
            dict(names) if isinstance(names, Mapping) else dict.fromkeys(names)
        )
        for name in self._queues:
            check_id(name, "a queue's name")
        for name, concurrency in (*self._queues.items(), ("max_runs", max_runs)):
            if concurrency is not None:
                check_number(f"the concurrency of {name!r}", concurrency, whole=True)
        check_number("drain", drain, zero=True)
        self._max_runs = max_runs
        self._drain = drain
        self._running: dict[asyncio.Task[None], str] = {}
        self._stirred = asyncio.Event()
        self._probation = Probation()
        self._left_behind: set[Children] = set()
        """Of runs that have ended before their children."""
        self._is_stopping = False

    def takes(self, workflow: str, queue: str) -> bool:
        return workflow in self._workflows and queue in self._queues

    async def serve(self) -> None:
        """Until it is cancelled or the Runtime closes. Then it drains; cancelled once more, it stops at once."""
        self._task = task = self._engine.in_background(self._work())
        self._engine.workers.add(self)
        task.add_done_callback(lambda _: self._engine.workers.discard(self))
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            try:
                with anyio_shield():
                    await asyncio.wait([self.shut_down()])
            finally:
                task.cancel()
                await to_its_end(asyncio.wait([task]))
            raise

    def shut_down(self) -> asyncio.Task[None]:
        self._is_stopping = True
        self._stirred.set()
        return self._task

    async def _work(self) -> None:
        connection = self._engine.connection
        self._owner = await connection.owner()
        connection.mailroom.workers.add(self._stirred)
        schedules = start_task(self._keep_schedules())
        try:
            await self._unblock()
            await self._take_runs()
            schedules.cancel()
            await self._drain_runs()
        finally:
            connection.mailroom.workers.discard(self._stirred)
            for task in (tasks := [schedules, *self._tasks()]):
                task.cancel()
            await to_its_end(asyncio.wait(tasks))
        if not schedules.cancelled():
            schedules.result()

    async def _keep_schedules(self) -> None:
        if scheduled := [workflow for workflow in self._workflows.values() if workflow.schedule]:
            from durable.runtime.schedules import keep_schedules

            try:
                await keep_schedules(self._engine, scheduled)
            finally:
                self.shut_down()

    def _tasks(self) -> list[asyncio.Task[Any]]:
        return [*self._running, *(task for children in self._left_behind for task in children.loaded)]

    async def _drain_runs(self) -> None:
        for id in self._running.values():
            if driver := self._engine.drivers.get(id):
                driver.stop(_DRAINED)
        for children in self._left_behind:
            children.stop(_DRAINED, False)
        if tasks := self._tasks():
            await asyncio.wait(tasks, timeout=self._drain)

    async def _unblock(self) -> None:
        """A new worker may have the code that they need."""
        connection = self._engine.connection
        for row in await connection.store.list_runs(statuses=["blocked"]):
            if self.takes(row.workflow, row.queue):
                with suppress(UsageError, JournalDamaged):
                    await acts.requeue(connection, row.id, ["blocked"])
                    await connection.store.release(row.id, "", "queued", 0)

    async def _take_runs(self) -> None:
        store, clock = self._engine.connection.store, self._engine.connection.clock
        recovered = -POLL_INTERVAL
        while not self._is_stopping:
            self._stirred.clear()
            due = None
            try:
                await self._claim()
                await asyncio.sleep(0)  # the claimed runs get to the store first
                if time.monotonic() - recovered >= POLL_INTERVAL:
                    recovered = time.monotonic()
                    if await store.recover():
                        self._stirred.set()
                woken, due = await store.wake_due(clock.now())
                if woken:
                    self._stirred.set()
            except JournalError as error:
                emit("error", "the worker cannot use the journal, and will try again", {"error": str(error)})
            alarm = due and Alarm(clock, due, self._stirred.set)
            poll = asyncio.get_running_loop().call_later(POLL_INTERVAL, self._stirred.set)
            try:
                await self._stirred.wait()
            finally:
                poll.cancel()
                if alarm:
                    alarm.cancel()

    async def _claim(self) -> None:
        for queue in list(self._queues):
            if (room := min(self._max_runs - len(self._running), _CLAIM_AT_ONCE)) <= 0:
                return
            concurrency = self._queues[queue] = self._queues.pop(queue)  # the next turn is another queue's
            store = self._engine.connection.store
            claimed = await store.claim(self._owner, list(self._workflows), queue, room, concurrency)
            for run in filter(is_suspect, claimed):  # a crash while it waits its turn is not its own
                with suppress(JournalError):
                    await store.set_status(run.id, self._owner, "queued")
            for run in in_starting_order(claimed):
                self._running[task := start_task(self._take(run))] = run.id
                task.add_done_callback(self._ended)
            if len(claimed) == room:
                self._stirred.set()

    def _ended(self, task: asyncio.Task[Any]) -> None:
        del self._running[task]
        self._stirred.set()

    async def _take(self, run: Claimed) -> None:
        connection, status, due = self._engine.connection, "interrupted", None
        try:
            status = await (self._on_probation(run) if is_suspect(run) else self._attempt(run))
        except RunBusy:  # this holds only if its owner has not written since
            status, due = "interrupted", connection.clock.now() + POLL_INTERVAL
        except (UsageError, JournalDamaged) as error:
            status = "blocked"
            emit("error", "run blocked", {"run": run.id, "error": str(error)})
        except Exception as error:  # a lifespan's, or the journal's
            pause = POLL_INTERVAL if isinstance(error, JournalError) else _RETRY_AFTER
            status, due = "waiting", connection.clock.now() + pause
            text = "".join(traceback.format_exception(strip(error)))
            emit("error", "run put off", {"run": run.id, "exception": text})
        finally:
            if status:
                with suppress(JournalError):
                    due = due or (0 if status == "interrupted" else None)
                    await to_its_end(connection.store.release(run.id, self._owner, status, due))

    async def _attempt(self, run: Claimed) -> str:
        """The status to leave on the run's row, or nothing if the attempt has written one."""
        engine = self._engine
        while run.id in engine.connection.mailroom.boxes:  # its last attempt here is still leaving
            await asyncio.sleep(0.002)
            if (driver := engine.drivers.get(run.id)) and not driver.history.ending:
                await asyncio.sleep(POLL_INTERVAL)
        async with engine.claim(None, run.id) as history:
            if history.ending and history.ending.status in (*FINISHED, "paused"):
                return history.ending.status
            if run.crashes >= MOST_CRASHES:
                return await self._set_aside(run, history, "paused", died(run.crashes))
            if self._is_stopping:
                return "interrupted"
            try:
                refuse_without_start_up(run.id, history.launch, self._workflows[run.workflow])
                request = Request.resuming(self._workflows[run.workflow], run.id, history)
            except UsageError as error:
                return await self._set_aside(run, history, "blocked", str(error))
            await self._drive(run, request, history)
            return ""

    async def _drive(self, run: Claimed, request: Request, history: History) -> None:
        driver = await self._engine.driver(request, run.id, history)
        driver.if_cancelled = _DRAINED
        try:
            end = (await self._engine.drive(driver)).end
        finally:
            if driver.children.loaded:
                self._left_behind = {driver.children, *(each for each in self._left_behind if each.loaded)}
        if level := _LEVELS.get(end.status):
            fields = {"run": run.id, "reason": end.reason, "exception": end.failure and end.failure.traceback}
            emit(level, f"run {end.status}", {name: text for name, text in fields.items() if text})

    async def _on_probation(self, run: Claimed) -> str:
        async def attempt() -> str:
            await self._engine.connection.store.set_status(run.id, self._owner, "running")
            return await self._attempt(run)

        def has_progressed() -> bool:
            return (driver := self._engine.drivers.get(run.id)) is not None and driver.has_progressed

        return await self._probation.watch(run, attempt, has_progressed)

    async def _set_aside(self, run: Claimed, history: History, status: Ending, reason: str) -> str:
        emit("error", f"run {status}", {"run": run.id, "reason": reason})
        if not await Amendment(self._engine.connection, run.id, history).end(status, reason):
            raise RunBusy(run.id)
        return ""
