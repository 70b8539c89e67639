"""Walks an annotation and a value together. msgspec converts the leaves, and pydantic its own models."""

from __future__ import annotations

import ast
import enum
import json
import reprlib
import sys
import typing
import warnings
from collections import abc
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from inspect import isabstract
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec

from durable.api.fields import Field, fields_of, is_typed_dict, resolve
from durable.api.typed import guess

_LISTS = list, tuple, set, frozenset
_SCALARS = str, int, float, bool
_UNKNOWN = "extra_forbidden", "unexpected_keyword_argument"
_SPELLINGS = (
    (NoneType, "null"),
    (bool, "true or false"),
    (bytes, "bytes in base64"),
    (date, "a date like 2026-01-31"),
    (time, "a time like 14:30:00"),
    (datetime, "a datetime like 2026-01-31T14:30:00Z"),
    (timedelta, "a duration like PT90S"),
)
_CONSTANTS = {"True": True, "False": False, "None": None}


class Mismatch(Exception):
    def __init__(self, problem: str, *, is_of_kind: bool = True) -> None:
        self.problem = problem
        self.is_of_kind = is_of_kind
        """The value is the right kind of thing, such as an object for a dataclass, and the fault is within it."""
        self.path = ""

    def within(self, step: str) -> Mismatch:
        self.path, self.is_of_kind = step + self.path, True
        return self


def from_text(text: str, hint: Any) -> Any:
    """The text itself if the annotation takes that, else what it spells in JSON or as a Python literal."""
    hint = resolve(hint)
    members = _members(hint)
    if text == "null" and NoneType in members:
        return None
    if Any in members or object in members:
        if text.lstrip().startswith(("[", "{")):
            return _parse(text)
        with suppress(ValueError):
            return json.loads(text, parse_constant=int)  # `NaN` is a word like any other
        return _CONSTANTS.get(text, text)
    try:
        return from_data(text, hint)
    except Mismatch as as_text:
        try:
            value = _parse(text)
        except Mismatch:
            if text.lstrip().startswith(("[", "{")):
                raise
            raise as_text from None
    return from_data(value, hint)


def _parse(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError as error:
        with (
            suppress(ValueError, SyntaxError, TypeError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return ast.literal_eval(text.strip())
        raise Mismatch(
            f"{reprlib.repr(text)} is not valid JSON: {error}. Did the shell take its quotes?"
        ) from None


def from_data(value: Any, hint: Any) -> Any:
    if type(value) is hint and hint in _SCALARS:
        return value
    hint = resolve(hint)
    cls, args = get_origin(hint) or hint, get_args(hint)
    if hint is Any or hint is object:
        return value
    if cls is Annotated:
        return _constrained(from_data(value, args[0]), hint)
    if cls in (typing.Union, UnionType):
        return _one_of(value, hint)
    if cls is Literal:
        return _choice(value, hint, [(getattr(option, "value", option), option) for option in args])
    if not isinstance(cls, type):
        raise Mismatch(f"{_name(hint)} cannot be made from plain data")
    if hasattr(cls, "__get_pydantic_core_schema__"):
        return _by_pydantic(value, hint)
    if issubclass(cls, enum.Enum) and not issubclass(cls, enum.Flag):
        by_value = [(member.value, member) for member in cls]
        return _choice(value, hint, [*by_value, *cls.__members__.items()])
    if (fields := fields_of(hint)) is not None:
        return _record(value, cls, fields)
    if issubclass(cls, abc.Mapping):
        return _mapping(value, hint, cls)
    if issubclass(cls, abc.Iterable) and not issubclass(cls, str | bytes | bytearray | enum.Flag):
        return _collection(value, hint, cls)
    return _leaf(value, cls)


def _members(hint: Any) -> list[Any]:
    if get_origin(hint) in (typing.Union, UnionType):
        return [member for arg in get_args(hint) for member in _members(resolve(arg))]
    return [hint]


def _name(hint: Any) -> str:
    hint = resolve(hint)
    origin, args = get_origin(hint), get_args(hint)
    if origin in (typing.Union, UnionType):
        return " or ".join(map(_name, args))
    if origin is Literal:
        return " or ".join(map(repr, args))
    if origin is Annotated:
        return _name(args[0])
    if isinstance(hint, enum.EnumType):
        return f"{hint.__name__} ({' or '.join(repr(member.value) for member in hint)})"  # type: ignore[var-annotated]
    return next(
        (name for cls, name in _SPELLINGS if hint is cls), getattr(origin or hint, "__name__", str(hint))
    )


def _wrong(value: object, hint: Any) -> Mismatch:
    actual = "null" if value is None else f"{type(value).__name__} {reprlib.repr(value)}"
    return Mismatch(f"expected {_name(hint)}, got {actual}", is_of_kind=False)


def _one_of(value: Any, hint: Any) -> Any:
    errors = []
    # Its own type first, so that 1 stays an int under `float | int`.
    for member in sorted(_members(hint), key=lambda member: member is not type(value)):
        try:
            return from_data(value, member)
        except Mismatch as error:
            errors.append(error)
    if near := [error for error in errors if error.is_of_kind]:
        raise max(near, key=lambda error: error.path.count(".") + error.path.count("["))
    raise _wrong(value, hint)


def _choice(value: Any, hint: Any, options: list[tuple[Any, Any]]) -> Any:
    for spelling, option in options:
        if value is option or (value == spelling and isinstance(value, bool) == isinstance(spelling, bool)):
            return option
    raise _wrong(value, hint)


def _constrained(value: Any, hint: Any) -> Any:
    marks = get_args(hint)[1:]
    if metas := [mark for mark in marks if isinstance(mark, msgspec.Meta)]:
        try:
            msgspec.convert(value, Annotated[type(value), *metas])
        except msgspec.ValidationError as error:
            raise Mismatch(f"{error}, got {reprlib.repr(value)}") from None
    if "pydantic" in sys.modules and any(
        type(mark).__module__.startswith(("pydantic", "annotated_types")) for mark in marks
    ):
        return _by_pydantic(value, hint)
    return value


def _by_pydantic(value: Any, hint: Any) -> Any:
    import pydantic

    adapter = pydantic.TypeAdapter(hint)
    try:
        made = adapter.validate_python(value)
    except pydantic.ValidationError as error:
        raise _from_pydantic(error.errors()[0]) from None
    try:  # by default it drops a misspelt field without a word
        with suppress(TypeError):  # before 2.12 it has no `extra`
            adapter.validate_python(value, extra="forbid")
    except pydantic.ValidationError as error:
        for stray in error.errors():
            if stray["type"] in _UNKNOWN and not _is_kept(made, stray["loc"]):
                raise _from_pydantic(stray) from None
    return made


def _is_kept(made: Any, path: tuple[int | str, ...]) -> bool:
    """Whether the model at the end of the path takes extra fields."""
    for step in path[:-1]:
        if isinstance(made, abc.Mapping):
            made = made.get(step, made)
        elif isinstance(step, str):
            made = getattr(made, step, made)  # a step may also name a member of a union
        elif isinstance(made, abc.Sequence):
            made = made[step]
    return path[-1] in (getattr(made, "model_extra", None) or ())


def _from_pydantic(error: abc.Mapping[str, Any]) -> Mismatch:
    said = {**dict.fromkeys(_UNKNOWN, "there is no such field"), "missing": "this field is missing"}
    problem = said.get(error["type"]) or f"{error['msg']}, got {reprlib.repr(error['input'])}"
    mismatch = Mismatch(problem, is_of_kind=bool(error["loc"]))
    mismatch.path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    return mismatch


def _record(value: Any, cls: type, fields: dict[str, Field]) -> Any:
    if not is_typed_dict(cls) and isinstance(value, cls):
        return value
    if issubclass(cls, tuple) and isinstance(value, list | tuple) and len(value) <= len(fields):
        value = dict(zip(fields, value, strict=False))
    if not isinstance(value, abc.Mapping):
        raise _wrong(value, cls)
    for name in value:
        if name not in fields:
            raise Mismatch(f"{cls.__name__} has no field {name!r}. {guess(str(name), fields)}")
    if missing := [name for name, field in fields.items() if field.is_required and name not in value]:
        raise Mismatch(f"{cls.__name__} needs the field {missing[0]!r}")
    members = {}
    for name, item in value.items():
        try:
            member = from_data(item, fields[name].hint)
        except Mismatch as error:
            raise error.within(f".{name}") from None
        if keyword := fields[name].keyword:
            members[keyword] = member
    try:
        return cls(**members)
    except Exception as error:  # its own validation
        raise Mismatch(f"{cls.__name__} refuses it: {error}") from None


def _mapping(value: Any, hint: Any, cls: type) -> Any:
    if not isinstance(value, abc.Mapping):
        raise _wrong(value, hint)
    key_hint, item_hint = (*get_args(hint), Any, Any)[:2]
    is_spelt = resolve(key_hint) not in (Any, object, str)  # JSON's keys are all text
    items = {}
    for key, item in value.items():
        convert_key = from_text if is_spelt and isinstance(key, str) else from_data
        try:
            items[convert_key(key, key_hint)] = from_data(item, item_hint)
        except Mismatch as error:
            raise error.within(f"[{key!r}]") from None
    if isabstract(cls):
        return items
    return cls(None, items) if hasattr(cls, "default_factory") else cls(items)


def _collection(value: Any, hint: Any, cls: type) -> Any:
    if not isinstance(value, _LISTS):
        if type(value) is cls:
            return value
        raise _wrong(value, hint)
    hints = get_args(hint) or (Any, ...)
    if cls is not tuple or hints[-1] is ...:
        hints = hints[:1] * len(value)
    elif len(hints) != len(value):
        raise Mismatch(f"expected {len(hints)} items, got {len(value)}")
    items = []
    try:
        for item, item_hint in zip(value, hints, strict=True):
            items.append(from_data(item, item_hint))
    except Mismatch as error:
        raise error.within(f"[{len(items)}]") from None
    if isabstract(cls):
        cls = set if issubclass(cls, abc.Set) else list
    try:
        return cls(items)
    except TypeError as error:
        raise Mismatch(f"cannot make a {cls.__name__} of it: {error}") from None


def _leaf(value: Any, cls: type) -> Any:
    if type(value) is cls:
        return value
    if cls is int and type(value) is float and value.is_integer() and abs(value) <= 2**53:
        return int(value)
    if issubclass(cls, PurePath) and isinstance(value, str | PurePath) and value != "":
        return cls(value)
    try:
        return msgspec.convert(value, cls)
    except (msgspec.ValidationError, TypeError, UnicodeError):
        raise _wrong(value, cls) from None
