"""Where the user's project ends and libraries begin."""

import functools
import os
import sys
from types import FunctionType, ModuleType
from typing import Any

from sandbox.guard import original_of

from .callables import layers

_OUR_ROOT = __file__.rsplit(os.sep, 4)[0]
_OUR_FOLDERS = tuple(os.path.join(_OUR_ROOT, name, "") for name in ("durable", "journal", "sandbox"))
_STDLIB = os.path.join(os.path.dirname(os.__file__), "")
_NOT_THE_USERS = _STDLIB, *_OUR_FOLDERS
_INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})

_installed_projects: set[str] = set()


def adopt(namespace: dict[str, Any]) -> None:
    """Count an installed package as the project, because it defines activities."""
    path = namespace.get("__file__") or ""
    if not path.startswith(_OUR_FOLDERS) and _is_installed(path):
        _installed_projects.add(package_of(namespace))


def package_of(namespace: dict[str, Any]) -> str:
    return str(namespace.get("__name__")).partition(".")[0]


def _is_installed(path: str) -> bool:
    return "-packages" in path and not _INSTALL_FOLDERS.isdisjoint(path.split(os.sep))


def is_project_path(path: str, package: str) -> bool:
    if _is_installed(path):
        return package in _installed_projects
    return not (path + os.sep).startswith(_NOT_THE_USERS)


def is_project(namespace: dict[str, Any]) -> bool:
    path = namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), None)
    if isinstance(path, str):
        return is_project_path(path, package_of(namespace))
    # No file: a notebook or `exec`, unless it is built into the interpreter.
    return package_of(namespace) not in sys.stdlib_module_names


def namespace_of(value: object) -> dict[str, Any]:
    """The globals of the module that defines a function, a class or an object's class."""
    value = original_of(value)
    if issubclass(type(value), ModuleType):
        # Not `vars`, which would load a lazy module.
        namespace: dict[str, Any] = object.__getattribute__(value, "__dict__")
        return namespace
    if type(value) is FunctionType:
        return value.__globals__
    cls: Any = value if issubclass(type(value), type) else type(value)
    module = sys.modules.get(cls.__module__)
    if module is not None and getattr(module, cls.__qualname__, None) is cls:
        return namespace_of(module)
    # A file can be run without an entry in `sys.modules`. Its methods still know their globals.
    for member in vars(cls).values():
        if type(member) is FunctionType and member.__code__.co_qualname.startswith(f"{cls.__qualname__}."):
            return member.__globals__
    return {"__name__": cls.__module__} if module is None else namespace_of(module)


def is_ours(value: object) -> bool:
    if type(value) is functools.partial:
        value = value.func
    return str(namespace_of(value).get("__file__")).startswith(_OUR_FOLDERS)


def home_of(value: object) -> dict[str, Any] | None:
    """The globals of the innermost project code in a callable."""
    return next((n for n in map(namespace_of, reversed(layers(value))) if is_project(n)), None)
