"""The kinds of class whose instances can be stored, and how each is taken apart and rebuilt."""

import dataclasses
from collections.abc import Callable, Sequence
from enum import Enum, Flag
from functools import lru_cache, partial
from typing import Any, NamedTuple

from msgspec import Struct

from journal.codec.errors import ShapeError
from journal.codec.exceptions import assemble, take_apart
from journal.codec.plain import SCALARS
from journal.codec.standard import loaded
from journal.codec.state import filler, native_base, read_state, write_state
from journal.codec.wire import ClassName

State = dict[str, Any]

_MODEL_SLOTS = "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__"


class Kind(NamedTuple):
    read: Callable[[Any], State]
    build: Callable[[Any, State], Any]


@lru_cache(1024)
def name_of(cls: Any) -> ClassName | None:
    """None if instances of the class cannot be stored."""
    shape = _shape(cls)
    return shape and ClassName(cls.__qualname__, shape[0], tuple(shape[1]), str(cls.__module__))


def _shape(cls: Any) -> tuple[str, Any] | None:
    if issubclass(cls, BaseException):
        return "exception", ["args"]
    if issubclass(cls, Flag):
        return "flag", ["names", "bits"]
    if issubclass(cls, Enum):
        return "enum", ["name", "value"]
    native = native_base(cls)
    if native is tuple and hasattr(cls, "_fields"):
        return "namedtuple", cls._fields
    if issubclass(cls, Struct):
        return "struct", cls.__struct_fields__
    if native is not object:  # a dataclass that is also a list, say: its items are not attributes
        return None
    if loaded("pydantic.main", "BaseModel") in cls.__mro__[1:]:
        return "pydantic", cls.model_fields
    if any(loaded("pydantic.networks", base) in cls.__mro__ for base in ("_BaseUrl", "_BaseMultiHostUrl")):
        return "url", ["_url"]
    if dataclasses.is_dataclass(cls):
        return "dataclass", [field.name for field in dataclasses.fields(cls)]
    if hasattr(cls, "__attrs_attrs__"):
        return "attrs", [field.name for field in cls.__attrs_attrs__]
    return None


def _build_object(cls: type, state: State) -> Any:
    value: object = object.__new__(cls)
    write_state(value, state)
    return value


def _build_struct(cls: Any, state: State) -> Any:
    fields = {name: state.pop(name) for name in cls.__struct_fields__}
    if hasattr(cls, "__post_init__"):
        # Only its constructor can make a Struct, so a subclass without the hook stands in for a moment.
        value = _without_post_init(cls)(**fields)
        vars(object)["__class__"].__set__(value, cls)
    else:
        value = cls(**fields)
    if state:
        write_state(value, state)
    return value


@lru_cache(1024)
def _without_post_init(cls: Any) -> Any:
    return type(cls)(f"Restored{cls.__name__}", (cls,), {"__post_init__": lambda self: None})


def _read_dataclass(value: Any) -> State:
    cls: type = type(value)
    state = read_state(value)
    for field in _outside_init(cls):
        # `__init__` leaves the default of such a field on the class.
        if field.name not in state and getattr(cls, field.name, ...) is field.default:
            state[field.name] = field.default
    return state


@lru_cache(1024)
def _outside_init(cls: Any) -> list[dataclasses.Field[Any]]:
    return [field for field in cls.__dataclass_fields__.values() if not field.init]


@lru_cache(1024)
def _model_fields(cls: Any) -> frozenset[str]:
    return frozenset(cls.model_fields)


def _read_model(value: Any) -> State:
    cls: type = type(value)
    state = read_state(value)
    # Only what is unusual is stored, and in a form that does not depend on pydantic's version.
    given = state.pop("__pydantic_fields_set__")
    if given != _model_fields(cls).union(state.get("__pydantic_extra__") or ()):
        state["__pydantic_fields_set__"] = given
    for name in ("__pydantic_extra__", "__pydantic_private__"):
        if not state.get(name):
            state.pop(name, None)
    return state


def _model_filler(cls: Any, fields: tuple[str, ...]) -> Callable[[Sequence[Any]], Any] | None:
    if cls.__private_attributes__ or cls.__pydantic_root_model__ or cls.model_config.get("extra") == "allow":
        return None
    set_given, set_extra, set_private = (getattr(cls, name).__set__ for name in _MODEL_SLOTS)

    def fill(parts: Sequence[Any]) -> Any:
        value: object = object.__new__(cls)
        value.__dict__.update(zip(fields, parts))  # noqa: B905
        set_given(value, set(fields))
        set_extra(value, None)
        set_private(value, None)
        return value

    return fill


def _build_model(cls: Any, state: State) -> Any:
    extra = state.setdefault("__pydantic_extra__", {} if cls.model_config.get("extra") == "allow" else None)
    private = state.setdefault("__pydantic_private__", {} if cls.__private_attributes__ else None)
    for name, attribute in cls.__private_attributes__.items():
        has_default = attribute.default_factory or attribute.default is not loaded(
            "pydantic_core", "PydanticUndefined"
        )
        if has_default and name not in (private or ()):
            raise ShapeError(f"{cls.__qualname__} has gained the private attribute {name}")
    if "__pydantic_fields_set__" not in state:
        state["__pydantic_fields_set__"] = {*_model_fields(cls), *(extra or ())}
    if cls.__pydantic_root_model__:  # it has these two as class attributes
        del state["__pydantic_extra__"]
        if private is None:
            del state["__pydantic_private__"]
    return _build_object(cls, state)


def _read_namedtuple(value: Any) -> State:
    return dict(zip(value._fields, value, strict=True)) | read_state(value)


def _build_namedtuple(cls: Any, state: State) -> Any:
    value = tuple.__new__(cls, [state.pop(name) for name in cls._fields])
    write_state(value, state)
    return value


def _member(cls: Any, name: str) -> Any:
    if name not in cls.__members__:
        raise ShapeError(f"{cls.__qualname__} no longer has the member {name}")
    return cls.__members__[name]


def _read_enum(member: Any) -> State:
    # The name finds the member. The value is there for display, and so that editing it changes a key.
    value = member._value_
    simple = SCALARS.issuperset(map(type, value if type(value) is tuple else [value]))
    return {"name": member._name_, "value": value if simple else member._name_}


def _build_enum(cls: Any, state: State) -> Any:
    name = state["name"]
    if name not in cls.__members__ and "_missing_" in vars(cls):  # an open enum makes members on demand
        member = cls(state["value"])
        if member._name_ == name:
            return member
    return _member(cls, name)


def _read_flag(flag: Any) -> State:
    names, bits = [], flag._value_
    for member in type(flag):
        if bits & member._value_:
            names.append(member._name_)
            bits &= ~member._value_
    return {"names": sorted(names), "bits": bits}


def _build_flag(cls: Any, state: State) -> Any:
    return cls(sum((_member(cls, name)._value_ for name in state["names"]), state["bits"]))


def _read_exception(error: BaseException) -> State:
    arguments, state = take_apart(error)
    return {**state, "args": arguments}


def quick_builder(cls: Any, name: ClassName) -> Callable[[Sequence[Any]], Any] | None:
    """What makes an instance from the values of all its fields, when it has no other attribute."""
    if name.kind in ("dataclass", "attrs"):
        return filler(cls, name.fields)
    if name.kind == "pydantic":
        return _model_filler(cls, name.fields)
    if name.kind == "namedtuple" and name.fields == cls._fields:
        return partial(tuple.__new__, cls)
    if name.kind == "struct" and not hasattr(cls, "__post_init__"):
        return lambda parts: cls(**dict(zip(name.fields, parts, strict=True)))
    if name.kind == "enum":
        members = cls.__members__
        return lambda parts: (
            members[parts[0]]
            if parts[0] in members
            else _build_enum(cls, {"name": parts[0], "value": parts[1]})
        )
    return None


KINDS = {
    "attrs": Kind(read_state, _build_object),
    "dataclass": Kind(_read_dataclass, _build_object),
    "enum": Kind(_read_enum, _build_enum),
    "exception": Kind(_read_exception, lambda cls, state: assemble(cls, state.pop("args"), state)),
    "flag": Kind(_read_flag, _build_flag),
    "namedtuple": Kind(_read_namedtuple, _build_namedtuple),
    "pydantic": Kind(_read_model, _build_model),
    "struct": Kind(read_state, _build_struct),
    "url": Kind(read_state, _build_object),
}
