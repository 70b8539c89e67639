"""Decoding: msgspec reads the plain parts and hands each extension back to us."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import msgpack

from journal.codec import wire
from journal.codec.errors import ShapeError
from journal.codec.kinds import KINDS, quick_builder
from journal.codec.lookup import Namespace, find_class, only_seen
from journal.codec.plain import SCALARS
from journal.codec.standard import STANDARD, TIMEZONE
from journal.codec.wire import ClassName
from journal.codec.writer import Writer

T = TypeVar("T")

FROM_BYTES: dict[int, Callable[[memoryview], Any]] = {
    wire.ABSENT: lambda _: ...,
    wire.BIG_INT: lambda data: int.from_bytes(data, signed=True),
    wire.ROUGH_STR: lambda data: str(data, "utf-8", "surrogatepass"),
    wire.BYTEARRAY: bytearray,
}
_COLLECTIONS = {wire.TUPLE: tuple, wire.SET: set, wire.FROZENSET: frozenset}


class _Reader:
    def __init__(self, *classes: tuple[str, ClassName, type]) -> None:
        self._classes = {label: (name, cls) for label, name, cls in classes}
        self._quick = {
            label: (len(name.fields) + 1, quick_builder(cls, name)) for label, name, cls in classes
        }
        self._decode = msgpack.Decoder(ext_hook=self._extension).decode

    def read(self, body: bytes | memoryview) -> Any:
        try:
            return self._decode(body)
        except (ShapeError, MemoryError):
            raise
        except Exception as error:  # a class that can no longer be hashed, a time zone that is gone
            raise ShapeError(
                f"the stored value cannot be rebuilt: {type(error).__name__}: {error}"
            ) from error

    def _extension(self, code: int, data: memoryview) -> Any:
        if code == wire.INSTANCE:
            parts = self._decode(data)
            length, build = self._quick[parts[0]]
            if build and len(parts) == length:
                return build(parts[1:])
            name, cls = self._classes[parts[0]]
            return KINDS[name.kind].build(cls, wire.state_of(name, parts))
        if code in FROM_BYTES:
            if code == wire.ABSENT:  # from here on, a part may stand for a field that is missing
                self._quick = dict.fromkeys(self._quick, (0, None))
            return FROM_BYTES[code](data)
        if code == TIMEZONE:
            return _timezone(bytes(data))
        parts = self._decode(data)
        if code in _COLLECTIONS:
            return _COLLECTIONS[code](parts)
        return STANDARD[code].restore(parts)


_reader = lru_cache(256)(_Reader)
_read_classless = _Reader().read


@lru_cache(64)
def _timezone(data: bytes) -> Any:
    """Most of the cost of a datetime, and mostly the same one."""
    return STANDARD[TIMEZONE].restore(_read_classless(data))


def decode(data: bytes, hint: Any = None, namespace: Namespace | None = None) -> Any:
    """The value again. `hint` (an annotation) and `namespace` (a module's globals) help find its classes.

    Raises ShapeError if one of them is not loaded or has changed.
    """
    if data[:1] != wire.HEAD:
        return _read_classless(data)
    names, body = wire.split(data)
    classes = []
    for label, name in names.items():
        has_namesake = f"{name.qualname}#1" in names
        try:
            cls = find_class(name, hint, namespace, same_module=has_namesake)
        except ShapeError:
            if not has_namesake:
                raise
            cls = find_class(name, hint, namespace)  # its module has another name now
        classes.append((label, name, cls))
    return _reader(*classes).read(body)


def copy(value: T, data: bytes) -> T:
    """The decoded copy of a value that was just encoded to `data`, with the very same classes."""
    if type(value) in SCALARS:
        return value
    result: T = _copy_instances(value, data) if data[:1] == wire.HEAD else _read_classless(data)
    return result


def classes_in(value: Any, data: bytes) -> list[type]:
    """The classes of the instances in a value that was just encoded to `data`."""
    names = wire.split(data)[0].values()
    classes = [cls for name in names if (cls := only_seen(name)) is not None]
    if len(classes) < len(names):
        writer = Writer()
        writer.write(value)
        return sorted(writer.names, key=writer.names.__getitem__)
    return classes


def _copy_instances(value: Any, data: bytes) -> Any:
    names, body = wire.split(data)
    classes = [(label, name, cls) for label, name in names.items() if (cls := only_seen(name)) is not None]
    if len(classes) < len(names):
        # Several classes have had one of these names, so only the value can say which is meant.
        writer = Writer()
        body = writer.write(value)
        if len(set(writer.labels.values())) < len(writer.labels):
            writer = Writer({cls: str(number) for number, cls in enumerate(writer.names)})
            body = writer.write(value)
        classes = [(label, writer.names[cls], cls) for cls, label in writer.labels.items()]
    return _reader(*classes).read(body)
