"""An attempt's host: it hands each call to the gate, a body, a timer or a wait, and reports how it ends."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from msgspec.structs import replace

from durable.api.body import BodyCall
from durable.api.context import PauseRun
from durable.api.spawning import Join
from durable.api.tracebacks import failure_of
from durable.replay.attempt import Attempt
from durable.replay.calls import NOTHING, Call, Outcome
from durable.replay.describe import describe
from durable.replay.obstacles import Obstacle
from durable.replay.passes import TimerCall
from durable.replay.waits import Wait, Waits, given_by_letter
from durable.runtime.admission import Admission
from durable.runtime.bodies import Bodies
from durable.runtime.cues import Cues
from durable.runtime.gate import Gate
from durable.runtime.resting import Rest
from durable.runtime.timers import Timers
from durable.runtime.tries import Surroundings, Try
from journal.records import Letter, Log

T = TypeVar("T")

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

    def __init__(self, around: Surroundings, gate: Gate, cues: Cues) -> None:
        """In each step, the driver calls `deliver`."""
        self.now = around.clock.now
        self.is_open = True
        """Whether calls may begin and timers fire."""
        self.stopped: Obstacle | None = None
        self.interrupt: BaseException | None = None
        self.distrusts_failures = False
        """Ctrl-C also reaches an activity's child processes, so a failure that follows may be its doing."""
        self.admission = Admission(gate, around.clock, cues)
        self.bodies = Bodies(around, cues)
        self._around = around
        self._cues = cues
        self._timers = Timers(around.clock, cues.wake)
        self._waits = Waits(around.history)

    def serve(self, attempt: Attempt) -> None:
        self.attempt = self.admission.attempt = attempt

    def detach(self) -> None:
        """With no cycle through it, the attempt is freed without the collector."""
        del self.attempt, self.admission.attempt

    # What an attempt asks of its host.

    def may_begin(self, call: Call) -> bool:
        return not isinstance(call, BodyCall) or (self.is_open and self.admission.may_begin(call))

    def launch(self, call: Any) -> None:
        if isinstance(call, BodyCall):
            self.bodies.launch(call)
        elif type(call) is TimerCall:
            self._timers.add(call, call.recorded.began + call.timer.delay)  # type: ignore[operator]
        else:
            self._waits.add(call)
            if (due := call.recorded.due) is not None:
                self._timers.add(call, due)
            if type(call) is Join and self.is_open:
                self._around.children.look_after(call.child, call)

    def abandon(self, call: Call) -> None:
        if running := self.bodies.take(call):
            running.cancel()
            call.outcome = call.outcome or Outcome(usage=running.usage)
        elif isinstance(call, Wait):
            self._waits.remove(call)
        self.admission.release(call, running)

    def show(self, line: Log) -> None:
        self._around.notes.show(line)

    # Outcomes.

    def deliver(self) -> None:
        """Report what has ended. Timers go last, so that a call that made it in time does not time out."""
        attempt, bodies = self.attempt, self.bodies
        while True:
            while bodies.ended:
                done, outcome = bodies.ended.popleft()
                if bodies.take(done.call):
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
            elif self._timers.heap and (timer := self._timers.take_due()):
                if isinstance(timer, Wait):
                    self._end_wait(timer, timer.timed_out())
                else:
                    attempt.finish(timer, _FIRED)
            else:
                break
        if self.admission.leaving:
            self.admission.pass_places_on()

    def _end_wait(self, call: Call, outcome: Outcome) -> None:
        self.abandon(call)
        call.outcome = outcome
        self.attempt.finish(call, outcome)

    def _settle(self, done: Try, outcome: Outcome) -> None:
        call, error = done.call, outcome.error
        if self.admission.tickets:
            self.admission.release(call, done)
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
                self.admission.retry_at(call, due)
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
        return None if self.admission.tickets else Rest(self._timers.next_due, self.admission.next_retry)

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
        self.admission.close()

    def reopen(self) -> None:
        """For another pass, once all of the last one has ended."""
        self._timers.clear()
        self._waits = Waits(self._around.history)
        self.admission.reopen()
        self.is_open = self.stopped is None

    def cut_off(self) -> None:
        """Cancel the calls in flight. They get no outcome, unless they succeed after all."""
        self._close()
        while self.bodies.unsynced:
            call = self.bodies.unsynced.popleft()
            if not call.dropped:
                self.attempt.back_off(call, Outcome(), self.now())  # says that it never began
        for running in self.bodies.running.values():
            running.cancel()

    def let_go(self) -> None:
        """Leave the shared barriers, whatever is still running."""
        self._close()
        for call in list(self.bodies.running):
            self.bodies.take(call)
        self.admission.let_go()
