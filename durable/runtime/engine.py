"""The attempts of one Runtime: claiming a run, driving it, and leaving it to the workers."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Collection, Coroutine
from contextlib import AsyncExitStack
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self, TypeVar

from durable.api.context import Lifespan
from durable.api.shielding import to_its_end
from durable.api.workflow import Definition
from durable.replay import collector
from durable.replay.errors import ActivityTraceback, RunCancelled, RunPaused, UsageError
from durable.replay.history import History
from durable.replay.obstacles import Obstacle
from durable.replay.passes import current_pass
from durable.runtime.claim import Claim
from durable.runtime.clock import Clock
from durable.runtime.conclusion import Conclusion
from durable.runtime.connection import Connection, Location, connect
from durable.runtime.driver import Driver
from durable.runtime.idle import Amendment
from durable.runtime.probation import MOST_CRASHES, crashes_in, died
from durable.runtime.request import Request
from durable.runtime.shared import Shared
from durable.runtime.stranded import let_go
from durable.runtime.tasks import start_task
from durable.runtime.telemetry import traced
from journal import JournalError, RunBusy, codec
from journal.store import DEFAULT_QUEUE
from sandbox import guard

if TYPE_CHECKING:
    from durable.runtime.worker import Worker

T = TypeVar("T")

IMPORTING: ContextVar[bool] = ContextVar("importing", default=False)
"""Set while the CLI loads a user's file."""

CLOSED = Obstacle("interrupted", "its Runtime was closed")
_CLOSING = "this Runtime is closing"


class Engine:
    has_queues = True
    """If not, a child that is meant for a queue runs in its parent's process."""

    def __init__(
        self, journal: Location = None, lifespan: Lifespan | None = None, *, clock: Clock | None = None
    ) -> None:
        self.drivers: dict[str, Driver] = {}
        self.started: dict[str, asyncio.Task[Conclusion | None]] = {}
        """The attempts that go on in the background."""
        self.workers: set[Worker] = set()
        self._location = journal
        self._lifespan = lifespan
        self._clock = clock
        self._connection: Connection | None = None
        self._is_closing = False
        self._stack = AsyncExitStack()
        self._tasks: set[asyncio.Task[Any]] = set()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def open(self, *, create: bool = True) -> Self:
        if current_pass():
            raise UsageError("a workflow cannot run another through a Runtime. Await it: `await other(...)`")
        if IMPORTING.get():
            raise UsageError('importing this file starts a run. Put that under `if __name__ == "__main__":`')
        guard.install()
        async with AsyncExitStack() as stack:
            connection = await stack.enter_async_context(
                connect(self._location, create=create, clock=self._clock)
            )
            self.resources = await stack.enter_async_context(self._lifespan()) if self._lifespan else None
            self.shared = Shared()
            self._drivers_gone = asyncio.Event()
            stack.push_async_callback(self.shared.close)
            self._connection, self._stack, self._is_closing = connection, stack.pop_all(), False
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Workers drain. Other runs that have not ended are left `interrupted`."""
        async with self._stack:
            try:
                if self.workers:
                    await asyncio.wait([worker.shut_down() for worker in self.workers])
            finally:
                self._is_closing = True
                try:
                    if self._tasks or self.drivers:
                        await to_its_end(self._stop_all())
                finally:
                    self._connection = None

    def _stop_all(self) -> Awaitable[object]:
        for driver in self.drivers.values():
            if driver.task and driver.if_cancelled is not CLOSED:
                driver.if_cancelled = CLOSED
                driver.task.cancel()
        for task in self._tasks:
            task.cancel()
        drivers = [start_task(self._drivers_gone.wait())] if self.drivers else []
        return asyncio.wait([*self._tasks, *drivers])

    @property
    def connection(self) -> Connection:
        if self._connection is None:
            raise UsageError("this Runtime is not open. Use it as `async with durable.Runtime() as runtime:`")
        return self._connection

    def in_background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """A task that `close` cancels, and waits for."""
        if self._is_closing:
            work.close()
            raise UsageError(_CLOSING)
        self._tasks.add(task := start_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def serves(self, history: History) -> bool:
        """Whether a worker of this Runtime would wake the run."""
        launch = history.launch
        assert launch
        return self.takes(launch.workflow, launch.queue or DEFAULT_QUEUE)

    def takes(self, workflow: str, queue: str) -> bool:
        return any(worker.takes(workflow, queue) for worker in self.workers)

    async def conclude(self, request: Request) -> Conclusion:
        id = request.id or request.new_id()
        async with self.claim(request, id) as history:
            if request.controls.strict and (stored := stored_conclusion(id, history, request.workflow)):
                return stored
            return await self.drive(await self.driver(request, id, history))

    async def settle(self) -> None:
        """Wait for the runs in the background, such as children, to end or to come to where they only wait."""
        while self.started:
            for id in self.started:
                if driver := self.drivers.get(id):
                    driver.stop_waiting()
            await asyncio.wait(self.started.values(), timeout=0.1)

    def claim(self, request: Request | None, id: str) -> Claim:
        return Claim(self.connection, request, id)

    async def driver(self, request: Request, id: str, history: History, *, owns: bool = True) -> Driver:
        return Driver(self, request, id, history, await self.connection.owner() if owns else "")

    async def drive(self, driver: Driver) -> Conclusion:
        """In the caller's task. If the Runtime closes meanwhile, the attempt stops and its caller gets RunPaused."""
        if self._is_closing:
            raise UsageError(_CLOSING)
        caller = driver.task = asyncio.current_task()
        assert caller
        self.drivers[driver.id], cancellations = driver, caller.cancelling()
        try:
            with collector.driving:
                return await traced(driver)
        except asyncio.CancelledError:
            if driver.if_cancelled is CLOSED and caller.cancelling() <= cancellations + 1:
                raise RunPaused(driver.id, CLOSED.reason, CLOSED.status) from None
            raise
        except JournalError as error:
            if not self._is_closing:
                self.in_background(let_go(self.connection, driver.id, str(error)))
            raise
        finally:
            del self.drivers[driver.id]
            if driver.if_cancelled is CLOSED:
                caller.uncancel()
                if not self.drivers:
                    self._drivers_gone.set()

    async def begin(
        self, request: Request, id: str, statuses: Collection[str]
    ) -> asyncio.Task[Conclusion | None] | None:
        """Drive the run in the background, if it is new or has one of these statuses. Returns once it is on disk."""
        accepted = asyncio.Event()
        task = self.in_background(self._begin(request, id, statuses, accepted))
        task.add_done_callback(lambda _: accepted.set())
        await accepted.wait()
        if task.cancelled():
            raise RunPaused(id, CLOSED.reason, CLOSED.status)
        return self.started.get(id) if task.done() and task.result() is None else task

    async def _begin(
        self, request: Request, id: str, statuses: Collection[str], accepted: asyncio.Event
    ) -> Conclusion | None:
        while True:
            try:
                async with self.claim(request, id) as history:
                    status = history.ending.status if history.ending else "interrupted"
                    if history.attempts and status not in statuses:
                        return None
                    if request.parent and request.controls.strict and crashes_in(history) >= MOST_CRASHES:
                        await Amendment(self.connection, id, history).end("paused", died(MOST_CRASHES))
                        return None
                    driver = await self.driver(request, id, history)
                    driver.on_accepted = accepted.set
                    self.started[id] = asyncio.current_task()  # type: ignore[assignment]
                    try:
                        return await self.drive(driver)
                    finally:
                        del self.started[id]
            except RunBusy:
                if accepted.is_set():
                    raise
            if (history := await self.connection.load(id)).launch:
                request.check(id, history)
                if not (history.ending and history.ending.status in statuses):
                    return None
            await asyncio.sleep(0.005)  # its owner has yet to write, or to let go

    async def enqueue(self, request: Request) -> str:
        """Leave a new run for the workers. A known id changes nothing."""
        connection, id = self.connection, request.id or request.new_id()
        history = await connection.load(id) if request.id else History()
        if not history.attempts:
            request.check(id, history)
            amendment = Amendment(connection, id, history)
            history.add(request.launch(history, history, amendment.now))
            if request.workflow.intake:
                request.workflow.intake.pin(history, amendment.now)
            if await amendment.end("queued"):
                return id
            history = await connection.load(id)
        request.check(id, history)
        return id


def stored_conclusion(id: str, history: History, workflow: Definition | None) -> Conclusion | None:
    """That of a finished run."""
    end = history.ending
    if end and end.result is not None:
        data = history.load(end.result)
        try:
            return Conclusion(
                end, workflow.signature.decode("return", data) if workflow else codec.decode(data)
            )
        except codec.ShapeError as mismatch:
            remedy = "Read it with `durable show`, or run it again with strict=False."
            raise UsageError(
                f"the result of run {id!r} does not fit the loaded code: {mismatch}. {remedy}"
            ) from None
    if end and end.failure:
        error = codec.decode_error(end.failure, workflow.signature.namespace if workflow else None)
        error.__cause__ = ActivityTraceback(f"as recorded\n{end.failure.traceback.rstrip()}")
        return Conclusion(end, error=error)
    if end and end.status == "cancelled":
        return Conclusion(end, error=RunCancelled(id, end.reason))
    return None
