"""Which parts of a dict, a class or an object a reference reads, where that is certain."""

import ast
from types import FunctionType
from typing import Any

from .callables import attributes
from .modules import module_of
from .project import is_project, namespace_of
from .references import ENTRY, Chain
from .values import record_fields

_ABSENT = object()
_INDIRECT = frozenset({"super", "locals", "vars", "eval", "exec"})


def parts_read(value: Any, rest: Chain) -> dict[str, Any] | None:
    """`rest` follows the value's name. None if it may read any part."""
    if type(value) is dict:
        key = rest[1] if rest[:1] == ("get",) and rest[1:] else rest[0] if rest else ""
        return {key[1:]: value.get(key[1:])} if key.startswith(ENTRY) else None
    if not rest:
        return None
    if rest[0] in (fields := record_fields(value) or {}):
        return {rest[0]: fields[rest[0]]}
    if not is_project(namespace_of(value)) or isinstance(value, FunctionType):
        return None
    own, found, names = fields | attributes(value), {}, [rest[0]]
    for name in names:
        held = next((vars(cls)[name] for cls in type(value).__mro__ if name in vars(cls)), _ABSENT)
        method = held.fget if type(held) is property else None if name in own else held
        if type(method) is FunctionType and (used := _attributes_of_self(method)) is not None:
            names += sorted(used.difference(names))
            continue
        part = own.get(name, held)
        if part is _ABSENT or type(held) is property or callable(part) or hasattr(type(part), "__get__"):
            return None
        found[name] = part
    return found


def _attributes_of_self(method: FunctionType) -> set[str] | None:
    """None if it uses `self` in any other way."""
    code = method.__code__
    syntax = is_project(method.__globals__) and module_of(method.__globals__).function(code)
    if not (syntax and code.co_argcount):
        return None
    nodes = list(ast.walk(syntax.node))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    selves = {node for node in names if node.id == code.co_varnames[0]}
    used = [node.attr for node in nodes if isinstance(node, ast.Attribute) and node.value in selves]
    is_plain = len(used) == len(selves) and _INDIRECT.isdisjoint(node.id for node in names)
    return set(used) if is_plain else None
