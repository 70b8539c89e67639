"""The script that this process runs, and the settings that its start-up gives to a workflow."""

from __future__ import annotations

import ast
import sys
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING

from .callables import is_code, layers
from .modules import Module, module_of
from .project import home_of, is_ours, is_project, namespace_of
from .source import is_main_test

if TYPE_CHECKING:
    from .startup import StartUp


def start_up() -> StartUp | None:
    """None if it sets nothing."""
    for name in "__main__", "__mp_main__":  # the second in an executor's worker
        namespace = namespace_of(sys.modules.get(name, sys))
        if is_project(namespace) and (found := _read(module_of(namespace))):
            return found
    return None


def guarded_start_up(module: Module) -> StartUp | None:
    """That of a module's `__main__` block, which this process may not have run."""
    is_guarded = any(is_main_test(getattr(block, "test", block)) for block in module.main_block())
    return _read(module) if is_guarded else None


@lru_cache(maxsize=256)
def _read(script: Module) -> StartUp | None:
    if not any(_may_set(script, node) for block in script.main_block() for node in ast.walk(block)):
        return None
    from .startup import StartUp

    found = StartUp(script)
    return found if found.names or found.has_set_something() else None


def _may_set(script: Module, node: ast.AST) -> bool:
    """A quick look, which spares a start-up that names only libraries and workflows."""
    if isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.AsyncFunctionDef):
        return True
    if not isinstance(node, ast.Name):
        return isinstance(node, ast.Attribute) and node.attr == "environ"
    if not isinstance(node.ctx, ast.Load) or node.id in ("globals", "vars"):
        return True
    value = script.namespace.get(node.id, print)
    if node.id == "__name__" or any(map(is_ours, layers(value))):
        return False
    return not (is_code(value) or issubclass(type(value), ModuleType)) or home_of(value) is not None
