"""Replays as far as the records go, and works out what going on would do to them. Writes nothing."""

from __future__ import annotations

from collections.abc import Generator, Mapping

from msgspec import Struct, field

from durable.replay.calls import Call, Outcome
from durable.replay.cleanup import cleanup_among
from durable.replay.controls import Controls, Planner, is_for_other_arguments
from durable.replay.cutoff import cut_off
from durable.replay.guesses import guessed
from durable.replay.history import Entry, History
from durable.replay.passes import Pass, Setting
from journal.records import Supersede


class Planned(Struct):
    judge: Planner
    last_pass: Pass
    discarded: bool
    """The pass was let through throttles, so it cannot go on as the real one."""
    goes_live: bool
    unclaimed: list[Entry]
    wanted: list[Call]
    given: dict[int, bytes] = field(default_factory=dict)

    def going(self) -> list[Entry]:
        """The calls whose records would stop counting, or lose their End."""
        if not self.goes_live:
            return []
        entries = self.last_pass.setting.history.entries
        return self.unclaimed + [entries[position] for position in self.judge.reopened]

    def discarding(self, history: History, controls: Controls) -> list[Entry]:
        """A strict attempt supersedes only what an accepted edit has left open."""
        return [entry for entry in self.unclaimed if not controls.strict or entry.position in history.guessed]

    def outdated_approvals(self, history: History) -> list[Entry]:
        """Those that would be reused, though they were given for other arguments."""
        approvals = [history.entries[position] for position in history.approved_for]
        outdated = [
            e for e in approvals if is_for_other_arguments(history, e) and not (e.superseded or e.failed)
        ]
        going = set(self.going()) if outdated else ()
        return [entry for entry in outdated if self.goes_live and entry not in going and not entry.cancelled]

    def record(self, history: History, controls: Controls) -> Supersede | None:
        """Part 4 of the rule. With no live call to start, the world keeps every recorded effect."""
        judge = self.judge
        sites = {
            position: history.site_of(call)
            for position, call in judge.recoded.items()
            if call.entry and (self.goes_live or not call.entry.failed)
        }
        record = Supersede(sites=sites, readings=judge.kept_readings)
        if self.goes_live:
            record.reopened = judge.reopened
            record.restored = tuple(entry.position for entry in judge.restored)
            record.confirmed = tuple(entry.position for entry in self.outdated_approvals(history))
            discarding = self.discarding(history, controls)
            record.calls = tuple(entry.position for entry in discarding)
            expected = self.last_pass.matcher.expected
            left_open = guessed(history, controls, expected, discarding, by_trial=self.discarded)
            if left_open or history.guessed:
                record.guessed = tuple(sorted(left_open))
            if controls.redo:
                record.redone = tuple(e.position for e in history.entries.values() if controls.redoes(e))
            if controls.retry_failed:  # so that none of them is restored
                record.redone += tuple(e.position for e in discarding if e.failed)
            if controls.keep:
                # What a discarded pass claimed may yet be overtaken in the real one.
                keepable = list(history.counting()) if self.discarded else self.unclaimed.copy()
                keepable += [history.entries[position] for position in sorted(history.kept)]
                record.kept = tuple(
                    e.position
                    for e in keepable
                    if e.succeeded and controls.keeps(e) and not controls.redoes(e)
                )
        says_nothing = record in (Supersede(), Supersede(guessed=tuple(sorted(history.guessed))))
        return None if says_nothing else record


def plan(
    setting: Setting, controls: Controls, again: Mapping[int, str], readings: dict[int, Outcome]
) -> Generator[list[Call], None, Planned]:
    """Yields the fresh calls that must be read again. The caller puts their outcomes in `readings`."""
    again = dict(again)
    offered: set[Entry] | None = None
    while True:
        judge = Planner(setting.history, controls, again, offered or set())
        judge.readings = readings
        this = Pass(setting, judge)
        try:
            yield from _replay(this)
            goes_live = not this.ended or _won_another_way(this, judge)
            wanted = this.matcher.wanted()  # a task that is let through may cancel them, in this pass alone
            if not setting.history.entries:
                return Planned(judge, this, False, goes_live, [], wanted)
            for _ in () if this.ended else this.matcher.probe():
                yield from _replay(this)
        except BaseException:
            this.close()
            raise
        unclaimed = this.matcher.unclaimed()
        retried = judge.reopened.keys() & {*again, *setting.history.fatal}
        restorable = cut_off(setting.history, retried, unclaimed)
        if misplaced := this.matcher.seating.misplaced():
            setting.spoken_for |= misplaced
        elif this.outdated_timers and not controls.strict:
            again.update((timer.position, "what it cut short has changed") for timer in this.outdated_timers)
        elif offered is None and restorable:
            offered = restorable
        elif offered and not restorable.issuperset(judge.restored):  # they have displaced later calls
            offered &= restorable
        else:
            break
        this.close()

    if not goes_live and this.error is None and setting.history.cancel is None:
        # A success stands on the recorded results as much as a live call does.
        goes_live = bool(cleanup_among(setting.history, unclaimed))
    if discarded := this.matcher.is_trial:
        wanted = list(dict.fromkeys(wanted + this.matcher.wanted()))
    planned = Planned(judge, this, discarded, goes_live, unclaimed, wanted)
    for call in planned.wanted:
        if (entry := call.entry) is None:
            continue
        if (given := judge.given(call)) is not None:
            planned.given[entry.position] = given
        if controls.redoes(entry):
            judge.reopened[entry.position] = "redone on request"
        elif entry.cancelled:
            judge.reopened[entry.position] = "it had been cancelled"
        elif reason := judge.asks_again(entry):
            judge.reopened[entry.position] = reason
    return planned


def _won_another_way(this: Pass, judge: Planner) -> bool:
    """Old results have beaten a changed call in a race. Unless that is recorded, a replay may end otherwise."""
    lost = (call for call in this.matcher.held if isinstance(call, Call) and call.dropped and not call.entry)
    return this.error is None and (bool(judge.reopened) or any(lost))


def _replay(this: Pass) -> Generator[list[Call], None, None]:
    while True:
        this.drain()
        if not this.matcher.hits or this.ended or not (unchecked := this.matcher.unchecked()):
            return
        yield unchecked
