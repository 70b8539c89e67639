"""What a person says on one resume, and what that does to each claim."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from msgspec import Struct

from durable.replay.calls import NEVER_KEPT, NOTHING, Call, Outcome, reading
from durable.replay.errors import UsageError
from durable.replay.history import Entry, History
from durable.replay.questions import answers_to
from durable.replay.waits import given_by_letter

EVERYTHING = "*"
_EDITED_BEFORE = "a call before it was edited"


class Controls(Struct, frozen=True):
    strict: bool = False
    keep: frozenset[str] = frozenset()
    """Names of activities, labels or call ids; or EVERYTHING."""
    redo: frozenset[str] = frozenset()
    retry_failed: bool = False
    yes: bool = False
    results: Mapping[int, object] = {}
    """Results given by hand, by call id."""
    reads_again: bool = True

    def keeps(self, entry: Entry) -> bool:
        if not self.keep or entry.site.kind in NEVER_KEPT:
            return False
        return _names(self.keep, entry) or (EVERYTHING in self.keep and entry.site.effect != "fresh")

    def redoes(self, entry: Entry) -> bool:
        return bool(self.redo) and _names(self.redo, entry)

    def check(self, history: History) -> None:
        """A misspelt name must not pass for one that matches nothing."""
        if not (self.keep or self.redo or self.retry_failed or self.results):
            return
        if self.strict:
            raise UsageError("keep, redo, retry_failed and results change a run, so they need strict=False")
        if not history.attempts:
            return
        entries = [entry for entry in history.entries.values() if entry.site.kind != "value"]
        names = {entry.site.name for entry in entries}
        known = {name for entry in entries for name in _names_of(entry)}
        for control, given in ("keep", self.keep - {EVERYTHING}), ("redo", self.redo):
            if unknown := sorted(given - known):
                raise UsageError(
                    f"{control}: this run has no call named or numbered {unknown[0]!r}. "
                    f"Its calls are named: {', '.join(sorted(names)) or 'none'}"
                )
        if both := sorted(self.keep & self.redo):
            raise UsageError(f"{both[0]!r} cannot be both kept and redone")
        for position in self.results:
            entry = history.entries.get(position)
            if entry is None or entry.superseded or entry.succeeded:
                raise UsageError(f"call {position} is not waiting for a result")


def is_for_other_arguments(history: History, approval: Entry) -> bool:
    return history.launch is not None and history.approved_for[approval.position] != history.launch.arguments


def _names(names: frozenset[str], entry: Entry) -> bool:
    return not names.isdisjoint(_names_of(entry))


def _names_of(entry: Entry) -> tuple[str, ...]:
    """`id:3` is an id, whatever has the label 3."""
    return entry.site.name, entry.start.label, str(entry.position), f"id:{entry.position}"


def _strict_overlooks(history: History, entry: Entry) -> bool:
    """What an accepted edit has passed over stays passed over."""
    return entry.site.kind != "value" and entry.position not in history.unused


class Settled:
    """The judge once the plan is in the journal: the controls have had their say."""

    def __init__(self, history: History, strict: bool) -> None:
        self._history = history
        self._strict = strict

    def claimable(self) -> Iterable[Entry]:
        return self._history.counting()

    def restores(self, entry: Entry, call: Call) -> bool:
        return False

    def overlooks_code(self, entry: Entry, call: Call) -> bool:
        return self._strict and _strict_overlooks(self._history, entry)

    def reopens(self, entry: Entry, call: Call) -> bool:
        return False

    def must_check(self, call: Call) -> bool:
        return False


class Planner:
    """The judge of a planning pass. It gathers what the Supersede record will say."""

    def __init__(
        self, history: History, controls: Controls, again: Mapping[int, str], cut_off: set[Entry]
    ) -> None:
        self._history = history
        self._controls = controls
        self._again = again
        self._checks = controls.reads_again and not controls.strict
        self._cut_off = cut_off
        self.restored: list[Entry] = []
        self.reopened: dict[int, str] = {}
        self.recoded: dict[int, Call] = {}
        self.kept_readings: dict[int, bytes] = {}
        self.differing: list[Entry] = []
        self.readings: dict[int, Outcome] = {}
        self._first_kept_edit = len(history.records)
        self._has_orders = bool(
            controls.redo or controls.retry_failed or controls.results or again or history.fatal
        )

    def claimable(self) -> Iterable[Entry]:
        return (e for e in self._history.entries.values() if not e.superseded or e in self._cut_off)

    def restores(self, entry: Entry, call: Call) -> bool:
        self.restored.append(entry)
        return True

    def overlooks_code(self, entry: Entry, call: Call) -> bool:
        controls = self._controls
        if controls.strict:
            overlooked = _strict_overlooks(self._history, entry)
            credited = overlooked and entry.end is None
        else:
            overlooked = credited = controls.keeps(entry) or entry.position in controls.results
        if credited:
            self.recoded[entry.position] = call
            if entry.end:
                self._first_kept_edit = min(self._first_kept_edit, entry.ended)
        return overlooked

    def must_check(self, call: Call) -> bool:
        entry = call.recorded
        is_old = entry.ended < self._history.attempts[-1].position
        return self._checks and is_old and entry.position not in self.readings

    def reopens(self, entry: Entry, call: Call) -> bool:
        if not (self._has_orders or self.recoded or self.readings):
            return False
        if reason := self._reason(entry):
            self.reopened[entry.position] = reason
        return bool(reason)

    def _reason(self, entry: Entry) -> str | None:
        controls, position = self._controls, entry.position
        if controls.strict:
            return None
        if controls.redo and controls.redoes(entry):
            return "redone on request"
        if entry.site.kind == "approve" and self._follows_kept_edit(entry):
            return _EDITED_BEFORE
        if position in self._again:
            return self._again[position]
        if position in self._history.fatal:
            return "it failed" if entry.failed else "it timed out"
        is_retried = controls.retry_failed or position in self.recoded or position in controls.results
        if is_retried and entry.failed:
            return "it failed"
        if (outcome := self.readings.get(position)) is None:
            return None
        now = reading(outcome.result, outcome.failure)
        if now == self._history.baseline(entry):
            return None
        if controls.keeps(entry):
            self.kept_readings[position] = now
            return None
        self.differing.append(entry)
        return "it now reads something else"

    def _follows_kept_edit(self, entry: Entry) -> bool:
        return not self._controls.strict and self._first_kept_edit <= entry.start.seen

    def asks_again(self, entry: Entry) -> str | None:
        """Why an approval that is still open must be asked for anew."""
        if entry.site.kind != "approve":
            return None
        if self._follows_kept_edit(entry):
            return _EDITED_BEFORE
        if is_for_other_arguments(self._history, entry) and not answers_to(self._history, entry):
            return "the run's arguments changed"
        return None

    def given(self, call: Call) -> bytes | None:
        """The result that a person supplies for a held call that has a record."""
        entry, controls = call.recorded, self._controls
        if entry.position in controls.results:
            return call.action.encode_given(controls.results[entry.position])
        if entry.end is None and (outcome := given_by_letter(self._history, call)):
            return outcome.result
        unsure = entry.site.effect == "once" and entry.began is not None and not entry.succeeded
        if unsure and call.action.returns_nothing and _names(controls.keep, entry):
            return NOTHING
        return None
