"""A setting's value, taken apart so that each field or entry can count alone."""

import sys
from collections.abc import Iterator
from contextvars import ContextVar
from enum import Enum
from types import MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from .callables import attributes, is_code
from .made import Kind, Made
from .modules import Module
from .places import describe_carried
from .project import is_project, namespace_of
from .reads import parts_read
from .references import Chain
from .source import Syntax
from .values import hash_of, is_display, record_fields

_DEEPEST = 6
_MOST_KEYS = 200
_WHOLE = (Enum, ModuleType, str, int, float, set, frozenset)


class Part(NamedTuple):
    path: Chain
    digest: bytes
    code: list[object]
    sources: list[tuple[Module, Syntax]]


_first_seen: dict[tuple[Module, str], tuple[object, list[Part]]] = {}
"""Taken before any activity that reaches the global has run, and so the same in a replay."""


def is_constant(value: object) -> bool:
    description = describe_carried(None, value)
    return description.immutable and not description.functions


def narrowed(value: object, made: Made, rest: Chain) -> dict[str, Any] | None:
    read, fields = parts_read(value, rest), _fields(value, made)
    if read is None or fields is None or isinstance(value, dict):
        return None if fields is None else read
    # A part that does not count by value may lead back to the others.
    others = {key: each for key, each in read.items() if key not in fields}
    return None if others and (is_code(value) or not are_untouched(value, others, made)) else read


def are_untouched(value: object, read: dict[str, Any], made: Made) -> bool:
    changed = {key for key, part in made.parts.items() if part.is_changed}
    hooks = (  # A property's setter, or the like, may set any other part.
        vars(cls).get(key)
        for cls in type(value).__mro__
        if is_project(namespace_of(cls))
        for key in (*changed, "__setattr__")
    )
    if any(hasattr(type(hook), "__get__") and type(hook) is not MemberDescriptorType for hook in hooks):
        return False
    return changed.isdisjoint(("*", *read)) and all(map(is_constant, read.values()))


def first_parts(module: Module, name: str, value: object, made: Made, is_state: bool) -> list[Part]:
    seen = _first_seen.get((module, name))
    if seen is None or not (is_state or seen[0] is value):
        seen = _first_seen[module, name] = value, list(parts_of(module, value, made, (), {}))
    return seen[1]


def parts_of(
    module: Module, value: object, made: Made, path: Chain, met: dict[int, object]
) -> Iterator[Part]:
    sources = list(made.sources.values())
    if is_display(value):
        return
    if made.kind is Kind.VOLATILE:
        yield Part(path, hash_of(type(value).__name__), [], sources)
    elif id(value) in met:
        yield Part(path, b"met", [], [])
    elif (fields := _fields(value, made)) is not None and len(path) < _DEEPEST:
        if not isinstance(value, tuple):  # Equal ones are shared or not as the compiler sees fit.
            met[id(value)] = value
        yield Part(path, b"", [type(value)] if is_project(namespace_of(value)) else [], [])
        for key, each in fields.items():  # Each part of the global itself must be able to count alone.
            yield from parts_of(module, each, made.parts.get(key, Made()), (*path, key), met if path else {})
    else:
        description = describe_carried(module, value)
        if description.complete:
            yield Part(path, description.digest, description.code, [])
        else:
            # A library's object hides what it was given, so the command line stands in for that.
            is_hidden = made.is_steered or (made.kind is Kind.GIVEN and any(s.scope for _, s in sources[-1:]))
            digest = hash_of(description.digest, *(sys.argv[1:] if is_hidden else ()))
            yield Part(path, digest, description.code, [*sources, *made.constants.values()])


def _fields(value: Any, made: Made) -> dict[str, Any] | None:
    """None for a value that counts whole."""
    if isinstance(value, ContextVar):
        return {"value": value.get(None)}
    if isinstance(value, dict):
        is_small = len(value) <= _MOST_KEYS and all(type(key) is str for key in list(value))
        return dict(value) if is_small else None
    if (fields := record_fields(value)) is not None:
        return fields | {key: each for key, each in attributes(value).items() if key in made.parts}
    if isinstance(value, list | tuple):
        return (
            dict(zip(map(str, range(_MOST_KEYS)), value, strict=False)) if len(value) <= _MOST_KEYS else None
        )
    own = {key: each for key, each in sorted(attributes(value).items()) if key[:2] != "__"}
    if (
        made.live is value and "*" not in made.parts
    ):  # The import made it, and its set-up stands for the rest.
        changed = {key: getattr(value, key, None) for key, part in made.parts.items() if part.is_changed}
        constants = {key: each for key, each in own.items() if isinstance(value, type) and is_constant(each)}
        return constants | changed
    if isinstance(value, type):
        return (
            {key: each for key, each in own.items() if not hasattr(type(each), "__get__")}
            if made.live is value
            else None
        )
    is_plain = is_project(namespace_of(value)) and not is_code(value) and not isinstance(value, _WHOLE)
    return own if is_plain else None
