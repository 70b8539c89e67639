"""Seeing through wrappers, partials, methods and properties to the functions inside."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from types import BuiltinFunctionType, CellType, FunctionType, MemberDescriptorType, MethodType
from typing import Any

from sandbox.guard import original_of

_HOLDERS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.partial: ("func",),
    functools.partialmethod: ("func",),
    functools.cached_property: ("func",),
    functools.singledispatchmethod: ("dispatcher",),
}
_HOLDER_CLASSES = tuple(_HOLDERS)


def attributes(value: object) -> dict[str, Any]:
    """An object's own attributes, read without running any of its code."""
    found: dict[str, Any] = {}
    with suppress(AttributeError, TypeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for cls in type(value).__mro__:
        if "__slots__" in vars(cls):
            for name, slot in vars(cls).items():
                if type(slot) is MemberDescriptorType:
                    with suppress(AttributeError):
                        found[name] = slot.__get__(value)
    return found


def inner(value: Any) -> list[Any]:
    """What a callable passes its work on to."""
    value = original_of(value)
    if issubclass(type(value), _HOLDER_CLASSES):
        names = next(names for kind, names in _HOLDERS.items() if issubclass(type(value), kind))
        return [held for name in names if (held := getattr(value, name)) is not None]
    if not callable(value) or issubclass(type(value), type):
        return []
    own = attributes(value)
    if "dispatch" in own and "registry" in own:  # functools.singledispatch
        return list(own["registry"].values())
    if "__wrapped__" in own or hasattr(type(value), "__wrapped__"):
        return [value.__wrapped__]
    return []


def layers(value: object) -> list[Any]:
    """The value and everything that it wraps, outermost first."""
    found = [value]
    for layer in found:
        found += [held for held in inner(layer) if not any(held is known for known in found)]
    return found


def is_code(value: object) -> bool:
    return issubclass(type(original_of(value)), (FunctionType, BuiltinFunctionType, type)) or bool(
        inner(value)
    )


def bound_values(value: object) -> dict[str, Any]:
    """The arguments that a partial or a bound method carries."""
    if isinstance(value, functools.partial | functools.partialmethod):
        return {str(i): arg for i, arg in enumerate(value.args)} | dict(sorted(value.keywords.items()))
    if isinstance(value, MethodType | BuiltinFunctionType) and not hasattr(value.__self__, "__spec__"):
        return {} if value.__self__ is None else {"self": value.__self__}
    return {}


def cells(fn: FunctionType) -> Iterator[tuple[str, CellType]]:
    """The closure variables that have a value."""
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        if cell != CellType():
            yield name, cell


def defaults(fn: FunctionType) -> dict[str, Any]:
    positional = fn.__code__.co_varnames[: fn.__code__.co_argcount]
    given = zip(reversed(positional), reversed(fn.__defaults__ or ()), strict=False)
    return dict(given) | (fn.__kwdefaults__ or {})
