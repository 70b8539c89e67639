"""`{{input.x}}`. A template is parsed from the file alone, so what a value holds is never read as one."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import quote

from durable.nodes.paths import Path, look_up
from journal.codec import MAX_VALUE_BYTES

Style = Literal["value", "text", "url"]

_OPENING = re.compile(r"\\\{\{|\{\{(?!\{)(?:([^{}]*)\}\})?")
_PATH = re.compile(r"[\w-]+(\.[\w-]+)*")
_ORIGIN = re.compile(r"https?://[^/?#\\\s]+([/?#]|\Z)", re.IGNORECASE)


class TemplateError(ValueError):
    """A template is not allowed, or a value does not fit into it."""


@dataclass(frozen=True, slots=True)
class Template:
    parts: tuple[str | Path, ...]
    style: Style

    @property
    def paths(self) -> list[Path]:
        return [part for part in self.parts if isinstance(part, tuple)]

    def render(self, variables: Mapping[str, Any]) -> Any:
        if self.style == "value":
            return look_up(variables, self.paths[0])
        spell = _in_url if self.style == "url" else _as_text
        pieces, length = [], 0
        for part in self.parts:
            pieces.append(part if isinstance(part, str) else spell(look_up(variables, part)))
            if (length := length + len(pieces[-1])) > MAX_VALUE_BYTES:
                raise TemplateError(f"a template would give over {MAX_VALUE_BYTES // 2**20} MiB of text")
        text = "".join(pieces)
        if self.style == "url" and {".", ".."} & set(re.split("[?#]", text)[0].split("/")):
            raise TemplateError(f"a value would make the URL's path climb: {text}")
        return text


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _in_url(value: Any) -> str:
    try:
        return quote(_as_text(value), safe="")
    except UnicodeEncodeError:
        raise TemplateError("a value for a URL has half of a surrogate pair, which is no character") from None


def parse(text: str, style: Style = "value") -> Template | str:
    """Text with no placeholder stays text. Raises TemplateError."""
    parts: list[str | Path] = []
    end = 0
    for match in _OPENING.finditer(text):
        if match[0].startswith("\\"):
            continue
        if not _PATH.fullmatch(path := (match[1] or "").strip()):
            raise TemplateError(
                f"{text[match.start() :][:40]!r} does not begin with a path such as {{{{input.lines.0.sku}}}}. "
                "Use a calculate node for an expression, and \\{{ for the braces themselves."
            )
        parts += _unescaped(text[end : match.start()]), tuple(path.split("."))
        end = match.end()
    parts.append(_unescaped(text[end:]))
    if style == "url":
        _check_origin(str(parts[0]), has_more=len(parts) > 1)
    if len(parts) == 1:
        return str(parts[0])
    parts = list(filter(None, parts))
    return Template(tuple(parts), "text" if style == "value" and len(parts) > 1 else style)


def _unescaped(text: str) -> str:
    return text.replace("\\{{", "{{")


def _check_origin(start: str, has_more: bool) -> None:
    if not (origin := _ORIGIN.match(start)) or (has_more and not origin[1]):
        raise TemplateError(
            "a URL must begin with http:// or https:// and its host, and a template come after its /"
        )


def render(tree: Any, variables: Mapping[str, Any]) -> Any:
    if isinstance(tree, Template):
        return tree.render(variables)
    if isinstance(tree, dict):
        return {name: render(value, variables) for name, value in tree.items()}
    if isinstance(tree, list):
        return [render(value, variables) for value in tree]
    return tree
