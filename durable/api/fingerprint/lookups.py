"""What the reading of a start-up asks of live objects and modules."""

import ast
from types import FunctionType, ModuleType

from msgspec import Struct

from .callables import is_code, layers
from .imports import imported_from
from .modules import Module, module_of
from .project import is_ours, is_project, namespace_of
from .source import is_main_test


class Globals(Struct):
    """The result of `globals()`."""

    module: Module


def project_module(value: object) -> Module | None:
    if type(value) is Globals:
        return value.module
    is_such = issubclass(type(value), ModuleType) and is_project(namespace_of(value))
    return module_of(namespace_of(value)) if is_such else None


def is_definition(value: object) -> bool:
    return is_code(value) or issubclass(type(value), ModuleType)


def function_in(value: object) -> FunctionType | None:
    """The project's function under any decorators, unless it is an activity or a workflow."""
    found = layers(value)
    is_such = type(found[-1]) is FunctionType and is_project(found[-1].__globals__)
    return found[-1] if is_such and not any(map(is_ours, found)) else None


def member(cls: type | None, name: str) -> object:
    found = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None) if cls else None
    return found if function_in(found) else None


def made_at_import(module: Module, name: str) -> list[tuple[Module, ast.AST]]:
    homes = [(module, name)]
    if source := imported_from(module, name):
        homes.append((module_of(namespace_of(source[0])), source[1]))
    return [
        (home, binding.statement)
        for home, known_as in homes
        for binding in home.bindings(known_as)
        if not any(map(is_main_test, binding.conditions))
    ]


def has_a_default(module: Module, name: str) -> bool:
    values = (getattr(node, "value", node) for _, node in made_at_import(module, name))
    return any(value and getattr(value, "value", value) is not None for value in values)
