"""The private event loop. It has no clock and no I/O: it moves only when its host hands it something."""

from __future__ import annotations

import asyncio
import sys
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import suppress
from contextvars import Context, copy_context
from functools import cached_property
from traceback import walk_stack
from types import FrameType
from typing import Any, NoReturn, Protocol, TypeVar
from weakref import WeakKeyDictionary

from sandbox import guard
from sandbox.task import STRAND, Future, Strand, Task, inline_wait_for, keep_given_order, watch_handovers
from sandbox.throttles import WAITS, Throttles

T = TypeVar("T")

_SPIN_LIMIT = 500_000
_CANCEL_ROUNDS = 100
_undying: list[Task[Any]] = []
"""Tasks that refuse to be cancelled. Collected, they would run their `finally` blocks outside the loop."""


class Host(Protocol):
    def start_timer(self, timer: Timer) -> None: ...

    def violated(self, error: guard.DeterminismError) -> None: ...


class Handle:
    __slots__ = ("args", "callback", "cause", "context")

    def __init__(self, callback: Callable[..., object], args: tuple[Any, ...], context: Context, cause: int):
        self.callback: Callable[..., object] | None = callback
        self.args = args
        self.context = context
        self.cause = cause

    def cancel(self) -> None:
        self.callback = None

    def cancelled(self) -> bool:
        return self.callback is None


class Timer(Handle):
    """What `call_later` gives. The host decides when it fires."""

    __slots__ = ("delay", "due", "on_cancel")
    delay: float
    due: float
    on_cancel: Callable[[], None] | None

    @property
    def is_sleep(self) -> bool:
        return getattr(self.callback, "__name__", "") == "_set_result_unless_cancelled"

    def when(self) -> float:
        return self.due

    def cancel(self) -> None:
        super().cancel()
        on_cancel, self.on_cancel = self.on_cancel, None
        if on_cancel:
            on_cancel()


class Loop(asyncio.AbstractEventLoop):
    """Use `with loop:` around everything that touches its tasks, from a plain callback of the host's loop."""

    _modules = 0
    on_future: Callable[[asyncio.Future[Any], FrameType], None] | None = None
    """Told of each task and each `gather` that workflow code makes, with the frame that calls for it."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.cause = -1
        """The position that callbacks scheduled now are stamped with."""
        self.now = 0.0
        self.throttles = Throttles()
        self.tasks: dict[int, Task[Any]] = {}
        """Every task that may be unfinished, oldest first."""
        self.closing = False
        self._ready: deque[Handle] = deque()
        self._task_count = 0
        self._prune_at = 64
        self._root = Strand(self)
        self._outer: Any = None
        self._is_making_own = False

    @cached_property
    def left_causes(self) -> WeakKeyDictionary[object, int]:
        """For each event, queue and lock, the highest position that was given through it."""
        return WeakKeyDictionary()

    def __enter__(self) -> None:
        self._outer = (
            asyncio._get_running_loop(),
            sys.get_asyncgen_hooks(),
            guard.begin_step(self.host.violated),
        )
        asyncio._set_running_loop(self)
        # With the host's hooks, a dropped generator would run its `finally` outside the workflow.
        sys.set_asyncgen_hooks(None, self._close_generator)

    def __exit__(self, *exc_info: object) -> None:
        loop, hooks, outer_step = self._outer
        guard.end_step(outer_step)
        sys.set_asyncgen_hooks(*hooks)
        asyncio._set_running_loop(loop)

    def settle(self) -> None:
        """Run until no task can move."""
        ready, throttles = self._ready, self.throttles
        rounds = 0
        if len(sys.modules) != Loop._modules:
            Loop._modules = len(sys.modules)
            keep_given_order()
            inline_wait_for()
            watch_handovers()
        while ready:
            for _ in range(len(ready)):
                handle = ready.popleft()
                if (callback := handle.callback) is None:
                    continue
                strand = handle.context.get(STRAND, self._root)
                if handle.cause > strand.seen:
                    strand.seen = handle.cause
                self.cause = strand.seen
                try:
                    handle.context.run(callback, *handle.args)
                except SystemExit:
                    pass  # the task has it as its exception
                except Exception as error:
                    self.call_exception_handler(
                        {"message": "A workflow's callback failed", "exception": error}
                    )
                if throttles.arriving:
                    throttles.take_arrival()
            rounds += 1
            if self.closing and rounds > _CANCEL_ROUNDS:
                return
            if rounds > _SPIN_LIMIT:
                self.host.violated(guard.DeterminismError(_SPINNING))
                return

    def own_future(self) -> asyncio.Future[Any]:
        """For the host. It is no throttle's, and its result is taken only by waiting for it."""
        self._is_making_own = True
        return asyncio.Future(loop=self)

    def would_idle(self) -> bool:
        """Whether nothing could move if the running task were to wait now."""
        return not self._ready and not asyncio.current_task(self)._must_cancel  # type: ignore[union-attr]

    def fire(self, timer: Timer) -> None:
        timer.on_cancel, timer.cause = None, self.cause
        self.now = max(self.now, timer.due)
        self._ready.append(timer)

    def close(self) -> None:
        """Unwind every task, quietly. The host must ignore the calls that they make on the way out."""
        if self.closing:
            return
        self.closing = True
        for _ in range(_CANCEL_ROUNDS):
            self._prune()
            if not self.tasks and not self._ready:
                break
            with self:
                for task in list(self.tasks.values()):
                    task.cancel()
                self.settle()
        _undying.extend(self.tasks.values())
        self.throttles.close()
        del self.host, self._root.loop  # with no cycle left, it is freed without the collector

    def spawn(
        self, coro: Coroutine[Any, Any, T], strand: Strand, context: Context, name: str | None = None
    ) -> Task[T]:
        """Start a task on `strand`, in a context that becomes its own."""
        spawner = STRAND.get(self._root)
        spawner.spawned += 1
        self._task_count += 1
        # The low bits order a set. They count siblings alone, so that an edit elsewhere leaves them be.
        rank = spawner.spawned | self._task_count << 24
        context.run(STRAND.set, strand)
        cause, self.cause = self.cause, strand.seen
        task = self.tasks[self._task_count] = Task(coro, strand, context, name, rank)
        self.cause = cause
        if len(self.tasks) > self._prune_at:
            self._prune()
        return task

    def _prune(self) -> None:
        self.tasks = {number: task for number, task in self.tasks.items() if not task.done()}
        self._prune_at = 2 * len(self.tasks) + 64

    def _close_generator(self, generator: AsyncGenerator[Any, Any]) -> None:
        if not self.closing:
            self.create_task(_aclose(generator))

    # What asyncio asks of a loop.

    def create_task(  # type: ignore[override]
        self,
        coro: Coroutine[Any, Any, T],
        *,
        name: str | None = None,
        context: Context | None = None,
        **_: Any,
    ) -> Task[T]:
        strand = STRAND.get(self._root).fork()
        task = self.spawn(coro, strand, copy_context() if context is None else context.copy(), name)
        if self.on_future:
            self.on_future(task, sys._getframe(1))
        return task

    def create_future(self) -> asyncio.Future[Any]:
        return Future(loop=self)

    def get_debug(self) -> bool:
        # Every new future asks this, also those that anyio makes without `create_future`.
        if self._is_making_own:
            self._is_making_own = False
            return False
        frame = sys._getframe(1)
        if frame.f_code is _CREATE_FUTURE:
            frame = sys._getframe(2)
        if (maker := frame.f_code.co_qualname) in WAITS:
            self.throttles.notice(frame)
        elif maker == "_GatheringFuture.__init__" and self.on_future:
            self.on_future(frame.f_locals["self"], sys._getframe(2))
        return False

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> Handle:
        cause = self.cause
        if (
            args
            and (waiting := self.throttles.waiting)
            and type(args[0]) in (Future, asyncio.Future)
            and args[0] in waiting
        ):
            waiting.remove(args[0])
            if not args[0].cancelled():
                cause = args[0].cause = -1
        handle = Handle(callback, args, copy_context() if context is None else context, cause)
        self._ready.append(handle)
        return handle

    def call_later(  # type: ignore[override]
        self, delay: float, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> Timer:
        timer = Timer(callback, args, copy_context() if context is None else context, -1)
        # Rounded, since `(now + 5) - now` is not always 5 and the delay is part of a key.
        timer.delay, timer.due, timer.on_cancel = round(max(float(delay), 0.0), 6), self.now + delay, None
        self.host.start_timer(timer)
        return timer

    def call_at(  # type: ignore[override]
        self, when: float, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> Timer:
        timer = self.call_later(when - self.now, callback, *args, context=context)
        timer.due = when
        return timer

    def time(self) -> float:
        return self.now

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False

    def get_task_factory(self) -> None:
        return None

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        # A failure that nobody fetched is in the journal, and closing a loop is nobody's fault.
        if not self.closing and "future" not in context and "task" not in context:
            asyncio.log.logger.error(context["message"], exc_info=context.get("exception"))  # type: ignore[attr-defined]


async def _aclose(generator: AsyncGenerator[Any, Any]) -> None:
    with suppress(Exception):
        await generator.aclose()


def _refusal(what: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        remedy = "Move this into an @activity. An activity may be a plain `def`."
        if any(frame.f_globals.get("__package__") in _AGENT_LIBRARY for frame, _ in walk_stack(None)):
            remedy = _NEEDS_CAPABILITY
        guard.forbid(what, remedy)
        raise guard.DeterminismError(f"{what}, even unguarded\n{remedy}")

    return refuse


_AGENT_LIBRARY = "pydantic_ai", "pydantic_ai.agent", "pydantic_ai.models"
_NEEDS_CAPABILITY = (
    "A pydantic-ai Agent in a workflow needs `capabilities=[Durability()]`, from durable.agents.capability."
)
_OUTSIDE = {
    "a thread": ("run_in_executor", "call_soon_threadsafe"),
    "a socket": ("getaddrinfo", "getnameinfo", "create_", "connect_", "sock_", "add_reader", "add_writer"),
    "a subprocess": ("subprocess_",),
    "a signal handler": ("add_signal_handler",),
}
for _what, _prefixes in _OUTSIDE.items():
    for _name in dir(Loop):
        if _name.startswith(_prefixes) and _name not in vars(Loop):
            setattr(Loop, _name, _refusal(f"{_what} cannot be replayed"))

_CREATE_FUTURE = Loop.create_future.__code__
_SPINNING = (
    "the workflow polls with sleep(0), but no result can arrive while a task is still able to run\n"
    "Await the task or an asyncio.Event, or sleep for a real time."
)
