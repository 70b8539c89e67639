"""Objects that were filled at import from a file or the environment, so that no statement says what they hold."""

import ast
from collections.abc import Iterable
from functools import cache, cached_property
from types import FunctionType
from typing import Any

from .callables import attributes
from .deeds import SECRET, deeds_of
from .effects import CONSTRUCTORS, Effects, functions_in, members, syntax_of
from .modules import Module
from .places import relative_to
from .project import is_project, namespace_of
from .setup import Step
from .values import Description


class Origin:
    """The code that made a value at import."""

    def __init__(
        self, module: Module, nodes: Iterable[ast.AST], steps: list[Step], classes: Iterable[type]
    ) -> None:
        self._module = module
        effects = [Effects(module, nodes, classes), *(Effects(step.module, step.nodes) for step in steps)]
        self.reads_outside = any(each.reads_outside for each in effects)
        self._functions = {fn for each in effects for fn in each.functions}
        self._volatile = {name for each in effects for name in each.volatile}
        self._state_of = cache(self._find_state)

    def is_only_writer(self, name: str) -> bool:
        """Whether every function that changes this global ran at import, which a cache's `put` does not."""
        namespace = self._module.namespace
        ran = {fn.__code__.co_qualname for fn in self._functions if fn.__globals__ is namespace}
        return name not in self._volatile and self._module.writes().writers[name] <= ran

    def describe(self, value: object, ignore: frozenset[str]) -> Description:
        """With the attributes of the project's objects, but for those that are their running state."""

        def settings_of(each: object) -> dict[str, Any] | None:
            cls: type = type(each)
            if not is_project(namespace_of(cls)):
                return None
            left_out = self._state_of(cls) | self._volatile | ignore
            own = attributes(each)
            own |= own.pop("__pydantic_private__", None) or {}
            return {
                n: own[n] for n in sorted(own) if not (n in left_out or n[:2] == "__" or SECRET.search(n))
            }

        folder = self._module.folder
        return Description(value, (lambda text: relative_to(folder, text)) if folder else str, settings_of)

    def _find_state(self, cls: type) -> set[str]:
        """The attributes that are changed by code which had no part in making the object."""
        own = dict(members(cls))
        methods = functions_in(member for name, member in members(cls) if name not in CONSTRUCTORS)
        others = (fn for fn in self._module.functions() if fn.__name__ not in CONSTRUCTORS)
        state = {name for name, member in own.items() if isinstance(member, cached_property)}
        state.update(name for chain in self._changed_by(methods) for name in chain[1:])
        state.update(name for chain in self._changed_by(others) if chain[0] != "self" for name in chain[1:])
        return state

    def _changed_by(self, functions: Iterable[FunctionType]) -> list[tuple[str, ...]]:
        later = syntax_of(fn for fn in functions if fn not in self._functions)
        return [chain for _, syntax in later for chain in deeds_of(syntax.node, True).changed]
