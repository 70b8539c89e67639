"""One try at an activity's body, on the host. It is also what `current_call()` gives."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Hashable
from contextlib import AbstractAsyncContextManager, suppress
from contextvars import Context, ContextVar
from types import CoroutineType
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec import Struct, field

from durable.api.body import BodyCall
from durable.api.context import CURRENT_CALL, Lifespan, PauseRun, charged
from durable.api.tracebacks import failure_of
from durable.replay.calls import Outcome, digest
from durable.replay.errors import UsageError
from durable.replay.history import History
from durable.runtime import acts
from durable.runtime.clock import Alarm, Clock
from durable.runtime.notes import Notes
from durable.runtime.shared import Shared
from durable.runtime.tasks import start_task
from journal import codec
from journal.records import Usage

if TYPE_CHECKING:
    from durable.api.spawning import Offspring
    from durable.runtime.children import Children

T = TypeVar("T")

WATCHERS: ContextVar[tuple[Callable[[Try], None], ...]] = ContextVar("watchers", default=())
"""Each is called as a try begins, in its task."""


class Surroundings(Struct):
    """What all the tries of an attempt have in common."""

    id: str
    history: History
    clock: Clock
    loop: asyncio.AbstractEventLoop
    context: Context
    notes: Notes
    shared: Shared
    children: Children
    resources: dict[Lifespan | None, Any] = field(default_factory=dict)
    """By the lifespan that yielded them; the Runtime's are under None."""
    until_sure: Callable[[], Awaitable[None]] | None = None
    """Returns when the run is still ours, or raises."""


class Try:
    usage: Usage | None = None
    resources: Any = None
    cancelled = False
    """By us, for a reason other than its timeout."""
    has_returned = False
    """If it failed even so, its result cannot be stored, and another try would only cost more."""
    is_in_thread = False
    """A thread cannot be stopped, so its task outlasts a cancellation or a timeout."""
    stand_in: Callable[[], Awaitable[Any]] | None = None
    """A watcher may set it, to run in place of the body."""
    withdraw: Callable[[], object] | None = None
    """Takes it out of a thread pool's queue."""
    _alarm: Alarm | None = None
    _timed_out = _has_reported = False
    _began = False

    def __init__(
        self, call: BodyCall, around: Surroundings, attempt: int, on_end: Callable[[Try, Outcome], None]
    ) -> None:
        """`on_end` gets an outcome with an error and no failure if the try was interrupted or put off."""
        self.call = call
        self.attempt = attempt
        self.around = around
        self._on_end = on_end
        self.task = start_task(
            self._run(), loop=around.loop, name=call.action.name, context=around.context.copy()
        )

    def cancel(self) -> None:
        self.cancelled = True
        if self._began and not self.is_in_thread:
            self.task.cancel()
        elif self.withdraw:
            self.withdraw()

    @property
    def is_unwanted(self) -> bool:
        return self.cancelled or self._timed_out

    def tell(self, listener: Callable[[Outcome], None]) -> None:
        on_end = self._on_end

        def both(done: Try, outcome: Outcome) -> None:
            try:
                listener(outcome)
            finally:
                on_end(done, outcome)

        self._on_end = both

    def start_timeout(self) -> None:
        if timeout := self.call.action.timeout:
            clock = self.around.clock
            self._alarm = Alarm(clock, clock.now() + timeout, self._time_out, patient=True)

    def _time_out(self) -> None:
        self._timed_out = True
        if self.is_in_thread:
            self._report(self._outcome_of(asyncio.CancelledError()))
        else:
            self.task.cancel()

    def _report(self, outcome: Outcome) -> None:
        if not self._has_reported:
            self._has_reported = True
            self._on_end(self, outcome)

    async def _run(self) -> None:
        call, around, body = self.call, self.around, self.call.action
        self._began = True
        CURRENT_CALL.set(self)
        try:
            if self.cancelled:
                raise asyncio.CancelledError
            for watcher in WATCHERS.get():
                watcher(self)
            if call.lifespan in around.resources:
                self.resources = around.resources[call.lifespan]
            else:
                await self._enter_inline_lifespan()
            if body.effect == "once":
                await around.children.question_once(call.recorded)
            if around.until_sure:
                await around.until_sure()
            if body.is_async and not self.stand_in:
                if body.timeout:
                    self.start_timeout()
                result = body.invoke(call)
            else:
                result = await self._elsewhere()
            if type(result) is CoroutineType or inspect.isawaitable(result):
                result = await result
            self.has_returned = True
            data = body.signature.encode("return", result)
            outcome = Outcome(data, codec.copy(result, data), None, self.usage)
        except BaseException as error:
            outcome = self._outcome_of(error)
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None
        CURRENT_CALL.set(None)  # with no cycle through its task, it is freed without the collector
        self._report(outcome)

    async def _elsewhere(self) -> Any:
        call = self.call
        if call.action.executor is not None and not self.stand_in:
            from durable.runtime.executors.choice import execute

            return await execute(self)
        self.start_timeout()
        if self.stand_in:
            return await self.stand_in()
        import anyio.to_thread

        limiter = anyio.CapacityLimiter(1)  # the gate has counted the threads already
        return await self.in_thread(
            anyio.to_thread.run_sync(call.action.invoke, call, abandon_on_cancel=True, limiter=limiter)
        )

    async def in_thread(self, work: Awaitable[Any]) -> Any:
        self.is_in_thread = True
        try:
            result = await work
        finally:
            self.is_in_thread = False
        if inspect.iscoroutine(result) and self.is_unwanted:
            result.close()
            raise asyncio.CancelledError
        return result

    async def _enter_inline_lifespan(self) -> None:
        lifespan = self.call.lifespan
        assert lifespan
        try:
            self.resources = await self.shared(lifespan, lifespan)
        except Exception as error:
            raise PauseRun(f"its workflow's lifespan failed: {type(error).__name__}: {error}") from error

    def _outcome_of(self, error: BaseException) -> Outcome:
        body = self.call.action
        if isinstance(error, GeneratorExit):
            raise error
        if isinstance(error, BaseExceptionGroup) and (pauses := error.subgroup(PauseRun)):
            error = _leaves(pauses)[0]
        is_cancel = isinstance(error, asyncio.CancelledError)
        if self.cancelled or isinstance(error, (KeyboardInterrupt, PauseRun)):
            return Outcome(usage=self.usage, error=error)
        if is_cancel and self._timed_out:
            late = TimeoutError(f"{body.name} took longer than its timeout of {body.timeout:g} s")
            error = late.with_traceback(error.__traceback__)
        elif is_cancel and self.task.cancelling():  # the host's loop is shutting down
            return Outcome(usage=self.usage, error=error)
        elif not isinstance(error, Exception):
            # As it is, it would end the task that receives it without a word.
            wrapper = RuntimeError(f"{body.name} raised {error!r}")
            wrapper.__cause__, error = error, wrapper
        return Outcome(failure=failure_of(error), usage=self.usage, error=error)

    # `CurrentCall`. Any of it may be used from an activity's thread.

    @property
    def run_id(self) -> str:
        return self.around.id

    @property
    def idempotency_key(self) -> str:
        entry, began = self.call.recorded, self.around.history.attempts[0].start.at
        return digest(
            codec.encode([self.run_id, began, entry.position, entry.start.content, entry.epoch])
        ).hex()

    @property
    def last_heartbeat(self) -> Any:
        state = self.encoded_heartbeat
        return None if state is None else codec.decode(state, None, self.call.action.signature.namespace)

    @property
    def encoded_heartbeat(self) -> bytes | None:
        state = self.call.recorded.heartbeat
        return None if state is None else self.around.history.load(state)

    def heartbeat(self, state: object) -> None:
        self._on_host(self.around.notes.heartbeat, codec.encode(state))

    def progress(self, text: object) -> None:
        self._on_host(self.around.notes.show_progress, str(text))

    def log(self, level: str, event: str, fields: dict[str, str]) -> None:
        self._on_host(self.around.notes.log, level, event, fields)

    def charge(self, usage: Usage) -> None:
        self.usage = charged(self.usage, usage)

    async def shared(self, key: Hashable, opener: Callable[[], AbstractAsyncContextManager[T]]) -> T:
        return await self.around.shared.get(key, opener)

    # `Family`.

    async def start_child(self, child: Offspring) -> str:
        return await self.around.children.start(child, self.call.recorded)

    async def question_repeat(self, tool: str, child: str) -> None:
        await self.around.children.question_repeat(tool, child, self.call.recorded)

    async def send_to_child(self, child: str, topic: str, value: object) -> None:
        await acts.send(self.around.children.engine.connection, child, topic, value, self.idempotency_key)

    async def cancel_child(self, child: str, reason: str) -> None:
        with suppress(UsageError):  # it has finished
            await acts.cancel(self.around.children.engine.connection, child, reason, "its parent")

    def _on_host(self, note: Callable[..., None], *args: object) -> None:
        def add() -> None:
            # A thread goes on after its call has timed out.
            if not self._has_reported and not self.call.dropped:
                note(self.call.recorded, *args)

        if asyncio._get_running_loop() is self.around.loop:
            add()
        else:
            with suppress(RuntimeError):  # the loop has closed
                self.around.loop.call_soon_threadsafe(add)


def _leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for member in error.exceptions for leaf in _leaves(member)]
    return [error]
