"""What the records say of one call, and how a long run holds a million of those."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping
from itertools import compress, count, repeat
from typing import Any
from weakref import WeakValueDictionary

from msgspec import Struct
from msgspec.structs import astuple

from journal.packed import PackedRecords
from journal.records import Backoff, End, Site, Start, Stored, Usage


class Entry(Struct, eq=False, weakref=True):
    """One call, as the journal knows it."""

    position: int
    start: Start
    site: Site
    """The code that its result is credited to."""
    began: float | None
    """When its body last began, unless it has been reopened or put off since."""
    touched: int
    """The position of its latest Start or Begin."""
    end: End | None = None
    ended: int = -1
    superseded: int = 0
    """The position of the record that did so, or 0 while it counts."""
    reopened: tuple[int, str] | None = None
    backoffs: tuple[Backoff, ...] = ()
    epoch: int = 0
    """How often it has had to run again though it had succeeded."""
    older_codes: tuple[bytes, ...] = ()
    kept_reading: bytes | None = None
    heartbeat: Stored | None = None
    usage: Usage | None = None
    """Over all its tries."""
    due: float | None = None
    """When a wait times out."""

    @property
    def succeeded(self) -> bool:
        return self.end is not None and self.end.result is not None

    @property
    def failed(self) -> bool:
        return self.end is not None and self.end.failure is not None

    @property
    def cancelled(self) -> bool:
        return self.end is not None and self.end.result is None and self.end.failure is None

    @property
    def tries(self) -> int:
        """How many have failed before the present one."""
        return sum(backoff.failure is not None for backoff in self.backoffs)

    @property
    def origin(self) -> int:
        """The position of the End that was paid for."""
        return self.ended if self.end is None or self.end.origin is None else self.end.origin


class PackedEntries(Mapping[int, Entry]):
    """By position. An entry that says no more than its last records do is made anew from them when asked for.

    While anyone holds it, all get that same one. So this is like a dict, but a changed entry must be set again.
    """

    def __init__(self, records: PackedRecords, entries: Mapping[int, Entry]) -> None:
        self._records: Any = records
        self._kept: dict[int, Entry] = {}
        self._lent: WeakValueDictionary[int, Entry] = WeakValueDictionary()
        self._touched = array("I")
        """0 where no call starts."""
        self._ended = array("I")
        self._count = 0
        for position, entry in entries.items():
            self[position] = entry

    def __setitem__(self, position: int, entry: Entry) -> None:
        if (more := position + 1 - len(self._touched)) > 0:
            self._touched.extend(repeat(0, more))
            self._ended.extend(repeat(0, more))
            self._count += 1
        self._touched[position] = entry.touched
        if entry.end:
            self._ended[position] = entry.ended
            if astuple(entry) == astuple(self._made_from(position, entry.start, entry.end)):
                self._lent[position] = entry
                self._kept.pop(position, None)
                return
        self._kept[position] = entry

    def __getitem__(self, position: int) -> Entry:
        if entry := self.get(position):
            return entry
        raise KeyError(position)

    def get(self, position: int) -> Entry | None:  # type: ignore[override]
        if not (0 <= position < len(self._touched) and self._touched[position]):
            return None
        entry = self._kept.get(position) or self._lent.get(position)
        if entry is None:
            start, end = self._records[position], self._records[self._ended[position]]
            entry = self._lent[position] = self._made_from(position, start, end)
        return entry

    def _made_from(self, position: int, start: Start, end: End) -> Entry:
        touched, site = self._touched[position], self._records[start.site]
        began = self._records[touched].at if touched != position else None if start.queued else start.at
        return Entry(position, start, site, began, touched, end, self._ended[position], usage=end.usage)

    def __iter__(self) -> Iterator[int]:
        return compress(count(), self._touched)

    def __len__(self) -> int:
        return self._count
