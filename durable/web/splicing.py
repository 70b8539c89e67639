"""Makes a graph's text say other data, by rewriting only the entries that differ.

A library that loads and dumps again would respell the whole file, and read some values otherwise than we do.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from textwrap import indent
from typing import Any, NamedTuple

import yaml

from durable.graphs.document import parse
from durable.graphs.problems import GraphError
from durable.replay.errors import UsageError

_BOM = "\N{BYTE ORDER MARK}"
_COMMENT = re.compile("#.*")
_ROUNDS = 4
"""An edit under an anchor shows in its aliases, which the next round spells out."""


class _Span(NamedTuple):
    start: int
    end: int
    entries: dict[str, tuple[_Span, _Span]] | None = None
    """Of a mapping: each key, and its value."""
    items: list[_Span] | None = None
    is_flow: bool = False
    quote: str | None = None


_Edit = tuple[int, int, str]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def text(self, value: str) -> yaml.Node:
        # A block cannot be trusted with blanks at its edges, which would run into the lines around it.
        lines = value.removesuffix("\n").split("\n")
        is_block = bool(lines[0] and lines[-1]) and all(n.isprintable() and not n.isspace() for n in lines)
        style = None if value.isprintable() else "|" if is_block else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", value, style)

    def items(self, value: list[Any]) -> yaml.Node:
        is_short = all(isinstance(item, str | int | float) and len(str(item)) < 30 for item in value)
        return self.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=is_short)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(list, _Dumper.items)
# PyYAML takes 1e3 for text, and would not quote it.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.\d]+([eE][-+]?\d+)?$"), None)


def respell(text: str, data: dict[str, Any], file: str) -> str:
    """It keeps comments, order, quotes, line ends and a BOM. Raises UsageError rather than say anything else."""
    if is_same(parse(text, file).data if text.strip() else None, data):
        return text
    plain = text.removeprefix(_BOM).replace("\r\n", "\n")
    if file.lower().endswith(".json"):
        plain = json.dumps(data, indent=2, ensure_ascii=False) + "\n"
    else:
        plain = _spliced(plain if plain.endswith("\n") or not plain else plain + "\n", data, file)
    return _BOM * text.startswith(_BOM) + (plain.replace("\n", "\r\n") if "\r\n" in text else plain)


def is_same(one: Any, other: Any) -> bool:
    """As `==`, but true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _spliced(text: str, data: dict[str, Any], file: str) -> str:
    try:
        for _ in range(_ROUNDS):
            if is_same(old := parse(text, file).data, data):
                return text
            for start, end, new in sorted(_Splicer(text).edits(old, data), key=lambda edit: edit[:2])[::-1]:
                text = text[:start] + new + text[end:]
    except (GraphError, yaml.YAMLError):
        pass
    raise UsageError(
        "this edit cannot be made without undoing the file's anchors or layout. Make it under Source."
    )


class _Splicer:
    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Iterator[Any] = yaml.parse(text, yaml.SafeLoader)

    def edits(self, old: Any, new: dict[str, Any]) -> Iterator[_Edit]:
        first = next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None)
        root = first and self._span(first)
        if root and root.entries and not root.is_flow:
            yield from self._mapping(root, old, new)
        elif root and root.entries and (swaps := self._swaps(root, old, new)):
            yield from swaps
        else:
            yield 0, len(self._text), "".join(f"{line}\n" for _, line in _comments(self._text)) + _dump(new)

    def _span(self, event: Any) -> _Span:
        start, end = _start_of(event), _end_of(event)
        if not isinstance(event, yaml.CollectionStartEvent):
            quote = style if (style := getattr(event, "style", None)) in ("'", '"') else None
            return _Span(start, start + len(self._text[start:end].rstrip()), quote=quote)
        keys, spans = [], []
        while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
            keys.append(getattr(inner, "value", ""))
            spans.append(self._span(inner))
        end = _end_of(inner) if event.flow_style else spans[-1].end
        if isinstance(event, yaml.SequenceStartEvent):
            return _Span(start, end, items=spans, is_flow=bool(event.flow_style))
        entries = {keys[at]: (spans[at], spans[at + 1]) for at in range(0, len(spans), 2)}
        return _Span(start, end, entries, is_flow=bool(event.flow_style))

    def _swaps(self, span: _Span, old: Any, new: Any, in_flow: bool = False) -> list[_Edit] | None:
        """Edits of single keys and values where they stand. None if the shape has changed too."""
        if is_same(old, new):
            return []
        if span.entries is not None and isinstance(new, dict) and span.entries.keys() == old.keys():
            names = {key: key for key in old} | _renamed(old, new)
            if {*names.values()} != new.keys():
                return None
            parts = [
                part
                for key, (written, value) in span.entries.items()
                for part in ((written, key, names[key]), (value, old[key], new[names[key]]))
            ]
        elif span.items is not None and isinstance(new, list) and len(old) == len(new):
            parts = list(zip(span.items, old, new, strict=True))
        else:
            written = self._text[span.start : span.end]
            if isinstance(old, dict | list) or isinstance(new, dict | list) or written[:1] in "|>&!":
                return None
            spelt = _spelt(new, span.quote, in_flow)
            return None if "\n" in spelt + written else [(span.start, span.end, spelt)]
        found = [self._swaps(inner, was, now, in_flow or span.is_flow) for inner, was, now in parts]
        return None if None in found else [edit for edits in found for edit in edits or ()]

    def _mapping(self, span: _Span, old: dict[str, Any], new: dict[str, Any]) -> Iterator[_Edit]:
        assert span.entries
        text, margin = self._text, ""
        renamed = {was: now for was, now in _renamed(old, new).items() if was in span.entries}
        for key, (written, value) in span.entries.items():
            start, end = text.rfind("\n", 0, written.start) + 1, text.index("\n", value.end) + 1
            margin, name = " " * (written.start - start), renamed.get(key, key)
            if key not in old or (key in new and is_same(old[key], new[key])):
                continue  # `<<` is the only key that the data lacks
            if name not in new:
                yield start, end, ""
                continue
            swaps: Iterable[_Edit] | None
            if value.entries and not value.is_flow and isinstance(new[name], dict) and new[name]:
                swaps = self._mapping(value, old[key], new[name])
            else:
                swaps = self._swaps(value, old[key], new[name])
            if swaps is None or (renaming := self._swaps(written, key, name)) is None:
                yield start, end, indent(_commented(_dump({name: new[name]}), text[start:end]), margin)
            else:
                yield from (*renaming, *swaps)
        unwritten = (key for key in new if key not in span.entries and key not in renamed.values())
        if added := {key: new[key] for key in unwritten if not (key in old and is_same(old[key], new[key]))}:
            end = text.index("\n", span.end) + 1
            yield end, end, indent(_dump(added), margin)


def _renamed(old: dict[str, Any], new: dict[str, Any]) -> dict[str, str]:
    """A new key is an old one renamed if it stands in its place, or has its value: JavaScript sorts numeric keys."""
    gone, come = [key for key in old if key not in new], [key for key in new if key not in old]
    if len(gone) == len(come) == 1 and is_same(old[gone[0]], new[come[0]]):
        return {gone[0]: come[0]}
    return {was: now for was, now in zip(old, new, strict=False) if was not in new and now not in old}


def _start_of(part: Any) -> int:
    return int(part.start_mark.index)


def _end_of(part: Any) -> int:
    return int(part.end_mark.index)


def _dump(data: dict[str, Any], **options: Any) -> str:
    return str(yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20, **options))


def _spelt(value: object, quote: str | None, in_flow: bool) -> str:
    entry = _dump(
        {"k": value}, default_style=quote if isinstance(value, str) else None, default_flow_style=in_flow
    )
    return entry.partition(": ")[2].removesuffix("}\n" if in_flow else "\n")


def _comments(text: str) -> list[tuple[int, str]]:
    """Each with where it starts. They lie between the tokens, or on the first line of a block of text."""
    found, at = [], 0
    for token in yaml.scan(text, yaml.SafeLoader):
        is_block = getattr(token, "style", None) in ("|", ">")
        end = text.index("\n", _start_of(token)) if is_block else _start_of(token)
        found += [(match.start(), match[0]) for match in _COMMENT.finditer(text, at, end)]
        at = max(at, _end_of(token))
    return found


def _commented(new: str, old: str) -> str:
    """A comment beside the key stays there. The others have lost their lines, and go above."""
    comments, first_line = _comments(old), old.index("\n")
    beside = "".join(f"  {comment}" for at, comment in comments if at < first_line)
    above = "".join(f"{comment}\n" for at, comment in comments if at > first_line)
    return above + new.replace("\n", f"{beside}\n", 1)
