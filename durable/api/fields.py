"""What an annotation stands for, and the fields of the classes that are made from an object."""

from __future__ import annotations

import dataclasses
import inspect
import typing
from functools import lru_cache
from types import NoneType
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

import msgspec

from durable.api.annotations import class_hints, signature_of

_WRAPPERS = "Required", "NotRequired", "ReadOnly", "Final"


class Field(NamedTuple):
    keyword: str | None
    """What the constructor calls it; None for a tag, which is only checked."""
    hint: Any
    is_required: bool


def resolve(hint: Any) -> Any:
    """Without the aliases and qualifiers around it."""
    origin = get_origin(hint)
    if hint is None:
        return NoneType
    if isinstance(hint, TypeVar):
        return resolve(hint.__bound__ or Any)
    if isinstance(hint, typing.NewType):
        return resolve(hint.__supertype__)
    if isinstance(hint, dataclasses.InitVar):
        return resolve(hint.type)
    if isinstance(hint, str | typing.ForwardRef):  # it names what is not loaded
        return Any
    if type(origin or hint).__name__ == "TypeAliasType":
        alias = origin or hint
        return resolve(
            _filled(alias.__value__, dict(zip(alias.__type_params__, get_args(hint), strict=False)))
        )
    return resolve(get_args(hint)[0]) if getattr(origin, "_name", None) in _WRAPPERS else hint


def _filled(hint: Any, variables: dict[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return variables.get(hint, hint)
    if variables and get_origin(hint) and (unknown := getattr(hint, "__parameters__", ())):
        return hint[tuple(variables.get(variable, variable) for variable in unknown)]
    return hint


def is_typed_dict(cls: type) -> bool:
    return issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def fields_of(hint: Any) -> dict[str, Field] | None:
    """By the name that data gives them. None if it is no class with fields."""
    return _fields_of_class(hint) if isinstance(hint, type) else _fields_of(hint)


@lru_cache(maxsize=256)
def _fields_of_class(cls: type) -> dict[str, Field] | None:
    return _fields_of(cls)


def _fields_of(hint: Any) -> dict[str, Field] | None:
    cls = get_origin(hint) or hint
    is_made_by_init = dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__")
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    if not (is_made_by_init or is_named_tuple or is_typed_dict(cls) or issubclass(cls, msgspec.Struct)):
        return None
    variables = dict(zip(getattr(cls, "__parameters__", ()), get_args(hint), strict=False))
    hints = {name: _filled(each, variables) for name, each in _hints(cls).items()}
    if is_typed_dict(cls):
        return {name: Field(name, each, _is_required(cls, name, each)) for name, each in hints.items()}
    if issubclass(cls, msgspec.Struct):
        return _struct_fields(cls, hints)
    attributes = {each.alias: each.name for each in getattr(cls, "__attrs_attrs__", ())}
    return {
        name: Field(name, hints.get(attributes.get(name, name), Any), parameter.default is parameter.empty)
        for name, parameter in signature_of(cls).parameters.items()
    }


@lru_cache(maxsize=256)
def _hints(cls: type) -> dict[str, Any]:
    """A name that is not loaded, as under TYPE_CHECKING, takes any value."""
    names: dict[str, Any] = {cls.__name__: cls}
    while True:
        try:
            return class_hints(cls, names)
        except NameError as error:
            if not error.name or error.name in names:
                raise
            names[error.name] = getattr(cls, error.name, Any)


def _is_required(cls: Any, name: str, hint: Any) -> bool:
    # With postponed annotations, the class itself has not seen these qualifiers.
    qualifier = getattr(get_origin(hint), "_name", None)
    return qualifier == "Required" or (qualifier != "NotRequired" and name in cls.__required_keys__)


def _struct_fields(cls: type[msgspec.Struct], hints: dict[str, Any]) -> dict[str, Field]:
    parameters = signature_of(cls).parameters
    fields = {
        spelling: Field(name, hints[name], parameters[name].default is inspect.Parameter.empty)
        for name, spelling in zip(cls.__struct_fields__, cls.__struct_encode_fields__, strict=True)
    }
    if tag := cls.__struct_config__.tag_field:
        fields[tag] = Field(None, Literal[cls.__struct_config__.tag], False)
    return fields
