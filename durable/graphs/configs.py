"""Checks a node's config against its type, and finds the templates and expressions in it."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from durable.api.conversion import Mismatch, from_data
from durable.api.typed import guess
from durable.graphs import templates
from durable.graphs.problems import Where
from durable.nodes import expressions
from durable.nodes.fields import GUARDED_FORMATS
from durable.nodes.paths import Path
from durable.nodes.running import NodeType
from durable.nodes.shapes import ANY, Shape, flaw_in, schema_of

_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]|\['([^']*)'\]")


class Read(NamedTuple):
    path: Path
    where: Where
    is_expression: bool = False
    is_after_branch: bool = False


def where_in(mismatch: Mismatch) -> Where:
    return tuple(int(index) if index else name or key for name, index, key in _STEP.findall(mismatch.path))


@lru_cache(maxsize=1024)
def _config_shape(kind: NodeType) -> Shape:
    return Shape(
        {"type": "object", "properties": {}} if kind.Config is type(None) else schema_of(kind.Config)
    )


@lru_cache(maxsize=4096)
def _validator(shape: Shape) -> Any:
    import jsonschema
    import referencing

    root = jsonschema.validators.validator_for(shape.root)(shape.root, registry=referencing.Registry())
    return root.evolve(schema=shape.schema)


class Scan:
    """Of one config, output or condition."""

    def __init__(self, report: Callable[[Where, str], None]) -> None:
        self.reads: list[Read] = []
        self.references: list[tuple[str, str, Where]] = []
        """Each with its format."""
        self.is_sound = True
        self.fitted: Any = None
        """A config that has no template, as its type's Config."""
        self._templates = 0
        self._report = report

    def refuse(self, where: Where, message: str) -> None:
        self.is_sound = False
        self._report(where, message)

    def config(self, kind: NodeType, config: dict[str, Any], where: Where) -> Any:
        shape = _config_shape(kind)  # type: ignore[arg-type]
        tree = self.value(config, where, shape)
        if not self.is_sound or kind.Config is type(None):
            return None
        if self._templates or isinstance(kind.Config, dict):
            self._validate(tree, where, shape)
        else:
            try:
                self.fitted = from_data(tree, kind.Config)
            except Mismatch as error:
                self.refuse((*where, *where_in(error)), error.problem)
        return tree

    def _validate(self, tree: Any, where: Where, shape: Shape) -> None:
        """The parts that hold no template. The rest is checked when the node runs."""
        if isinstance(tree, templates.Template) or shape.options == [{}]:
            return
        if not isinstance(tree, dict | list):
            if problem := _misfit(shape, tree):
                self.refuse(where, problem)
        elif shape.types.isdisjoint(["any", "object" if isinstance(tree, dict) else "array"]):
            got = "a mapping" if isinstance(tree, dict) else "a list"
            self.refuse(where, f"expected {' or '.join(sorted(shape.types))}, got {got}")
        else:
            for name, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
                self._validate(item, (*where, name), shape.field(name if isinstance(name, str) else None))

    def expression(
        self, source: object, where: Where, is_after_branch: bool = False
    ) -> expressions.Parsed | None:
        try:
            parsed = expressions.parse(str(source))
        except expressions.ExpressionError as error:
            self.refuse(where, str(error))
            return None
        self.reads += (Read(path, where, True, is_after_branch) for path in parsed.paths)
        return parsed

    def value(self, value: Any, where: Where, shape: Shape = ANY) -> Any:
        if isinstance(value, dict) and shape.format == "json-schema":
            if flaw := flaw_in(value):
                self.refuse(where, flaw)
            return value
        if isinstance(value, dict):
            if shape.is_closed and "object" in shape.types:
                for name in value:
                    if name not in shape.fields:
                        self.refuse((*where, name), f"there is no such field. {guess(name, shape.fields)}")
            for name in shape.required:
                if name not in value:
                    self.refuse(where, f"it needs the field {name!r}")
            return {name: self.value(item, (*where, name), shape.field(name)) for name, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, (*where, index), shape.field(None)) for index, item in enumerate(value)]
        if shape.format == "expression" and value is not None:
            self.expression(value, where, any("x-after-branch" in option for option in shape.options))
            return str(value)
        return self._text(value, where, shape) if isinstance(value, str) else value

    def _text(self, text: str, where: Where, shape: Shape) -> Any:
        is_url = shape.format == "url-template"
        if shape.format in ("reference", "graph-file") and "{{" not in text:
            self.references.append((text, shape.format, where))
        if "{{" not in text and not is_url:
            return text
        if (
            shape.is_guarded
            and not is_url
            and (shape.format in GUARDED_FORMATS or "string" not in shape.types)
        ):
            self.refuse(where, "this must be written out in the graph, and cannot come from a template")
            return text
        # Text can never stand in for a Secret or the like.
        is_text = shape.is_guarded or shape.types == {"string"}
        try:
            template = templates.parse(text, "url" if is_url else "text" if is_text else "value")
        except templates.TemplateError as error:
            self.refuse(where, str(error))
            return text
        if isinstance(template, templates.Template):
            self._templates += 1
            self.reads += (Read(path, where) for path in template.paths)
        return template


@lru_cache(maxsize=4096, typed=True)
def _misfit(shape: Shape, scalar: Any) -> str:
    from jsonschema.exceptions import best_match

    error = best_match(_validator(shape).iter_errors(scalar))
    return str(error.message) if error else ""
