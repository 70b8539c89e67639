"""A child's id follows its spawn's key, so a reverted edit would get the old child and its results back.

By then the world holds the effects of what ran in that child's place. So the key begins a new generation.
"""

from __future__ import annotations

from weakref import WeakKeyDictionary

from msgspec import Struct, field

from durable.replay.calls import changes_world
from durable.replay.history import History
from journal.records import Supersede

SpawnKey = tuple[int, bytes, int]


class _Undoings(Struct):
    read: int = 0
    found: list[tuple[int, int]] = field(default_factory=list)
    """The position of each Supersede, with that of its latest call that may have changed the world."""


_undoings: WeakKeyDictionary[History, _Undoings] = WeakKeyDictionary()


def generation(history: History, key: SpawnKey, position: int) -> int:
    """Of a spawn at this position. It rests on earlier records alone."""
    twins = [twin for twin in history.spawns.get(key, ()) if twin.position < position]
    breaks = 0
    for gone in {twin.superseded for twin in twins if 0 < twin.superseded < position}:
        back = next((twin.position for twin in twins if twin.position > gone), position)
        breaks += any(gone < call and at < back for at, call in _undone(history))
    return breaks


def _undone(history: History) -> list[tuple[int, int]]:
    known, records = _undoings.setdefault(history, _Undoings()), history.records
    for position in range(known.read, len(records)):
        if type(record := records[position]) is Supersede:
            effects = (call for call in record.calls if changes_world(history.entries[call].site))
            known.found.append((position, max(effects, default=-1)))
    known.read = len(records)
    return known.found
