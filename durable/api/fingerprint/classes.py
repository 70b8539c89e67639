"""What a class declares, and which classes a method's `self` may belong to."""

import ast
import re
from enum import Enum
from types import FunctionType
from typing import Any

from durable.api.annotations import written_annotations

from .callables import is_code, layers
from .project import is_project, namespace_of
from .source import Syntax
from .values import Description


def assignments(statements: list[Syntax]) -> list[tuple[str, Syntax]]:
    """The fields and attributes that class statements declare."""
    return [
        (target.id, Syntax(statement, syntax.scope))
        for syntax in statements
        for statement in ast.iter_child_nodes(syntax.node)
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        for target in ast.walk(statement)
        if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store)
    ]


def declared_members(cls: type, statements: list[Syntax]) -> list[str]:
    """Members that the user wrote, without those that `dataclass` and the like generate."""
    assigned = {name for name, _ in assignments(statements)}

    def is_declared(name: str, member: object) -> bool:
        if is_code(member) and any(_is_handwritten(layer, cls, name) for layer in layers(member)):
            return not name.startswith("__annotate")
        if statements:
            return name in assigned and not issubclass(cls, Enum) and not hasattr(type(member), "__get__")
        return not name.startswith(("_", "model_")) and not hasattr(type(member), "__get__")

    return sorted(name for name, member in vars(cls).items() if is_declared(name, member))


def _is_handwritten(value: object, cls: type, name: str) -> bool:
    if type(value) is not FunctionType or not is_project(value.__globals__):
        return False
    may_be_generated = name.startswith("__") and value.__code__.co_filename.startswith("<")
    return not may_be_generated or value.__code__.co_qualname.startswith(f"{cls.__qualname__}.")


def annotations_of(owner: Any) -> list[object]:
    """For a function or class with no source: its annotations as text, and the classes in them."""
    annotations = written_annotations(owner)
    types = list(annotations.values())
    for each in types:
        types += getattr(each, "__args__", ())
    return [_text(annotations), *filter(is_code, types)]


def _text(value: object) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))


def shape(cls: Any) -> list[object]:
    """For a class with no source: its bases, and its fields' types and defaults."""
    fields = getattr(cls, "__dataclass_fields__", {}).values()
    tables = ("__pydantic_fields__", "__struct_defaults__", "_field_defaults", "__members__")
    return [
        cls.__bases__,
        annotations_of(cls),
        [(field.default, field.default_factory) for field in fields],
        _text([getattr(cls, table, None) for table in tables]),
    ]


def owner_of(method: FunctionType) -> type | None:
    """The class in whose body a function was defined."""
    qualname = method.__code__.co_qualname.rpartition(".")[0]
    if not qualname or qualname.endswith(">"):
        return None

    def defines_it(cls: Any) -> bool:
        members = vars(cls).values() if isinstance(cls, type) and cls.__qualname__ == qualname else ()
        return any(layer is method for member in members for layer in layers(member))

    named = method.__globals__.get(qualname)
    return named if defines_it(named) else next(filter(defines_it, _descendants(object)), None)


def family(cls: type) -> list[type]:
    """The project's classes that an instance of `cls`, or of a subclass, can get a method from."""
    current = sorted(filter(_is_current, _descendants(cls)[1:]), key=lambda each: each.__qualname__)
    related = dict.fromkeys(base for each in (cls, *current) for base in each.__mro__[:-1])
    return [each for each in related if is_project(namespace_of(each))]


def _is_current(cls: type) -> bool:
    """False for a class that a later cell has replaced, and that only awaits collection."""
    return namespace_of(cls).get(cls.__qualname__, cls) is cls


def _descendants(cls: type) -> list[type]:
    found, seen = [cls], {id(cls)}
    for each in found:
        subclasses: list[type] = type.__subclasses__(each)
        children = [child for child in subclasses if id(child) not in seen]
        seen.update(map(id, children))
        found += children
    return found


def classes_with_attributes(description: Description) -> list[type]:
    """The project's classes of which the value holds instances."""
    held = set(map(id, description.functions))
    return [
        cls
        for cls in description.code
        if isinstance(cls, type)
        and id(cls) not in held
        and not issubclass(cls, Enum | tuple)
        and is_project(namespace_of(cls))
    ]
