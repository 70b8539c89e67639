"""The calls that count, and that a pass has not claimed yet."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable
from typing import TypeAlias

from durable.replay.history import Entry

Key: TypeAlias = tuple[int, bytes]

_LONG = 64


class Unclaimed:
    """Unchanged code claims them in order, so only those that a claim has passed over are filed by key."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        """`by_key` must be called before the history gains a call, since `entries` is read as needed."""
        self._filed: dict[Key, deque[Entry] | list[Entry]] = {}
        self._ahead = iter(entries)
        self._next = next(self._ahead, None)

    def __bool__(self) -> bool:
        return bool(self._next or self._filed)

    def first(self, after: int, content: bytes) -> Entry | None:
        """The earliest with this key."""
        if self._filed and (same := self._filed.get((after, content))):
            return same[0]
        while (entry := self._next) and (entry.start.content != content or entry.start.after != after):
            self._file_next(entry)
        return entry

    def remove(self, entry: Entry) -> None:
        if entry is self._next:
            self._next = next(self._ahead, None)
        elif len(same := self._filed[key := (entry.start.after, entry.start.content)]) == 1:
            del self._filed[key]
        else:
            same.remove(entry)

    def by_key(self) -> dict[Key, Collection[Entry]]:
        """All of them. A key may be deleted from it."""
        while self._next:
            self._file_next(self._next)
        return self._filed  # type: ignore[return-value]

    def _file_next(self, entry: Entry) -> None:
        same = self._filed.setdefault(key := (entry.start.after, entry.start.content), [])
        same.append(entry)
        if (
            len(same) == _LONG and type(same) is list
        ):  # a deque costs ten times the memory, and few keys are shared
            self._filed[key] = deque(same)
        self._next = next(self._ahead, None)
