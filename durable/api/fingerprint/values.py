"""Digests of live values, the same in every process."""

import hashlib
import os
import re
import sys
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from types import EllipsisType, GenericAlias, MappingProxyType, ModuleType, NoneType, UnionType
from typing import Any

from journal.codec import MAX_VALUE_BYTES, pack_plain

from .callables import attributes, is_code

# By name, so that none of these modules has to be imported.
_KNOWN_BY_TEXT = {"datetime", "decimal", "fractions", "ipaddress", "operator", "uuid", "zoneinfo"}
_NAMESPACES = {"types.SimpleNamespace", "argparse.Namespace"}
_DISPLAYS = (
    *("logging.", "loguru.", "structlog.", "tqdm."),
    *("rich.console.", "rich.live.", "rich.progress.", "rich.status."),
)
_DEEPEST = 100
_LONG = 64
DIGEST_SIZE = 16


def hash_of(*words: str | bytes) -> bytes:
    pieces = []
    for word in words:
        data = word.encode("utf-8", "surrogatepass") if isinstance(word, str) else word
        pieces.append(b"%d:%b" % (len(data), data))
    return hashlib.blake2b(b"".join(pieces), digest_size=DIGEST_SIZE).digest()


def public_name(value: Any) -> str:
    """Without private modules, between which the standard library moves things."""
    if issubclass(type(value), ModuleType):
        return str(attributes(value).get("__name__"))
    name = callable(value) and (getattr(value, "__qualname__", None) or getattr(value, "__name__", None))
    module = getattr(value if name else type(value), "__module__", None) or ""
    return f"{str(module).lstrip('_').partition('._')[0]}.{name or type(value).__qualname__}"


def is_type_expression(value: object) -> bool:
    """Such as `int | None`, whose class depends on the Python version."""
    cls = type(value)
    return issubclass(cls, GenericAlias | UnionType) or cls.__module__ in ("typing", "typing_extensions")


def is_display(value: object) -> bool:
    """A logger, a console or a progress bar."""
    return any(f"{cls.__module__}.".startswith(_DISPLAYS) for cls in type(value).__mro__)


def record_fields(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, Struct, attrs or pydantic object, or of parsed arguments."""
    cls = type(value)
    if isinstance(value, type):
        return None
    if hasattr(cls, "__struct_fields__"):
        return {name: getattr(value, name) for name in cls.__struct_fields__}
    if f"{cls.__module__}.{cls.__name__}" in _NAMESPACES:
        return dict(vars(value))
    declared = getattr(cls, "__dataclass_fields__", None) or getattr(cls, "__pydantic_fields__", None)
    names = declared or [field.name for field in getattr(cls, "__attrs_attrs__", ())]
    own = attributes(value) if names else {}
    return {name: own[name] for name in names if name in own} if names else None


def _is_frozen(record: Any) -> bool:
    cls = type(record)
    options = getattr(cls, "__dataclass_params__", None) or getattr(cls, "__struct_config__", None)
    return bool(getattr(options, "frozen", False) or getattr(cls, "model_config", {}).get("frozen"))


def _config_parser(value: Any) -> Any:
    """The parser, for one or for a section of one."""
    module = sys.modules.get("configparser")
    if module and issubclass(type(value), module.SectionProxy):
        return value.parser
    return value if module and issubclass(type(value), module.RawConfigParser) else None


class Description:
    """The data in a value, as a digest, and the code in it, for the caller to follow."""

    def __init__(
        self,
        value: object,
        rewrite_path: Callable[[str], str] = str,
        fields_of: Callable[[object], dict[str, Any] | None] | None = None,
    ) -> None:
        """`fields_of` may look into objects, in place of their declared fields."""
        self._fields_of = fields_of
        self.code: list[object] = []
        self.functions: list[object] = []
        """The code that it holds as such: `code` without the classes of its objects."""
        self.immutable = True
        self.complete = True
        """False if it holds an object whose state is unknown, such as a client."""
        self.has_paths = False
        self._rewrite_path = rewrite_path
        self._seen: dict[int, tuple[object, bytes]] = {}
        self.digest = self._describe(value, 0)

    def _describe(self, value: Any, depth: int) -> bytes:
        cls = type(value)
        if cls is str:
            return hash_of("str", self._relocate(value))
        if cls is bytes or cls is int:
            return hash_of(cls.__name__, value if cls is bytes else hex(value))
        if cls in (NoneType, bool, float, complex, range, slice, EllipsisType):
            return hash_of(repr(value))
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"cycle"
            self._seen[id(value)] = value, hash_of(*self._words(value, depth + 1))
        return self._seen[id(value)][1]

    def _words(self, value: Any, depth: int) -> Iterable[str | bytes]:
        cls = type(value)
        if (cls is list or cls is dict) and len(value) >= _LONG:
            with suppress(RuntimeError, AttributeError):  # An activity's thread is changing it.
                if table := self._table(value):
                    return ["table", table]
        if is_code(value) or issubclass(cls, ModuleType):
            self.code.append(value)
            self.functions.append(value)
            return ["code"]
        if issubclass(cls, PurePath):
            return ["path", self._relocate(str(value))]
        if cls is re.Pattern:
            return ["pattern", self._describe((value.pattern, value.flags), depth)]
        if str(cls.__module__).lstrip("_") in _KNOWN_BY_TEXT:
            return [cls.__name__, str(value), str(getattr(value, "tzinfo", ""))]
        if cls.__module__ != "builtins":
            self.code.append(cls)
        contents = self._contents(value) if depth < _DEEPEST else None
        if contents is None:
            self.immutable = self.complete = False
            return ["object"]
        if issubclass(cls, set | frozenset):
            contents.sort(key=lambda item: public_name(item) if is_code(item) else "")
            return [cls.__name__, *sorted(self._describe(item, depth) for item in contents)]
        return [cls.__name__, *(self._describe(item, depth) for item in contents)]

    def _table(self, value: Any) -> bytes | None:
        """Plain data is encoded whole, which is many times quicker than a hash for each part."""
        data = pack_plain(value, MAX_VALUE_BYTES)
        if data is None:
            return None
        self.immutable = False
        if os.sep.encode() not in data:
            return data
        self.has_paths = True
        if self._rewrite_path is str:
            return data
        return pack_plain(self._relocated(value), MAX_VALUE_BYTES)

    def _relocated(self, value: Any) -> Any:
        cls = type(value)
        if cls is str:
            return self._relocate(value)
        if cls is dict:
            moved = {self._relocated(key): self._relocated(item) for key, item in value.items()}
            return moved if len(moved) == len(value) else ...  # Two keys became one, so it is no table.
        return list(map(self._relocated, value)) if cls is list else value

    def _contents(self, value: Any) -> list[Any] | None:
        cls = type(value)
        if issubclass(cls, Enum):
            return [value.name, value.value]
        if issubclass(cls, tuple | frozenset):
            return list(value)
        for base in (str, bytes, int, float):
            if issubclass(cls, base):
                return [base.__getnewargs__(value)]
        if public_name(cls) == "string.Template":
            return [value.template]
        fields = record_fields(value)
        self.immutable &= fields is not None and _is_frozen(value)
        if issubclass(cls, list | set | deque | bytearray):
            return list(value)
        if issubclass(cls, dict | MappingProxyType):
            fields = value
        elif issubclass(cls, UserDict | UserList | ChainMap):
            return [attributes(value).get("maps" if issubclass(cls, ChainMap) else "data")]
        elif (parser := _config_parser(value)) is not None:
            return [
                parser.defaults(),
                {name: dict(parser.items(name, raw=True)) for name in parser.sections()},
            ]
        elif self._fields_of and (own := self._fields_of(value)) is not None:
            fields = own
        return None if fields is None else [part for item in list(fields.items()) for part in item]

    def _relocate(self, text: str) -> str:
        if os.sep not in text:
            return text
        self.has_paths = True
        return self._rewrite_path(text)
