"""The `schema=` of a question or a message: it is recorded as JSON Schema, so any process can check a value."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, Literal, get_args, get_origin

from durable.api.json_schemas import json_schema, mismatches, why_no_schema
from durable.api.typed import convert
from durable.replay.calls import Action
from durable.replay.errors import UsageError
from durable.replay.waits import value_of
from journal import codec
from journal.records import Letter
from sandbox import unguarded


class Expecting(Action):
    """A wait whose result must fit a schema: a type, a JSON Schema dict, or None for anything."""

    def __init__(self, kind: str, parameters: tuple[str, ...], schema: Any) -> None:
        super().__init__(kind, kind, parameters)
        self._hint = Any if schema is None or isinstance(schema, dict) else schema
        with unguarded():
            if isinstance(schema, dict) and (flaw := why_no_schema(schema)):
                raise TypeError(f"the schema cannot be used: {flaw}")
            self.json = schema if schema is None or isinstance(schema, dict) else json_schema(schema)
        if self.json and "enum" in self.json and get_origin(schema) is Literal:
            # msgspec sorts them, and people are offered them in this order.
            self.json["enum"] = codec.to_plain(codec.encode(list(get_args(schema))))

    def decode(self, data: bytes) -> Any:
        return codec.decode(data, self._hint)

    def read(self, letter: Letter) -> bytes:
        assert letter.value is not None
        return self.encode_given(value_of(letter) if self.json is None else codec.to_plain(letter.value))

    def encode_given(self, value: object) -> bytes:
        value = convert(value, self._hint, "the value")
        if self._hint is Any and self.json is not None and (problems := mismatches(self.json, value)):
            raise UsageError(problems)
        return codec.encode(value)


def expecting(kind: str, parameters: tuple[str, ...], schema: Any) -> Expecting:
    if isinstance(schema, dict):
        return Expecting(kind, parameters, schema)
    if isinstance(schema, (str, list, tuple, set)):
        raise TypeError(
            f"{schema!r} cannot be a schema: write a type, such as list[str] or Literal['yes', 'no']"
        )
    return _expecting(kind, parameters, schema, repr(schema))


@lru_cache(maxsize=256)
def _expecting(kind: str, parameters: tuple[str, ...], hint: Any, _spelling: str) -> Expecting:
    return Expecting(kind, parameters, hint)
