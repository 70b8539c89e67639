"""What a tool is given beside its arguments, as data for a key: all of it but for secrets."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Set
from types import FunctionType, ModuleType
from typing import Any

from durable import unguarded
from durable.agents.secrets import is_secret
from durable.api.fingerprint.callables import defaults, is_code
from durable.api.fingerprint.closure import not_ignored
from durable.api.fingerprint.holdings import Holdings, Parts
from durable.api.fingerprint.project import is_project
from durable.api.fingerprint.values import record_fields


def digest_of_holdings(value: object, special: Callable[[Any], Any] = lambda value: value) -> str:
    """`special` may give something else to stand for an object."""
    with unguarded():
        return _WithoutSecrets(special).digest_of([value]).hex()


class _WithoutSecrets(Holdings):
    """No fingerprint covers the classes and functions in it, so they count by name."""

    def __init__(self, special: Callable[[Any], Any]) -> None:
        self._special = special

    def parts(self, holder: Any) -> Parts:
        named = holder if is_code(holder) or isinstance(holder, ModuleType) else type(holder)
        parts = [
            ("[name]", getattr(named, "__qualname__", getattr(named, "__name__", ""))),
            *super().parts(holder),
        ]
        if type(holder) is FunctionType and is_project(holder.__globals__):
            parts += defaults(holder).items()
        return [
            (name, self._special(value))
            for name, value in not_ignored(holder, parts)
            if not is_secret(name, value)
        ]

    def data(self, holder: object, name: str, value: object) -> bytes | None:
        may_hold_secrets = isinstance(value, Mapping | Set | list | tuple) or record_fields(value) is not None
        return None if may_hold_secrets else super().data(holder, name, value)
