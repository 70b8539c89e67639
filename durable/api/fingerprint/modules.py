"""The project's modules, each with the source that it was imported from."""

import ast
import linecache
import os
import struct
import sys
from contextlib import suppress
from functools import cached_property, lru_cache
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from .bytecode import Writes, bytecode_digest, nested
from .callables import layers
from .project import adopt, is_project, namespace_of
from .source import Binding, Source, Syntax


class Module:
    """A namespace with no file: a notebook, the REPL, `python -c`, `exec`. It can change at any time."""

    folder: str | None = None
    doubt = b""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.spec = namespace.get("__spec__")

    def history(self) -> list[str]:
        """The cells that IPython has run."""
        cells: list[str] = self.namespace.get("_ih", [])
        return cells

    def function(self, code: CodeType) -> Syntax | None:
        return _cell("".join(linecache.getlines(code.co_filename))).function(code)

    def classes(self, qualname: str) -> list[Syntax]:
        cells = (cell for cell in reversed(self.history()) if qualname.rpartition(".")[2] in cell)
        return next(filter(None, (_cell(cell).classes(qualname) for cell in cells)), [])

    def bindings(self, name: str) -> list[Binding]:
        """The last assignment and the alterations since, apart from calls such as `table.head()`."""
        found: list[Binding] = []
        for cell in reversed(self.history()):
            if name in cell:
                bindings = _cell(cell).bindings.get(name, [])
                found[:0] = [b for b in bindings if not isinstance(b.statement, ast.Expr)]
                if any(binding.replaces for binding in bindings):
                    break
        return found

    def names(self) -> list[str]:
        return sorted(self.namespace)

    def actions(self) -> list[Binding]:
        return []

    def main_block(self) -> list[ast.AST]:
        return []

    def is_rebound_as_nonlocal(self, name: str) -> bool:
        return True  # for all that is known

    def writes(self) -> Writes:
        return Writes(code for fn in self.functions() for code in nested(fn.__code__))

    def functions(self) -> list[FunctionType]:
        """Its own functions and methods."""
        members = list(self.namespace.values())
        for value in list(members):
            if issubclass(type(value), type) and value.__module__ == self.namespace.get("__name__"):
                members += vars(value).values()
        return [
            layer
            for member in members
            for layer in layers(member)
            if type(layer) is FunctionType and layer.__globals__ is self.namespace
        ]


class FileModule(Module):
    def __init__(self, namespace: dict[str, Any], running: CodeType | None) -> None:
        super().__init__(namespace)
        self.running = running
        path = namespace["__file__"]
        self.folder = os.path.dirname(os.path.abspath(path))
        self.text: bytes | None = getattr(namespace.get("__loader__"), "sent_source", None)
        """As it was imported. An executor's worker is sent it, and may have no such file."""
        self._outdated_stamp = b""
        if self.text is None:
            with open(path, "rb") as file:
                self.text = file.read()
                self._outdated_stamp = b"" if running else self._stamp_if_outdated(os.fstat(file.fileno()))
        self._source = Source(self.text)

    def _is_plain_import(self) -> bool:
        return type(self.namespace.get("__loader__")) in (SourceFileLoader, type(None))

    def _stamp_if_outdated(self, now: os.stat_result) -> bytes:
        """The `.pyc` file holds the time and size that the source had when it was imported."""
        cached = getattr(self.spec, "cached", None)
        if cached and self._is_plain_import() and not sys.dont_write_bytecode:
            with suppress(OSError), open(cached, "rb") as file:
                stamp = file.read(16)[4:]
                if stamp[:4] == bytes(4) and stamp[4:] != struct.pack("<II", int(now.st_mtime), now.st_size):
                    return stamp
        return b""

    @cached_property
    def doubt(self) -> bytes:  # type: ignore[override]
        """Not empty if the file was edited before it could be read, so its statements prove nothing."""
        if self.running and self._is_plain_import() and self.running != self._source.code:
            return bytecode_digest(self.running)
        return self._outdated_stamp

    def history(self) -> list[str]:
        return []

    def function(self, code: CodeType) -> Syntax | None:
        return self._source.function(code) or super().function(code)

    def classes(self, qualname: str) -> list[Syntax]:
        return self._source.classes(qualname)

    def bindings(self, name: str) -> list[Binding]:
        return self._source.bindings.get(name, [])

    def names(self) -> list[str]:
        return sorted(self._source.bindings)

    def actions(self) -> list[Binding]:
        return self._source.actions()

    def main_block(self) -> list[ast.AST]:
        return self._source.main_block()

    def is_rebound_as_nonlocal(self, name: str) -> bool:
        return name in self._source.nonlocals

    def writes(self) -> Writes:
        return self._writes

    @cached_property
    def _writes(self) -> Writes:
        return Writes(list(nested(self._source.code))[1:])


_cell = lru_cache(maxsize=1024)(Source)
_modules: dict[int, Module] = {}
_modules_seen: dict[str, ModuleType] = {}


def module_of(namespace: dict[str, Any], running: CodeType | None = None) -> Module:
    """The source is read once, and again only if the module is executed again."""
    module = _modules.get(id(namespace))
    if (
        module is None
        or module.spec is not namespace.get("__spec__")
        or (running and running is not getattr(module, "running", None))
    ):
        module = Module(namespace)
        if str(namespace.get("__file__")).endswith((".py", ".pyw")) or running:
            with suppress(OSError):
                module = FileModule(namespace, running)
        _modules[id(namespace)] = module
    return module


def capture_sources(fn: object) -> None:
    """Read each project file that has been imported since the last call, before it can be edited."""
    homes = [layer.__globals__ for layer in layers(fn) if type(layer) is FunctionType]
    frame: FrameType | None = sys._getframe()
    while frame:
        namespace, code = frame.f_globals, frame.f_code
        if code.co_name == "<module>" and code.co_filename == namespace.get("__file__"):
            if homes and namespace is homes[-1]:
                adopt(namespace)
            if is_project(namespace) and "_ih" not in namespace:
                module_of(namespace, code)
        frame = frame.f_back
    for namespace in homes:
        if "__file__" in namespace and is_project(namespace):
            module_of(namespace)
    _read_new_modules()


def loaded_modules() -> list[Module]:
    _read_new_modules()
    namespaces = (
        namespace_of(each) for each in list(_modules_seen.values()) if issubclass(type(each), ModuleType)
    )
    return [module_of(each) for each in namespaces if id(each) in _modules and is_project(each)]


def _read_new_modules() -> None:
    if sys.modules == _modules_seen:
        return
    now = sys.modules.copy()
    new = [module for name, module in now.items() if _modules_seen.get(name) is not module]
    _modules_seen.clear()
    _modules_seen.update(now)
    for namespace in (namespace_of(module) for module in new if issubclass(type(module), ModuleType)):
        if "__file__" in namespace and is_project(namespace):
            module_of(namespace)
