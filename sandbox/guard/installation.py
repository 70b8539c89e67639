"""Put the stand-ins in place, once for the process."""

import sys
import threading
from importlib import import_module
from types import BuiltinFunctionType, MethodType, ModuleType

from sandbox.guard.clocks import guard_datetime
from sandbox.guard.libraries import adapt_libraries
from sandbox.guard.rules import FUNCTIONS, METHODS, Rule
from sandbox.guard.sweep import sweep
from sandbox.guard.wrappers import GuardedFunction, guard_methods, guard_unseeded_generators

_lock = threading.Lock()
_installed = _complete = False
# After the first install(), only functions that a test had mocked: they are guarded once they are back.
_pending: list[tuple[ModuleType, str, Rule]] = []


def install() -> None:
    """Arm the guard. It acts only on a thread that is in a step. Safe to repeat."""
    global _installed, _complete
    if _complete:
        return  # Without the lock, which a forked child may have inherited in a held state.
    with _lock:
        guarded = []
        is_first, _installed = not _installed, True
        if is_first:
            _list_functions()
            _guard_methods()
            guard_unseeded_generators()
            guarded = adapt_libraries()
        guarded += _guard_functions()
        if guarded:
            sweep(guarded)
        if is_first:
            guard_datetime()  # It binds the clocks itself, and the sweep would search again for their holders.
        _complete = not _pending


def _load(name: str) -> ModuleType | None:
    try:
        return import_module(name)
    except ImportError:  # Belongs to another platform, or was left out of this build.
        return None


def _list_functions() -> None:
    for module_name, names, rule in FUNCTIONS:
        if module := _load(module_name):
            _pending.extend((module, name, rule) for name in names.split() if hasattr(module, name))


def _guard_functions() -> list[GuardedFunction]:
    guarded = []
    mocked = []
    for module, name, rule in _pending:
        original = getattr(module, name, None)
        if type(original) not in (BuiltinFunctionType, MethodType):
            mocked.append((module, name, rule))
            continue
        label = f"{module.__name__.lstrip('_')}.{name}()".removeprefix("builtins.")
        function = GuardedFunction(original, label, rule)
        # Pickle looks for it in the module that defined it: os.stat in posix.
        for home in (module, sys.modules.get(function.__module__)):
            if getattr(home, name, None) is original:
                setattr(home, name, function)
        guarded.append(function)
    _pending[:] = mocked
    return guarded


def _guard_methods() -> None:
    for module_name, class_name, names, rule in METHODS:
        owner = getattr(_load(module_name), class_name, None)
        if isinstance(owner, type):
            guard_methods(owner, names, rule)
