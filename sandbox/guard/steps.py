"""Whether workflow code is running, and the one switch that takes every stand-in's calls through the guard."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sandbox.guard.violation import DeterminismError

    Report = Callable[[DeterminismError], None]


class _State(threading.local):
    # Set for as long as workflow code is on this thread's stack.
    report: Report | None = None


state = _State()


# `state` is bound here since finalizers still call when this module's globals are gone.
def _by_thread(stand_in: Any, state: _State = state) -> Any:
    return stand_in.direct if state.report is None else stand_in.checked_call


# A stand-in's `__call__`. As a property, it has the original called straight from the caller's frame: a wrapper's
# frame would show in tracebacks, and take the blame for warnings that are filtered by module. While no thread is in
# a step its getter is written in C. It is changed in place, since changing the class would empty its caches.
CALL = property(_by_thread)
_WATCHED, _DIRECT = ((getter, None, None, "") for getter in (_by_thread, attrgetter("direct")))
_HAS_GIL = "free-threading" not in sys.version  # Without it, switching is not safe.
_switch: Callable[..., None] = CALL.__init__ if _HAS_GIL else lambda *_: None  # type: ignore[misc]
_switch(*_DIRECT)
_under_way: list[None] = []
"""An item for each step, on any thread."""


def begin_step(report: Report) -> Report | None:
    """Guard this thread. Returns what to give to `end_step`."""
    outer, state.report = state.report, report
    _under_way.append(None)
    _switch(*_WATCHED)
    return outer


def end_step(outer: Report | None) -> None:
    state.report = outer
    _under_way.pop()
    if not _under_way:  # No other thread can run between this test and the switch.
        _switch(*_DIRECT)
