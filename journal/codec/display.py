"""Stored values as JSON-ready builtins, for readers that do not have the classes."""

import math
from binascii import b2a_base64
from typing import Any

from msgspec import json, msgpack

from journal.codec import wire
from journal.codec.errors import reports_damage
from journal.codec.plain import SCALARS
from journal.codec.reader import FROM_BYTES, decode
from journal.codec.standard import STANDARD
from journal.codec.wire import Box, ClassName


@reports_damage
def to_plain(data: bytes) -> Any:
    names, body = wire.split(data)

    def extension(code: int, payload: memoryview) -> Any:
        if code in FROM_BYTES:
            return FROM_BYTES[code](payload)
        entry = STANDARD.get(code)
        if entry and not entry.show:
            return Box(_as_text(code, payload))
        parts = msgpack.decode(payload, ext_hook=extension)
        if entry and entry.show:
            return Box(entry.show(*parts))
        return Box(_instance(names[parts[0]], parts) if code == wire.INSTANCE else parts)

    return _ready(msgpack.decode(body, ext_hook=extension))


def _as_text(code: int, payload: memoryview) -> str:
    try:
        value = decode(wire.pack(msgpack.Ext(code, bytes(payload))))
        return str(value.isoformat() if hasattr(value, "isoformat") else value)
    except Exception:  # a time zone that this machine lacks, a number too long to print
        return f"<{STANDARD[code].name}>"


def _instance(name: ClassName, parts: list[Any]) -> Any:
    state = wire.state_of(name, parts)
    if name.kind == "enum":
        return state["value"]
    if name.kind == "url":
        return state["_url"]
    if name.kind == "flag":
        return state["names"] + ([state["bits"]] if state["bits"] else [])
    if name.kind == "exception":
        return {"error": name.qualname.rpartition(".")[2], **state}
    if name.kind == "pydantic" and name.fields == ("root",):
        return state.get("root")
    fields = {field: state[field] for field in name.fields if field in state}
    return fields | state.get("__pydantic_extra__", {})


def printable(text: str) -> str:
    """Without lone surrogates, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def _ready(value: Any) -> Any:
    while type(value) is Box:
        value = value.content
    cls = type(value)
    if cls is str:
        return value if value.isascii() else printable(value)
    if cls is list:
        return [_ready(item) for item in value]
    if cls is dict:
        ready = {}
        for key, item in value.items():
            text = _ready(key)
            if type(text) is not str:
                text = json.encode(text).decode()
            while text in ready:  # 1 and "1"
                text += "'"
            ready[text] = _ready(item)
        return ready
    if cls is bytes or cls is bytearray:
        return b2a_base64(value, newline=False).decode()
    if cls is float and not math.isfinite(value):
        return str(value)
    if cls is int and value.bit_length() > 2000:  # Python limits how long a decimal may be
        return hex(value)
    if cls not in SCALARS:
        raise ValueError("a part is out of place")
    return value
