"""Lists of calls at a few bytes each, since a run may have a million that succeeded."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, overload

if TYPE_CHECKING:
    from durable.runtime.view import CallView, RunView


class Calls(Sequence["CallView"]):
    """It holds ids, and makes each view when asked for."""

    def __init__(self, run: RunView) -> None:
        self.ids = array("I")
        self._run = run

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[CallView]:
        return map(self._run.call, self.ids)

    @overload
    def __getitem__(self, index: int) -> CallView: ...
    @overload
    def __getitem__(self, index: slice) -> list[CallView]: ...
    def __getitem__(self, index: int | slice) -> CallView | list[CallView]:
        if isinstance(index, slice):
            return list(map(self._run.call, self.ids[index]))
        return self._run.call(self.ids[index])


class Ids:
    """Like the keys of a dict, where removals are rare. They are carried out together, at the next reading."""

    def __init__(self) -> None:
        self._ids = array("I")
        self._removed: Counter[int] = Counter()

    def __setitem__(self, id: int, _: None) -> None:
        self._ids.append(id)

    def __delitem__(self, id: int) -> None:
        self._removed[id] += 1

    def __len__(self) -> int:
        return len(self._current())

    def __iter__(self) -> Iterator[int]:
        return iter(self._current())

    def __reversed__(self) -> Iterator[int]:
        return reversed(self._current())

    def _current(self) -> array[int]:
        if self._removed:
            kept = array("I")
            for id in self._ids:
                if self._removed.get(id):
                    self._removed[id] -= 1
                else:
                    kept.append(id)
            self._ids, self._removed = kept, Counter()
        return self._ids
