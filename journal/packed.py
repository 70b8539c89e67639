"""A long run's records in memory. Those that every call has are compressed, to a tenth of the room."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from operator import eq
from typing import overload

import msgspec

from journal.records import Begin, End, Record, Start

PACKED_FROM = 300_000
"""The number of records from which that is worth its time."""

_BLOCK = 64
_OPEN_BLOCKS = 256
_COMMON = (Start, End, Begin)
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Start | End | Begin | None]).decode


class PackedRecords(Sequence[Record]):
    def __init__(self, records: Iterable[Record]) -> None:
        blocks: list[bytes] = []
        self._blocks = blocks
        self._block = lru_cache(_OPEN_BLOCKS)(lambda number: _decode(zlib.decompress(blocks[number])))
        self._tail: list[Record | None] = []
        self._rare: dict[int, Record] = {}
        self._length = 0
        self.extend(records)

    def append(self, record: Record) -> None:
        if type(record) in _COMMON:
            self._tail.append(record)
        else:
            self._tail.append(None)
            self._rare[self._length] = record
        self._length += 1
        if len(self._tail) == _BLOCK:
            self._blocks.append(zlib.compress(_encode(self._tail), 1))
            self._tail = []

    def extend(self, records: Iterable[Record]) -> None:
        for record in records:
            self.append(record)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Record]:
        return map(self.__getitem__, range(self._length))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and len(self) == len(other) and all(map(eq, self, other))

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        if isinstance(index, slice):
            return list(map(self.__getitem__, range(self._length)[index]))
        if not 0 <= index < self._length:
            index = range(self._length)[index]
        if record := self._rare.get(index):
            return record
        number, place = divmod(index, _BLOCK)
        return (self._block(number) if number < len(self._blocks) else self._tail)[place]  # type: ignore[return-value]
