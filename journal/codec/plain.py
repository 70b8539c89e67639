"""The fast path: data that msgpack holds as it is goes to msgspec whole.

msgspec would also take a tuple or an enum and flatten it, so exact types are checked first.
"""

from collections.abc import Collection
from itertools import chain
from math import isnan
from operator import countOf
from typing import Any

from journal.codec import repeats
from journal.codec.wire import pack

SCALARS = frozenset({type(None), bool, int, float, str, bytes})
LEVELS = 112
"""Deeper data is left to the writer, which can tell a cycle."""

_WHOLE = frozenset({type(None), bool, int})
_ALWAYS_PLAIN = SCALARS - {float}
_FEW = 8
_LEVELS = range(LEVELS)
_MANY = 32
_VALUES: type = type({}.values())


def pack_plain(value: Any, room: int) -> bytes | None:
    """The encoding of a value, or None if it is not plain or may need more than `room` bytes."""
    kind = type(value)
    if kind in _WHOLE:
        pass
    elif id(value) in repeats.recent and (data := repeats.recall(value)):
        return data if len(data) <= room else None
    elif kind is dict and len(value) <= _FEW:  # the commonest result, by the shortest way
        for key, item in value.items():
            if type(key) is not str or type(item) not in _ALWAYS_PLAIN:
                if _is_plain(value, room):
                    break
                return None
    elif kind is dict or kind is list:
        if not _is_plain(value, room):
            return None
    elif not (len(value) <= room if kind is str or kind is bytes else kind is float and value == value):
        return None
    try:
        data = pack(value)
    except (OverflowError, UnicodeEncodeError):
        return None
    if len(data) > room:
        return None
    if len(data) >= repeats.LARGE:
        repeats.note(value, data)
    return data


def _is_plain(value: Any, room: int) -> bool:
    level: list[Collection[Any]] = [value, value.values()] if type(value) is dict else [value]
    for _ in _LEVELS:
        below: list[Collection[Any]] = []
        tables: list[Collection[Any]] = []
        for group in level:
            if len(group) >= _MANY:
                room -= len(group)
                if countOf(map(type, group), kind := type(next(iter(group)))) == len(group):
                    if (room := _check_alike(kind, group, tables, room)) < 0:
                        return False
                    continue
            for item in group:
                kind = type(item)
                if kind is str or kind is bytes:
                    room -= len(item)
                elif kind in _WHOLE or (kind is float and item == item):
                    pass
                elif kind is list:
                    below.append(item)
                elif kind is dict:
                    below += item, item.values()
                else:
                    return False
        if room < 0 or not (below or tables):
            return room >= 0
        level = below
        if tables or len(below) >= _MANY:
            # A dict's view is a new object each time, so it says nothing of sharing.
            if is_much_shared(list(chain((each for each in below if type(each) is not _VALUES), *tables))):
                return False
            level = _merged(below)
            for table in tables:
                level += _opened(table)
    return False


def _check_alike(kind: type, group: Collection[Any], tables: list[Collection[Any]], room: int) -> int:
    """The same check with the loops in C. Returns the room that is left, negative for a refusal."""
    if kind is str or kind is bytes:
        return room - sum(map(len, group))
    if kind is list or kind is dict:
        tables.append(group)
        return room
    return room if kind in _WHOLE or (kind is float and not isnan(sum(group))) else -1


def _merged(groups: Collection[Collection[Any]]) -> list[Collection[Any]]:
    are_long = sum(map(len, groups)) >= _MANY * len(groups)
    return list(groups) if are_long else [*columns_of(list(chain.from_iterable(groups)), groups)]


def _opened(table: Collection[Any]) -> list[Collection[Any]]:
    """The contents of containers that are all of one type."""
    if type(next(iter(table))) is list:
        return _merged(table)
    values = list(chain.from_iterable(map(dict.values, table)))
    return [list(chain.from_iterable(table)), *columns_of(values, table)]


def columns_of(items: list[Any], containers: Collection[Any]) -> list[list[Any]]:
    """`items` are those of all the containers. If these are the rows of a table, a column tends to have one type."""
    width = len(items) // len(containers)
    is_mixed = width < len(containers) and len(set(map(type, items[:width]))) > 1
    if is_mixed and set(map(len, containers)) == {width}:
        return [items[column::width] for column in range(width)]
    return [items]


def is_much_shared(containers: Collection[Any]) -> bool:
    """Sharing lets a small value unfold to a vast one. The writer measures that without unfolding it."""
    items = sum(map(len, containers))
    return items > 100_000 and items > 4 * sum(
        map(len, dict(zip(map(id, containers), containers, strict=True)).values())
    )
