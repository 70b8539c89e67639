"""What a run's records add up to."""

from __future__ import annotations

import zlib
from collections.abc import Container, Iterable, Iterator

from msgspec import Struct

from durable.replay.calls import AGENTS, QUESTIONS, UNLISTED, Call, reading, value_digest
from durable.replay.entries import Entry, PackedEntries
from durable.replay.mail import Mail
from journal import codec, packed
from journal.records import (
    AttemptEnd,
    AttemptStart,
    Backoff,
    Begin,
    Blob,
    End,
    Heartbeat,
    Launch,
    Letter,
    Log,
    Record,
    Refusal,
    Site,
    Start,
    Stored,
    Supersede,
    Usage,
)
from journal.store import FINISHED

__all__ = ["FORKED", "Entry", "History", "Span"]

FORKED = "it is a fork of "
_BLOB_FROM = 1024
_FAST_COMPRESSION_FROM = 2**18
_NO_CALLS: frozenset[int] = frozenset()
_NO_USAGE = Usage()


class Span(Struct):
    """One attempt's stretch of the records."""

    position: int
    start: AttemptStart
    end: AttemptEnd | None = None


class History:
    # Few runs set these. Python keeps an object compact only up to 30 attributes.
    redone = _NO_CALLS
    void = _NO_CALLS
    """The origins of results that were redone. They serve no call again."""
    revived = -1
    """The position of the latest attempt to follow one that had finished the run."""
    _forked: int | None = None

    def __init__(self, records: Iterable[Record] = (), base: int = 0, unread: Iterable[Letter] = ()) -> None:
        self.base = base
        """How many records came before the run's latest restart. Positions count from there."""
        self.records: list[Record] | packed.PackedRecords = []
        self.entries: dict[int, Entry] | PackedEntries = {}
        """Both are replaced once, when the run has grown long."""
        self.once: list[Entry] = []
        self.superseded: dict[int, Entry] = {}
        self.launch: Launch | None = None
        self.attempts: list[Span] = []
        self.ending: AttemptEnd | None = None
        """That of the latest attempt."""
        self.has_relatives = False
        """Whether spending outside these records counts toward its limits."""
        self.logs: list[Log] = []
        self.usage = _NO_USAGE
        """All that was paid for, superseded calls too."""
        self.steps = 0
        """How many listed calls count."""
        self.kept = _NO_CALLS
        self.guessed: set[int] = set()
        """The calls that the real pass may or may not claim, whatever a trial has shown."""
        self.fatal = _NO_CALLS
        self.cleanup = _NO_CALLS
        self.unused = _NO_CALLS
        """Calls that still count, though the code that last ran to its end did not make them."""
        self.mail = Mail()
        self.questions: dict[int, Entry] = {}
        """The open ones."""
        self.approved_for: dict[int, dict[str, Stored]] = {}
        """For each approval, the run's arguments when it was asked for."""
        self.spawns: dict[tuple[int, bytes, int], list[Entry]] = {}
        self._joins: dict[str, list[Entry]] = {}
        self.cancel: int | None = None
        """The position of the letter that cancels the run, until that is done."""
        self.pause: Letter | None = None
        """One that has been read, until the run has stopped for it or a person has resumed the run."""
        self.agents = 0
        """How many agents count."""
        self._sites: dict[tuple[object, ...], int] = {}
        self._blobs: dict[bytes, int] = {}
        for record in records:
            self.add(record)
        # The store goes by the run's row, which may be behind the records.
        self.unread = (
            [letter for letter in unread if not 0 < letter.number <= self.mail.read] if unread else []
        )
        """The letters that were still in the inbox when it was read."""

    def add(self, record: Record) -> int:
        records, entries = self.records, self.entries
        position = len(records)
        records.append(record)
        if type(record) is Start:
            site: Site = records[record.site]  # type: ignore[assignment]
            entry = Entry(position, record, site, None if record.queued else record.at, position)
            if site.kind == "activity" and site.effect != "once":
                self.steps += 1
            else:
                self._add_start(entry)
            entries[position] = entry
        elif type(record) is End:
            entry = entries[record.call]
            entry.end, entry.ended = record, position
            if record.usage:
                self._charge(entry, record.usage)
            if entry.site.kind != "activity":
                self.questions.pop(record.call, None)
                if record.letter is not None:
                    self.mail.take(record.letter, records[record.letter])  # type: ignore[arg-type]
            entries[record.call] = entry
        else:
            self._add_rare(record, position)
        if position == packed.PACKED_FROM:
            self.records = packed.PackedRecords(records)
            self.entries = PackedEntries(self.records, entries)
        return position

    def _add_start(self, entry: Entry) -> None:
        start, kind = entry.start, entry.site.kind
        self.steps += kind not in UNLISTED
        self.agents += kind in AGENTS
        if entry.site.effect == "once":
            self.once.append(entry)
        if kind == "spawn":
            self.has_relatives = True
            self.spawns.setdefault((start.after, start.content, start.seen), []).append(entry)
        elif kind == "join":
            self._joins.setdefault(codec.decode(self.load(start.arguments[0])), []).append(entry)
        self._begin(entry, start.due)

    def _begin(self, entry: Entry, due: float | None) -> None:
        entry.due = due
        if entry.site.kind in QUESTIONS:
            self.questions[entry.position] = entry
        if entry.site.kind == "approve" and self.launch:
            self.approved_for[entry.position] = self.launch.arguments

    @property
    def is_finished(self) -> bool:
        return self.ending is not None and self.ending.status in FINISHED

    @property
    def is_new_fork(self) -> bool:
        """Whether all that it has done so far is another run's doing."""
        later = range(self._forked, len(self.records)) if self._forked else None
        return later is not None and not any(type(self.records[at]) in (Start, Begin, End) for at in later)

    def is_joined(self, child: str, but_for_failures: Container[int] = ()) -> bool:
        """Whether the workflow has had this child's result or failure."""
        return any(
            join.succeeded or (join.failed and join.position not in but_for_failures)
            for join in self._joins.get(child, ())
            if not join.superseded
        )

    def is_redone(self, entry: Entry) -> bool:
        """Whether a person has given up its present result, or let it run again if it has none."""
        return entry.origin in self.void if entry.end else entry.position in self.redone

    def read_letters(self) -> list[Letter]:
        """Make records of the unread ones."""
        letters, self.unread = self.unread, []
        for letter in letters:
            self.add(letter)
        return letters

    def _add_rare(self, record: Record, position: int) -> None:
        match record:
            case Begin():
                entry = self.entries[record.call]
                entry.began, entry.touched = record.at, position
                if entry.site.kind != "activity":
                    self._begin(entry, record.due)
                self.entries[record.call] = entry
            case Site():
                key = record.kind, record.name, record.effect, record.parameters, record.code
                self._sites[*key, (record.file, record.line)] = position
            case AttemptStart():
                if self.is_finished:
                    self.revived = position
                if not record.strict:
                    self.pause = None
                self.attempts.append(Span(position, record))
                self.ending = None
            case AttemptEnd():
                self.attempts[-1].end = self.ending = record
                is_final = record.status in ("success", "failed")
                if is_final or record.fatal:
                    self.fatal, self.cleanup = frozenset(record.fatal), frozenset(record.cleanup)
                if is_final:
                    self.unused = frozenset(record.unused)
                if record.status == "success":
                    self.kept, self.guessed = frozenset(), set()
                if record.status == "waiting":
                    self.guessed.intersection_update(
                        [*record.unused, *(call for call in self.guessed if self.entries[call].superseded)]
                    )
                if record.status == "cancelled":
                    self.cleanup = frozenset(record.cleanup)
                if record.status in ("success", "cancelled"):
                    self.cancel = None
                if record.status not in ("interrupted", "waiting"):
                    self.pause = None
            case Launch():
                if (carried := record.carried) and self.launch is None:
                    self.usage, self.agents, self.mail.read = (
                        carried.usage,
                        carried.agents,
                        carried.letters_read,
                    )
                self.launch = record
                self.has_relatives = bool(self.spawns or record.parent or record.root or record.carried)
            case Letter():
                self.mail.add(position, record)
                if record.kind in ("cancel", "force") and self.cancel is None and not self.is_finished:
                    self.cancel = position
                if record.kind == "pause" and not self.is_finished:
                    self.pause = record
            case Refusal():
                self.mail.refusals[record.letter, record.call] = record.reason
                self.mail.misfits.add((record.letter, self.entries[record.call].start.content))
            case Blob():
                self._blobs[record.digest] = position
            case Log():
                self.logs.append(record)
            case Backoff():
                entry = self.entries[record.call]
                entry.backoffs += (record,)
                entry.began = None
                if record.usage:
                    self._charge(entry, record.usage)
                self.entries[record.call] = entry
            case Heartbeat():
                entry = self.entries[record.call]
                entry.heartbeat = record.state
                self.entries[record.call] = entry
            case Supersede():
                calls = *record.calls, *record.sites, *record.reopened, *record.readings, *record.restored
                changing = {call: self.entries[call] for call in calls}
                self._supersede(record, position)
                for call, entry in changing.items():
                    self.entries[call] = entry

    def _charge(self, entry: Entry, usage: Usage) -> None:
        entry.usage = entry.usage + usage if entry.usage else usage
        self.usage += usage

    def _supersede(self, record: Supersede, position: int) -> None:
        entries, redone = self.entries, set(record.redone)
        if redone:
            self.redone |= redone
            self.void |= {entries[call].origin for call in redone if entries[call].end}
        for call in (*record.calls, *record.reopened):
            if (end := entries[call].end) and end.letter is not None:
                self.mail.put_back(end.letter, self.records[end.letter])  # type: ignore[arg-type]
            self.questions.pop(call, None)
        for call in record.confirmed:
            assert self.launch
            self.approved_for[call] = self.launch.arguments
        for call in record.calls:
            self._set_superseded(entries[call], position)
        for call in record.restored:
            self._set_superseded(entries[call], 0)
            if (end := entries[call].end) and end.letter is not None and call not in record.reopened:
                self.mail.take(end.letter, self.records[end.letter])  # type: ignore[arg-type]
        for call, site in record.sites.items():
            entry = entries[call]
            if entry.end:
                entry.older_codes += (entry.site.code,)
            entry.site = self.records[site]  # type: ignore[assignment]
        for call, reason in record.reopened.items():
            entry = entries[call]
            if reason.startswith(FORKED):
                self._forked = position + 2  # past the Begin that keeps a once call in doubt
            if entry.succeeded:
                entry.epoch += 1
                entry.heartbeat = None
            if entry.site.effect != "once" or call in redone:
                entry.began = None  # else it stays in doubt until the result that a person gave is recorded
            entry.end = entry.kept_reading = None
            entry.ended, entry.backoffs, entry.older_codes, entry.reopened = -1, (), (), (position, reason)
        for call, kept_reading in record.readings.items():
            entries[call].kept_reading = kept_reading
        if record.kept or not (self.guessed.issuperset(record.calls) or self._has_ended_a_call()):
            self.kept = frozenset(record.kept)
        if record.guessed is None:
            self.guessed.difference_update(record.calls, record.restored)
        else:
            self.guessed = set(record.guessed)
        self.fatal = self.fatal.difference(record.calls, record.reopened)

    def _set_superseded(self, entry: Entry, position: int) -> None:
        change = bool(entry.superseded) - bool(position)
        self.agents += change * (entry.site.kind in AGENTS)
        self.steps += change * (entry.site.kind not in UNLISTED)
        entry.superseded = position
        if position:
            self.superseded[entry.position] = entry
        else:
            self.superseded.pop(entry.position, None)

    def _has_ended_a_call(self) -> bool:
        """If the latest attempt has, what it supersedes now is a late effect of its edit, and no new one."""
        latest = range(len(self.records) - 1, self.attempts[-1].position, -1)
        return any(type(self.records[position]) is End for position in latest)

    def counting(self) -> Iterator[Entry]:
        return (entry for entry in self.entries.values() if not entry.superseded)

    def previous(self, after: int) -> Entry | None:
        """The call whose result is at `after`."""
        return self.entries[self.records[after].call] if after >= 0 else None  # type: ignore[union-attr,index]

    def site_of(self, call: Call) -> int:
        action = call.action
        key = action.kind, action.name, action.effect, action.parameters, call.code
        position = self._sites.get((*key, call.place))
        return self.add(Site(*key, call.code_parts, *call.place)) if position is None else position

    def store(self, data: bytes) -> Stored:
        """A large value is compressed, and written once however many calls it passes through."""
        if len(data) < _BLOB_FROM:
            return data
        name = value_digest(data)
        if name not in self._blobs:
            self.add(Blob(name, zlib.compress(data, 4 if len(data) < _FAST_COMPRESSION_FROM else 1)))
        return self._blobs[name]

    def load(self, stored: Stored) -> bytes:
        if isinstance(stored, bytes):
            return stored
        return zlib.decompress(self.records[stored].data)  # type: ignore[union-attr]

    def baseline(self, entry: Entry) -> bytes:
        """What a new reading of this fresh call is compared with."""
        assert entry.end
        result = None if entry.end.result is None else self.load(entry.end.result)
        return entry.kept_reading or reading(result, entry.end.failure)
