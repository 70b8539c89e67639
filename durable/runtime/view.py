"""The one view of a run, folded from its records. It never imports or calls what they name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from durable.replay.calls import BODIES, UNLISTED
from durable.replay.explain import Explainer
from durable.replay.history import Entry, History
from durable.runtime.call_view import CallView
from durable.runtime.origin import created_of
from durable.runtime.phase_view import Phase
from journal import codec
from journal.records import Backoff, Begin, End, Launch, Log, Start, Stored, Supersede, Usage

if TYPE_CHECKING:
    from durable.runtime.connection import Connection

__all__ = ["AttemptView", "CallView", "Phase", "RunView", "view_of"]

_FOLDED_AT_ONCE = 10_000
_FREE_SUCCESS = "success", None


class AttemptView(NamedTuple):
    started: float
    ended: float | None
    status: str
    reason: str


class RunView:
    def __init__(self, id: str, history: History, *, is_live: bool = False) -> None:
        """`history` may grow. `is_live` says that the owner of an unended attempt is alive."""
        self.id = id
        self.is_live = is_live
        self.follow(history)

    def follow(self, history: History) -> None:
        """Show these records from now on, as after a restart."""
        self.history = history
        self.root = Phase(self)
        """As of the last `refresh`."""
        self._phases = {self.root.path: self.root}
        self._counted: dict[int, tuple[str, Usage | None]] = {}
        self._has_succeeded = bytearray()
        """By id, in place of `_counted` for the commonest call: one that succeeded, and spent nothing."""
        self._declared_by: Launch | None = None
        self._open: set[int] = set()
        self._folded = 0
        self._folded_for: tuple[int, bool, bool] | None = None
        self._logs: defaultdict[int | None, list[Log]] = defaultdict(list)
        self._logs_sorted = 0
        self._explainer: tuple[int, Explainer] | None = None

    @property
    def launch(self) -> Launch:
        assert self.history.launch
        return self.history.launch

    @property
    def is_held(self) -> bool:
        """Whether a live process has an attempt open."""
        return self.is_live and self.history.ending is None

    @property
    def status(self) -> str:
        if end := self.history.ending:
            return end.status
        if not self.is_live:
            return "interrupted"
        self.refresh()
        states = self.root.states
        return "waiting" if states["waiting"] and not (states["running"] or states["ready"]) else "running"

    @property
    def created(self) -> float:
        return created_of(self.history)

    @property
    def restarts(self) -> int:
        return self.launch.carried.restarts if self.launch.carried else 0

    @property
    def children(self) -> list[str]:
        """The ids of the runs that it has spawned."""
        spawns = sorted(
            (e for twins in self.history.spawns.values() for e in twins), key=lambda e: e.position
        )
        return [
            self.call(entry.position).result for entry in spawns if entry.succeeded and not entry.superseded
        ]

    @property
    def attempts(self) -> list[AttemptView]:
        """Those in which code ran. The others only record that the run was queued, paused or forked."""
        spans = self.history.attempts
        return [
            AttemptView(span.start.at, span.end.at, span.end.status, span.end.reason)
            if span.end
            else AttemptView(span.start.at, None, self.status if span is spans[-1] else "interrupted", "")
            for span in spans
            if span.start.owner
        ]

    @property
    def arguments(self) -> dict[str, Any]:
        return {name: self.plain(stored) for name, stored in self.launch.arguments.items()}

    @property
    def result(self) -> Any:
        end = self.history.attempts[-1].end
        return self.plain(end.result) if end else None

    @property
    def logs(self) -> list[Log]:
        return self.history.logs

    @property
    def explainer(self) -> Explainer:
        if self._explainer is None or self._explainer[0] != len(self.history.records):
            self._explainer = len(self.history.records), Explainer(self.history)
        return self._explainer[1]

    def plain(self, stored: Stored | None) -> Any:
        return None if stored is None else codec.to_plain(self.history.load(stored))

    def call(self, id: int) -> CallView:
        return CallView(self, self.history.entries[id])

    def calls(self, *, superseded: bool = False) -> list[CallView]:
        entries = self.history.entries.values() if superseded else self.history.counting()
        return [CallView(self, entry) for entry in entries if entry.site.kind not in UNLISTED]

    def settled_since(self, position: int) -> list[CallView]:
        """The calls that have ended, or had a try fail, from that record on."""
        ids = {
            record.call: None
            for record in self.history.records[position:]
            if type(record) is End or (type(record) is Backoff and record.failure)
        }
        return [call for call in map(self.call, ids) if call.kind not in UNLISTED]

    def logs_of(self, call: int) -> list[Log]:
        for line in self.history.logs[self._logs_sorted :]:
            self._logs[line.call].append(line)
        self._logs_sorted = len(self.history.logs)
        return self._logs.get(call, [])

    def state_of(self, entry: Entry) -> str:
        if end := entry.end:
            return "success" if end.result is not None else "failed" if end.failure else "cancelled"
        if entry.superseded:
            return "cancelled"
        if entry.site.kind not in BODIES:
            return "pending" if self.history.is_finished else "waiting"
        if not self.is_held:
            return "pending"
        is_running = entry.began is not None and entry.touched > self.history.attempts[-1].position
        return "running" if is_running else "ready"

    def refresh(self) -> None:
        """Bring `root` up to date, at a cost that follows the new records alone."""
        history, records = self.history, self.history.records
        if history.launch and history.launch is not self._declared_by:
            self._declared_by = history.launch
            for name in history.launch.phases:
                self._phase((name,))
        self._has_succeeded += bytes(len(records) - len(self._has_succeeded))
        for first in range(self._folded, len(records), _FOLDED_AT_ONCE):
            changed: dict[int, None] = {}
            for position, record in enumerate(records[first : first + _FOLDED_AT_ONCE], first):
                if type(record) is Start:
                    changed[position] = None
                elif type(record) is End or type(record) is Begin or type(record) is Backoff:
                    changed[record.call] = None
                elif type(record) is Supersede:
                    changed.update(dict.fromkeys([*record.calls, *record.reopened]))
            self._recount(changed)
        self._folded = len(records)
        if self._folded_for != (attempt := (len(history.attempts), self.is_held, history.is_finished)):
            self._folded_for = attempt
            self._recount(sorted(self._open))

    def _recount(self, ids: Iterable[int]) -> None:
        for id in ids:
            entry = self.history.entries[id]
            if entry.site.kind in UNLISTED:
                continue
            old = _FREE_SUCCESS if self._has_succeeded[id] else self._counted.pop(id, None)
            new = None if entry.superseded else (self.state_of(entry), entry.usage)
            if old and old != new:
                self._count(entry, *old, -1)
            if new and old != new:
                self._count(entry, *new, 1)
            self._has_succeeded[id] = new == _FREE_SUCCESS
            if new and new != _FREE_SUCCESS:
                self._counted[id] = new
            if new and entry.end is None:
                self._open.add(id)
            else:
                self._open.discard(id)

    def _count(self, entry: Entry, state: str, usage: Usage | None, sign: int) -> None:
        phase: Phase | None = self._phase(entry.start.scope)
        assert phase
        if sign > 0:
            phase.members[state][entry.position] = None
        else:
            del phase.members[state][entry.position]
        if usage and sign < 0:
            usage = Usage(-usage.input_tokens, -usage.output_tokens, usage.usd and -usage.usd)
        while phase:
            phase.states[state] += sign
            phase.first = phase.first or entry.position
            if usage:
                phase.usage += usage
                phase.usage.usd = phase.usage.usd and round(phase.usage.usd, 12)
            phase = phase.parent

    def _phase(self, path: tuple[str, ...]) -> Phase:
        if path not in self._phases:
            parent = self._phase(path[:-1])
            parent.children[path[-1]] = self._phases[path] = Phase(self, parent, path[-1])
        return self._phases[path]


async def view_of(connection: Connection, id: str) -> RunView:
    history = await connection.history(id)
    history.read_letters()  # an answer shows before the run has woken to it
    return RunView(id, history, is_live=await connection.is_held(id, history))
