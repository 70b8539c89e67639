"""Stand-ins for forbidden functions, which pass for the real thing outside workflow code."""

import gc
import operator
import random
import sys
from functools import wraps
from itertools import takewhile
from types import FunctionType, MethodType
from typing import Any

from sandbox.guard.exemptions import is_exempt
from sandbox.guard.frames import is_installed, is_ours, module_of, package_of, step_frames, user_frame
from sandbox.guard.rules import ENVIRONMENT, FRONTS, MOVE, RANDOM, Rule
from sandbox.guard.steps import CALL, state
from sandbox.guard.violation import violation

_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__", "__text_signature__"),
    *("__self__", "__func__", "__objclass__"),
    *("__code__", "__defaults__", "__kwdefaults__", "__annotations__", "__globals__", "__closure__"),
)


def _as_the_user_sees_it(label: str, rule: Rule) -> tuple[str, Rule]:
    """Name the call that the user wrote, which may be far from the entry point that it reached."""
    caller = sys._getframe(2)
    user = user_frame(caller)
    library = None
    for frame in takewhile(lambda frame: frame is not user, step_frames(caller)):
        package = package_of(frame)
        public = takewhile(lambda part: not part.startswith("_"), module_of(frame).split(".")[1:])
        call = ".".join([package, *public, frame.f_code.co_qualname.removesuffix(".__init__")]) + "()"
        if package in FRONTS and library is None:
            label, rule = call, FRONTS[package]
        elif user is not None and is_installed(frame) and not is_ours(frame):
            library = call
    if library is None:
        return label, rule
    # An HTTP client looks for a proxy first: passing that value in would not help.
    return f"{label}, reached through {library},", rule._replace(remedy=MOVE) if rule is ENVIRONMENT else rule


class GuardedFunction:
    """Stands in for a builtin or a bound method. Like them, it does not bind as a class attribute."""

    __slots__ = ("__dict__", "__weakref__", "_label", "_rule", "direct", "original")

    def __init__(self, original: Any, label: str, rule: Rule) -> None:
        self.original = self.direct = original
        self._label = label
        self._rule = rule
        # They are copied, since a `__getattr__` would slow the look-up that each call makes.
        own = vars(self)
        own.update(getattr(original, "__dict__", ()), __module__=None)
        for name in _ATTRIBUTES:
            if (value := getattr(original, name, self)) is not self:
                own[name] = value

    __call__: Any = CALL

    def checked_call(self, /, *args: Any, **kwargs: Any) -> Any:
        harmless = self._rule.allows is not None and self._rule.allows(*args, **kwargs)
        if not harmless and not is_exempt(sys._getframe()):
            label, rule = _as_the_user_sees_it(self._label, self._rule)
            raise violation(f"{label} {rule.problem}", rule.remedy)
        return self.original(*args, **kwargs)

    @property  # type: ignore[misc]
    def __class__(self) -> type:  # What isinstance, inspect and mock's autospec go by.
        return type(self.original)

    def __eq__(self, other: object) -> bool:  # Keeps `os.stat in os.supports_fd` true.
        return bool(self.original == (other.original if isinstance(other, GuardedFunction) else other))

    def __hash__(self) -> int:
        return hash(self.original)

    def __repr__(self) -> str:
        return repr(self.original)

    def __reduce__(self) -> Any:
        return self.original.__reduce__()

    def __deepcopy__(self, memo: object) -> "GuardedFunction":
        return self


class GuardedMethod(GuardedFunction):
    """Stands in for a method in its class. mock's autospec, inspect and help() take it for the original."""

    def __init__(self, original: Any, label: str, rule: Rule) -> None:
        super().__init__(original, label, rule)
        self.direct = MethodType(operator.call, original)  # autospec would find `self` in a signature here

    def __get__(self, instance: object, owner: type | None = None, state: Any = state) -> Any:
        if state.report is None or instance is None:
            return self.original.__get__(instance, owner)
        return MethodType(self, instance)


def original_of(value: Any) -> Any:
    """What it stands in for, if it is a stand-in."""
    return value.original if issubclass(type(value), GuardedFunction) else value


# Binds any callable as a method, with no Python frame. The C API has a name for it, and Python has none.
_instancemethod: Any = next(kind for kind in object.__subclasses__() if kind.__name__ == "instancemethod")


def guard_methods(owner: type, names: str, rule: Rule) -> None:
    is_environ = rule is ENVIRONMENT
    for name in names.split():
        original = getattr(owner, name, None)
        if hasattr(original, "__get__"):
            call = f"{owner.__name__}.{name}".removesuffix(".__init__")
            method = GuardedMethod(original, "os.environ" if is_environ else f"{call}()", rule)
            # mock's autospec passes `self` to a function alone, and would not see through the quicker binding.
            is_specced = type(original) is FunctionType and not is_environ
            set_class_attribute(owner, name, method if is_specced else _instancemethod(method))


class GuardedClassMethod:
    """Stands in for `datetime.now` and its like, which are often bound long before they are called."""

    def __init__(self, owner: type, name: str, rule: Rule) -> None:
        self.original = vars(owner)[name]
        self._name = name
        self._rule = rule
        self._owner = owner
        self._bound = self._bind(owner)

    def _bind(self, owner: type) -> GuardedFunction:
        return GuardedFunction(
            self.original.__get__(None, owner), f"{owner.__name__}.{self._name}()", self._rule
        )

    def __get__(self, instance: object, owner: type) -> GuardedFunction:
        return self._bound if owner is self._owner else self._bind(owner)


def set_class_attribute(owner: type, name: str, value: object) -> None:
    """Works on classes written in C too, which a subclass cannot replace: `datetime` must stay itself."""
    try:
        setattr(owner, name, value)
    except TypeError:
        gc.get_referents(vars(owner))[0][name] = value
        # The interpreter caches lookups in a class. This setter drops them, and takes any class.
        abstract = vars(type)["__abstractmethods__"]
        abstract.__set__(owner, ())
        abstract.__delete__(owner)


def guard_unseeded_generators() -> None:
    """Forbid drawing from a `random.Random()` made in workflow code, until it is given a seed or a state.

    Making one is harmless: copy and pickle do it, and set the state afterwards.
    """
    draws = ("random", "getrandbits", "getstate")
    seed, setstate = random.Random.seed, random.Random.setstate

    def release(generator: random.Random) -> None:
        for name in draws if "random" in vars(generator) else ():
            if type(vars(generator).get(name)) is GuardedFunction:
                delattr(generator, name)

    @wraps(seed)
    def guarded_seed(self: random.Random, a: Any = None, *args: Any, **kwargs: Any) -> None:
        seed(self, a, *args, **kwargs)
        release(self)
        if a is None and state.report is not None and not is_exempt(sys._getframe()):
            for name in draws:
                setattr(
                    self, name, GuardedFunction(getattr(self, name), "random.Random() without a seed", RANDOM)
                )

    @wraps(setstate)
    def guarded_setstate(self: random.Random, state: Any) -> None:
        setstate(self, state)
        release(self)

    set_class_attribute(random.Random, "seed", guarded_seed)
    set_class_attribute(random.Random, "setstate", guarded_setstate)
