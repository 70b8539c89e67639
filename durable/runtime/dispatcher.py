"""An attempt's host: it lets calls through the gate, runs and retries their bodies, and keeps their timers."""

from __future__ import annotations

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from durable.api.body import BodyCall
from durable.api.context import PauseRun
from durable.api.spawning import Join
from durable.api.tracebacks import failure_of
from durable.replay.attempt import Attempt
from durable.replay.calls import MODELS, NOTHING, Call, Outcome
from durable.replay.describe import describe
from durable.replay.obstacles import Obstacle
from durable.replay.passes import TimerCall
from durable.replay.waits import Wait, Waits, given_by_letter
from durable.runtime.clock import Alarm
from durable.runtime.cues import Cues
from durable.runtime.family import Share
from durable.runtime.gate import Gate, Ticket
from durable.runtime.resting import Rest
from durable.runtime.spending import Spending
from durable.runtime.timers import Timers
from durable.runtime.tries import Surroundings, Try
from durable.runtime.turns import outside_task, run_only_callback, waiting_callbacks
from journal.records import Letter, Log

T = TypeVar("T")

_LONGEST_HURRY = 0.0005
"""The seconds after which the host's I/O, its timers and the commit's thread get their turn."""
_FIRED = Outcome(NOTHING)
_chance = random.SystemRandom().random


def wait_before_retry(done: Try, outcome: Outcome) -> float | None:
    """None if the outcome stands."""
    retry = done.call.action.retry
    if retry is None or outcome.failure is None or outcome.error is None or done.has_returned:
        return None
    return retry.wait_after(done.attempt, outcome.error, _chance())


class Dispatcher:
    attempt: Attempt
    share: Share

    def __init__(self, around: Surroundings, gate: Gate, cues: Cues) -> None:
        """In each step, the driver calls `deliver`."""
        self.now = around.clock.now
        self.is_open = True
        """Whether calls may begin and timers fire."""
        self.stopped: Obstacle | None = None
        self.interrupt: BaseException | None = None
        self.distrusts_failures = False
        """Ctrl-C also reaches an activity's child processes, so a failure that follows may be its doing."""
        self.synced = 0
        self.tries: set[Try] = set()
        """Those that the attempt waits for before it returns."""
        self._around = around
        self._gate = gate
        self._cues = cues
        self._timers = Timers(around.clock, cues.wake)
        self._waits = Waits(around.history)
        self._tickets: dict[Call, Ticket] = {}
        self._backing_off: dict[Call, Alarm] = {}
        self._unsynced: deque[BodyCall] = deque()
        self._running: dict[Call, Try] = {}
        self._ended: deque[tuple[Try, Outcome]] = deque()
        self._leaving: list[Ticket] = []
        self._is_hurrying = self._has_begun = False

    @property
    def is_busy(self) -> bool:
        return bool(self._running or self._unsynced)

    # What an attempt asks of its host.

    def may_begin(self, call: Call) -> bool:
        if not isinstance(call, BodyCall):
            return True
        if not self.is_open:
            return False
        entry = call.entry
        if entry and entry.backoffs and entry.began is None and entry.backoffs[-1].until > self.now():
            self._retry_at(call, entry.backoffs[-1].until)
            return False
        return self._enter(call)

    def launch(self, call: Any) -> None:
        if type(call) is TimerCall:
            self._timers.add(call, call.recorded.began + call.timer.delay)  # type: ignore[operator]
        elif isinstance(call, Wait):
            self._waits.add(call)
            if (due := call.recorded.due) is not None:
                self._timers.add(call, due)
            if type(call) is Join and self.is_open:
                self._around.children.look_after(call.child, call)
        elif call.needs <= self.synced:
            self._begin(call)
        else:
            self._unsynced.append(call)

    def abandon(self, call: Call) -> None:
        if running := self._running.pop(call, None):
            running.cancel()
            if running.is_in_thread:
                self._leave_behind(running)
            call.outcome = call.outcome or Outcome(usage=running.usage)
            self._around.notes.try_ended(call.recorded.position)
        elif alarm := self._backing_off.pop(call, None):
            alarm.cancel()
        elif isinstance(call, Wait):
            self._waits.remove(call)
        self._release(call)

    def show(self, line: Log) -> None:
        self._around.notes.show(line)

    # Admission.

    def _enter(self, call: BodyCall) -> bool:
        barriers = self._gate.barriers(call.action)
        if call.action.kind in MODELS:
            barriers += (self.share.spending or Spending(self.share, self.pause),)
        if not barriers:
            return True
        ticket = self._tickets[call] = Ticket(call, barriers, self._admit)
        return ticket.enter()

    def _admit(self, call: Call) -> None:
        self.attempt.admit(call)
        self._cues.wake()

    def _retry_at(self, call: BodyCall, due: float) -> None:
        def again() -> None:
            del self._backing_off[call]
            if self._enter(call):
                self._admit(call)

        self._backing_off[call] = Alarm(self._around.clock, due, again)

    def _leave_behind(self, over: Try) -> None:
        """A thread that runs on still counts toward its activity's limit."""
        if over.resources is None:
            self.tries.discard(over)
        quota = over.call.action.quota
        if quota and quota.limit and (ticket := self._tickets.pop(over.call, None)):
            over.task.add_done_callback(lambda _: ticket.leave())

    def _release(self, call: Call) -> None:
        """Its place is passed on at the end of the step, when it is known whether the run goes on."""
        if ticket := self._tickets.pop(call, None):
            ticket.void = True
            self._leaving.append(ticket)

    # Bodies.

    def committed(self, synced: int) -> None:
        self.synced = synced
        unsynced, self._has_begun = self._unsynced, False
        while unsynced and unsynced[0].needs <= synced:
            if not (call := unsynced.popleft()).dropped and call.recorded.end is None:
                self._begin(call)
        if self._has_begun and waiting_callbacks(self._around.loop) == 1:
            outside_task(self._around.loop, self._hurry)

    def _begin(self, call: BodyCall) -> None:
        entry = call.recorded
        running = Try(call, self._around, entry.tries + 1 if entry.backoffs else 1, self._on_end)
        self._running[call] = running
        self.tries.add(running)
        self._has_begun = True

    def _on_end(self, done: Try, outcome: Outcome) -> None:
        self.tries.discard(done)
        if done.call not in self._running:
            return
        if outcome.result is not None:
            done.call.outcome = outcome  # if it is cancelled before its turn, what was paid for is kept
        self._ended.append((done, outcome))
        if self._is_hurrying:
            return
        loop = self._around.loop
        if (len(self._running) == 1 or not waiting_callbacks(loop)) and asyncio.current_task() is done.task:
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
                if self._ended:
                    step()
                if not self._has_begun or waiting_callbacks(loop) != 1:
                    return
                if (now := time.monotonic()) > (until := until or now + _LONGEST_HURRY):
                    return
                self._has_begun = False
                run_only_callback(loop)
        finally:
            self._is_hurrying = False

    def deliver(self) -> None:
        """Report what has ended. Timers go last, so that a call that made it in time does not time out."""
        attempt = self.attempt
        while True:
            while self._ended:
                done, outcome = self._ended.popleft()
                if self._running.pop(done.call, None):
                    self._settle(done, outcome)
            this = attempt.current
            if this and this.children and self.is_open and not attempt.obstacle:
                while this.children:
                    self._around.children.look_after(this.children.pop())
            if self.is_open and (attempt.obstacle or (this and this.ended)):
                self._close()
            if not self.is_open:
                break
            if self._waits.stirred and (ended := self._showing_refusals(self._waits.next_ended)):
                self._end_wait(*ended)
            elif timer := self._timers.take_due():
                if isinstance(timer, Wait):
                    self._end_wait(timer, timer.timed_out())
                else:
                    attempt.finish(timer, _FIRED)
            else:
                break
        while self._leaving:
            leaving, self._leaving = self._leaving, []
            for ticket in leaving:
                ticket.leave()

    def _end_wait(self, call: Call, outcome: Outcome) -> None:
        self.abandon(call)
        call.outcome = outcome
        self.attempt.finish(call, outcome)

    def _settle(self, done: Try, outcome: Outcome) -> None:
        call, error = done.call, outcome.error
        self._around.notes.try_ended(call.recorded.position)
        if done.is_in_thread:
            self._leave_behind(done)
        if self._tickets:
            self._release(call)
        if error is None:
            self.attempt.finish(call, outcome)
        elif isinstance(error, PauseRun):
            self.attempt.back_off(call, outcome, self.now())
            self.pause(f"{describe(self._around.history, call.recorded)}: {error}")
        elif outcome.failure is None or self.distrusts_failures:
            if outcome.usage and call.action.effect != "once":
                self.attempt.back_off(call, Outcome(usage=outcome.usage), self.now())
            if outcome.failure is None and not done.cancelled:
                self.interrupt = error
        elif (wait := wait_before_retry(done, outcome)) is not None:
            due = self.now() + wait
            self.attempt.back_off(call, outcome, due)
            if self.is_open:
                self._retry_at(call, due)
        else:
            if call.action.retry:  # asking it may have left a note on the error
                outcome = replace(outcome, failure=failure_of(error))
            call.outcome = outcome
            self.attempt.finish(call, outcome)

    # Letters.

    def notice(self, letter: Letter) -> None:
        """It has just been recorded."""
        if letter.kind != "result":
            self._waits.notice(letter)
            return
        this = self.attempt.current
        for call in [call for call in this.out if call.recorded.position == letter.call] if this else ():
            if outcome := self._showing_refusals(partial(given_by_letter, self._around.history, call)):
                self._end_wait(call, outcome)

    def _showing_refusals(self, read: Callable[[], T]) -> T:
        logs = self._around.history.logs
        shown, found = len(logs), read()
        for line in logs[shown:]:
            self.show(line)
        return found

    def cancel(self) -> None:
        if (this := self.attempt.current) and this.ended:
            self.cut_off()  # all that is left is its calls in flight
        self.attempt.cancel()

    def rest(self) -> Rest | None:
        """For a run with no body running. None if one waits for room."""
        if self._tickets:
            return None
        return Rest(
            self._timers.next_due, min((alarm.due for alarm in self._backing_off.values()), default=None)
        )

    def waiting_for(self) -> str:
        assert self.attempt.current
        entries = [call.recorded for call in self.attempt.current.out if call.action.kind != "timeout"]
        named = [describe(self._around.history, entry) for entry in entries[:3]]
        more = f" and {len(entries) - 3:,} more" * (len(entries) > 3)
        return f"for {', '.join(named) or 'a timeout'}{more}"

    # Stopping.

    def pause(self, reason: str) -> None:
        self.stop(Obstacle("paused", reason))

    def stop(self, why: Obstacle) -> None:
        """Let the calls in flight finish, and begin no other."""
        self.stopped = self.stopped or why
        self._close()
        self._cues.wake()

    def _close(self) -> None:
        self.is_open = False
        self._timers.clear()
        while self._backing_off:
            self._backing_off.popitem()[1].cancel()
        for ticket in self._tickets.values():
            ticket.void = True

    def reopen(self) -> None:
        """For another pass, once all of the last one has ended."""
        self._timers.clear()
        self._waits = Waits(self._around.history)
        self._tickets.clear()
        self.share.spending = None
        self.is_open = self.stopped is None

    def cut_off(self) -> None:
        """Cancel the calls in flight. They get no outcome, unless they succeed after all."""
        self._close()
        while self._unsynced:
            call = self._unsynced.popleft()
            if not call.dropped:
                self.attempt.back_off(call, Outcome(), self.now())  # says that it never began
        for running in self._running.values():
            running.cancel()

    def let_go(self) -> None:
        """Leave the shared barriers, whatever is still running."""
        self._close()
        for call in self._running:
            self._around.notes.try_ended(call.recorded.position)
        self._running.clear()
        for ticket in (*self._leaving, *self._tickets.values()):
            ticket.leave()
