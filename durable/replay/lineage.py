"""Which superseded call each new call stands in for. It is a best guess, and only explanations rest on it."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable
from itertools import pairwise

from durable.replay.calls import UNLISTED
from durable.replay.history import Entry, History
from journal.records import Start, Supersede

# Surest first, and each round over all calls, so that a loose match cannot take what has an exact one.
_ROUNDS = (0, 1), (2, 3), (4,)


def predecessors(history: History) -> dict[int, Entry]:
    """By the position of the new call."""
    found: dict[int, Entry] = {}
    if not history.superseded:
        return found
    shelves: defaultdict[Hashable, deque[Entry]] = defaultdict(deque)
    taken: set[int] = set()

    def likenesses(entry: Entry, *, is_new: bool) -> tuple[Hashable, ...]:
        previous = history.previous(entry.start.after)
        if previous and is_new and (old := found.get(previous.position)) and previous.position > since:
            previous = old
        place, content, name = previous and previous.position, entry.start.content, entry.site.name
        return (place, content), content, (place, name), name, place

    def take(likeness: Hashable) -> Entry | None:
        shelf = shelves.get(likeness)
        while shelf:
            if (old := shelf.popleft()).position not in taken:
                taken.add(old.position)
                return old
        return None

    bounds = [*(span.position for span in history.attempts), len(history.records)]
    since = -1
    for span, (first, end) in zip(history.attempts, pairwise(bounds), strict=True):
        new: list[Entry] = []
        for position in range(first, end):
            record = history.records[position]
            if type(record) is Supersede and record.calls:
                since = position
                for old in (entry for entry in _listed(history, record.calls) if entry.superseded):
                    for likeness in likenesses(old, is_new=False):
                        shelves[likeness].append(old)
            elif type(record) is Start and shelves:
                new += _listed(history, (position,))
        for indexes in _ROUNDS:
            for entry in new:
                if entry.position not in found:
                    keys = likenesses(entry, is_new=True)
                    if match := next(filter(None, (take(keys[index]) for index in indexes)), None):
                        found[entry.position] = match
        if span.end and span.end.status == "success":
            shelves.clear()  # what has not been replaced by now was simply removed
    return found


def _listed(history: History, calls: tuple[int, ...]) -> list[Entry]:
    return [entry for call in calls if (entry := history.entries[call]).site.kind not in UNLISTED]
