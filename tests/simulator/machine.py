"""An attempt's host with a simulated clock, shuffled latencies, and a disk that loses what was not synced."""

from contextvars import Context
from functools import partial
from heapq import heappop, heappush
from itertools import count

from durable.replay.attempt import Attempt
from durable.replay.calls import NOTHING, TIMERS, Outcome
from durable.replay.controls import EVERYTHING
from durable.replay.history import History
from durable.replay.passes import Setting
from journal import codec, frames
from journal.records import AttemptStart
from tests.simulator.interpreter import DEADLINE, Interpreter, is_of_the_program
from tests.simulator.oracle import Failed, Line

RUN = "simulated"


class PowerLoss(Exception):
    pass


class Machine:
    """What outlasts a crash."""

    def __init__(self, rng, world, tell):
        self.rng = rng
        self.world = world
        self.tell = tell
        self.now = 0.0
        self.disk = []
        self.commits = 0
        self.crash_at = set()
        """The commits at which the power fails."""
        self.loses_commit = None
        """Whether that is just before they reach the disk, or just after. None leaves it to chance."""
        self.slots = None
        """How many bodies may run at once."""

    def history(self):
        return History(frames.unpack(RUN, self.disk, 0))

    def latency(self):
        if self.world.calm:
            return self.rng.random() / 10
        return 2 * DEADLINE if self.rng.random() < 0.03 else self.rng.choice([0.01, 1, 3]) * self.rng.random()


class Process:
    """One attempt, from reading the disk to its last commit."""

    def __init__(self, machine, program, controls):
        self.history = history = machine.history()
        self.first = self.synced = len(history.records)
        self.received = []
        self._machine = machine
        self._program = program
        self._agenda = []
        self._order = count()
        self._committing = False
        self._saved = 0
        self._queued, self._unsynced, self._running = [], [], {}
        history.add(AttemptStart(machine.now, "owner", controls.strict, 0))
        self._attempt = Attempt(Setting(RUN, history, self._main, Context()), controls, self)

    async def _main(self):
        world = self._machine.world
        interpreter = Interpreter(world.oracle, world)
        self.received, self._saved = interpreter.received, 0
        await interpreter.run(self._program, Line())

    def run(self):
        """Its AttemptEnd, or None if the power failed."""
        attempt = self._attempt
        try:
            while True:
                for calls in attempt.prepare():
                    for call in calls:
                        attempt.checked(call, _invoke(call))
                if attempt.obstacle:
                    self.received = []  # by a plan that is not carried out
                    break
                self._let_keep_lapse(attempt.planned, attempt.controls.keep)
                attempt.go_live()
                while self._is_open or self._running or self._unsynced:
                    self._tick()
                self._queued.clear()
                if attempt.obstacle or not attempt.try_again():
                    break
            end = self._conclude()
            while self.synced < len(self.history.records):
                self._tick()
            return end
        except PowerLoss:
            return None
        finally:
            attempt.close()

    def _let_keep_lapse(self, planned, keep):
        """What was kept earlier holds until more calls are superseded."""
        if planned.goes_live and planned.unclaimed and EVERYTHING not in keep:
            self._machine.world.oracle.keep_lapsed(but_for=keep)

    def _conclude(self):
        attempt = self._attempt
        if attempt.obstacle:
            return attempt.conclude(attempt.obstacle.status, reason=attempt.obstacle.reason)
        if (error := attempt.current.error) is None:
            return attempt.conclude("success", result=NOTHING)
        if not is_of_the_program(error):
            self._machine.world.oracle.fault("error", repr(error))
        return attempt.conclude("failed", reason=repr(error))

    @property
    def _is_open(self):
        this = self._attempt.current
        return this and not this.ended and not self._attempt.obstacle

    def _after(self, seconds, action):
        heappush(self._agenda, (self._machine.now + max(seconds, 0), next(self._order), action))

    def _tick(self):
        machine = self._machine
        while self._queued and self._is_open and self._has_room():
            self._attempt.admit(self._queued.pop(0))
        if not self._committing and self.synced < len(self.history.records):
            self._committing = True
            records, received = self.history.records[self.synced :], self.received[self._saved :]
            self._saved = len(self.received)
            self._after(machine.rng.random() / 20, partial(self._commit, records, received))
        machine.now, _, action = heappop(self._agenda)
        action()

    def _commit(self, records, received):
        machine = self._machine
        machine.commits += 1
        crashes = machine.commits in machine.crash_at
        if crashes and (machine.rng.random() < 0.5 if machine.loses_commit is None else machine.loses_commit):
            raise PowerLoss
        machine.disk += frames.pack(RUN, self.synced, records)
        machine.tell((self.synced, records))
        machine.world.oracle.saved(received)
        self.synced += len(records)
        self._committing = False
        self._begin_synced()
        if crashes:
            raise PowerLoss

    def _has_room(self):
        slots = self._machine.slots
        return slots is None or len(self._running) + len(self._unsynced) < slots

    def _begin_synced(self):
        for call in [call for call in self._unsynced if call.needs <= self.synced]:
            self._unsynced.remove(call)
            self._running[call] = _invoke(call)
            self._after(self._machine.latency(), partial(self._end, call))

    def _end(self, call):
        if (outcome := self._running.pop(call, None)) is None:
            return
        self._machine.world.end(outcome.error.args[0] if outcome.error else outcome.value)
        wait = outcome.error and call.action.retry.wait_after(call.recorded.tries + 1, outcome.error, 0)
        if wait is None:
            call.outcome = outcome
            self._attempt.finish(call, outcome)
        else:
            self._attempt.back_off(call, outcome, self._machine.now + wait)
            self._after(wait, partial(self._retry, call))

    def _is_awaited(self, call):
        return self._is_open and call in self._attempt.current.out

    def _retry(self, call):
        if self._is_awaited(call):
            self._queued.append(call)

    def _fire(self, call):
        if self._is_awaited(call):
            self._attempt.finish(call, Outcome(NOTHING))

    # What an attempt asks of its host.

    def now(self):
        return self._machine.now

    def may_begin(self, call):
        if call.action.kind in TIMERS or self._has_room():
            return True
        self._queued.append(call)
        return False

    def launch(self, call):
        if call.action.kind in TIMERS:
            self._after(call.recorded.began + call.timer.delay - self.now(), partial(self._fire, call))
        else:
            self._unsynced.append(call)
            self._begin_synced()

    def abandon(self, call):
        for waiting in self._queued, self._unsynced:
            if call in waiting:
                waiting.remove(call)
        outcome = self._running.pop(call, None)
        if outcome and outcome.result and self._machine.rng.random() < 0.2:
            self._machine.world.end(outcome.value)
            call.outcome = outcome  # it ended in the same instant

    def show(self, line):
        pass


def _invoke(call):
    try:
        answer = call.action.invoke(call)
    except Failed as error:
        return Outcome(failure=codec.encode_error(error, ""), error=error)
    return Outcome(codec.encode(answer), answer)
