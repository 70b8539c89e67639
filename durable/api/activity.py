"""`@activity`: a function whose calls are recorded."""

from __future__ import annotations

import copy
import functools
import inspect
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import Executor
from typing import Any, Concatenate, Generic, Literal, ParamSpec, Protocol, Self, TypeAlias, TypeVar, overload

from durable.api.annotations import WrappedAnnotations
from durable.api.body import Body, Quota, cores, refuse_generator
from durable.api.retry import Retry, check_number
from durable.api.scopes import NEAR, as_text, scope_with
from durable.api.signatures import innermost
from durable.replay.calls import MODELS, Place
from durable.replay.passes import SCOPE, current_pass
from durable.replay.stacks import caller
from durable.replay.uses import call_site
from journal.records import Effect
from sandbox import guard, unguarded

# Before the user's classes are made: `default_factory=datetime.now` in a pydantic model cannot be replaced later.
guard.install()

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
S = TypeVar("S")

_KINDS = MODELS | {"activity"}


class Cluster(Protocol):
    """A Dask client."""

    def get_executor(self) -> Any: ...


Executing: TypeAlias = Literal["process"] | Executor | Cluster | Callable[[Any], object]


class Activity(Generic[P, R]):
    """What `@activity` makes of a function."""

    __name__: str
    __wrapped__: Callable[..., Any]
    _label = ""
    _phase: str | None = None
    _receiver: tuple[object, ...] = ()
    _made_by: tuple[Any, ...] = ()
    if sys.version_info >= (3, 14):
        __annotations__ = WrappedAnnotations()

    def __init__(self, body: Body) -> None:
        functools.update_wrapper(self, body.fn, updated=())
        self._body = body
        if mark := getattr(inspect, "markcoroutinefunction", None):
            mark(self)

    @property
    def name(self) -> str:
        """What its calls are recorded under."""
        return self._body.name

    @property
    def ignore(self) -> frozenset[str]:
        return self._body.ignore

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, R]:
        place, use = call_site(sys._getframe(1))
        coroutine: Any = self._call(self._receiver + args, kwargs, place or caller())
        coroutine.__qualname__ = self._body.name  # for "was never awaited"
        if use == "wasted" and (this := current_pass()):
            this.unawaited.made(coroutine, sys._getframe(1), is_question=False)
        return coroutine  # type: ignore[no-any-return]

    async def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any], place: Place | None) -> R:
        body, result = self._body, None
        if this := current_pass():
            scope = scope_with(self._phase) if self._phase else SCOPE.get()
            call = body.call(args, kwargs, place or NEAR.get(), scope)
            call.label = self._label
            result = await this.make(call)
        elif inspect.isawaitable(result := body.fn(*args, **kwargs)):
            result = await result
        return result  # type: ignore[no-any-return]

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Activity[Concatenate[S, Q], R], instance: S, owner: type | None = None
    ) -> Activity[Q, R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None or self._receiver or not inspect.isfunction(self._body.fn):
            return self
        bound = self._copy()
        bound._receiver = (instance,)
        bound._made_by = Activity.__get__, (self, instance)
        bound.__wrapped__ = self._body.fn.__get__(instance, owner)
        return bound

    def options(
        self,
        *,
        label: str | None = None,
        phase: str | None = None,
        pure: bool | None = None,
        retry: Retry | int | None = None,
        timeout: float | None = None,
    ) -> Self:
        """The same activity with other options, for some of its calls. None of them is part of a key."""
        other = self._copy()
        other._made_by = _with_options, (self, label, phase, pure, retry, timeout)
        if label is not None:
            other._label = as_text("label", label)
        if phase is not None:
            other._phase = as_text("phase", phase)
        if (pure, retry, timeout) != (None, None, None):
            body = other._body = copy.copy(self._body)
            if pure is not None and pure != (body.effect == "pure"):
                body.effect = _effect(pure=pure, fresh=body.effect == "fresh", once=body.effect == "once")
            _set_terms(body, retry, timeout)
        return other

    def _copy(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name, as a function is. One that is bound or has other options says how it was made."""
        return self._made_by or self.__qualname__  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return f"<activity {self._body.name}>"


def _with_options(original: Activity[..., Any], *values: Any) -> Activity[..., Any]:
    return original.options(**dict(zip(("label", "phase", "pure", "retry", "timeout"), values, strict=True)))


class _Decorator(Protocol):
    @overload
    def __call__(self, fn: Callable[P, Awaitable[R]], /) -> Activity[P, R]: ...
    @overload
    def __call__(self, fn: Callable[P, R], /) -> Activity[P, R]: ...


@overload
def activity(fn: Callable[P, Awaitable[R]], /) -> Activity[P, R]: ...
@overload
def activity(fn: Callable[P, R], /) -> Activity[P, R]: ...
@overload
def activity(
    *,
    name: str | None = None,
    retry: Retry | int | None = None,
    timeout: float | None = None,
    limit: int | None = None,
    rate: float | None = None,
    across_workers: bool = False,
    pure: bool = False,
    fresh: bool = False,
    once: bool = False,
    version: str | None = None,
    ignore: str | Iterable[str] = (),
    executor: Executing | None = None,
    kind: str = "activity",
) -> _Decorator: ...
def activity(
    fn: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    retry: Retry | int | None = None,
    timeout: float | None = None,
    limit: int | None = None,
    rate: float | None = None,
    across_workers: bool = False,
    pure: bool = False,
    fresh: bool = False,
    once: bool = False,
    version: str | None = None,
    ignore: str | Iterable[str] = (),
    executor: Executing | None = None,
    kind: str = "activity",
) -> Any:
    """Make a `def` or `async def` into a step whose result is recorded. Any I/O goes in one.

    `timeout` is in seconds, for each try. `limit` is calls at once and `rate` calls a second, over all the
    runs of a Runtime or, with `across_workers`, of the journal. `executor` runs the body elsewhere: see
    `docs/executors.md`. `kind` is for libraries that call models: see `docs/activities.md`.
    """
    effect = _effect(pure=pure, fresh=fresh, once=once)
    ignored = frozenset([ignore] if isinstance(ignore, str) else ignore)
    for option, value in ("limit", limit), ("rate", rate):
        if value is not None:
            check_number(option, value, whole=option == "limit")
    if across_workers and not (limit or rate):
        raise ValueError("across_workers=True needs limit= or rate=")
    if executor is not None and (
        isinstance(executor, type) or not (is_executor(executor) or callable(executor))
    ):
        raise TypeError(f"executor must be {EXECUTORS}, or a function that gives one, not {executor!r}")
    if executor == "process" and not (limit or across_workers):
        limit = cores()  # so that the other calls wait where a pause can hold them back
    if kind not in _KINDS:
        raise ValueError(f"kind must be one of {', '.join(sorted(_KINDS))}, not {kind!r}")

    def decorate(fn: Callable[..., Any]) -> Any:
        if isinstance(fn, (staticmethod, classmethod)):
            raise TypeError(f"put @{type(fn).__name__} above @activity")
        if not callable(fn):
            raise TypeError(f"@activity takes a function, and options by keyword: @activity(name={fn!r})")
        if isinstance(fn, Activity):
            fn = fn.__wrapped__
        title = as_text("name", name) if name else innermost(fn).__qualname__.rpartition("<locals>.")[2]
        refuse_generator(fn, title)
        with unguarded():
            body = Body(fn, title, kind, effect, ignored, version)
        _set_terms(body, retry, timeout)
        if limit or rate:
            body.quota = Quota(limit, rate, title if across_workers else None)
        if executor is not None:
            body.executor, body.is_async = executor, False
        return Activity(body)

    return decorate if fn is None else decorate(fn)


EXECUTORS = '"process", a concurrent.futures.Executor or a Dask Client'


def is_executor(value: object) -> bool:
    return value == "process" or isinstance(value, Executor) or hasattr(value, "get_executor")


def _effect(**flags: bool) -> Effect:
    chosen = [name for name, given in flags.items() if given]
    if len(chosen) > 1:
        raise ValueError(f"an activity cannot be both {chosen[0]} and {chosen[1]}")
    return chosen[0] if chosen else "plain"  # type: ignore[return-value]


def _set_terms(body: Body, retry: Retry | int | None, timeout: float | None) -> None:
    if retry is not None:
        body.retry = retry if isinstance(retry, Retry) else Retry(attempts=retry)
        if body.effect == "once" and body.retry.attempts > 1:
            raise ValueError(f"{body.name} runs only once, so it cannot have retry=")
    if timeout is not None:
        check_number("timeout", timeout)
        body.timeout = timeout
