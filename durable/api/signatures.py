"""A user's function: its name, its parameters and their annotations."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

from durable.api.annotations import signature_of, written_annotations
from journal import codec
from sandbox import unguarded


def innermost(fn: Callable[..., Any]) -> Any:
    """The function under all partials, decorators and bound methods."""
    inner: Any = inspect.unwrap(fn)
    if isinstance(inner, functools.partial):
        return innermost(inner.func)
    if inspect.ismethod(inner):
        return innermost(inner.__func__)
    return inner if inspect.isroutine(inner) or isinstance(inner, type) else innermost(type(inner).__call__)


def is_async(fn: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(fn) or inspect.iscoroutinefunction(innermost(fn))


def is_storable(value: object) -> bool:
    try:
        codec.encode(value)
    except codec.UnstorableError:
        return False
    return True


class Signature:
    def __init__(self, fn: Callable[..., Any], name: str, *, follow_wrapped: bool = True) -> None:
        self.name = name
        self.function = innermost(fn)
        self.namespace: dict[str, Any] = getattr(self.function, "__globals__", {})
        try:
            self._signature = signature_of(fn, follow_wrapped=follow_wrapped)
        except ValueError:  # some builtins have none
            self._signature = signature_of(lambda *args, **kwargs: None)
        self.parameters = self._signature.parameters
        self.names = tuple(self.parameters)
        self.is_plain = all(p.kind <= p.POSITIONAL_OR_KEYWORD for p in self.parameters.values())
        """Whether one positional argument for each name is a whole call."""
        self._hints: dict[str, Any] = {}

    def hint(self, name: str) -> Any:
        """The annotation of a parameter or of "return". `Any` if there is none, or it names what is not loaded."""
        if name not in self._hints:
            written = written_annotations(self.function).get(name, Any)
            holder = SimpleNamespace(__annotations__={name: written})
            try:
                with unguarded():
                    self._hints[name] = typing.get_type_hints(holder, self.namespace, include_extras=True)[
                        name
                    ]
            except Exception:
                self._hints[name] = Any
        return self._hints[name]

    def bind(self, args: tuple[Any, ...], kwargs: Mapping[str, Any], *, defaults: bool) -> dict[str, Any]:
        if self.is_plain and not kwargs and len(args) == len(self.names):
            return dict(zip(self.names, args, strict=True))
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        if defaults:
            bound.apply_defaults()
        return bound.arguments

    def lacks_only_arguments(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> bool:
        try:
            self._signature.bind_partial(*args, **kwargs)
        except TypeError:
            return False
        return True

    def unbind(self, arguments: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if self.is_plain and tuple(arguments) == self.names:
            return tuple(arguments.values()), {}
        bound = inspect.BoundArguments(self._signature, arguments)
        return bound.args, bound.kwargs

    def encode(self, name: str, value: object) -> bytes:
        """Encode an argument, or with "return" the result."""
        try:
            return codec.encode(value)
        except codec.UnstorableError as error:
            what = "the result" if name == "return" else f"argument {name!r}"
            where = f", at {name}{error.path}"[:160] if error.path and name != "return" else ""
            reason = error if name == "return" else error.reason
            raise codec.UnstorableError(f"{what} of {self.name}(){where}: {reason}") from None

    def decode(self, name: str, data: bytes) -> Any:
        return codec.decode(data, self._hints.get(name) or self.hint(name), self.namespace)
