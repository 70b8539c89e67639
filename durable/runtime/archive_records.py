"""A record as a JSON object with named fields, and back without loss."""

from __future__ import annotations

import base64
import math
import zlib
from contextlib import suppress
from functools import cache
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct
from msgspec.structs import FieldInfo

from journal import codec
from journal.records import Blob, Record

S = TypeVar("S", bound=Struct)

RECORD_TYPES: dict[str, type[Record]] = {cls.__name__: cls for cls in get_args(Record)}
_DIGESTS = frozenset({"code", "content", "digest", "first_arguments", "readings"})
"""The fields whose bytes are not encoded values."""
_PAST_TIMES = frozenset({"at", "asked", "created"})
_YEAR_3000 = 32_503_680_000


@cache
def _fields(cls: type[Struct]) -> dict[str, FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(cls)}


def to_json(struct: Struct) -> dict[str, Any]:
    if isinstance(struct, Blob):
        struct = Blob(struct.digest, zlib.decompress(struct.data))
    return {
        name: _written(value, name in _DIGESTS)
        for name, field in _fields(type(struct)).items()
        if (value := getattr(struct, name)) != field.default
    }


def _written(value: Any, is_digest: bool) -> Any:
    match value:
        case bytes():
            return value.hex() if is_digest else _written_value(value)
        case Struct():
            return to_json(value)
        case dict():
            return {str(key): _written(item, is_digest) for key, item in value.items()}
        case tuple():
            return [_written(item, is_digest) for item in value]
        case float() if not math.isfinite(value):
            return str(value)
    return value


def _written_value(data: bytes) -> dict[str, Any]:
    """As JSON if that gives the same bytes again. Else as it is stored, beside a form for people to read."""
    shown = {}
    with suppress(Exception):  # the stored form alone is whole
        shown["shown"] = plain = msgspec.json.decode(msgspec.json.encode(codec.to_plain(data)))
        if codec.encode(plain) == data:
            return {"json": plain}
    return {**shown, "base64": base64.b64encode(data).decode()}


def from_json(cls: type[S], given: dict[str, Any]) -> S:
    """Raises ValueError."""
    known, values = _fields(cls), {}
    for name, item in given.items():
        if name not in known:
            raise ValueError(f"{cls.__name__} has no field {name!r} in this version of durable")
        try:
            kind = known[name].type
            values[name] = msgspec.convert(_read(kind, item), kind, strict=False, builtin_types=[bytes])
            _check_numbers(values[name])
            if name in _PAST_TIMES and values[name] is not None:
                check_time(values[name])
        except (TypeError, ValueError, codec.UnstorableError) as error:
            raise ValueError(f"{name}: {error}") from None
    if missing := [name for name, field in known.items() if field.required and name not in values]:
        raise ValueError(f"{cls.__name__} lacks {missing[0]!r}")
    if cls is Blob:
        values["data"] = zlib.compress(values["data"], 4)
    return cls(**values)


def check_time(seconds: float) -> None:
    if not 0 <= seconds < _YEAR_3000:
        raise ValueError("a time must be in seconds since 1970")


def _check_numbers(value: object) -> None:
    match value:
        case int() if not -(2**63) <= value < 2**63:
            raise ValueError("the number is too large")
        case float() if math.isnan(value):
            raise ValueError("it is not a number")
        case dict():
            _check_numbers((*value, *value.values()))
        case tuple():
            for member in value:
                _check_numbers(member)


def _read(kind: Any, item: Any) -> Any:
    if not isinstance(item, dict | list | str):
        return item
    for option in get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,):
        if option is bytes:
            return _read_bytes(item)
        if get_origin(option) is dict and isinstance(item, dict):
            return {key: _read(get_args(option)[1], each) for key, each in item.items()}
        if get_origin(option) is tuple and isinstance(item, list):
            return [_read(get_args(option)[0], each) for each in item]
        if isinstance(option, msgspec.StructMeta) and isinstance(item, dict):
            return from_json(option, item)  # type: ignore[arg-type]
    return item


def _read_bytes(item: object) -> bytes:
    match item:
        case str():
            return bytes.fromhex(item)
        case {"base64": str(text)}:
            return base64.b64decode(text, validate=True)
        case {"json": value}:
            return codec.encode(value)
    raise ValueError('a value must have "json" or "base64"')
