"""The fast path for long containers: values of one type are lowered together, with the loops in C.

It gives the very bytes that the writer would. Whatever is wrong or too large is left for the writer to explain.
"""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from itertools import chain, islice, repeat
from operator import attrgetter, is_, itemgetter, length_hint, ne
from typing import Any, Protocol

from msgspec import Raw
from msgspec.msgpack import Ext

from journal.codec import wire
from journal.codec.errors import UnstorableError
from journal.codec.kinds import KINDS, name_of
from journal.codec.plain import SCALARS, columns_of, is_much_shared
from journal.codec.standard import STANDARD, standard_code
from journal.codec.state import field_columns
from journal.codec.wire import MAX_DEPTH, ClassName, pack

Column = list[Any]

_MOST_LEADS = 256
_data_of = attrgetter("data")


class Careful(Protocol):
    def label(self, cls: type) -> str: ...
    def lower_at(self, value: Any, depth: int) -> Any: ...


class _Refused(Exception):
    pass


def pack_bulk(value: Any, depth: int, room: int, careful: Careful) -> bytes | None:
    try:
        return pack(_Bulk(room, careful).lower([value], depth)[0])
    except (_Refused, UnstorableError, OverflowError, UnicodeEncodeError, RecursionError):
        return None


class _Bulk:
    def __init__(self, room: int, careful: Careful) -> None:
        self._room = room
        self._careful = careful
        self._leaders: dict[int, list[Any]] = {}

    def lower(self, values: Column, depth: int) -> Column:
        """The very same list, if msgpack holds all of them as they are."""
        kinds = set(map(type, values))
        if kinds <= SCALARS:
            return self._scalars(values, kinds)
        if depth >= MAX_DEPTH:
            raise _Refused
        if len(kinds) == 1:
            self._count_leader(values[0])
            return self._alike(kinds.pop(), values, depth)
        types = list(map(type, values))
        groups: dict[type, Column] = {kind: [] for kind in dict.fromkeys(types)}
        for kind, value in zip(types, values, strict=True):
            groups[kind].append(value)
        lowered = {kind: self.lower(group, depth) for kind, group in groups.items()}
        if all(map(is_, lowered.values(), groups.values())):
            return values
        queues = {kind: iter(group) for kind, group in lowered.items()}
        return list(map(next, map(queues.__getitem__, types)))

    def _count_leader(self, value: Any) -> None:
        """What is shared between columns shows in no single one, but it comes first again and again."""
        times = self._leaders.setdefault(id(value), [])
        times.append(value)
        if len(times) > _MOST_LEADS:
            raise _Refused

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise _Refused

    def _scalars(self, values: Column, kinds: set[type]) -> Column:
        if str in kinds or bytes in kinds:
            self._spend(sum(map(len if len(kinds) == 1 else length_hint, values)))
        if float in kinds and any(map(ne, values, values)):
            return [value if value == value else wire.NAN for value in values]
        return values

    def _alike(self, cls: type, values: Column, depth: int) -> Column:
        if cls is list:
            return self._sequences(values, depth)
        if cls is dict:
            return self._dicts(values, depth)
        if cls is tuple:
            return _extensions(wire.TUPLE, map(pack, self._sequences(values, depth)))
        if cls is set or cls is frozenset:
            members = self._sequences(list(map(list, self._unshared(values))), depth)
            packed = (pack(list(map(Raw, sorted(map(pack, each))))) for each in members)
            return _extensions(wire.SET if cls is set else wire.FROZENSET, packed)
        if (code := standard_code(cls)) is not None:
            return self._once_each(values, lambda distinct: self._standard(code, distinct, depth))
        name = name_of(cls)
        if name and not issubclass(cls, Enum | BaseException):
            return self._once_each(values, lambda distinct: self._instances(cls, name, distinct, depth))
        return self._once_each(values, lambda distinct: self._one_by_one(distinct, depth))

    def _unshared(self, containers: Column) -> Column:
        if is_much_shared(containers):
            raise _Refused
        return containers

    def _flat(self, containers: Iterable[Iterable[Any]]) -> Column:
        items = list(chain.from_iterable(containers))
        self._spend(len(items))
        return items

    def _table(self, items: Column, containers: Column, depth: int) -> Column:
        columns = columns_of(items, containers)
        lowered = [self.lower(column, depth) for column in columns]
        if all(map(is_, lowered, columns)):
            return items
        return list(chain.from_iterable(zip(*lowered, strict=True))) if len(lowered) > 1 else lowered[0]

    def _sequences(self, values: Column, depth: int) -> Column:
        items = self._flat(self._unshared(values))
        lowered = self._table(items, values, depth + 1)
        return values if lowered is items else list(map(list, _regrouped(lowered, values)))

    def _dicts(self, values: Column, depth: int) -> Column:
        keys, items = self._flat(self._unshared(values)), self._flat(map(dict.values, values))
        lowered_keys, lowered = self.lower(keys, depth + 1), self._table(items, values, depth + 1)
        if lowered_keys is not keys:
            keys = list(map(wire.Box, lowered_keys))
        elif lowered is items:
            return values
        return list(map(dict, _regrouped(zip(keys, lowered, strict=True), values)))

    def _standard(self, code: int, values: Column, depth: int) -> Column:
        parts = self._sequences(list(map(STANDARD[code].parts, values)), depth)
        return _extensions(code, map(pack, parts))

    def _instances(self, cls: type, name: ClassName, values: Column, depth: int) -> Column:
        self._spend(len(values) * (len(name.qualname) + len(name.fields)))
        others: Column = []
        if (
            name.kind == "namedtuple"
            and not cls.__dictoffset__
            and set(map(len, values)) == {len(name.fields)}
        ):
            columns: list[Column] | None = list(map(list, zip(*values, strict=True)))
        else:
            columns = field_columns(cls, name.fields, values)
        if columns is None:
            states = list(map(KINDS[name.kind].read, values))
            try:
                columns = [list(map(dict.pop, states, repeat(field))) for field in name.fields]
            except KeyError:
                return self._one_by_one(values, depth)
            if any(states):
                others = self._dicts(
                    [dict(sorted(each.items(), key=itemgetter(0))) for each in states], depth
                )
        lowered = [self.lower(column, depth + 1) for column in columns]
        rows: Iterable[Any] = zip([self._careful.label(cls)] * len(values), *lowered, strict=True)
        if others:
            rows = [(*row, more) if more else row for row, more in zip(rows, others, strict=True)]
        return _extensions(wire.INSTANCE, map(pack, rows))

    def _one_by_one(self, values: Column, depth: int) -> Column:
        lowered = []
        for value in values:
            lowered.append(extension := self._careful.lower_at(value, depth))
            self._spend(len(extension.data))
        return lowered

    def _once_each(self, values: Column, lower: Callable[[Column], Column]) -> Column:
        """An enum's member or a time zone is one object many times, and a shared instance must not unfold."""
        addresses = list(map(id, values))
        distinct = dict(zip(addresses, values, strict=True))
        lowered = lower(list(distinct.values()))
        if len(distinct) < len(values):
            lowered = list(map(dict(zip(distinct, lowered, strict=True)).__getitem__, addresses))
            self._spend(sum(map(len, map(_data_of, lowered))))
        return lowered


def _regrouped(items: Iterable[Any], containers: Column) -> Iterator[Iterator[Any]]:
    return map(islice, repeat(iter(items)), map(len, containers))


def _extensions(code: int, payloads: Iterable[bytes]) -> Column:
    return list(map(Ext, repeat(code), payloads))
