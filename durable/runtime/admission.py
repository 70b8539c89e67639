"""One attempt's calls at the gate: those that wait for room or for a retry, and those that hold a place."""

from __future__ import annotations

from durable.api.body import BodyCall
from durable.replay.attempt import Attempt
from durable.replay.calls import MODELS, Call
from durable.runtime.clock import Alarm, Clock
from durable.runtime.cues import Cues
from durable.runtime.family import Share
from durable.runtime.gate import Gate, Ticket
from durable.runtime.spending import Spending
from durable.runtime.tries import Try


class Admission:
    attempt: Attempt
    share: Share

    def __init__(self, gate: Gate, clock: Clock, cues: Cues) -> None:
        self.tickets: dict[Call, Ticket] = {}
        self.leaving: list[Ticket] = []
        self._gate = gate
        self._clock = clock
        self._cues = cues
        self._backing_off: dict[Call, Alarm] = {}

    def may_begin(self, call: BodyCall) -> bool:
        """If not, the attempt is told when it may."""
        entry = call.entry
        if entry and entry.backoffs and entry.began is None and entry.backoffs[-1].until > self._clock.now():
            self.retry_at(call, entry.backoffs[-1].until)
            return False
        return self._enter(call)

    def _enter(self, call: BodyCall) -> bool:
        barriers = self._gate.barriers(call.action)
        if call.action.kind in MODELS:
            barriers += (self.share.spending or Spending(self.share, self._cues.pause),)
        if not barriers:
            return True
        ticket = self.tickets[call] = Ticket(call, barriers, self._admit)
        return ticket.enter()

    def _admit(self, call: Call) -> None:
        self.attempt.admit(call)
        self._cues.wake()

    def retry_at(self, call: BodyCall, due: float) -> None:
        def again() -> None:
            del self._backing_off[call]
            if self._enter(call):
                self._admit(call)

        self._backing_off[call] = Alarm(self._clock, due, again)

    @property
    def next_retry(self) -> float | None:
        return min((alarm.due for alarm in self._backing_off.values()), default=None)

    def release(self, call: Call, over: Try | None) -> None:
        """Its place is passed on at the end of the step, when it is known whether the run goes on."""
        if alarm := self._backing_off.pop(call, None):
            alarm.cancel()
        if not (ticket := self.tickets.pop(call, None)):
            return
        if over and over.is_in_thread and (quota := over.call.action.quota) and quota.limit:
            over.task.add_done_callback(lambda _: ticket.leave())  # a thread that runs on still counts
        else:
            ticket.void = True
            self.leaving.append(ticket)

    def pass_places_on(self) -> None:
        while self.leaving:
            leaving, self.leaving = self.leaving, []
            for ticket in leaving:
                ticket.leave()

    def close(self) -> None:
        """No other call is let in."""
        while self._backing_off:
            self._backing_off.popitem()[1].cancel()
        for ticket in self.tickets.values():
            ticket.void = True

    def reopen(self) -> None:
        self.tickets.clear()
        self.share.spending = None

    def let_go(self) -> None:
        for ticket in (*self.leaving, *self.tickets.values()):
            ticket.leave()
