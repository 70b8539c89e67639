"""The value types of libraries: each is stored as a few simpler parts.

A module of the standard library is imported only when one of its values is decoded.
"""

import sys
from collections.abc import Callable
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType
from typing import Any, NamedTuple

from msgspec import UNSET

from journal.codec.errors import UnstorableError


class Standard(NamedTuple):
    module: str
    name: str
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Any] = lambda cls, *parts: cls(*parts)
    """Takes the class and the parts."""
    show: Callable[..., Any] | None = None
    """Takes the parts. Without it, the value is built and shown as text."""

    def restore(self, parts: list[Any]) -> Any:
        return self.build(getattr(_module(self.module), self.name), *parts)


@cache
def _module(name: str) -> ModuleType:
    return import_module(name) if name in sys.stdlib_module_names else sys.modules[name]


def loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


_FACTORIES = {
    cls.__name__: cls for cls in (list, dict, set, frozenset, tuple, int, float, bool, str, bytes, bytearray)
}


def _factory_name(factory: Any) -> str | None:
    name = getattr(factory, "__name__", None)
    if factory is None or factory is _factory(name):
        return name
    raise UnstorableError(
        "a defaultdict can be stored only with a factory like `list` or `int`. Convert it with `dict(...)`."
    )


def _factory(name: str | None) -> Any:
    return (
        loaded("collections", name)
        if name in ("Counter", "deque", "OrderedDict")
        else _FACTORIES.get(name or "")
    )


def _zone_parts(zone: Any) -> list[Any]:
    if zone.key is None:
        raise UnstorableError("a ZoneInfo read from a file has no name to store. Use `ZoneInfo(name)`.")
    return [zone.key]


def _timezone_parts(zone: Any) -> list[Any]:
    offset, name = zone.utcoffset(None), zone.tzname(None)
    return [offset] if name == type(zone)(offset).tzname(None) else [offset, name]


def _clock(value: Any) -> list[Any]:
    return [value.fold, value.hour, value.minute, value.second, value.microsecond, value.tzinfo]


def _text(value: Any) -> list[Any]:
    return [str(value)]


def _first(part: Any, *_: Any) -> Any:
    return part


def _pydantic_zone(timezone: Any, offset: Any) -> Any:
    cls = loaded("pydantic_core", "TzInfo")
    return cls(offset.total_seconds()) if cls else timezone(offset)


STANDARD = {
    16: Standard(
        "datetime",
        "datetime",
        lambda value: [value.year, value.month, value.day, *_clock(value)],
        lambda cls, year, month, day, fold, *clock: cls(year, month, day, *clock, fold=fold),
    ),
    17: Standard("datetime", "date", lambda value: [value.year, value.month, value.day]),
    18: Standard("datetime", "time", _clock, lambda cls, fold, *clock: cls(*clock, fold=fold)),
    19: Standard("datetime", "timedelta", lambda value: [value.days, value.seconds, value.microseconds]),
    20: Standard("datetime", "timezone", _timezone_parts),
    21: Standard("zoneinfo", "ZoneInfo", _zone_parts),
    # The case of the exponent depends on the thread's decimal context.
    22: Standard("decimal", "Decimal", lambda value: [str(value).replace("e", "E")]),
    23: Standard("fractions", "Fraction", lambda value: [value.numerator, value.denominator]),
    24: Standard("builtins", "complex", lambda value: [value.real, value.imag]),
    25: Standard("uuid", "UUID", lambda value: [value.bytes], lambda cls, raw: cls(bytes=raw)),
    26: Standard("pathlib", "PosixPath", _text, show=_first),
    27: Standard("pathlib", "WindowsPath", _text, show=_first),
    28: Standard("pathlib", "PurePosixPath", _text, show=_first),
    29: Standard("pathlib", "PureWindowsPath", _text, show=_first),
    30: Standard("builtins", "range", lambda value: [value.start, value.stop, value.step]),
    31: Standard("collections", "OrderedDict", lambda value: [dict(value.items())], show=_first),
    32: Standard("collections", "Counter", lambda value: [dict(value)], show=_first),
    33: Standard("collections", "deque", lambda value: [list(value), value.maxlen], show=_first),
    34: Standard(
        "collections",
        "defaultdict",
        lambda value: [dict(value), _factory_name(value.default_factory)],
        lambda cls, items, factory: cls(_factory(factory), items),
        _first,
    ),
    35: Standard("msgspec", "UnsetType", lambda _: [], lambda _: UNSET, lambda: None),
    36: Standard("datetime", "timezone", lambda zone: [zone.utcoffset(None)], _pydantic_zone),
    37: Standard("pydantic_core", "Url", _text, show=_first),
    38: Standard("pydantic_core", "MultiHostUrl", _text, show=_first),
}
TIMEZONE = 20
_PYDANTIC_ZONE = 36


@lru_cache(1024)
def standard_code(cls: type) -> int | None:
    if cls is loaded("pydantic_core", "TzInfo"):  # the zone of every datetime that pydantic parses
        return _PYDANTIC_ZONE
    return next((code for code, entry in STANDARD.items() if cls is loaded(entry.module, entry.name)), None)
