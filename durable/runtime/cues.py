"""How the parts of an attempt get their driver's attention.

They hold this and not the driver, so that a finished attempt is freed at once, without the collector.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable


class Cues:
    on_step: Callable[[], None] | None = None
    """Set while a pass is live."""
    on_pause: Callable[[str], None] | None = None
    _is_step_due = False

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    def wake(self) -> None:
        """Ask for a step."""
        if self.on_step and not self._is_step_due:
            self._is_step_due = True
            self._loop.call_soon(self._take_due_step)

    def _take_due_step(self) -> None:
        self._is_step_due = False
        self.step()

    def step(self) -> None:
        """Take one at once. No task may be running."""
        if self.on_step and not self._is_step_due:
            self.on_step()

    def pause(self, reason: str) -> None:
        if self.on_pause:
            self.on_pause(reason)
