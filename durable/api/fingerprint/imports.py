"""Where an import statement leads."""

import importlib
import importlib.util
import sys
from types import ModuleType
from typing import Any

from .modules import Module
from .project import is_project, is_project_path, namespace_of
from .references import Import
from .source import Binding


def load(imported: Import, importer: dict[str, Any]) -> ModuleType | None:
    """The project module that an import names, imported now if need be. None for a library's.

    Otherwise a fingerprint would depend on whether the function with the import had run yet.
    """
    try:
        name = importlib.util.resolve_name(imported.module, importer.get("__package__"))
        package = name.partition(".")[0]
        if not _is_project_package(package):
            return None
        module = sys.modules.get(name) or importlib.import_module(name)
        for attribute in imported.attributes:
            if hasattr(module, "__path__") and attribute != "*" and not hasattr(module, attribute):
                importlib.import_module(f"{name}.{attribute}")
    except (Exception, SystemExit):  # The activity meets the same error, if it gets that far.
        return None
    return sys.modules[package] if imported.binds_package else module


def loaded(imported: Import, importer: dict[str, Any]) -> ModuleType | None:
    """The module that an import names, if it has been imported."""
    try:
        name = importlib.util.resolve_name(imported.module, importer.get("__package__"))
    except ImportError:
        return None
    return sys.modules.get(name.partition(".")[0] if imported.binds_package else name)


def _is_project_package(package: str) -> bool:
    if package in sys.modules:
        return is_project(namespace_of(sys.modules[package]))
    spec = importlib.util.find_spec(package)
    if spec is None:
        return False
    paths = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    return any(is_project_path(str(path), package) for path in paths)


def imported_from(module: Module, name: str) -> tuple[ModuleType, str] | None:
    """The project module that a global's very value was imported from, and its name there."""
    if name not in module.namespace:
        return None
    for binding in reversed(module.bindings(name) or module.bindings("*")):
        imported = binding.imported
        if imported and imported.attributes and (origin := load(imported, module.namespace)):
            original = name if imported.attributes == ("*",) else imported.attributes[0]
            if namespace_of(origin).get(original, origin) is module.namespace[name]:
                return origin, original
    return None


def are_library_imports(module: Module, bindings: list[Binding]) -> bool:
    return bool(bindings) and all(b.imported and not load(b.imported, module.namespace) for b in bindings)
