"""Superseded results that may still serve a call: those of pure calls, of kept ones, and of once calls."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from durable.replay.calls import BODIES, REQUESTS, Call
from durable.replay.history import Entry, History
from journal.codec import ShapeError


class Spares:
    def __init__(self, history: History) -> None:
        self._history = history
        self._shelves: defaultdict[tuple[object, ...], deque[Entry]] = defaultdict(deque)
        self._taken: set[int] = set()
        self.misshapen: dict[bytes, Entry] = {}
        """By content, results that would have served but no longer fit their class."""
        self._in_vain = _in_vain(history) if history.superseded else range(0)
        self.add(entry for _, entry in sorted(history.superseded.items()))

    def add(self, superseded: Iterable[Entry]) -> None:
        history, spares = self._history, [entry for entry in superseded if entry.succeeded]
        if spares and not self._shelves:
            # One result serves one call, so that three votes stay three.
            self._taken = {entry.origin for entry in history.counting() if entry.end} | history.void
        else:
            self._taken -= {entry.origin for entry in spares} - history.void
        for entry in spares:
            for shelf in self._shelves_for(entry.start.content, entry.start.after):
                self._shelves[shelf].append(entry)

    def _shelves_for(self, content: bytes, after: int) -> Iterator[tuple[object, ...]]:
        """The likeliest first: a result that followed the same call belongs to the same branch."""
        previous = self._history.previous(after)
        yield content, previous and previous.start.content
        if previous:
            yield content, previous.site.name
        yield (content,)

    def take(self, call: Call) -> tuple[Entry, Any] | None:
        """A spare for the call, with its decoded result."""
        history = self._history
        if (call.content,) not in self._shelves or (call.entry and call.entry.position in history.redone):
            return None
        for shelf in self._shelves_for(call.content, call.after):
            entries = self._shelves.get(shelf)
            while entries:
                entry = entries.popleft()
                if entry.origin in self._taken or not self._serves(entry, call):
                    continue
                try:
                    value = call.action.decode(history.load(entry.end.result))  # type: ignore[union-attr,arg-type]
                except ShapeError:
                    self.misshapen[call.content] = entry
                    continue
                self._taken.add(entry.origin)
                return entry, value
        return None

    def reserve(self, entry: Entry) -> bool:
        """For a record that is to count again. False if a copy of it serves another call."""
        is_free = entry.origin not in self._taken
        self._taken.add(entry.origin)
        return is_free

    def _serves(self, entry: Entry, call: Call) -> bool:
        if entry.position in self._history.kept or call.action.effect == "once":
            return True
        is_reprieved = entry.site.kind in REQUESTS and entry.superseded in self._in_vain
        return (is_reprieved or call.action.effect == "pure") and call.code in (
            entry.site.code,
            *entry.older_codes,
        )


def _in_vain(history: History) -> range:
    """The latest stretch of earlier attempts in which models were only asked, and none answered.

    A misspelt model or a missing key leads to one. The answers that it superseded are as good as they were.
    """
    attempt = history.attempts[-1].position
    bodies = (entry for entry in history.entries.values() if entry.site.kind in BODIES)
    effects = (
        entry.ended if entry.site.kind in REQUESTS else max(entry.ended, entry.touched) for entry in bodies
    )
    return range(max(effects, default=0) + 1, attempt)
