"""The stored form: msgpack, with an extension for each type that msgpack lacks.

A value that names classes has a head. The modules come first so that `identity` can cut them off:

    0xC1 | size | modules | size | classes | body
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Raw, msgpack

from journal.codec.errors import reports_damage

MAX_VALUE_BYTES = 256 * 2**20
MAX_DEPTH = 128

HEAD = b"\xc1"  # the one byte that no msgpack value starts with

# Extension codes. Journals hold them, so none may change. `standard.py` has those from 16 up.
INSTANCE, ABSENT, BIG_INT, ROUGH_STR, BYTEARRAY, TUPLE, SET, FROZENSET = range(8)

NAN = Raw(b"\xcb\x7f\xf8\0\0\0\0\0\0")
"""It has many bit patterns, and this is the one that is stored."""


class Box:
    """Lets something that cannot be hashed be a dict key on its way to or from msgpack."""

    def __init__(self, content: Any) -> None:
        self.content = content


pack = msgpack.Encoder(enc_hook=lambda box: box.content).encode


class ClassName(NamedTuple):
    """All that is stored about a class."""

    qualname: str
    kind: str
    fields: tuple[str, ...]
    module: str


_read_modules = msgpack.Decoder(list[str]).decode
_read_classes = msgpack.Decoder(dict[str, tuple[str, str, tuple[str, ...]]]).decode


def join(names: dict[str, ClassName], body: bytes) -> bytes:
    """`names` is keyed by the labels that the body uses for its classes."""
    return _write_head(*names.items()) + body


@lru_cache(1024)
def _write_head(*entries: tuple[str, ClassName]) -> bytes:
    names = dict(sorted(entries))
    modules = pack([name.module for name in names.values()])
    classes = pack({label: name[:3] for label, name in names.items()})
    return b"".join((HEAD, len(modules).to_bytes(4), modules, len(classes).to_bytes(4), classes))


def split(data: bytes) -> tuple[Mapping[str, ClassName], bytes | memoryview]:
    if data[:1] != HEAD:
        return {}, data
    middle = _skip(data, 1)
    end = _skip(data, middle)
    return _read_head(data[5:middle], data[middle + 4 : end]), memoryview(data)[end:]


@lru_cache(1024)
@reports_damage
def _read_head(modules: bytes, classes: bytes) -> Mapping[str, ClassName]:
    pairs = zip(_read_classes(classes).items(), _read_modules(modules), strict=True)
    return {label: ClassName(*shape, module) for (label, shape), module in pairs}


def _skip(data: bytes, start: int) -> int:
    return start + 4 + int.from_bytes(data[start : start + 4])


def state_of(name: ClassName, parts: list[Any]) -> dict[str, Any]:
    """The attributes of an instance from its parts: the label, the fields, then perhaps a dict of others."""
    state = {field: part for field, part in zip(name.fields, parts[1:], strict=False) if part is not ...}
    if len(parts) > len(name.fields) + 1:
        state.update(parts[-1])
    return state


def identity(data: bytes) -> bytes:
    """What an encoded value adds to a call's key: all of it but the names of modules."""
    if data[:1] != HEAD:
        return data
    return HEAD + memoryview(data)[_skip(data, 1) :]
