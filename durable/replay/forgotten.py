"""A coroutine that has not begun, and that only a variable holds which nothing will use again."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from types import CoroutineType, FrameType
from typing import Any

from durable.replay.stacks import is_machinery
from durable.replay.uses import spent_variables

_ITEMS = 16
"""How many of a collection are looked at, so that a long one does not slow each call."""


def forgotten_in(
    frames: Iterable[FrameType], *, after_failure: bool
) -> Iterator[CoroutineType[Any, Any, Any]]:
    """A failure may have cut short the code that was to await one."""
    for frame in frames:
        if is_machinery(frame.f_code.co_filename):
            continue
        for name, was_used in spent_variables(frame.f_code, frame.f_lasti):
            if was_used and after_failure:
                continue
            for value in _held_once([frame.f_locals.get(name)], _IN_F_LOCALS):
                found = _held_once(_items(value)) if type(value) in (list, tuple, dict) else [value]
                yield from filter(has_not_begun, found)


def has_not_begun(value: object) -> bool:
    return inspect.iscoroutine(value) and inspect.getcoroutinestate(value) == inspect.CORO_CREATED


def _items(collection: Any) -> list[Any]:
    return list(islice(collection.values() if type(collection) is dict else collection, _ITEMS))


def _counts(values: list[Any]) -> list[int]:
    return list(map(sys.getrefcount, values))


def _held_once(values: list[Any], copies: int = 0) -> list[Any]:
    """Those with one holder besides this list. Another might yet await them."""
    counts = _counts(values)
    return [value for value, count in zip(values, counts, strict=True) if count - copies == _UNHELD + 1]


_UNHELD = _counts([object()])[0]
_IN_F_LOCALS = int(sys.version_info < (3, 13))
"""Until then it is a copy."""
