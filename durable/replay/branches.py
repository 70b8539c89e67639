"""Tells sibling tasks apart while their calls are alike, as when each begins with a sleep or a `uuid4()`.

Such calls share a key, and any of their records would be right for any of them. But what follows a call is keyed
by its record, so after an insert each task must get its own back, or all that follows would run again. The mark is
only a preference: it is a sketch of the arguments of the user's functions that the task is in.
"""

from __future__ import annotations

import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from enum import Enum
from inspect import CO_COROUTINE, CO_VARARGS, CO_VARKEYWORDS
from itertools import islice
from typing import Any

from durable.replay.history import Entry
from durable.replay.stacks import users_frame
from durable.replay.unclaimed import Key

_ITEMS = 12
_DEPTH = 3
_ENDS = 256
_PRINTED = "pathlib", "uuid", "datetime", "decimal"

Seat = tuple[Key, int]
"""A key, and the mark of a branch."""


class Seating:
    """Which of the records with one key a branch should claim. It stays out of use while they come in order."""

    def __init__(self, spoken_for: set[Seat]) -> None:
        self.is_in_use = False
        self._taken: set[Entry] = set()
        self._lenders: dict[Seat, int] = {}
        self._spoken_for = spoken_for
        self._own: dict[Seat, deque[Entry]] = {}
        self._free: dict[Key, deque[Entry]] = {}
        self._borrowed: set[Seat] = set()
        self._missed: set[Seat] = set()

    def candidates(self, key: Key, branch: int, unclaimed: Iterable[Entry]) -> Iterator[Entry]:
        """The branch's own records, and then those that no other is known to want."""
        self.is_in_use = True
        if key not in self._free:
            self._free[key] = deque(e for e in unclaimed if (key, e.start.branch) not in self._spoken_for)
            for entry in unclaimed:
                self._own.setdefault((key, entry.start.branch), deque()).append(entry)
        yield from self._untaken(self._own.get((key, branch), deque()))
        self.miss(key, branch)
        for entry in self._untaken(self._free[key]):
            if entry.start.branch != branch:
                self._borrowed.add((key, entry.start.branch))
                yield entry

    def _untaken(self, entries: deque[Entry]) -> Iterator[Entry]:
        while entries and entries[0] in self._taken:
            entries.popleft()
        return (entry for entry in entries if entry not in self._taken)

    def take(self, key: Key, branch: int, entry: Entry) -> None:
        self._taken.add(entry)
        if entry.start.branch != branch:
            self._lenders[key, branch] = entry.start.branch

    def mark_of_new(self, key: Key, branch: int) -> int:
        """With the mark of its own branch, a replay would give it to the twin that came first and borrowed."""
        return self._lenders.get((key, branch), branch)

    def miss(self, key: Key, branch: int) -> None:
        self._missed.add((key, branch))

    def misplaced(self) -> set[Seat]:
        """The records that one branch took and their own then missed. The pass must be made again."""
        return self._borrowed & self._missed


def branch_mark() -> int:
    """0 if the running task is in no function of the user's."""
    words: list[str] = []
    frame = users_frame(sys._getframe(3))
    while frame:
        code = frame.f_code
        if code.co_flags & CO_COROUTINE:
            starred = (code.co_flags & (CO_VARARGS | CO_VARKEYWORDS)).bit_count()
            values = frame.f_locals
            for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]:
                words += _sketch(values.get(name), _DEPTH)
        frame = users_frame(frame.f_back)
    return zlib.crc32("\0".join(words).encode(errors="replace"))


def _sketch(value: Any, depth: int) -> Iterator[str]:
    """Cheap however large the value, and the same in every process."""
    cls = type(value)
    if cls is str or cls is bytes:
        yield f"{len(value)}{value[:_ENDS]!r}{value[-_ENDS:]!r}"
    elif cls is int:
        yield hex(value)[:_ENDS]
    elif cls is float or cls is bool or isinstance(value, Enum) or cls.__module__.startswith(_PRINTED):
        yield str(value)
    elif depth:
        for part in islice(_parts(value), _ITEMS):
            yield from _sketch(part, depth - 1)


def _parts(value: Any) -> Iterator[Any]:
    cls = type(value)
    if isinstance(value, (list, tuple)):
        return iter(value)
    if isinstance(value, dict):
        return iter(value.values())
    names = getattr(cls, "__pydantic_fields__", None) or getattr(cls, "__match_args__", ())
    return (getattr(value, name, None) for name in names)
