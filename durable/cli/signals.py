"""Ctrl-C and SIGTERM, heard on a thread of their own so that a blocked event loop cannot shut them out."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from durable.cli.children import leave

_ECHO = 0.2
"""`timeout` and its like send SIGTERM to the process, and at once again to its group."""


class Signals:
    """Make it before any other thread, since each inherits the mask of the one that starts it."""

    def __init__(self) -> None:
        self.handler: Callable[[signal.Signals], None] = lambda _: leave()
        self._heard: SimpleQueue[int] = SimpleQueue()
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, lambda number, _: self._heard.put(number))
        self._shield_children()
        threading.Thread(target=self._dispatch, name="durable signals", daemon=True).start()

    def _shield_children(self) -> None:
        """A terminal sends Ctrl-C to activities' child processes too. They inherit our deafness to it."""
        if sys.platform == "win32":
            return
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        if sys.platform == "linux":  # a shell clears the mask; elsewhere an ignored signal cannot be awaited
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))

        def await_ctrl_c() -> None:
            while True:
                self._heard.put(signal.sigwait({signal.SIGINT}))

        threading.Thread(target=await_ctrl_c, name="durable Ctrl-C", daemon=True).start()

    def _dispatch(self) -> None:
        quiet_until = 0.0
        while True:
            heard = signal.Signals(self._heard.get())
            if heard is signal.SIGINT or time.monotonic() > quiet_until:
                quiet_until = time.monotonic() + _ECHO
                self.handler(heard)
