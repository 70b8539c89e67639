"""One attempt's bodies, from the commit that lets each begin until its outcome has been taken."""

from __future__ import annotations

import asyncio
import time
from collections import deque

from durable.api.body import BodyCall
from durable.replay.calls import Call, Outcome
from durable.runtime.cues import Cues
from durable.runtime.tries import Surroundings, Try
from durable.runtime.turns import outside_task, run_only_callback, waiting_callbacks

_LONGEST_HURRY = 0.0005
"""The seconds after which the host's I/O, its timers and the commit's thread get their turn."""


class Bodies:
    synced = 0
    _is_hurrying = _has_begun = False

    def __init__(self, around: Surroundings, cues: Cues) -> None:
        self.unsynced: deque[BodyCall] = deque()
        self.running: dict[Call, Try] = {}
        self.ended: deque[tuple[Try, Outcome]] = deque()
        self.tries: set[Try] = set()
        """Those that the attempt waits for before it returns."""
        self._around = around
        self._cues = cues

    @property
    def are_busy(self) -> bool:
        return bool(self.running or self.unsynced)

    def launch(self, call: BodyCall) -> None:
        if call.needs > self.synced:
            self.unsynced.append(call)
            return
        entry = call.recorded
        running = Try(call, self._around, entry.tries + 1 if entry.backoffs else 1, self._on_end)
        self.running[call] = running
        self.tries.add(running)
        self._has_begun = True

    def committed(self, synced: int) -> None:
        self.synced = synced
        unsynced, self._has_begun = self.unsynced, False
        while unsynced and unsynced[0].needs <= synced:
            if not (call := unsynced.popleft()).dropped and call.recorded.end is None:
                self.launch(call)
        if self._has_begun and waiting_callbacks(self._around.loop) == 1:
            outside_task(self._around.loop, self._hurry)

    def take(self, call: Call) -> Try | None:
        """Its try, which no longer counts as running."""
        if over := self.running.pop(call, None):
            self._around.notes.try_ended(call.recorded.position)
            if over.is_in_thread and over.resources is None:
                self.tries.discard(over)
        return over

    def _on_end(self, done: Try, outcome: Outcome) -> None:
        self.tries.discard(done)
        if done.call not in self.running:
            return
        if outcome.result is not None:
            done.call.outcome = outcome  # if it is cancelled before its turn, what was paid for is kept
        self.ended.append((done, outcome))
        if self._is_hurrying:
            return
        loop = self._around.loop
        if (len(self.running) == 1 or not waiting_callbacks(loop)) and asyncio.current_task() is done.task:
            self._has_begun = False
            outside_task(loop, self._hurry)
        else:
            self._cues.wake()

    def _hurry(self) -> None:
        """Take steps and begin their bodies, for as long as the host's loop has nothing else to do."""
        loop, step, until = self._around.loop, self._cues.step, 0.0
        self._is_hurrying = True
        try:
            while True:
                if self.ended:
                    step()
                if not self._has_begun or waiting_callbacks(loop) != 1:
                    return
                if (now := time.monotonic()) > (until := until or now + _LONGEST_HURRY):
                    return
                self._has_begun = False
                run_only_callback(loop)
        finally:
            self._is_hurrying = False
            if self.ended:
                self._cues.wake()
