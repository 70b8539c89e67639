"""How much an expression builds. `[x, x]` within itself doubles each time, so a short one could fill the memory."""

from __future__ import annotations

from typing import Any, TypeVar

from journal.codec import MAX_VALUE_BYTES

T = TypeVar("T")

ITEM_BYTES = 32
"""What a member of a list or a mapping counts as, beside its text."""
_SHORT = 100
"""Remembering a shorter text would take more memory than it does."""


class Meter:
    def __init__(self) -> None:
        self._known: dict[int, tuple[object, int]] = {}
        """Each with its size when written out. Holding on to it keeps its id its own."""
        self._total = 0

    def clear(self) -> None:
        self._known.clear()
        self._total = 0

    def count(self, value: T) -> T:
        """Raises OverflowError if it is too large when written out, or all that was counted is."""
        if max(self._size(value), self._total) > MAX_VALUE_BYTES:
            raise OverflowError(f"it would build over {MAX_VALUE_BYTES // 2**20} MiB of data")
        return value

    def _size(self, value: Any) -> int:
        if not isinstance(value, str | list | dict):
            return value.bit_length() // 8 if isinstance(value, int) else 0
        if isinstance(value, str) and len(value) < _SHORT:
            return len(value)
        if known := self._known.get(id(value)):
            return known[1]
        if isinstance(value, str):
            size = own = len(value)
        else:
            members = [*value, *value.values()] if isinstance(value, dict) else value
            size = (own := ITEM_BYTES * len(members)) + sum(map(self._size, members))
        self._total += own
        self._known[id(value)] = value, size
        return size
