"""Modules that need attention, whether they are imported before the guard or after."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from sandbox.guard.clocks import real_clocks
from sandbox.guard.rules import RANDOM, THREAD
from sandbox.guard.wrappers import GuardedFunction, guard_methods


def _guard_numpy(module: Any) -> list[GuardedFunction]:
    """NumPy's global generator keeps its state in C, and never reaches a guarded function."""
    guarded = {
        name: GuardedFunction(function, f"numpy.random.{name}()", RANDOM)
        for name, function in vars(module).items()
        if name in ("seed", "ranf", "sample")  # Functions, where the rest are its methods.
        or isinstance(getattr(function, "__self__", None), module.RandomState)
    }
    vars(module).update(guarded)
    vars(module.mtrand).update(guarded)
    return list(guarded.values())


def _guard_thread_pools(module: Any) -> list[GuardedFunction]:
    """A pool with an idle thread starts none."""
    guard_methods(module.ThreadPoolExecutor, "submit", THREAD)
    return []


def _protect_time_machine(module: Any) -> list[GuardedFunction]:
    """time-machine writes into the C structure of each clock, and crashes on anything but a builtin."""
    module.patch = real_clocks()(module.patch)
    module.unpatch = real_clocks()(module.unpatch)
    return []


_ADAPTERS: dict[str, Callable[[Any], list[GuardedFunction]]] = {
    "concurrent.futures.thread": _guard_thread_pools,
    "numpy.random": _guard_numpy,
    "_time_machine": _protect_time_machine,
}


def adapt_libraries() -> list[GuardedFunction]:
    """Adapt those that are loaded now, and the others as they are imported. Returns the new stand-ins."""
    sys.meta_path.insert(0, _AdaptingFinder())
    loaded = [name for name in _ADAPTERS if sys.modules.get(name)]
    return [function for name in loaded for function in _ADAPTERS[name](import_module(name))]


class _AdaptingFinder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _ADAPTERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                spec.loader = _AdaptingLoader(spec)  # type: ignore[assignment]
                return spec
        return None


class _AdaptingLoader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        with real_clocks() if self._spec.name == "_time_machine" else nullcontext():
            self._loader.exec_module(module)
        _ADAPTERS[self._spec.name](module)
