"""The data that an object holds, however deep, when it cannot be stored as a whole."""

import copyreg
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any

from msgspec import Struct, field

from journal import codec

from .callables import attributes, bound_values, cells, inner, is_code
from .project import is_project, namespace_of
from .values import hash_of, record_fields

Parts = Iterable[tuple[str, Any]]

_CONTAINERS = dict, MappingProxyType, list, tuple, set, frozenset
_MARKS_OF_LIVE = "close", "aclose", "__exit__", "__aexit__", "__next__"
_LIVE_PACKAGES = tuple(
    f"{package}."
    for package in (
        *("asyncio", "anyio", "concurrent", "threading", "queue", "multiprocessing", "contextvars", "os"),
        *("weakref", "weakrefset", "random", "numpy.random", "unittest.mock", "psutil"),
        *("pydantic.type_adapter", "pydantic_core", "jsonschema"),  # they hold addresses
        *("logging", "structlog", "sqlalchemy.engine", "sqlalchemy.ext.asyncio", "durable"),
    )
)


class _Holder(Struct):
    value: object
    depth: int
    path: bytes
    held: "list[tuple[str, bytes | _Holder]]" = field(default_factory=list)
    digest: bytes = b""


class Holdings:
    """One walk. It goes level by level, so that neither a long chain nor the order of a set can upset it."""

    def parts(self, holder: Any) -> Parts:
        """What it holds, by name."""
        cls = type(holder)
        if issubclass(cls, ModuleType):
            return ()
        if is_code(holder):
            return [*_carried(holder), *(("()", each) for each in inner(holder))]
        if is_project(namespace_of(cls)):
            own = (record_fields(holder) or {}) | attributes(holder)
            items = _items(holder) if issubclass(cls, _CONTAINERS) else ()
            return [*items, *sorted(own.items())]
        if is_live(holder):
            return [(name, item) for name, item in (record_fields(holder) or {}).items() if name[0] != "_"]
        return _items(holder) if issubclass(cls, _CONTAINERS) else _state(holder)

    def data(self, holder: object, name: str, value: object) -> bytes | None:
        """A part that counts as a whole, encoded. None for one to look into."""
        if not is_code(value):
            with suppress(codec.UnstorableError):
                return codec.encode(value)
        return None

    def digest_of(self, root: object) -> bytes:
        """Empty if it holds no data."""
        holders = [_Holder(root, 0, b"")]
        known = {id(root): holders[0]}
        has_data = False
        for holder in holders:
            for name, value in self.parts(holder.value):
                if id(value) not in known and (data := self.data(holder.value, name, value)) is not None:
                    holder.held.append((name, codec.identity(data)))
                    has_data = True
                    continue
                path = hash_of(holder.path, name)
                if (held := known.get(id(value))) is None:
                    held = known[id(value)] = _Holder(value, holder.depth + 1, path)
                    holders.append(held)
                elif held.depth > holder.depth:
                    held.path = min(held.path, path)
                holder.held.append((name, held))
        for holder in reversed(holders):
            holder.digest = _digest(holder)
        return holders[0].digest if has_data else b""


def _digest(holder: _Holder) -> bytes:
    """What lies deeper counts by its digest, and what has been met already by the way to it."""
    words = []
    for name, held in holder.held:
        if isinstance(held, bytes):
            words.append(hash_of(name, "data", held))
        elif held.depth <= holder.depth and held.held:
            words.append(hash_of(name, "met", held.path))
        elif held.digest:
            words.append(hash_of(name, "holder", held.digest))
    if issubclass(type(holder.value), set | frozenset):
        words.sort()
    return hash_of(*words) if words else b""


def is_live(value: object) -> bool:
    """A library's client, lock or the like. Its state changes with use, so a replay would never match it."""
    cls = type(value)
    is_such = f"{cls.__module__}.".lstrip("_").startswith(_LIVE_PACKAGES) or any(
        hasattr(cls, name) for name in _MARKS_OF_LIVE
    )
    return is_such and not is_project(namespace_of(cls))


def _carried(code: Any) -> Parts:
    # The closure of a library's wrapper holds its own workings, such as a cache.
    if type(code) is FunctionType and (is_project(code.__globals__) or not inner(code)):
        return [(name, cell.cell_contents) for name, cell in cells(code)]
    return bound_values(code).items()


def _items(container: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(container, dict | MappingProxyType):
        for key, item in list(container.items()):
            yield from [(key, item)] if type(key) is str else [("[key]", key), ("[item]", item)]
    elif isinstance(container, set | frozenset):
        yield from (("[member]", member) for member in list(container))
    else:
        names = getattr(type(container), "_fields", None) or map(str, range(len(container)))
        yield from zip(names, container, strict=False)


def _state(value: object) -> Parts:
    """Of a library's object: what a copy would get, which leaves out its caches."""
    cls, own = type(value), (record_fields(value) or {}) | attributes(value)
    has_own_way = any(
        getattr(cls, name) is not getattr(object, name)
        for name in ("__reduce_ex__", "__reduce__", "__getstate__")
    )
    if has_own_way or not own:
        with suppress(Exception):
            reducer = copyreg.dispatch_table.get(cls)
            if isinstance(reduced := reducer(value) if reducer else value.__reduce_ex__(4), tuple):
                parts = [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
                return [(name, part) for name, part in _items(parts) if part is not None]
    return [
        (name, own[name]) for name in sorted(own) if type(getattr(cls, name, None)) is not cached_property
    ]
