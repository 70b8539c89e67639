"""Cancelling a run. The letter is a record like any result, so it reaches the workflow at the same point on replay."""

from __future__ import annotations

import asyncio
from typing import Any

from durable.replay.calls import Action, Call, changes_world
from durable.replay.describe import describe
from durable.replay.history import Entry, History
from journal.records import AttemptEnd, End, Letter

_CANCEL = Action("cancel", "cancel")
_NAMED = 10


class Cancellation(Call):
    def __init__(self, history: History, main: asyncio.Task[Any]) -> None:
        super().__init__(_CANCEL, (), ("", 0), ())
        assert history.cancel is not None
        position, nothing = history.cancel, Any
        letter: Any = history.records[position]
        entry = Entry(position, nothing, nothing, None, position, End(position, letter.at), position)  # type: ignore[arg-type]
        self.entry = self.recorded = entry
        self._main = main

    def wake(self) -> None:
        self._main.cancel()


def cancelled_end(history: History, now: float) -> AttemptEnd:
    """Give every open call its End. What ran after the cancellation was clean-up."""
    assert history.cancel is not None
    for entry in [entry for entry in history.counting() if entry.end is None]:
        history.add(End(entry.position, now))
    cleanup = (
        entry.position
        for entry in history.counting()
        if entry.position > history.cancel and changes_world(entry.site) and entry.began is not None
    )
    letter = history.records[history.cancel]
    assert isinstance(letter, Letter)
    reason = ": ".join(filter(None, [letter.by and f"by {letter.by}", letter.text]))
    reason = "; ".join(filter(None, [reason, doubts(history)]))
    return AttemptEnd(now, "cancelled", reason=reason, cleanup=(*cleanup, *sorted(history.cleanup)))


def doubts(history: History) -> str:
    """For a run's ending: the `once` calls that began, and whose outcome nobody knows."""
    calls = [entry for entry in history.once if _is_in_doubt(entry)]
    if not calls:
        return ""
    names = ", ".join(describe(history, entry) for entry in calls[:_NAMED])
    if len(calls) == 1:
        return f"{names} runs only once and was cut short, so it may have had its effect"
    more = f" and {len(calls) - _NAMED:,} more" * (len(calls) > _NAMED)
    return f"{names}{more} run only once and were cut short, so each may have had its effect"


def _is_in_doubt(entry: Entry) -> bool:
    if entry.began is None or entry.succeeded or entry.superseded:
        return False
    failure = entry.end.failure if entry.end else None
    return failure is None or failure.type_name.endswith("TimeoutError")
