"""`@workflow`: an async function with a name, phases and a lifespan."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

from durable.api.activity import Activity
from durable.api.context import LIFESPAN, Lifespan
from durable.api.scopes import as_text, phase
from durable.api.signatures import Signature, innermost, is_async

if TYPE_CHECKING:
    from durable.api.cron import Cron
    from durable.replay.history import History

F = TypeVar("F", bound=Callable[..., Coroutine[Any, Any, Any]])


class Intake(Protocol):
    """For a workflow that is declared as data, which its signature does not describe."""

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """Raises UsageError if a new run cannot have these arguments."""

    def pin(self, history: History, now: float) -> None:
        """Add what a run that is being queued must keep until a worker takes it."""


@dataclass(frozen=True)
class Definition:
    fn: Callable[..., Coroutine[Any, Any, Any]]
    signature: Signature
    name: str
    file: str
    """Empty if the function has none, as in a notebook."""
    description: str = ""
    phases: tuple[str, ...] = ()
    lifespan: Lifespan | None = None
    schedule: Cron | None = None
    intake: Intake | None = None


def is_workflow(value: object) -> bool:
    """Whether it was decorated with `@workflow`."""
    return inspect.isfunction(value) and "__durable_workflow__" in vars(value)


def definition_of(fn: Callable[..., Any]) -> Definition:
    """Any `async def` is a workflow, decorated or not."""
    declared: Definition | None = getattr(fn, "__durable_workflow__", None)
    if declared is None:
        return _undeclared(fn) if inspect.isfunction(fn) and not fn.__closure__ else _define(fn)
    if getattr(fn, "__wrapped__", None) is declared.fn and inspect.isfunction(fn):
        return declared
    # A bound method, or a decorator above @workflow.
    defined = _define(fn, declared.name, declared.description, declared.phases, declared.lifespan)
    return replace(defined, schedule=declared.schedule, intake=declared.intake)


@functools.lru_cache(maxsize=128)
def _undeclared(fn: Callable[..., Any]) -> Definition:
    return _define(fn)


def _define(
    fn: Callable[..., Any],
    name: str | None = None,
    description: str | None = None,
    phases: Iterable[str] = (),
    lifespan: Lifespan | None = None,
    schedule: Cron | None = None,
) -> Definition:
    if inspect.iscoroutine(fn):
        fn.close()
        raise TypeError(
            f"pass the function and then its arguments: run({fn.__name__}, ...), without calling it"
        )
    if not callable(fn):
        raise TypeError(f"a workflow is an `async def` function, not {fn!r}")
    function = innermost(fn)
    if not (is_async(fn) or isinstance(fn, Activity) or function.__name__ == "<lambda>"):
        raise TypeError(f"a workflow must be an `async def` that returns, and {function.__name__} is not")
    if lifespan is not None and not callable(lifespan):
        raise TypeError("lifespan must be a function that gives an async context manager; do not call it")
    file = getattr(function, "__globals__", {}).get("__file__") or ""
    short = function.__qualname__.rpartition("<locals>.")[2]
    return Definition(
        fn,
        Signature(fn, short),
        as_text("name", name or (f"{_stem(file)}:{short}" if file else short)),
        os.path.abspath(file) if file and not os.path.isabs(file) else file,
        (inspect.getdoc(function) or "") if description is None else description,
        tuple(as_text("a phase's name", each) for each in ([phases] if isinstance(phases, str) else phases)),
        lifespan,
        schedule,
    )


def _check_schedule(schedule: object) -> None:
    from durable.api.cron import Cron

    if not isinstance(schedule, Cron):
        raise TypeError(f'schedule must be a Cron, such as Cron("0 9 * * *", tz="UTC"), not {schedule!r}')


def _stem(file: str) -> str:
    folder, name = os.path.split(os.path.splitext(file)[0])
    return os.path.basename(folder) if name in ("__init__", "__main__") else name


@overload
def workflow(fn: F, /) -> F: ...
@overload
def workflow(
    *,
    name: str | None = None,
    description: str | None = None,
    phases: Iterable[str] = (),
    lifespan: Lifespan | None = None,
    schedule: Cron | None = None,
) -> Callable[[F], F]: ...
def workflow(
    fn: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    phases: Iterable[str] = (),
    lifespan: Lifespan | None = None,
    schedule: Cron | None = None,
) -> Any:
    """Mark an `async def` as a workflow. Awaited inside another, it runs inline, as a group of calls."""

    def decorate(fn: Callable[..., Any]) -> Any:
        definition = _define(fn, name, description, phases, lifespan, schedule)
        if schedule is not None:
            _check_schedule(schedule)
        heading = name or definition.signature.name

        @functools.wraps(fn)
        async def inline(*args: Any, **kwargs: Any) -> Any:
            token = LIFESPAN.set(lifespan or LIFESPAN.get())
            try:
                with phase(heading):
                    return await fn(*args, **kwargs)
            finally:
                with suppress(ValueError):  # an abandoned coroutine is closed from another context
                    LIFESPAN.reset(token)

        vars(inline)["__durable_workflow__"] = definition
        return inline

    return decorate if fn is None else decorate(fn)
