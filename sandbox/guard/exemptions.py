"""What may use a forbidden function during a step. Nothing here runs until one is called."""

import gc
import sys
from contextvars import ContextVar
from functools import lru_cache
from inspect import CO_COROUTINE, getargvalues
from types import FrameType

from sandbox.guard.frames import calling_package, module_of, step_frames

# A module is exempt with its submodules and with everything that it calls, such as the user's log handler.
_EXEMPT_MODULES = (
    # Output that the workflow does not read back.
    *("logging", "structlog", "loguru", "warnings", "_py_warnings", "rich", "tqdm"),
    *("opentelemetry", "sentry_sdk"),
    # Loading code, its source, and tables that ship with it.
    *("importlib._bootstrap", "importlib._bootstrap_external", "_frozen_importlib"),
    *("_frozen_importlib_external", "traceback", "linecache", "inspect", "sysconfig", "gettext"),
    *("mimetypes", "zoneinfo", "pytz", "dateutil.tz", "pydantic.plugin._loader"),
    # Tools that watch the program.
    *("bdb", "pdb", "ipdb", "debugpy", "pydevd", "_pydevd_bundle", "_pydevd_sys_monitoring"),
    *("coverage.control", "coverage.sysmon", "_pytest.assertion", "_pytest.debugging"),
    # Finalizers.
    "weakref",
)
_EXEMPT_PREFIXES = tuple(f"{module}." for module in _EXEMPT_MODULES)

_blocks: ContextVar[tuple["unguarded", ...]] = ContextVar("unguarded", default=())
_trusted: set[str] = set()


def trust(*packages: str) -> None:
    """Let these libraries' own code use what is forbidden. What they call, such as a user's hook, may not."""
    _trusted.update(packages)


class unguarded:
    """Lift the guard inside a `with` block: for this task, and for tasks it starts until the block ends."""

    __slots__ = ("_token", "is_open")

    def __enter__(self) -> None:
        self.is_open = True
        if (outer := _blocks.get(None)) is None:
            # So that `reset` removes nothing. On Python 3.11, a finalizer that read it meanwhile would leave a
            # freed value in its cache.
            _blocks.set(outer := ())
        self._token = _blocks.set((self, *outer))

    def __exit__(self, *exc_info: object) -> None:
        self.is_open = False
        try:  # noqa: SIM105 (suppress() would double the cost of a block)
            _blocks.reset(self._token)
        except ValueError:
            pass  # An abandoned coroutine is closed from another context.


def is_exempt(innermost: FrameType) -> bool:
    for block in _blocks.get():
        if block.is_open:
            return True
    if _trusted and calling_package(innermost) in _trusted:
        return True
    frames = []
    for frame in step_frames(innermost):
        if frame.f_code.co_flags & CO_COROUTINE:
            break  # All that is exempt is synchronous, so it would have shown by now.
        if _is_exempt_module(module_of(frame)) or frame.f_code.co_name == "__del__":
            return True
        frames.append(frame)
    return any(map(_is_interpreter_callback, frames)) or _is_collecting_garbage()


@lru_cache(maxsize=1024)
def _is_exempt_module(module: str) -> bool:
    return f"{module}.".startswith(_EXEMPT_PREFIXES)


def _is_interpreter_callback(frame: FrameType) -> bool:
    """Whether this is a signal handler, a trace function, or the stream behind `print`."""
    names, rest, _, values = getargvalues(frame)
    arguments = [values.get(name) for name in names]
    if rest and type(values.get(rest)) is tuple:
        arguments += values[rest]
    if frame.f_code.co_name in ("write", "flush") and arguments:
        return arguments[0] is sys.stdout or arguments[0] is sys.stderr
    # Signal handlers and trace functions are handed the frame that they interrupted.
    return frame.f_back is not None and any(argument is frame.f_back for argument in arguments)


def _is_collecting_garbage() -> bool:
    # Collections do not nest, so one that is refused reveals one under way. Watching through
    # gc.callbacks instead would tax the whole process and could swallow a KeyboardInterrupt.
    before = gc.get_stats()
    gc.collect(0)
    return gc.get_stats() == before
