"""Walking a JSON Schema: which paths a value may have, and what a place in a config takes."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

from durable.api.json_schemas import json_schema, why_no_schema
from durable.api.typed import guess
from durable.nodes.fields import GUARDED_FORMATS
from durable.nodes.paths import INDEX, MissingPath
from sandbox import unguarded

Schema = dict[str, Any]

_TREE_DEPTH = 6
_GUESSED_AMONG = 200
_INNER_SCHEMA = re.compile(r"#(/(\$defs|definitions|properties)/[^/]+|/items)*")
"""Only what such a reference leads to has been checked to be a schema."""


def schema_of(hint: Any) -> Schema:
    return hint if isinstance(hint, dict) else _schema_of(hint)


@lru_cache(maxsize=1024)
def _schema_of(hint: Any) -> Schema:
    with unguarded():
        return json_schema(hint)


def flaw_in(schema: object) -> str:
    """Why something that a person wrote is no JSON Schema. Empty if it is one."""
    return _flaw_in(json.dumps(schema))


@lru_cache(maxsize=1024)
def _flaw_in(text: str) -> str:
    import jsonschema

    if flaw := why_no_schema(schema := json.loads(text), jsonschema.Draft202012Validator):
        return flaw
    if schema and not schema.keys() & {
        "type",
        "properties",
        "enum",
        "const",
        "$ref",
        "anyOf",
        "oneOf",
        "allOf",
    }:
        return "it must be a JSON Schema, as in {properties: {n: {type: integer}}}"
    return ""


class Shape:
    """A place in a schema. What it cannot make out, it takes to allow anything."""

    def __init__(self, schema: Any, root: Schema | None = None) -> None:
        self.root: Schema = schema if root is None else root
        self.schema: Schema = schema if isinstance(schema, dict) else {}
        self._steps: dict[str | None, Shape] = {}

    @cached_property
    def options(self) -> list[Schema]:
        """Its alternatives, with references followed."""
        return list(self._flatten(self.schema)) or [{}]

    def _flatten(self, start: Any) -> Iterator[Schema]:
        """Each reference is followed once: a few that lead to one another could make millions of ways."""
        pending, seen = [start], set()
        while pending:
            schema = pending.pop()
            if not isinstance(schema, dict) or "allOf" in schema or "patternProperties" in schema:
                yield {}
            elif isinstance(reference := schema.get("$ref"), str):
                if reference not in seen:
                    seen.add(reference)
                    pending.append(self._target(reference))
            elif members := schema.get("anyOf") or schema.get("oneOf"):
                pending += reversed(members)
            elif isinstance(kinds := schema.get("type"), list):
                yield from ({**schema, "type": kind} for kind in kinds)
            elif schema.get("enum") and all(isinstance(each, str) for each in schema["enum"]):
                yield {"type": "string", **schema}
            else:
                yield {"type": "object", **schema} if "properties" in schema else schema

    def _target(self, reference: str) -> Any:
        target: Any = self.root if _INNER_SCHEMA.fullmatch(reference) else {}
        for name in reference.split("/")[1:]:
            target = target.get(name) if isinstance(target, dict) else None
        return target

    @cached_property
    def types(self) -> frozenset[str]:
        """With "any" for an alternative that names none."""
        return frozenset(option.get("type", "any") for option in self.options)

    @cached_property
    def format(self) -> str:
        return next((str(option["format"]) for option in self.options if "format" in option), "")

    @cached_property
    def is_guarded(self) -> bool:
        """Whether it holds, at any depth, something that data must not write."""
        seen: set[int] = set()
        pending = list(self.options)
        for option in pending:
            if option.get("format") in GUARDED_FORMATS:
                return True
            inner = [*option.get("properties", {}).values(), *option.get("prefixItems", ())]
            for schema in (*inner, option.get("items"), option.get("additionalProperties")):
                if isinstance(schema, dict) and id(schema) not in seen:
                    seen.add(id(schema))
                    pending += self._flatten(schema)
        return False

    @cached_property
    def fields(self) -> dict[str, Any]:
        return {name: each for option in self.options for name, each in option.get("properties", {}).items()}

    @cached_property
    def is_closed(self) -> bool:
        """Whether it has no fields but those that it lists."""
        return "any" not in self.types and all(
            "properties" in option and option.get("additionalProperties", False) is False
            for option in self.options
            if option["type"] == "object"
        )

    @cached_property
    def required(self) -> list[str]:
        objects = [option for option in self.options if option.get("type", "object") == "object"]
        return list(objects[0].get("required", ())) if len(objects) == 1 else []

    def field(self, name: str | None) -> Shape:
        """With None, an element of a list."""
        name = name if name is None or name in self.fields else ""
        if name not in self._steps:
            self._steps[name] = Shape({"anyOf": self._members(name)}, self.root)
        return self._steps[name]

    def _members(self, name: str | None) -> list[Any]:
        found: list[Any] = []
        for option in self.options:
            kind = option.get("type")
            if kind == "array" and name is None:
                found += option.get("prefixItems") or [option.get("items", {})]
            elif kind == "object" and name in option.get("properties", ()):
                found.append(option["properties"][name])
            elif kind is None:
                found.append({})
            elif kind == "object" and name is not None:
                found.append(option.get("additionalProperties", "properties" not in option))
        return [member for member in found if member is not False] or [{}]

    def step(self, name: str, depth: int = 0) -> Shape:
        """As `paths.step`. Raises MissingPath if no value of this shape has it."""
        if "any" in self.types or depth > _TREE_DEPTH:
            return ANY
        if "array" in self.types:
            if "object" in self.types:
                return ANY
            if INDEX.fullmatch(name):
                return self.field(None)
            picked = self.field(None).step(name, depth + 1)
            if "any" in picked.types or ("array" in picked.types and len(picked.types) > 1):
                return ANY
            return (
                picked
                if "array" in picked.types
                else Shape({"type": "array", "items": picked.schema}, self.root)
            )
        if "object" not in self.types:
            raise MissingPath(f"a value of type {' or '.join(sorted(self.types))} has no {name!r}")
        if self.is_closed and name not in self.fields:
            raise MissingPath(f"there is no {name!r}. {guess(name, islice(self.fields, _GUESSED_AMONG))}")
        return self.field(name)

    def variables(self, depth: int = 0) -> list[dict[str, Any]]:
        """The tree of names that a template can pick from it."""
        if depth > _TREE_DEPTH:
            return []
        if "array" in self.types:
            return self.field(None).variables(depth + 1)
        return [
            {"name": name, "types": sorted(inner.types), "children": inner.variables(depth + 1)}
            for name, inner in ((name, self.field(name)) for name in self.fields)
        ]


ANY = Shape({})
