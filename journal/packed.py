"""A long run's records in memory. Those that every call has stay encoded, in a fifth of the room."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from operator import eq
from typing import overload

import msgspec

from journal.records import Begin, End, Record, Start

PACKED_FROM = 100_000
"""The number of records from which that is worth its time."""

_COMMON = (Start, End, Begin)
_encode_into = msgspec.msgpack.Encoder().encode_into
_decode = msgspec.msgpack.Decoder(Start | End | Begin).decode


class PackedRecords(Sequence[Record]):
    def __init__(self, records: Iterable[Record]) -> None:
        self._data = bytearray()
        self._offsets = array("Q", [0])
        self._rare: dict[int, Record] = {}
        self.extend(records)

    def append(self, record: Record) -> None:
        if type(record) in _COMMON:
            _encode_into(record, self._data, -1)
        else:
            self._rare[len(self)] = record
        self._offsets.append(len(self._data))

    def extend(self, records: Iterable[Record]) -> None:
        for record in records:
            self.append(record)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[Record]:
        return map(self._at, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(eq, self, other))

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        if isinstance(index, slice):
            return list(map(self._at, range(len(self))[index]))
        return self._at(index if index >= 0 else range(len(self))[index])

    def _at(self, position: int) -> Record:
        data = self._data[self._offsets[position] : self._offsets[position + 1]]
        return _decode(data) if data else self._rare[position]
