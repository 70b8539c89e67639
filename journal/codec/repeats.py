"""A large plain value that is passed to call after call is checked once.

It may have been changed in between. `marshal` tells, since it is quick and, unlike msgspec, keeps types
apart. Its output is only compared, never stored or loaded.
"""

import marshal
import zlib
from itertools import chain
from typing import Any, NamedTuple

from journal.codec.wire import pack

LARGE = 4096
_LARGEST = 16 * 2**20
_KEPT = 8
_MOST_BYTES = 2 * _LARGEST


class _Repeat(NamedTuple):
    witness: bytes | str
    """For a text or bytes, which cannot change, the value itself. Holding it keeps its `id` from being reused."""
    data: bytes


recent: dict[int, _Repeat | int] = {}
"""By `id`, which is only a hint. A value that has come once, as most do, has only a checksum."""


def recall(value: Any) -> bytes | None:
    repeat = recent.get(id(value))
    if not isinstance(repeat, _Repeat):
        return None
    try:
        if value is repeat.witness or marshal.dumps(value) == repeat.witness:
            return repeat.data
    except ValueError:  # it is no longer plain
        pass
    recent.pop(id(value), None)
    return None


def note(value: Any, data: bytes) -> None:
    if len(data) > _LARGEST:
        return
    checksum = zlib.crc32(data)
    if recent.get(id(value)) != checksum:
        held = sum(len(each.data) for each in tuple(recent.values()) if isinstance(each, _Repeat))
        if len(recent) >= _KEPT or held + len(data) > _MOST_BYTES:
            recent.clear()
        recent[id(value)] = checksum
    elif type(value) in (str, bytes):
        recent[id(value)] = _Repeat(value, data)
    elif not _holds_bytes(value):
        witness = marshal.dumps(value)
        if pack(value) == data:  # another thread may have changed it meanwhile
            recent[id(value)] = _Repeat(witness, data)


def _holds_bytes(value: Any) -> bool:
    """`marshal` writes a bytearray, or any other buffer, as bytes."""
    level = [value]
    while level:
        if bytes in set(map(type, level)):
            return True
        values = [item.values() for item in level if type(item) is dict]
        level = list(chain(*values, *(item for item in level if type(item) in (list, dict))))
    return False
