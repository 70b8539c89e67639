"""JSON Schema: made from a type, and held against a value."""

from __future__ import annotations

import dataclasses
import typing
from pathlib import PurePath
from typing import Any

import msgspec

_SHOWN = 10


def json_schema(hint: Any) -> dict[str, Any]:
    if needs_pydantic(hint):
        from pydantic import TypeAdapter

        return TypeAdapter(hint).json_schema()
    return msgspec.json.schema(hint, schema_hook=_describe_path)


def _describe_path(cls: Any) -> dict[str, Any]:
    if isinstance(cls, type) and issubclass(cls, PurePath):
        return {"type": "string"}
    raise TypeError(f"{cls!r} has no JSON form. Use a dataclass, a Struct, a TypedDict or a pydantic model.")


def needs_pydantic(hint: Any, seen: set[type] | None = None) -> bool:
    if hasattr(hint, "__pydantic_validator__"):
        return True
    if str(getattr(hint, "__module__", "")).startswith(("pydantic", "annotated_types")):
        return True
    parts, seen = list(typing.get_args(hint)), set() if seen is None else seen
    if isinstance(hint, type) and hint not in seen:
        seen.add(hint)
        if dataclasses.is_dataclass(hint) or issubclass(hint, dict):
            parts += typing.get_type_hints(hint, include_extras=True).values()
    return any(needs_pydantic(part, seen) for part in parts)


def why_no_schema(schema: dict[str, Any], draft: Any = None) -> str:
    """Empty if it is a JSON Schema: of this validator's draft, else of the one that it names."""
    import jsonschema

    try:
        if draft is None and isinstance(schema.get("$schema"), str):
            draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        (draft or jsonschema.Draft202012Validator).check_schema(schema)
    except jsonschema.SchemaError as error:
        return f"it is not a JSON Schema: {error.message[:200]}, at {error.json_path}"
    except RecursionError:
        return "it is nested too deeply"
    return ""


def mismatches(schema: dict[str, Any], value: object) -> str:
    """Empty if the value fits."""
    import jsonschema
    import referencing

    # With a registry of its own it fetches nothing.
    validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
    try:
        errors = list(validator.iter_errors(value))  # type: ignore[arg-type]
    except Exception as error:
        return f"the schema cannot be used: {error}"
    return "; ".join(f"{error.message[:300]} - at `{error.json_path}`" for error in errors[:_SHOWN])
