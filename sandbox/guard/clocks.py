"""The clocks of `datetime` and `date`, and lending out the real clocks."""

import datetime
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import BuiltinFunctionType
from typing import Any

from sandbox.guard.rules import CLOCK
from sandbox.guard.wrappers import GuardedClassMethod, GuardedFunction, set_class_attribute

# Found among the bases, since a test may have put a subclass in place of the real class.
_DATETIME, _DATE = (base for base in datetime.datetime.__mro__ if base.__module__ == "datetime")
CLOCK_CLASSES = _DATETIME, _DATE
_CLOCKS = {"now": _DATETIME, "utcnow": _DATETIME, "today": _DATE}


def guard_datetime() -> None:
    for name, owner in _CLOCKS.items():
        set_class_attribute(owner, name, GuardedClassMethod(owner, name, CLOCK))


def guard_bound_clocks(found: list[Any]) -> list[GuardedFunction]:
    """Stand-ins for the references among these that were bound early: each `datetime.now` made its own object."""
    return [
        GuardedFunction(method, f"{method.__qualname__}()", CLOCK)
        for method in found
        if type(method) is BuiltinFunctionType and method.__name__ in _CLOCKS
    ]


@contextmanager
def real_clocks() -> Iterator[None]:
    """Put the builtins back for a moment."""
    with ExitStack() as restore:
        for name, function in list(vars(time).items()):
            if type(function) is GuardedFunction:
                setattr(time, name, function.original)
                restore.callback(setattr, time, name, function)
        for name, owner in _CLOCKS.items():
            method = vars(owner)[name]
            if type(method) is GuardedClassMethod:
                set_class_attribute(owner, name, method.original)
                restore.callback(set_class_attribute, owner, name, method)
        yield
