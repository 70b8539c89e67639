"""A workflow's arguments, checked and encoded."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from msgspec import Struct

from durable.api.shapes import check_shape
from durable.api.signatures import Signature, is_storable
from durable.api.workflow import Definition, definition_of
from durable.replay.describe import located
from durable.replay.errors import UsageError
from durable.replay.passes import current_pass
from durable.replay.stacks import caller

T = TypeVar("T")

_RESTARTS: ContextVar[list[tuple[str, int]]] = ContextVar("restarts")
"""Where the running workflow has called `restart`."""


class Arguments(NamedTuple):
    """By parameter. Defaults are left out, so that an edit of one takes effect."""

    encoded: dict[str, bytes]
    values: dict[str, Any]


def bind_workflow(
    fn: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any]
) -> tuple[Definition, Arguments]:
    while isinstance(fn, functools.partial):
        args, kwargs = fn.args + args, {**fn.keywords, **kwargs}
        fn = fn.func
    if inspect.ismethod(fn) and is_storable(fn.__self__):
        args = fn.__self__, *args
        fn = fn.__func__
    workflow = definition_of(fn)
    return workflow, bind(workflow.signature, args, kwargs)


def bind(signature: Signature, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Arguments:
    try:
        values = signature.bind(args, kwargs, defaults=False)
    except TypeError as error:
        raise UsageError(str(error)) from None
    for name, value in values.items():
        check_shape(signature, name, value)
    return Arguments({name: signature.encode(name, value) for name, value in values.items()}, values)


class Restart(Struct, frozen=True):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def restart(*args: Any, **kwargs: Any) -> Any:
    """`return restart(state)` starts the run's workflow afresh with these arguments, so its replay stays short."""
    _RESTARTS.get([]).append(caller() or ("", 0))
    return Restart(args, kwargs)


async def to_its_return(main: Callable[[], Awaitable[T]]) -> T:
    """A `restart` that is not returned must not pass for the loop's end, nor a task that is left unstarted for done."""
    places: list[tuple[str, int]] = []
    _RESTARTS.set(places)
    result = await main()
    if this := current_pass():
        this.unawaited.workflow_returns()
    if places and not isinstance(result, Arguments):
        raise RuntimeError(
            f"restart() was called{located(*places[-1])}, but the run's workflow did not return it. "
            "Write `return restart(...)`, and return it from each function on the way up."
        )
    return result
