"""An object's attributes as they lie in memory, read and written without running its code."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from operator import itemgetter
from types import BuiltinFunctionType, MemberDescriptorType
from typing import Any, Literal

_ATTRS_HASH = "_attrs_cached_hash"
_NOT_STATE = {"__orig_class__", "__suppress_context__", "__weakref__", "__dict__", _ATTRS_HASH}


@lru_cache(1024)
def _slots(cls: type) -> dict[str, MemberDescriptorType]:
    return {
        name: member
        for base in reversed(cls.__mro__)
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType
    }


@lru_cache(1024)
def _caches(cls: type) -> frozenset[str]:
    """Attributes that equal objects need not share."""
    names = set(_NOT_STATE)
    for base in cls.__mro__:
        own = vars(base)
        names.update(name for name, member in own.items() if isinstance(member, cached_property))
        if "__attrs_attrs__" in own:  # attrs turns a cached property into a slot
            names.update(set(own.get("__slots__", ())) - {field.name for field in own["__attrs_attrs__"]})
    return frozenset(names)


def read_state(value: object) -> dict[str, Any]:
    cls: type = type(value)
    state = dict(vars(value)) if cls.__dictoffset__ else {}
    for name, slot in _slots(cls).items():
        try:
            state[name] = slot.__get__(value)
        except AttributeError:
            continue
    for name in _caches(cls).intersection(state):
        del state[name]
    return state


@lru_cache(1024)
def place_of(cls: type, fields: tuple[str, ...]) -> Literal["dict", "slots"] | None:
    """Where an instance keeps these fields, if they are all that its class provides for."""
    if not _caches(cls).isdisjoint(fields) or _hash_is_cached(cls):
        return None
    slots = _slots(cls).keys() - _NOT_STATE
    if cls.__dictoffset__:
        return None if slots else "dict"
    return "slots" if slots == set(fields) else None


def field_columns(cls: type, fields: tuple[str, ...], values: list[Any]) -> list[list[Any]] | None:
    """Each field of all these instances. None unless each has these attributes, and no other."""
    place = place_of(cls, fields)
    with suppress(AttributeError, KeyError):
        if place == "slots":
            return [list(map(_slots(cls)[field].__get__, values)) for field in fields]
        if place == "dict" and set(map(len, states := list(map(vars, values)))) == {len(fields)}:
            return [list(map(itemgetter(field), states)) for field in fields]
    return None


def filler(cls: type, fields: tuple[str, ...]) -> Callable[[Iterable[Any]], Any] | None:
    """What makes a plain object from the values of its fields."""
    place, new = place_of(cls, fields), object.__new__
    setters = [_slots(cls)[field].__set__ for field in fields] if place == "slots" else []

    def with_dict(parts: Iterable[Any]) -> Any:
        value: object = new(cls)
        value.__dict__.update(zip(fields, parts))  # noqa: B905 (`strict` doubles the cost)
        return value

    def with_slots(parts: Iterable[Any]) -> Any:
        value: object = new(cls)
        for set_field, part in zip(setters, parts):  # noqa: B905
            set_field(value, part)
        return value

    return place and (with_dict if place == "dict" else with_slots)


def write_state(value: object, state: dict[str, Any]) -> None:
    cls: type = type(value)
    slots = _slots(cls)
    if _hash_is_cached(cls):
        state = {**state, _ATTRS_HASH: None}
    for name, item in state.items():
        if name in slots:
            slots[name].__set__(value, item)
        else:
            vars(value)[name] = item


@lru_cache(1024)
def _hash_is_cached(cls: type) -> bool:
    code = getattr(cls.__hash__, "__code__", None)
    return hasattr(cls, "__attrs_attrs__") and code is not None and _ATTRS_HASH in code.co_names


def native_base(cls: type) -> Any:
    """The nearest base that is written in C. Its `__new__` makes an instance and runs no user code."""
    while type(vars(cls).get("__new__")) is not BuiltinFunctionType and cls.__base__:
        cls = cls.__base__
    return cls
