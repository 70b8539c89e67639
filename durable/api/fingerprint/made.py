"""What the source says of a value that a script's start-up handles."""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from msgspec import Struct, field

from .modules import Module
from .source import Syntax

Sources = dict[int, tuple[Module, Syntax]]

_DEEPEST = 3


class Kind(IntEnum):
    """What is made from several values is of the highest kind among them."""

    FIXED = 0
    VOLATILE = 1
    """New in each process, and made from nothing that a user could give."""
    GIVEN = 2
    """Or not known."""


class Made(Struct, eq=False):
    kind: Kind = Kind.GIVEN
    live: Any = None
    """The object itself, if it was there before the start-up."""
    cls: type | None = None
    parts: dict[str, Made] = field(default_factory=dict)
    """By attribute, key or index. `*` stands for any."""
    owner: Made | None = None
    sources: Sources = field(default_factory=dict)
    """The expressions that it was assigned from."""
    is_changed: bool = False
    constants: Sources = field(default_factory=dict)
    """The code that changes it in the same way whatever the user gives."""
    is_steered: bool = False
    """Whether it is changed in any other way."""

    def change(self, constants: Sources | None) -> None:
        if constants is None or self.kind is Kind.VOLATILE:
            self.kind = Kind.GIVEN
        each: Made | None = self
        while each:
            each.is_changed, each.constants = True, each.constants | (constants or {})
            each.is_steered |= constants is None
            each = each.owner

    def overwrite(self, constants: Sources | None = None) -> None:
        """Any part of it may have been replaced, as by `update`."""
        self.parts = {"*": Made(is_changed=True)}
        self.change(constants)


def made_from(values: list[Made]) -> Made:
    sources = {key: each for v in values if v.kind < Kind.GIVEN for key, each in v.sources.items()}
    return Made(max((value.kind for value in values), default=Kind.FIXED), sources=sources)


def holding(parts: dict[str, Made], others: list[Made]) -> Made:
    """One volatile part does not make the whole so."""
    made = made_from([*parts.values(), *others])
    made.kind, made.parts = Kind.GIVEN if made.kind else Kind.FIXED, {} if others else parts
    return made


def either(one: Made | None, other: Made, depth: int = 0) -> Made:
    if one is None or one is other:
        return other
    kind = Kind.VOLATILE if one.kind is other.kind is Kind.VOLATILE else Kind.GIVEN
    shared = [
        key for key in other.parts if key in one.parts and depth < _DEEPEST
    ]  # An object may hold itself.
    parts = {key: either(one.parts[key], other.parts[key], depth + 1) for key in shared}
    live = one.live if other.live is None else other.live
    made = Made(kind, live, other.cls or one.cls, parts, other.owner, one.sources | other.sources)
    made.constants, made.is_steered = one.constants | other.constants, one.is_steered or other.is_steered
    return made
