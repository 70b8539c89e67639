"""An activity as the runtime sees it: a function to run, and the terms on which to run it."""

from __future__ import annotations

import copy
import inspect
import os
from collections.abc import Callable
from types import MethodType
from typing import Any

from msgspec import Struct

from durable.api.context import LIFESPAN, Lifespan
from durable.api.fingerprint import Code
from durable.api.retry import Retry
from durable.api.signatures import Signature, is_async, is_storable
from durable.api.typed import convert
from durable.replay.calls import HAS_CLASSES, Action, Call, Place
from journal import codec
from journal.records import Effect
from sandbox import unguarded

_STAND_IN = "\N{OBJECT REPLACEMENT CHARACTER}"


class Quota(Struct, frozen=True, eq=False, weakref=True):
    """What all the calls of one activity share."""

    limit: int | None
    rate: float | None
    shared_name: str | None = None
    """What the workers of one journal know it by, if it holds across them."""


def cores() -> int:
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1


class Body(Action):
    code: Code
    retry: Retry | None = None
    timeout: float | None = None
    quota: Quota | None = None
    executor: object = None

    def __init__(
        self,
        fn: Callable[..., Any],
        name: str,
        kind: str,
        effect: Effect,
        ignore: frozenset[str],
        version: str | None,
    ) -> None:
        self.fn = fn
        self.is_async = is_async(fn)
        """Whether it runs on the host's loop."""
        self.ignore = ignore
        self.effect = effect
        self.code = code = Code(fn, ignore, version)
        self.version = version
        self._class_codes: dict[type, Code] = {}
        super().__init__(kind, name, (), code.closure)
        self._use(Signature(fn, name))

    def _use(self, signature: Signature) -> None:
        self.signature = signature
        self.parameters = tuple(name for name in signature.names if name not in self.ignore)
        self._is_plain = signature.is_plain and self.parameters == signature.names
        parameters = signature.parameters.values()
        self._rest = next((p.name for p in parameters if p.kind is p.VAR_KEYWORD), None)
        self._live_defaults = {
            p.name: p.default
            for p in parameters
            if p.default is not p.empty and p.name not in self.ignore and not is_storable(p.default)
        }

    @property
    def returns_nothing(self) -> bool:  # type: ignore[override]
        return self.signature.hint("return") is type(None)

    def call(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], place: Place, scope: tuple[str, ...]
    ) -> BodyCall:
        ignored: dict[str, Any] | None = None
        body = self
        if (
            kwargs
            or not self._is_plain
            or len(args) != len(self.parameters)
            or (args and isinstance(args[0], type))
        ):
            body, bound = self._bind(args, kwargs)
            body, args, ignored = body._split(bound)
        call = BodyCall(body, tuple(map(body.signature.encode, body.parameters, args)), place, scope)
        call.values, call.ignored, call.lifespan = args, ignored, LIFESPAN.get()
        for data in call.arguments:
            if data[0] == HAS_CLASSES:
                call.source = body.code.given(args, call.arguments)
                break
        return call

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Body, dict[str, Any]]:
        try:
            return self, self.signature.bind(args, kwargs, defaults=True)
        except TypeError:
            # Without the inner names, an ignored argument could not be told from the others.
            may_leak = bool(args) and not self.ignore.isdisjoint(self.signature.names)
            if may_leak or not (
                hasattr(self.fn, "__wrapped__") and self.signature.lacks_only_arguments(args, kwargs)
            ):
                raise
        body = copy.copy(self)  # a decorator may supply what is missing
        body._use(Signature(self.fn, self.name, follow_wrapped=False))
        return body, body.signature.bind(args, kwargs, defaults=True)

    def _split(self, bound: dict[str, Any]) -> tuple[Body, tuple[Any, ...], dict[str, Any]]:
        """What is stored, and what is passed as it is. Code is among the latter: the fingerprint covers it."""
        body, ignored = self, {name: value for name, value in bound.items() if name in self.ignore}
        if self.ignore and (rest := self._rest) and rest not in ignored:
            ignored[rest] = {name: value for name, value in bound[rest].items() if name in self.ignore}
            bound[rest] = {name: value for name, value in bound[rest].items() if name not in self.ignore}
        for name, default in self._live_defaults.items():
            if bound[name] is default:
                ignored[name], bound[name] = default, _STAND_IN + "default"
        if self.parameters[:1] == ("cls",) and isinstance(cls := bound["cls"], type):
            ignored["cls"], bound["cls"] = cls, _STAND_IN + cls.__qualname__
            body = copy.copy(self)
            body.code = self._code_for(cls)
        return body, tuple(bound[name] for name in self.parameters), ignored

    def _code_for(self, cls: type) -> Code:
        if cls not in self._class_codes:
            with unguarded():
                self._class_codes[cls] = Code(MethodType(self.fn, cls), self.ignore, self.version)
        return self._class_codes[cls]

    def invoke(self, call: BodyCall) -> Any:
        """Call the function on copies of the arguments, so that each try starts from the same ones."""
        if call.ignored is None:
            return self.fn(*map(codec.copy, call.values, call.arguments))
        args, kwargs = self.signature.unbind(self.bound(call))
        return self.fn(*args, **kwargs)

    def bound(self, call: BodyCall) -> dict[str, Any]:
        """All the arguments, by parameter. The stored ones are copies."""
        stored = dict(zip(self.parameters, map(codec.copy, call.values, call.arguments), strict=True))
        bound = stored | (ignored := call.ignored or {})
        if self._rest in ignored and self._rest in stored:
            bound[self._rest] = stored[self._rest] | ignored[self._rest]
        return bound

    def decode(self, data: bytes) -> Any:
        return self.signature.decode("return", data)

    def decode_error(self, failure: codec.Failure, original: BaseException | None = None) -> BaseException:
        return codec.decode_error(failure, self.signature.namespace, original=original)

    def encode_given(self, value: object) -> bytes:
        hint = self.signature.hint("return")
        return self.signature.encode("return", convert(value, hint, f"the result given for {self.name}()"))


class BodyCall(Call):
    action: Body
    values: tuple[Any, ...]
    ignored: dict[str, Any] | None
    """None if `values` are all the arguments, in order."""
    lifespan: Lifespan | None


def refuse_generator(fn: Callable[..., Any], name: str) -> None:
    if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
        raise TypeError(f"{name} is a generator, and a call has one result. Return a list instead.")
