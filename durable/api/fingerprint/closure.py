"""The values that a callable carries with it, which go into the key of each call."""

from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from journal import codec

from .callables import attributes, bound_values, is_code, layers
from .holdings import Holdings, Parts, is_live
from .project import is_project, namespace_of

ignored_by: WeakKeyDictionary[FunctionType, frozenset[str]] = WeakKeyDictionary()
"""Each activity's own `ignore=`, which also holds when another activity reaches it."""


def not_ignored(holder: object, parts: Parts, ignore: frozenset[str] = frozenset()) -> Parts:
    if type(holder) is FunctionType:
        ignore |= ignored_by.get(holder, frozenset())
    return [(name, value) for name, value in parts if name not in ignore]


class Closure(Holdings):
    """Closure variables, a partial's arguments and a callable object's attributes, as they are now."""

    def __init__(self, fn: object, ignore: frozenset[str]) -> None:
        self._ignore = ignore
        self._receivers = set()
        for layer in layers(fn):
            if type(layer) is FunctionType and ignore:
                ignored_by[layer] = ignore
            if not is_code(receiver := bound_values(layer).get("self", layer)):
                self._receivers.add(id(receiver))
        self._keyed: dict[tuple[int, str], tuple[object, list[type], object]] = {}
        self.digest = self.digest_of(fn)

    def parts(self, holder: Any) -> Parts:
        # If the activity is a client's own method, nothing else tells it from that of another client.
        is_client = id(holder) in self._receivers and is_live(holder)
        parts = sorted(attributes(holder).items()) if is_client else super().parts(holder)
        return not_ignored(holder, parts, self._ignore)

    def data(self, holder: object, name: str, value: object) -> bytes | None:
        data = super().data(holder, name, value)
        if data is not None and is_code(holder):
            self._keyed[id(holder), name] = holder, codec.classes_in(value, data), value
        return data

    def has_keyed(self, holder: object, name: str) -> bool:
        return (id(holder), name) in self._keyed

    def is_as_keyed(self, holder: object, name: str, value: object) -> bool:
        """False if the name has been given another value since the decoration."""
        return self._keyed[id(holder), name][2] is value

    def classes_in(self, holder: object, name: str) -> list[type]:
        """The project's classes that a keyed value held at the decoration."""
        return [cls for cls in self._keyed[id(holder), name][1] if is_project(namespace_of(cls))]
