"""Globals that say where the project is, and so must not count by their absolute value."""

import ast
import os
import re
from functools import partial
from types import ModuleType

from .imports import load
from .modules import Module, module_of
from .project import is_project, namespace_of
from .references import Chain, chain_of
from .values import Description, record_fields

_PLACE_WORDS = frozenset({"__file__", "absolute", "abspath", "cwd", "getcwd", "realpath", "resolve"})


def describe_global(module: Module, name: str, field: Chain) -> Description:
    value = module.namespace.get(name)
    if field:
        value = (record_fields(value) or {}).get(field[0])
    description = Description(value)
    if description.has_paths and module.folder:
        relative = Description(value, partial(relative_to, module.folder))
        if relative.digest != description.digest and _is_placed(module, name):
            return relative
    return description


def describe_carried(module: Module | None, value: object) -> Description:
    """Where such a value came from is not known, so only paths in the module's own folder are relative."""
    return Description(value, partial(_without, module.folder) if module and module.folder else str)


def relative_to(folder: str, text: str) -> str:
    if (
        text.split(os.sep, 2)[:2] == folder.split(os.sep, 2)[:2]
        and os.path.isabs(text)
        and text.isprintable()
    ):
        return "\0" + os.path.relpath(text, folder) + os.sep * text.endswith(os.sep)
    return _without(folder, text)


def _without(folder: str, text: str) -> str:
    return re.sub(re.escape(folder) + r"(?![\w.-])", "\0", text) if folder in text else text


def _is_placed(start: Module, name: str) -> bool:
    """Whether the statements that make this global ask where a file or the process is."""
    pending: list[tuple[Module, Chain]] = [(start, (name,))]
    seen = set(pending)
    for module, (name, *rest) in pending:
        found: list[tuple[Module, Chain]] = []
        value = module.namespace.get(name)
        if rest and issubclass(type(value), ModuleType) and is_project(namespace_of(value)):
            found.append((module_of(namespace_of(value)), tuple(rest)))
        for binding in module.bindings(name):
            if binding.imported and (origin := load(binding.imported, module.namespace)):
                found += [(module_of(namespace_of(origin)), (a,)) for a in binding.imported.attributes]
            for node in (n for part in (*binding.conditions, binding.statement) for n in ast.walk(part)):
                if getattr(node, "id", None) in _PLACE_WORDS or getattr(node, "attr", None) in _PLACE_WORDS:
                    return True
                if chain := chain_of(node):
                    found.append((module, chain))
        pending += [item for item in dict.fromkeys(found) if item not in seen]
        seen.update(found)
    return False
