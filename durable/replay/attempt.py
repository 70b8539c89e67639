"""One attempt at a run. Records and outcomes go in; new records and commands to the host come out.

The host drives it so, never from inside an asyncio task:

    while True:
        for calls in attempt.prepare():         # read these again, and report each to `checked`
        if attempt.obstacle: break
        attempt.go_live()                       # then `admit`, `finish` and `back_off` until `idle`
        if not attempt.try_again(): break
    attempt.conclude(...)
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Protocol

from durable.replay.calls import BODIES, Call, Outcome, changes_world, needs_a_say
from durable.replay.cancelling import cancelled_end
from durable.replay.controls import Controls, Settled
from durable.replay.downfall import Downfall, deadlock, trace_downfall
from durable.replay.guesses import Expected, Restoring, restorable
from durable.replay.history import Entry
from durable.replay.obstacles import Obstacle, find_obstacle, misshapen_once, unsure_once
from durable.replay.passes import Pass, Setting
from durable.replay.planning import Planned, plan
from durable.replay.spares import Spares
from journal.codec import Failure
from journal.records import AttemptEnd, Backoff, Begin, End, Ending, Log, Start, Supersede


class Host(Protocol):
    def now(self) -> float: ...

    def may_begin(self, call: Call) -> bool:
        """If not, the host calls `admit` when it may."""

    def launch(self, call: Call) -> None:
        """Run the body, once `call.needs` records are on disk, and report to `finish`."""

    def abandon(self, call: Call) -> None: ...

    def show(self, line: Log) -> None: ...


class Attempt:
    planned: Planned
    _expected: Expected

    def __init__(self, setting: Setting, controls: Controls, host: Host) -> None:
        """The history must end with this attempt's AttemptStart."""
        self.setting = setting
        self.history = setting.history
        self.controls = controls
        self.obstacle: Obstacle | None = None
        self.current: Pass | None = None
        self._host = host
        self._first = self.history.attempts[-1].position
        self._again: dict[int, str] = {}
        self._readings: dict[int, Outcome] = {}
        self._undelivered: list[Entry] = []
        self._spares: Spares | None = None
        self._unclaimed_once: dict[bytes, list[Entry]] = {}
        self._live = self._rehearsing = self._may_supersede = False
        self._timeouts_afresh = False

    def prepare(self) -> Generator[list[Call], None, None]:
        self.planned = yield from plan(self.setting, self.controls, self._again, self._readings)
        self.current = self.planned.last_pass
        self.obstacle = find_obstacle(self.history, self.planned, self.controls)

    def checked(self, call: Call, outcome: Outcome) -> None:
        self._readings[call.recorded.position] = outcome

    def go_live(self) -> None:
        self._live = self.planned.goes_live
        judge = self.planned.last_pass.matcher.judge = Settled(self.history, self.controls.strict)
        if self.history.entries:
            self._follow_plan(judge)
        self.advance()

    def _follow_plan(self, judge: Settled) -> None:
        history, planned = self.history, self.planned
        if record := planned.record(history, self.controls):
            history.add(record)
        self._spares = Spares(history) if self._live else None
        if self._spares:
            self._expected = Expected(history, planned.last_pass.matcher.expected)
        self._timeouts_afresh = bool(planned.going()) or any(c.action.kind in BODIES for c in planned.wanted)
        self._may_supersede = not self.controls.strict or bool(history.guessed)
        if self._spares and restorable(history):
            judge = Restoring(history, self.controls.strict, self._spares)
        if planned.discarded or isinstance(judge, Restoring):
            planned.last_pass.close()
            self.current = Pass(self.setting, judge)
            self.current.drain()
            for entry in self.current.matcher.unclaimed():
                if needs_a_say(entry.site):
                    self._unclaimed_once.setdefault(entry.start.content, []).append(entry)
        elif self._live:
            planned.last_pass.matcher.forget_unclaimed()

    def rehearse(self) -> None:
        """For a dry run, whose host lets no call begin: record every call that can be foreseen."""
        obstacle, self.obstacle = self.obstacle, None
        self._rehearsing = True
        self.go_live()
        assert self.current
        for _ in self.current.matcher.probe(regardless=True) if not self.current.ended else ():
            self.advance()
        self.obstacle = obstacle

    def advance(self) -> None:
        """Deliver what has ended, and record what the workflow does next."""
        this = self.current
        assert this
        matcher = this.matcher
        while True:
            this.drain()
            if not matcher.held:
                break
            held, matcher.held = matcher.held, []
            now, ended, offered = self._host.now(), this.ended, False
            for item in held:
                if isinstance(item, Log):
                    item.at = now
                    self.history.add(item)
                    self._host.show(item)
                elif item.dropped:
                    self._record_cancelled(this, item, now)
                elif item.outcome:
                    self._record_start(item, now)
                    self._record_end(item, item.outcome, now)
                elif not ended and not self.obstacle:
                    offered |= self._start(this, item, now)
            if not offered:
                break
        if not this.out and not this.ended and not self.obstacle:
            this.violation = deadlock(this)

    def _start(self, this: Pass, call: Call, now: float) -> bool:
        """True if the call got its result without running."""
        entry = call.entry
        if entry and entry.end:
            self.history.add(Supersede(reopened={entry.position: "it had been cancelled"}))
        if self._spares and not entry and self._may_supersede:
            self._supersede_overtaken(this, call, self._spares)
        if (entry or self._spares) and self._end_unpaid(call, now):
            this.matcher.offer(call)
            return True
        if self._spares and (reason := self._doubt_about(this, call, self._spares)):
            self.obstacle = Obstacle("paused", reason)
            return False
        this.out[call] = None
        begins = self._host.may_begin(call)
        if entry is None:
            self._record_start(call, now, queued=not begins)
        elif begins and (entry.began is None or self._begins_anew(call)):
            self.history.add(Begin(entry.position, now, None if call.timeout is None else now + call.timeout))
        if begins:
            self._launch(call)
        return False

    def _supersede_overtaken(self, this: Pass, call: Call, spares: Spares) -> None:
        overtaken = this.matcher.take_overtaken(call) if call.seen > self._first else []
        if overtaken := overtaken or self._expected.take(call, this.matcher):
            self.history.add(Supersede(tuple(entry.position for entry in overtaken)))
            spares.add(overtaken)

    def _doubt_about(self, this: Pass, call: Call, spares: Spares) -> str | None:
        """Why running this could repeat a once call of the run. The plan has judged only those that it met."""
        if self._rehearsing or not needs_a_say(call.action):
            return None
        if call.action.effect == "once" and (done := spares.misshapen.get(call.content)):
            return misshapen_once(self.history, done)
        if entry := call.entry:
            is_unsure = call.action.effect == "once" and entry.began is not None
            return unsure_once(self.history, entry) if is_unsure else None
        twins = self._unclaimed_once.get(call.content)
        if twins and call.seen > self._first and not set(twins).isdisjoint(this.matcher.unclaimed()):
            return f"{call.action.name} is about to repeat an earlier call, unasked. Resume to review it."
        return None

    def _begins_anew(self, call: Call) -> bool:
        kind = call.action.kind
        return kind in BODIES or (kind == "timeout" and self._timeouts_afresh)

    def _end_unpaid(self, call: Call, now: float) -> bool:
        """End the call with what is already at hand: a person's word, a check's reading, or a spare."""
        position = call.entry.position if call.entry else -1
        if (given := self.planned.given.pop(position, None)) is not None:
            self._record_end(call, Outcome(given, call.action.decode(given), is_given=True), now)
        elif reading := self._readings.pop(position, None):
            self.history.add(Begin(position, now))
            self._record_end(call, reading, now)
        elif self._spares and (found := self._spares.take(call)):
            spare, call.value = found
            assert spare.end
            if call.entry is None:
                self._record_start(call, now, queued=True)
            self.history.add(End(call.recorded.position, now, spare.end.result, origin=spare.origin))
        else:
            return False
        return True

    def _launch(self, call: Call) -> None:
        # Even a pure call waits for the attempt's first commit, which is what makes this process the owner.
        call.needs = self._first + 1 if call.action.effect == "pure" else len(self.history.records)
        self._host.launch(call)

    def _record_start(self, call: Call, now: float, *, queued: bool = False) -> None:
        history = self.history
        site, arguments = history.site_of(call), tuple(map(history.store, call.arguments))
        start = Start(
            call.after, call.content, call.seen, site, arguments, now, queued, call.scope, call.label
        )
        start.branch, start.occasion = call.branch, call.occasion
        if call.timeout is not None:
            start.due = now + call.timeout
        call.entry = call.recorded = history.entries[history.add(start)]

    def _record_end(self, call: Call, outcome: Outcome, now: float) -> None:
        call.value, history = outcome.value, self.history
        stored = None if outcome.result is None else history.store(outcome.result)
        failure, usage = outcome.failure, outcome.usage
        history.add(
            End(call.recorded.position, now, stored, failure, usage, None, outcome.letter, outcome.is_given)
        )

    def _record_cancelled(self, this: Pass, call: Call, now: float) -> None:
        if call in this.out:
            del this.out[call]
            self._host.abandon(call)
        if not self._live:
            return
        if call.entry is None:
            # It never ran, but on a replay it must not claim the record of a later call with its key.
            self._record_start(call, now, queued=True)
        if call.recorded.end is None:
            self._record_end(call, call.outcome or Outcome(), now)

    # What the host reports.

    def admit(self, call: Call) -> None:
        self.history.add(Begin(call.recorded.position, self._host.now()))
        self._launch(call)

    def back_off(self, call: Call, outcome: Outcome, until: float) -> None:
        self.history.add(
            Backoff(call.recorded.position, self._host.now(), until, outcome.failure, outcome.usage)
        )

    def finish(self, call: Call, outcome: Outcome) -> None:
        this = self.current
        if this is None or call not in this.out:
            return
        del this.out[call]
        self._record_end(call, outcome, self._host.now())
        if this.ended:
            self._undelivered.append(call.recorded)
        else:
            this.matcher.offer(call)
            self.advance()

    def cancel(self) -> None:
        """The letter that cancels the run has just been recorded."""
        if self.current and not self.current.ended:
            self.current.cancel()
            self.advance()

    # The end.

    def try_again(self) -> bool:
        """A resume never ends on a failure that is older than itself: it reopens that, and replays once more."""
        if self.controls.strict or (downfall := self._downfall()) is None:
            return False
        old = {e.position for e in downfall.fatal if self._is_old(e.position)} - self._again.keys()
        if not old:
            return False
        if self._live:
            self.controls = Controls(yes=self.controls.yes, reads_again=self.controls.reads_again)
            self._again.clear()
        self._again.update(dict.fromkeys(old, "it failed"))
        self.history.cleanup |= {entry.position for entry in downfall.cleanup}
        self.close()
        return True

    def _is_old(self, position: int) -> bool:
        return 0 <= self.history.entries[position].ended < self._first

    def _downfall(self) -> Downfall | None:
        error = self.current and self.current.error
        return trace_downfall(self.current, error, self._undelivered) if self.current and error else None

    def conclude(
        self,
        status: Ending,
        *,
        result: bytes | None = None,
        failure: Failure | None = None,
        reason: str = "",
        due: float | None = None,
    ) -> AttemptEnd:
        history, this, now = self.history, self.current, self._host.now()
        unused = this.matcher.unclaimed() if this else []
        if this and status == "success":
            for call in this.out:
                self._record_end(call, Outcome(), now)
            if unused and self._may_supersede and self._may_have_replaced():
                if stale := tuple(entry.position for entry in unused if entry.site.effect != "once"):
                    history.add(Supersede(stale))
                unused = [entry for entry in unused if not entry.superseded]
        stored = None if result is None else history.store(result)
        end = AttemptEnd(
            now, status, stored, failure, reason, tuple(entry.position for entry in unused), due=due
        )
        if status == "cancelled":
            end = cancelled_end(history, now)
        if status == "failed":
            fatal, cleanup = self._downfall() or ((), ())
            # An edit that fails early must not erase what is known of calls that it never reached.
            end.fatal = (*(entry.position for entry in fatal), *sorted(history.fatal))
            end.cleanup = (*(entry.position for entry in cleanup), *sorted(history.cleanup))
        elif self.obstacle and self._again:
            # Else the answer to this pause would be spent on the way to the same old failure.
            end.fatal = tuple(sorted(history.fatal | {p for p in self._again if self._is_old(p)}))
            end.cleanup = tuple(sorted(history.cleanup))
        history.add(end)
        self.close()
        return end

    def _may_have_replaced(self) -> bool:
        """Whether other calls may take the place of those that the plan let stand, and that were not made after all."""
        if self.history.launch and self.history.launch.parent:
            return True  # its parent's, which it cannot see
        new = map(self.history.entries.get, range(self._first, len(self.history.records)))
        return any(entry and changes_world(entry.site) and entry.began is not None for entry in new)

    def close(self) -> None:
        if self.current:
            self.current.close()
        self.current = None
        self._undelivered = []
