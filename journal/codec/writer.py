"""Encoding: a value is lowered to what msgpack holds, and refused if anything would be lost."""

from collections.abc import Iterable
from typing import Any

from msgspec import Raw
from msgspec.msgpack import Ext

from journal.codec import wire
from journal.codec.bulk import pack_bulk
from journal.codec.errors import UnstorableError
from journal.codec.exceptions import class_of
from journal.codec.kinds import KINDS, name_of
from journal.codec.lookup import remember
from journal.codec.plain import LEVELS, pack_plain
from journal.codec.standard import STANDARD, standard_code
from journal.codec.wire import MAX_DEPTH, MAX_VALUE_BYTES, ClassName, pack

_ABSENT = Ext(wire.ABSENT, b"")
_LONG = 16


def encode(value: Any) -> bytes:
    """The canonical bytes of a value. Raises UnstorableError if it would not come back as it is."""
    data = pack_plain(value, MAX_VALUE_BYTES)
    if data is not None:
        return data
    writer = Writer()
    data = writer.write(value)
    if writer.labels:
        names = {label: writer.names[cls] for cls, label in writer.labels.items()}
        if len(names) < len(writer.names):
            writer = Writer(_number_namesakes(writer.names))
            data = writer.write(value)
            names = {label: writer.names[cls] for cls, label in writer.labels.items()}
        for cls in writer.names:
            remember(cls)
        data = wire.join(names, data)
    if len(data) > MAX_VALUE_BYTES:
        raise _too_large(len(data))
    return data


def _number_namesakes(names: dict[type, ClassName]) -> dict[type, str]:
    labels = {}
    for cls, name in names.items():
        namesakes = sorted({other for other in names.values() if other.qualname == name.qualname})
        number = namesakes.index(name)
        labels[cls] = f"{name.qualname}#{number}" if number else name.qualname
    return labels


class Writer:
    """Writes one value. A class is written as its label: its qualified name, unless one is given."""

    def __init__(self, labels: dict[type, str] | None = None) -> None:
        self.labels = labels or {}
        self.names: dict[type, ClassName] = {}
        self._size = 0  # never more than the true size
        self._tries_bulk = True
        self._above = 0  # the levels that the bulk path has open
        self._open: set[int] = set()
        self._done: dict[tuple[int, int], tuple[Any, Any, int]] = {}

    def write(self, value: Any) -> bytes:
        try:
            return self._pack(self._lower(value))
        except RecursionError:
            raise _too_deep() from None

    def _pack(self, lowered: Any) -> bytes:
        if self._size > MAX_VALUE_BYTES:
            raise _too_large(self._size)
        return pack(lowered)

    def _lower(self, value: Any) -> Any:
        cls: type = type(value)
        if cls is str:
            self._size += len(value)
            return value if value.isascii() or self._size > MAX_VALUE_BYTES else _lower_text(value)
        if cls is int:
            if -(2**63) <= value < 2**64:
                return value
            size = value.bit_length() // 8 + 1
            self._size += size
            return self._bytes(wire.BIG_INT, value.to_bytes(size, signed=True))
        if value is None or cls is bool:
            return value
        if cls is float:
            self._size += 8
            return value if value == value else wire.NAN
        if cls is bytes or cls is bytearray:
            self._size += len(value)
            return value if cls is bytes else self._bytes(wire.BYTEARRAY, value)

        address, depth, before = id(value), self._above + len(self._open), self._size
        if self._done and (done := self._done.get((address, depth))):
            self._size += done[2]
            return done[1]
        if address in self._open:
            raise UnstorableError(
                f"this {cls.__qualname__} contains itself. Break the cycle, with an id say."
            )
        if depth >= MAX_DEPTH:
            raise _too_deep()
        self._open.add(address)
        lowered: Any
        if cls is list:
            lowered = self._items(value)
        elif cls is dict:
            lowered = self._mapping(value)
        elif cls is tuple:
            lowered = Ext(wire.TUPLE, self._pack(self._items(list(value))))
        elif cls is set or cls is frozenset:
            lowered = Ext(wire.SET if cls is set else wire.FROZENSET, self._members(value))
        elif (code := standard_code(cls)) is not None:
            lowered = Ext(code, self._pack(self._parts(STANDARD[code].parts(value))))
        else:
            lowered = Ext(wire.INSTANCE, self._pack(self._instance(value)))
        self._open.remove(address)
        if self._size - before > 256:  # a part that is shared many times is walked once
            self._done[address, depth] = value, lowered, self._size - before
        return lowered

    def _bytes(self, code: int, data: bytes | bytearray) -> Ext:
        if self._size > MAX_VALUE_BYTES:
            raise _too_large(self._size)
        return Ext(code, data)

    def _whole(self, container: list[Any] | dict[Any, Any]) -> Raw | None:
        if len(container) < _LONG or not self._tries_bulk:
            return None
        size, depth = self._size, len(self._open) - 1
        data = pack_plain(container, MAX_VALUE_BYTES - size) if 0 < depth <= MAX_DEPTH - LEVELS else None
        if data is None:
            self._tries_bulk = False  # for good if it refuses, or each level below would be tried in vain
            opened, self._open = self._open, set()
            data = pack_bulk(container, depth, MAX_VALUE_BYTES - size, self)
            self._size, self._open, self._above, self._tries_bulk = size, opened, 0, data is not None
        if data is None:
            return None
        self._size += len(data)
        return Raw(data)

    def lower_at(self, value: Any, depth: int) -> Any:
        self._above = depth
        return self._lower(value)

    def label(self, cls: type) -> str:
        if cls not in self.names:
            if (name := name_of(cls)) is None:
                raise _unknown_type(cls)
            self.names[cls] = name
            self.labels.setdefault(cls, name.qualname)
        return self.labels[cls]

    def _items(self, items: list[Any]) -> Any:
        if (whole := self._whole(items)) is not None:
            return whole
        self._size += len(items)
        lowered = []
        try:
            for item in items:
                lowered.append(self._lower(item))
        except UnstorableError as error:
            error.path = f"[{len(lowered)}]{error.path}"
            raise
        return lowered

    def _mapping(self, mapping: dict[Any, Any]) -> Any:
        if (whole := self._whole(mapping)) is not None:
            return whole
        self._size += 2 * len(mapping)
        lowered = {}
        for key, item in mapping.items():
            try:
                stored_key = self._lower(key)
            except UnstorableError as error:
                error.path = f".keys(){error.path}"
                raise
            try:
                lowered[key if stored_key is key else wire.Box(stored_key)] = self._lower(item)
            except UnstorableError as error:
                error.path = f"[{repr(key)[:60]}]{error.path}"
                raise
        return lowered

    def _members(self, members: Iterable[Any]) -> bytes:
        try:
            packed = sorted([self._pack(self._lower(member)) for member in members])
        except UnstorableError as error:
            error.path = f"{{...}}{error.path}"
            raise
        self._size += len(packed)
        return self._pack(list(map(Raw, packed)))

    def _parts(self, parts: list[Any]) -> list[Any]:
        return [self._lower(part) for part in parts]

    def _instance(self, value: Any) -> list[Any]:
        """The class's label, then its fields, then a dict of any other attributes."""
        cls = class_of(value)
        lowered: list[Any] = [self.label(cls)]
        name = self.names[cls]
        state = KINDS[name.kind].read(value)
        self._size += len(name.qualname) + len(name.fields)
        try:
            for field in name.fields:
                lowered.append(self._lower(state.pop(field)) if field in state else _ABSENT)
            if state:
                others = {}
                for field in sorted(state):
                    others[field] = self._lower(state[field])
                lowered.append(others)
        except UnstorableError as error:
            error.path = f".{field}{error.path}"
            raise
        return lowered


def _lower_text(text: str) -> str | Ext:
    try:
        text.encode()
    except UnicodeEncodeError:
        return Ext(wire.ROUGH_STR, text.encode(errors="surrogatepass"))
    return text


def _too_large(size: int) -> UnstorableError:
    return UnstorableError(
        f"the value takes at least {size:,} bytes, over the limit of {MAX_VALUE_BYTES // 2**20} MiB. "
        "Write it to a file and pass the path."
    )


def _too_deep() -> UnstorableError:
    return UnstorableError(f"the value is nested too deeply (the limit is {MAX_DEPTH} levels). Flatten it.")


def _unknown_type(cls: type) -> UnstorableError:
    name = cls.__qualname__ if cls.__module__ == "builtins" else f"{cls.__module__}.{cls.__qualname__}"
    bases = (str, int, float, bytes, list, tuple, dict, set, frozenset)
    if hasattr(cls, "tolist"):
        remedy = "Convert it with `.tolist()`."
    elif base := next((base.__name__ for base in bases if issubclass(cls, base)), None):
        remedy = f"It would come back as a plain {base}, so convert it with `{base}(...)`."
    elif hasattr(cls, "__await__"):
        remedy = "Is an `await` missing?"
    elif hasattr(cls, "__next__") or cls.__name__ in ("dict_keys", "dict_values", "dict_items"):
        remedy = "Convert it with `list(...)`."
    elif hasattr(cls, "utcoffset") and hasattr(cls, "fromutc"):
        remedy = "Use `zoneinfo.ZoneInfo` or `datetime.timezone`."
    else:
        remedy = "Use plain data or a dataclass; name a client or other live argument in `ignore=`."
    return UnstorableError(f"a value of type {name} cannot be stored. {remedy}")
