"""A workflow's arguments, from `name=value` and `--input`, checked against its annotations."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from inspect import Parameter
from typing import Any, BinaryIO

from durable.api.signatures import Signature
from durable.api.typed import Typed, convert, guess
from durable.replay.errors import UsageError
from journal.codec import MAX_VALUE_BYTES


def pairs_in(words: Iterable[str], form: str) -> dict[str, Typed]:
    pairs: dict[str, Typed] = {}
    for word in words:
        name, equals, text = word.partition("=")
        if not name or not equals:
            raise UsageError(f"expected {form}, got {word!r}")
        if name in pairs:
            raise UsageError(f"{name!r} is given twice")
        pairs[name] = Typed(text)
    return pairs


def read_input(path: str) -> dict[str, object]:
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            data = _content(file, f"--input {path}")
    except OSError as error:
        raise UsageError(f"cannot read --input {path}: {error.strerror}") from None
    try:
        given = json.loads(data, object_pairs_hook=_without_repeats)
    except UnicodeDecodeError as error:
        raise UsageError(f"--input {path} is not UTF-8 (byte {error.start}). Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--input {path} is not valid JSON: {error}") from None
    if not isinstance(given, dict):
        raise UsageError(f'--input {path} must hold a JSON object of arguments, as in {{"name": "value"}}')
    return given


def parse_json(text: str) -> object:
    data = _content(sys.stdin.buffer, "stdin") if text == "-" else text
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"""that is not valid JSON: {error}. Text needs quotes, as in '"hello"'."""
        ) from None


def _content(file: BinaryIO, name: str) -> bytes:
    if len(data := file.read(MAX_VALUE_BYTES + 1)) > MAX_VALUE_BYTES:
        raise UsageError(
            f"{name} has over {MAX_VALUE_BYTES // 2**20} MiB. Pass a file's path instead of its content."
        )
    return data


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members: dict[str, object] = {}
    for name, value in pairs:
        if name in members:
            raise ValueError(f"{name!r} is given twice")
        members[name] = value
    return members


def checked(signature: Signature, given: Mapping[str, object], known: Iterable[str] = ()) -> dict[str, Any]:
    """The values by parameter. `known` names those that the run remembers."""
    parameters = signature.parameters
    rest = next((p for p in parameters.values() if p.kind is p.VAR_KEYWORD), None)
    values: dict[str, Any] = {}
    for name, value in given.items():
        what = f"argument {name!r} of {signature.name}()"
        if (parameter := parameters.get(name)) and parameter is not rest:
            values[name] = convert(value, _hint(signature, parameter), what)
        elif rest:
            values.setdefault(rest.name, {})[name] = convert(value, signature.hint(rest.name), what)
        else:
            raise UsageError(f"{signature.name}() has no parameter {name!r}. {guess(name, parameters)}")
    required = (p.name for p in parameters.values() if p.default is p.empty and not _is_starred(p))
    if missing := [name for name in required if name not in values and name not in known]:
        raise UsageError(f"{signature.name}() needs {' '.join(f'{name}=...' for name in missing)}")
    return values


def _is_starred(parameter: Parameter) -> bool:
    return parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)


def _hint(signature: Signature, parameter: Parameter) -> Any:
    hint = signature.hint(parameter.name)
    if parameter.kind is parameter.VAR_POSITIONAL:
        return tuple[hint, ...]  # type: ignore[valid-type]
    if hint is Any:
        return str if type(parameter.default) is str else Any
    return hint | None if parameter.default is None else hint
