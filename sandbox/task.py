"""How cause passes from task to task where no wake-up carries it, and one order for tasks in every process."""

from __future__ import annotations

import asyncio
import functools
import sys
from collections.abc import Callable, Coroutine, Generator, Iterable
from contextvars import Context, ContextVar
from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from sandbox.loop import Loop

T = TypeVar("T")


class Strand:
    """One task's line of cause."""

    __slots__ = ("after", "ancestry", "born_after", "handling", "loop", "mark", "seen", "spawned")

    ancestry: tuple[int, ...]
    """For the host, to know it again in another pass."""

    def __init__(self, loop: Loop, after: int = -1, seen: int = -1, handling: BaseException | None = None):
        self.loop = loop
        self.after = after
        """The position of the previous result in this task, or in its spawner."""
        self.seen = seen
        """The highest position that has reached this task by any way."""
        self.handling = handling
        """The exception that its spawner was handling: this task may be a clean-up."""
        self.spawned = 0
        self.born_after: int | None = after
        self.mark: int | None = None
        """For the host, to tell it from its siblings."""

    def fork(self) -> Strand:
        return Strand(self.loop, self.after, self.seen, sys.exception() or self.handling)

    def see(self, position: int) -> None:
        """Take in a cause that came without a wake-up. Only for the running task."""
        if position > self.seen:
            self.seen = self.loop.cause = position


STRAND: ContextVar[Strand] = ContextVar("strand")


def _see(position: int) -> None:
    if reader := STRAND.get(None):
        reader.see(position)


class Future(asyncio.Future[T]):
    """One that has ended wakes nobody, yet whoever takes its result comes after it."""

    cause = -1

    def set_result(self, result: T) -> None:
        self.cause = self.get_loop().cause  # type: ignore[attr-defined]
        super().set_result(result)

    def set_exception(self, exception: type | BaseException) -> None:
        self.cause = self.get_loop().cause  # type: ignore[attr-defined]
        super().set_exception(exception)

    def __await__(self) -> Generator[Any, None, T]:
        if self.done():
            _see(self.cause)
        return super().__await__()

    def result(self) -> T:
        _see(self.cause)
        return super().result()


class Task(asyncio.Task[T]):
    """Like a Future, it passes its cause to those who come to it late."""

    __slots__ = ("_rank", "strand")

    def __init__(
        self, coro: Coroutine[Any, Any, T], strand: Strand, context: Context, name: str | None, rank: int
    ):
        self.strand = strand
        # asyncio files the tasks of all loops in one weak set, which keeps the hash that it first saw.
        # Ranks repeat from loop to loop, and would collide there.
        self._rank = id(self) >> 4
        super().__init__(coro, loop=strand.loop, name=name, context=context)
        self._rank = rank

    def __hash__(self) -> int:
        # Sets of tasks (asyncio.wait, TaskGroup, cancel scopes) would otherwise be ordered by address.
        return self._rank

    def __await__(self) -> Generator[Any, None, T]:
        if self.done():
            _see(self.strand.seen)
        return super().__await__()

    def result(self) -> T:
        _see(self.strand.seen)
        return super().result()

    def add_done_callback(self, fn: Callable[[Any], object], /, **options: Any) -> None:
        if self.done():
            _see(self.strand.seen)
        super().add_done_callback(fn, **options)


# An event that is set, a queue that holds an item and a free lock wake nobody either. So in a workflow,
# whoever gives through one leaves its cause there, and whoever takes picks that up.

Method = Callable[..., Any]


def _channel(primitive: Any) -> Any:
    return getattr(primitive, "_state", primitive)  # what the two ends of a stream share


def _pick_up(primitive: object) -> None:
    if strand := STRAND.get(None):
        strand.see(strand.loop.left_causes.get(_channel(primitive), -1))


def _gives(method: Method) -> Method:
    def give(self: object, *args: Any, **kwargs: Any) -> Any:
        if strand := STRAND.get(None):
            causes, channel = strand.loop.left_causes, _channel(self)
            causes[channel] = max(causes.get(channel, -1), strand.seen)
        return method(self, *args, **kwargs)

    return give


def _takes(method: Method) -> Method:
    def take(self: object) -> Any:
        _pick_up(self)
        return method(self)

    return take


def _takes_unless_woken(method: Method) -> Method:
    async def take(self: object) -> Any:
        _pick_up(self)  # not afterwards: a limiter wakes its waiters through events, and is no cause
        return await method(self)

    return take


def _takes_at_last(method: Method) -> Method:
    async def take(self: object) -> Any:
        result = await method(self)
        _pick_up(self)
        return result

    return take


def _takes_if_refused(method: Method) -> Method:
    async def take(self: object, *args: Any, **kwargs: Any) -> Any:
        try:
            return await method(self, *args, **kwargs)
        except Exception:  # it has been shut down
            _pick_up(self)
            raise

    return take


_unwatched: dict[str, dict[str, dict[str, Callable[[Method], Method]]]] = {
    "asyncio": {
        "Event": {"set": _gives, "is_set": _takes, "wait": _takes_unless_woken},
        "Lock": {"release": _gives, "acquire": _takes_at_last},
        "Queue": {"put_nowait": _gives, "task_done": _gives, "get_nowait": _takes, "join": _takes_at_last},
    },
    "anyio._backends._asyncio": {
        "Lock": {"release": _gives, "acquire_nowait": _takes, "acquire": _takes_at_last},
    },
    "anyio.streams.memory": {
        "MemoryObjectSendStream": {"send_nowait": _gives, "close": _gives},
        "MemoryObjectReceiveStream": {"receive_nowait": _takes},
    },
}
if sys.version_info >= (3, 13):
    _unwatched["asyncio"]["Queue"] |= {"shutdown": _gives, "get": _takes_if_refused, "put": _takes_if_refused}


def watch_handovers() -> None:
    """Wrap the methods above, in those of their modules that are loaded: anyio may come late, or never."""
    for name in _unwatched.keys() & sys.modules.keys():
        module = import_module(name)  # waits, if another thread is still loading it
        for owner, methods in _unwatched.pop(name, {}).items():
            cls = getattr(module, owner)
            for method, wrap in methods.items():
                original = getattr(cls, method)
                setattr(cls, method, functools.wraps(original)(wrap(original)))


def keep_given_order() -> None:
    """Make `as_completed` and `wait` start their awaitables in the order given, in workflows alone.

    Both begin with `set(awaitables)`. Shadowing that name in their module also reaches callers that
    imported them before us.
    """

    def ordered_set(items: Iterable[object] = ()) -> Iterable[object]:
        in_workflow = STRAND.get(None) is not None
        return dict.fromkeys(items).keys() if items and in_workflow else set(items)

    vars(asyncio.tasks).setdefault("set", ordered_set)


def inline_wait_for() -> None:
    """Make `wait_for` await in its caller's task, in workflows alone, as it does from Python 3.12 on.

    Else a run's keys would depend on the version. Replacing its code also reaches those who imported it.
    """
    wait_for: Any = asyncio.wait_for
    if sys.version_info >= (3, 12) or "_inline_wait_for" in vars(asyncio.tasks):
        return
    original = FunctionType(wait_for.__code__, wait_for.__globals__)

    async def inline(fut: Any, timeout: float | None) -> Any:
        if STRAND.get(None) is None or (timeout is not None and timeout <= 0):
            return await original(fut, timeout)
        async with asyncio.timeout(timeout):
            return await fut

    async def forward(fut: Any, timeout: float | None) -> Any:
        return await globals()["_inline_wait_for"](fut, timeout)  # the globals are those of `wait_for`

    vars(asyncio.tasks)["_inline_wait_for"] = inline
    wait_for.__code__ = forward.__code__.replace(co_name="wait_for", co_qualname="wait_for")
