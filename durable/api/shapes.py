"""Catches an argument of plainly the wrong shape, such as one path where a list of them is expected."""

from __future__ import annotations

import typing
from collections import abc
from types import NoneType, UnionType
from typing import Any

from durable.api.signatures import Signature
from durable.replay.errors import UsageError

# Python lets one member of a family stand in for another, so only a mix of families is refused.
_FAMILIES: dict[object, str] = {
    **dict.fromkeys([int, float, bool], "a number"),
    **dict.fromkeys([list, tuple, set, frozenset, range, abc.Sequence, abc.Set], "a list"),
    **dict.fromkeys([dict, abc.Mapping], "a dict"),
    str: "a string",
    bytes: "bytes",
    NoneType: "None",
}


def check_shape(signature: Signature, name: str, value: object) -> None:
    if (hint := signature.hint(name)) is type(value):
        return
    parameter = signature.parameters[name]
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or value is parameter.default:
        return
    given, expected = _FAMILIES.get(type(value)), _families(hint)
    if given and None not in expected and given not in expected:
        raise UsageError(
            f"argument {name!r} of {signature.name}(): expected {' or '.join(map(str, expected))}, got {given}"
        )


def _families(hint: Any) -> list[str | None]:
    origin = typing.get_origin(hint)
    if origin in (typing.Union, UnionType):
        return [family for member in typing.get_args(hint) for family in _families(member)]
    cls = origin or hint
    return [_FAMILIES.get(cls) if isinstance(cls, type) else None]
