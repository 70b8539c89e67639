"""Loading what is slow to import, and may not be installed."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

import anyio.to_thread

from durable import PauseRun
from journal.extras import needs_extra

_loaded: set[str] = set()


async def load(module: str, extra: str, purpose: str) -> Any:
    """In a thread, since it takes seconds, which the host's loop cannot spare."""
    if module not in _loaded:
        try:
            await anyio.to_thread.run_sync(import_module, module, abandon_on_cancel=True)
        except ImportError as error:
            raise PauseRun(needs_extra(purpose, extra, error)) from None
        _loaded.add(module)
    return sys.modules[module]
