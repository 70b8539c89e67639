"""Slows the garbage collector where its usual pace would take much of the time, and frees little."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_WHILE_DRIVING = 50_000
_PYTHONS_OWN = 700, 2000


@contextmanager
def paused() -> Iterator[None]:
    """Imports and syntax trees make many objects and no garbage, and it would go through them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Driving:
    """While any attempt is live. Its objects would outlast the young collections, and set off full ones."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._attempts = 0
        self._usual = 0

    def __enter__(self) -> None:
        with self._lock:
            self._attempts += 1
            if self._attempts == 1:
                self._usual = gc.get_threshold()[0]
                if self._usual in _PYTHONS_OWN:  # else the application has made its own choice
                    gc.set_threshold(_WHILE_DRIVING)

    def __exit__(self, *exc_info: object) -> None:
        with self._lock:
            self._attempts -= 1
            if not self._attempts and gc.get_threshold()[0] == _WHILE_DRIVING:
                gc.set_threshold(self._usual)


driving = _Driving()
