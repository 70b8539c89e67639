"""From the text of a graph file to plain data, with the line of each part.

PyYAML only parses. Its own values follow YAML 1.1, where `no` is false, `on` is true and `12:30` is 750.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

from durable.graphs.problems import GraphError, Problem, Where, problem_at
from durable.nodes.extras import library

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 1_000_000

_WORDS = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,599})")
_FLOAT = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE]([-+][0-9]{1,3}|[0-9]{1,2}))?")
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*+:)?')
_TEXT_TAGS = "!", "tag:yaml.org,2002:str"


class Document(NamedTuple):
    data: Any
    lines: dict[Where, int]
    problems: list[Problem]


def read_text(path: str) -> str:
    def refuse(message: str, line: int | None = None) -> NoReturn:
        raise GraphError([Problem(message, path, line)]) from None

    try:
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        refuse(f"cannot read it: {getattr(error, 'strerror', error)}")
    if len(content) > MAX_BYTES:
        refuse(f"a graph file may have {MAX_BYTES // 2**20} MB")
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        refuse("it is not UTF-8. Save it as UTF-8.", content.count(b"\n", 0, error.start) + 1)


def parse(text: str, file: str) -> Document:
    """As JSON if that is the file's suffix. Raises GraphError if it cannot be read to its end."""
    text, yaml = text.removeprefix("\N{BYTE ORDER MARK}"), library("yaml")
    reader = _Reader(file)
    if len(text) > MAX_BYTES:
        reader.refuse(f"a graph file may have {MAX_BYTES // 2**20} MB", None)
    if "\0" in text:
        reader.refuse("it has NUL characters, as a file in UTF-16 does. Save it as UTF-8.", None)
    try:
        if file.lower().endswith(".json"):
            text, reader.is_json = _json_as_yaml(text), True
        return reader.read(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except json.JSONDecodeError as error:
        reader.refuse(f"not valid JSON: {error.msg} (column {error.colno})", error.lineno)
    except RecursionError:
        reader.refuse("it is nested too deeply", None)
    except yaml.MarkedYAMLError as error:
        problem = " ".join(filter(None, [error.problem, error.context]))
        reader.refuse(f"not valid YAML: {problem}.{_hint(text, error)}", error.problem_mark.line + 1)
    except yaml.reader.ReaderError as error:
        line = text.encode(errors="replace").count(b"\n", 0, error.position) + 1
        reader.refuse(f"not valid YAML: {error.reason}", line)
    except UnicodeEncodeError:
        reader.refuse("it has half of a surrogate pair, which is no character", None)


def _hint(text: str, error: Any) -> str:
    mark = error.problem_mark
    *before, line = text.split("\n")[max(mark.line - 1, 0) : mark.line + 1] or [""]
    if "\t" in line[: mark.column + 1]:
        return " Indent with spaces, not tabs."
    if "\N{NO-BREAK SPACE}" in "".join([*before, line]):
        return " This line or the one before has a no-break space. Type a plain one."
    if line.startswith("```"):
        return " Remove the Markdown fence."
    if "{{" in line:
        return " Put quotes around text that has a template."
    if "mapping values" in error.problem:
        return " Check the indentation, and put quotes around text that has ': ' in it."
    return ""


def _json_as_yaml(text: str) -> str:
    """JSON is YAML but for tabs, keys and some characters. So one reader gives the lines of both."""
    json.loads(text, parse_int=str)

    def respell(match: re.Match[str]) -> str:
        string, colon = match.groups()
        if not (string.isascii() and string.isprintable()) or "\\u" in string:
            (value := json.loads(string)).encode()  # YAML has no way to write half of a surrogate pair
            string = '"{}"'.format("".join(c if c.isalnum() else f"\\U{ord(c):08x}" for c in value))
        # Without the mark, a key must be short and on the line of its colon.
        return f"? {string}{colon}" if colon else string

    return _JSON_STRING.sub(respell, text).replace("\t", " ")


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    return int(text) if _INTEGER.fullmatch(text) else float(text) if _FLOAT.fullmatch(text) else text


class _Reader:
    def __init__(self, file: str) -> None:
        self.is_json = False
        self._file = file
        self._lines: dict[Where, int] = {}
        self._problems: list[Problem] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        """Each with its size and its depth."""
        self._size = self._deepest = 0

    def refuse(self, message: str, line: int | None) -> NoReturn:
        raise GraphError([Problem(message, self._file, line)]) from None

    def read(self, events: Iterator[Any]) -> Document:
        self._events, data = events, None
        for event in events:
            if type(event).__name__ == "DocumentStartEvent":
                first = next(events)
                self._lines.setdefault((), line := first.start_mark.line + 1)
                if (value := self._value(first, ())) is not None:
                    if data is not None:
                        self.refuse("a second document begins here, and a file holds one graph", line)
                    data = value
        return Document(data, self._lines, self._problems)

    def _value(self, event: Any, where: Where) -> Any:
        kind, size, deepest = type(event).__name__, self._size, self._deepest
        self._size += kind != "AliasEvent"
        self._deepest = len(where)
        value: Any
        if kind == "AliasEvent":
            if event.anchor not in self._anchors:
                self.refuse(f"*{event.anchor} names no anchor that has ended", event.start_mark.line + 1)
            value, grown, depth = self._anchors[event.anchor]
            self._size += grown
            self._deepest += depth
        if self._deepest > MAX_DEPTH or self._size > MAX_VALUES:
            problem = f"has over {MAX_VALUES:,} values" if self._size > MAX_VALUES else "is nested too deeply"
            self.refuse(f"it {problem}", event.start_mark.line + 1)
        if kind != "AliasEvent":
            if event.tag and event.tag not in _TEXT_TAGS:
                self.refuse(
                    f"the tag {event.tag} means nothing here. Put quotes around text.",
                    event.start_mark.line + 1,
                )
            if kind == "ScalarEvent":
                value = self._scalar(event)
            else:
                value = self._mapping(where) if kind == "MappingStartEvent" else self._sequence(where)
            if event.anchor:
                self._anchors[event.anchor] = value, self._size - size, self._deepest - len(where)
        self._deepest = max(self._deepest, deepest)
        return value

    def _scalar(self, event: Any) -> Any:
        self._size += len(event.value) // 100  # aliases could make much of one long text
        if event.style or event.tag:
            return event.value
        value = _scalar(event.value)
        value = float(value) if self.is_json and isinstance(value, str) else value
        if isinstance(value, float) and not math.isfinite(value):
            problem = f"{event.value[:20]} is not a number, or too large a one. Put quotes around text."
            self.refuse(problem, event.start_mark.line + 1)
        return value

    def _sequence(self, where: Where) -> list[Any]:
        items: list[Any] = []
        while type(event := next(self._events)).__name__ != "SequenceEndEvent":
            self._lines[inner := (*where, len(items))] = event.start_mark.line + 1
            items.append(self._value(event, inner))
        return items

    def _mapping(self, where: Where) -> dict[str, Any]:
        members: dict[str, Any] = {}
        merged: list[dict[str, Any]] = []
        while (kind := type(key := next(self._events)).__name__) != "MappingEndEvent":
            line = key.start_mark.line + 1
            if kind != "ScalarEvent":
                self.refuse('a key must be text. Put quotes around a template: "{{input.x}}"', line)
            inner = (*where, key.value)
            if key.value in members:
                message = f"the key {key.value!r} is given twice, first on line {self._lines[inner]}"
                self._problems.append(problem_at(inner, message, self._file, {inner: line}))
                self._value(next(self._events), (*where, ""))
                continue
            self._lines[inner] = line
            value = self._value(next(self._events), inner)
            if key.value != "<<" or key.style:
                members[key.value] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    self.refuse("<< merges mappings, as in `<<: *defaults`", line)
                merged.append(source)
        if not merged:
            return members
        return {name: item for source in (*reversed(merged), members) for name, item in source.items()}
