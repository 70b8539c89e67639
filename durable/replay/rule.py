"""The replay rule: recorded results are returned up to the first changed call, where "first" follows cause.

1. Key. A call's key is its content (name and arguments) and the position of the previous result in its
   task. It claims the earliest unclaimed Start with that key.
2. Newer than its causes. It may claim only a Start that is later than all its task has seen. The loop
   carries that integer from task to task (`sandbox.Strand`).
3. Recorded order. Results are delivered one at a time, lowest position first, and the loop runs until
   idle after each. Calls with no result to replay are held meanwhile.
4. Supersede. What nothing has claimed stops counting before the first held call starts (`planning.py`).
5. Throttles are not causes. Tasks that wait at one are let through to learn what they would claim, and
   that pass is then discarded (`probe`). It may be wrong, and `guesses.py` allows for that.
"""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from itertools import islice
from operator import attrgetter
from typing import Any, Protocol

from durable.replay.ancestry import Ancestry
from durable.replay.branches import Seat, Seating, branch_mark
from durable.replay.calls import TIMERS, Call, needs_a_say
from durable.replay.cleanup import OCCASION
from durable.replay.history import Entry, History
from durable.replay.unclaimed import Unclaimed
from journal.codec import ShapeError
from journal.records import Log
from sandbox import STRAND, Loop

_PROBE_PATIENCE = 10_000


class Judge(Protocol):
    """The say that a person's controls have in a claim."""

    def claimable(self) -> Iterable[Entry]: ...

    def restores(self, entry: Entry, call: Call) -> bool:
        """Whether this claimable record, which is superseded, counts again."""

    def overlooks_code(self, entry: Entry, call: Call) -> bool: ...

    def reopens(self, entry: Entry, call: Call) -> bool: ...

    def must_check(self, call: Call) -> bool:
        """Whether this fresh call has yet to be read again."""


class Matcher:
    """Matches the calls of one pass over the workflow with the records."""

    def __init__(self, history: History, loop: Loop, judge: Judge, spoken_for: set[Seat]) -> None:
        self.history = history
        self.loop = loop
        self.judge = judge
        self.held: list[Call | Log] = []
        """All that waits to be recorded, in the order in which the workflow did it."""
        self.is_trial = False
        self.expected: dict[Entry, Ancestry] = {}
        """What has been claimed since it became one, and by which task."""
        self.delivering: Call | None = None
        self.made_while_handling: list[tuple[BaseException, Call]] = []
        self.failures: set[int] = set()
        self.made_on_failure: list[tuple[asyncio.Task[Any] | None, Call]] = []
        """The calls whose latest cause is one of those failures."""
        self.seating = Seating(spoken_for)
        self._lines: dict[tuple[int, bytes], set[bytes]] = {}
        self._followers: dict[int, list[bytes]] = {}
        self.hits: list[tuple[int, Call]] = []
        """A heap of the calls that have their End, by its position."""
        self._epoch = history.attempts[0].start.at
        self._unclaimed = Unclaimed(judge.claimable())

    def claim(self, call: Call) -> Entry | None:
        """Parts 1 and 2."""
        strand = call.strand = STRAND.get()
        call.after, call.seen = strand.after, strand.seen
        entry = self._unclaimed.first(call.after, call.content)
        is_seated = False
        if strand.after == strand.born_after:
            call.branch = strand.mark = branch_mark() if strand.mark is None else strand.mark
            if entry:
                is_seated = self.seating.is_in_use or entry.start.branch != call.branch
            elif self.seating.is_in_use:
                self.seating.miss((call.after, call.content), call.branch)
        if entry and (is_seated or not self._fits(entry, call)):
            same = self._unclaimed.by_key()[key := (call.after, call.content)]
            candidates = (
                self.seating.candidates(key, call.branch, same) if is_seated else islice(same, 1, None)
            )
            entry = next((other for other in candidates if self._fits(other, call)), None)
        if entry:
            self._unclaimed.remove(entry)
            if self.seating.is_in_use:
                self.seating.take((call.after, call.content), call.branch, entry)
            if self.is_trial:
                self.expected[entry] = strand.ancestry
            call.entry = call.recorded = entry
        elif self.seating.is_in_use:
            call.branch = self.seating.mark_of_new((call.after, call.content), call.branch)
        return entry

    def _fits(self, entry: Entry, call: Call) -> bool:
        """If so, the call has the entry's result as its value."""
        if entry.position <= call.seen:
            return False
        if entry.site.code != call.code:
            if not (call.action.is_code_of(entry.site, call) or self.judge.overlooks_code(entry, call)):
                return False
            if entry.site.kind == "value" and self._has_own_line(call):
                return False
        if entry.end and (result := entry.end.result) is not None:
            try:
                call.value = call.action.decode(
                    result if type(result) is bytes else self.history.load(result)
                )
            except ShapeError:
                return False
        return not entry.superseded or self.judge.restores(entry, call)

    def _has_own_line(self, call: Call) -> bool:
        """A read with records of its own does not stand in for one whose line is gone."""
        if (key := (call.after, call.content)) not in self._lines:
            self._lines[key] = {entry.site.code for entry in self._unclaimed.by_key()[key]}
        return call.code in self._lines[key]

    def request(self, call: Call, *, may_return: bool = False) -> bool:
        """True if it has been delivered already: its task would be the last to stop, and the first to be woken."""
        entry = self.claim(call)
        if handling := sys.exception() or call.strand.handling:
            call.occasion = OCCASION.get()
            self.made_while_handling.append((handling, call))
        elif call.seen in self.failures:
            self.made_on_failure.append((asyncio.current_task(), call))
        end = entry and entry.end
        if not (entry and end and (end.result is not None or end.failure)) or self.judge.reopens(entry, call):
            self.held.append(call)
        elif (
            may_return
            and not (self.hits and self.hits[0][0] < entry.ended)
            and call.action.effect != "fresh"
            and self.loop.would_idle()
        ):
            self._deliver(call, entry)
            call.strand.see(entry.ended)
            return True
        else:
            self.offer(call)
        return False

    def offer(self, call: Call) -> None:
        """The call has its End. It is delivered in its turn."""
        heappush(self.hits, (call.recorded.ended, call))

    def deliver_next(self) -> bool:
        """Part 3. False if no result waits, or if the next one must first be read again."""
        hits = self.hits
        if not hits:
            return False
        call = hits[0][1]
        if call.action.effect == "fresh" and not call.dropped:
            if self.judge.must_check(call):
                return False
            if self.judge.reopens(call.recorded, call):
                self.held.append(heappop(hits)[1])
                return True
        heappop(hits)
        if not call.dropped:
            self._deliver(call, call.recorded)
            self.loop.settle()
        return True

    def _deliver(self, call: Call, entry: Entry) -> None:
        loop = self.loop
        loop.cause = entry.ended
        if (now := entry.end.at - self._epoch) > loop.now:  # type: ignore[union-attr]
            loop.now = now
        self.delivering = call
        call.wake()

    def unchecked(self) -> list[Call]:
        calls = (call for _, call in sorted(self.hits) if call.action.effect == "fresh")
        return [call for call in calls if not call.dropped and self.judge.must_check(call)]

    def unclaimed(self) -> list[Entry]:
        left = [entry for same in self._unclaimed.by_key().values() for entry in same if not entry.superseded]
        return sorted(left, key=attrgetter("position"))

    def take_overtaken(self, call: Call) -> list[Entry]:
        """The records with the key of this call, which claimed none, and all that followed them in their tasks.

        A discarded pass may have claimed them, by reaching a lock or a race in another order than this one.
        """
        unclaimed = self._unclaimed.by_key()
        if (call.after, call.content) not in unclaimed:
            return []
        if not self._followers:
            for after, content in unclaimed:
                self._followers.setdefault(after, []).append(content)
        keys, overtaken = [(call.after, call.content)], []
        for key in keys:
            for entry in unclaimed.get(key, ()):
                if needs_a_say(entry.site) and not entry.superseded:
                    return []  # only a person may discard that
                overtaken.append(entry)
                if entry.end:
                    keys += ((entry.ended, content) for content in self._followers.get(entry.ended, ()))
        for key in keys:
            unclaimed.pop(key, None)
        return overtaken

    def take_unclaimed(self, entry: Entry) -> bool:
        """False if it has been claimed."""
        if is_left := entry in self._unclaimed.by_key().get((entry.start.after, entry.start.content), ()):
            self._unclaimed.remove(entry)
        return is_left

    def forget_unclaimed(self) -> None:
        self._unclaimed.by_key().clear()

    def probe(self, *, regardless: bool = False) -> Iterator[None]:
        """Part 5. Yields after each task that it lets through; the pass is then good only for its claims."""
        patience = _PROBE_PATIENCE + len(self.history.entries)  # a throttle may guard an endless supply
        idle = 0
        while (self._unclaimed or regardless) and idle < patience:
            claims = len(self.expected)
            with self.loop:
                if not self.loop.throttles.let_one_through():
                    return
                self.is_trial, self.delivering = True, None
                self.loop.settle()
            yield
            idle = idle + 1 if len(self.expected) == claims else 0

    def wanted(self) -> list[Call]:
        """The held calls that the workflow still waits for."""
        return [
            call for call in self.held if isinstance(call, Call) and not call.dropped and not call.outcome
        ]

    def is_cut_short_by_old_timer(self, call: Call) -> bool:
        """Whether a replayed timer is cancelling a call other than the one that it cancelled when it fired."""
        timer = self.delivering
        if timer is None or timer.action.kind not in TIMERS or call.action.kind in TIMERS:
            return False
        if (entry := call.entry) is None or entry.end is None:
            return True
        # A call can have a result and be cancelled all the same, before its turn to be delivered.
        return not entry.cancelled and self.judge.reopens(entry, call)
