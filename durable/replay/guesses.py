"""A trial pass only guesses what the real one will claim, since a lock, a race or a timeout may order it otherwise.

So the plan records what it has guessed about, and the guess binds nobody until the edit has been seen through.
A call that it expected to be claimed, and is not, blocks no strict attempt. One that it superseded is restored if
the real pass asks for it after all. One whose task comes to it by another way is superseded then, to be a spare.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping

from durable.replay.ancestry import Ancestry, likenesses
from durable.replay.calls import MODELS, Call
from durable.replay.controls import Controls, Settled
from durable.replay.history import Entry, History
from durable.replay.rule import Matcher
from durable.replay.spares import Spares
from journal.records import Supersede

_RESTORABLE = MODELS | {"activity", "sleep", "value", "ask"}


def guessed(
    history: History, controls: Controls, expected: Iterable[Entry], discarded: list[Entry], *, by_trial: bool
) -> set[int]:
    """What is open once a plan goes live that expects these to be claimed, and supersedes those."""
    if controls.strict and not history.guessed:
        return set()
    candidates = [*_still_restorable(history, discarded), *(discarded if by_trial else ())]
    spared = (entry for entry in candidates if _could_be_replayed(history, controls, entry))
    return {entry.position for entry in (*expected, *spared)}


def restorable(history: History) -> list[Entry]:
    return [entry for position in history.guessed if (entry := history.entries[position]).superseded]


def _still_restorable(history: History, discarded: list[Entry]) -> list[Entry]:
    """Not once a later call is gone too: that may have run in their place, and the world holds its effects."""
    if not (entries := restorable(history)):
        return []
    gone = [*discarded, *history.superseded.values()]
    latest = max(entry.touched for entry in gone)
    return [entry for entry in entries if entry.superseded > latest]


def _could_be_replayed(history: History, controls: Controls, entry: Entry) -> bool:
    """As it is: no plan will have judged it."""
    if entry.site.kind not in _RESTORABLE or entry.site.effect == "fresh" or controls.redoes(entry):
        return False
    if entry.position in history.fatal or entry.position in history.cleanup:
        return False
    return entry.succeeded or (entry.failed and not controls.retry_failed)


class Expected:
    """The results that a trial has claimed, and that would serve as spares."""

    def __init__(self, history: History, claimed: Mapping[Entry, Ancestry]) -> None:
        self._by_task: defaultdict[tuple[bytes, Ancestry], deque[Entry]] = defaultdict(deque)
        for entry, ancestry in claimed.items():
            if entry.succeeded and (entry.site.effect == "pure" or entry.position in history.kept):
                for likeness in likenesses(ancestry):
                    self._by_task[entry.start.content, likeness].append(entry)

    def take(self, call: Call, matcher: Matcher) -> list[Entry]:
        """The one that was meant for this call, which has claimed none. Another task's is still of use there."""
        meant = self._by_task.get((call.content, call.strand.ancestry))
        while meant:
            if matcher.take_unclaimed(entry := meant.popleft()):
                return [entry]
        return []


class Restoring(Settled):
    """The judge of a real pass that follows a guess."""

    def __init__(self, history: History, strict: bool, spares: Spares) -> None:
        super().__init__(history, strict)
        self._spares = spares

    def claimable(self) -> Iterable[Entry]:
        history = self._history
        return (e for e in history.entries.values() if not e.superseded or e.position in history.guessed)

    def restores(self, entry: Entry, call: Call) -> bool:
        if fits := call.action.is_code_of(entry.site, call) and self._spares.reserve(entry):
            self._history.add(Supersede(restored=(entry.position,)))
        return fits
