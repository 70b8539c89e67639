"""How a global counts once a script's start-up has set it: by value, part by part."""

import ast
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from .callables import is_code
from .deeds import SECRET
from .ledger import Ledger
from .lookups import has_a_default
from .made import Made
from .modules import Module
from .parts import Part, are_untouched, first_parts, is_constant, narrowed, parts_of
from .project import is_project, namespace_of
from .references import Chain
from .running import RunningState
from .script import guarded_start_up
from .source import Syntax
from .startup import StartUp
from .values import is_display, record_fields


class Counted(NamedTuple):
    is_made_by_import: bool
    unread: frozenset[str]
    """The parts that the start-up sets and that this reference does not read."""


_replaced: set[str] = set()
"""The names and attributes that activities assign to."""


class Settings:
    """Those that one walk meets."""

    def __init__(
        self,
        start_up: StartUp | None,
        ledger: Ledger,
        ignore: frozenset[str],
        follow: Callable[[object, str], None],
        statement: Callable[[Module, Syntax, str], None],
    ) -> None:
        self._start_up = start_up
        self._ledger = ledger
        self._ignore = ignore
        self._follow = follow
        self._statement = statement
        self._counted: list[tuple[Module, str, Chain, list[Part]]] = []

    def count(self, module: Module, name: str, rest: Chain, value: object) -> Counted | None:
        """None if the global is to count as it does without a start-up."""
        start_up = self._start_up
        made = start_up and _made(start_up, module, name, value)
        if made and is_display(value):
            if not has_a_default(module, name):  # Nothing of it counts, but the code cannot do without it.
                self._ledger.settings.add(self._ledger.label(module.namespace, name))
            return None
        is_set = bool(made)
        if not made:
            start_up = guarded_start_up(module)
            made = start_up and _made(start_up, module, name, value)
        if not (start_up and made and (is_set or made.live is value)):
            return None
        is_state = name in _replaced or any(
            (module, writer) not in start_up.ran for writer in module.writes().writers.get(name, ())
        )
        first_parts(module, name, value, made, is_state)
        read = narrowed(value, made, rest)
        is_spared = read is not None and made.live is value and are_untouched(value, read, made)
        if is_spared and rest[0] in (record_fields(value) or ()):
            return None  # A field counts alone anyway.
        # A process that only imports the script reads its block too, and so comes to the same digest.
        is_spared = is_spared and not is_state and start_up is guarded_start_up(module)
        if not (is_set or is_spared):
            return None
        key = id(module.namespace), name, None if read is None else tuple(read), "setting"
        self._ledger.later(key, self._add, module, name, value, made, read, is_state, is_spared)
        label = self._ledger.label(module.namespace, name)
        is_data = read is not None and rest[0] in read
        if (is_code(value) or is_project(namespace_of(value))) and not is_data:
            self._follow(value, label)
        unread = (key for key, part in made.parts.items() if read and part.is_changed and key not in read)
        return Counted(made.live is value and value is not None and not is_code(value), frozenset(unread))

    def add_cached(self, fn: Any, label: str) -> None:
        """A `functools.cache` that the start-up has filled."""
        made = self._start_up and self._start_up.results.get(id(fn))
        if self._start_up and made and fn.cache_info().currsize and not is_display(value := fn()):
            self._add(self._start_up.script, f"{label}()", value, made)
            if is_project(namespace_of(value)):
                self._follow(value, label)

    def add_variable(self, name: str) -> None:
        """Of the environment."""
        if self._start_up and (made := self._start_up.environment.get(name)) and name not in self._ignore:
            self._ledger.watch.result(partial(os.environ.get, name))
            self._add(self._start_up.script, f"${name}", os.environ.get(name), made)

    def _add(
        self,
        module: Module,
        name: str,
        value: object,
        made: Made,
        read: dict[str, Any] | None = None,
        is_state: bool = False,
        is_spared: bool = False,
    ) -> None:
        label = self._ledger.label(module.namespace, name)
        parts = first_parts(module, name, value, made, is_state)
        if read is not None:
            parts = [part for part in parts if part.path and part.path[0] in read]
        field = tuple(read) if read and len(read) == 1 and not isinstance(value, dict) else ()
        if not is_state:  # The script may set it anew between two runs.
            self._ledger.watch.name(module.namespace, name)
            key = next(iter(read)) if read and len(read) == 1 and parts and not is_spared else None
            if read and key and key not in _replaced and is_constant(read[key]):
                watch = self._ledger.watch
                (watch.name if isinstance(value, dict) else watch.attribute)(value, key)  # type: ignore[arg-type]
                parts = list(parts_of(module, read[key], made.parts.get(key, Made()), (key,), {}))
        if not is_spared:
            self._ledger.settings.add(label)
        self._counted.append((module, name, field, parts))
        for part in parts:
            if self._counts(name, part):
                for code in part.code:
                    self._follow(code, label)
                for home, syntax in part.sources:
                    self._ledger.later(id(syntax.node), self._statement, home, syntax, label)

    def _counts(self, name: str, part: Part) -> bool:
        return not any(word in self._ignore or SECRET.search(word) for word in (name, *part.path))

    def settle(self, definitions: list[ast.AST]) -> None:
        """Left to the end, when it is known what the activity adds to. Its own definition is the first."""
        state = RunningState(definitions)
        if self._counted:
            _replaced.update(state.assigned)
        for module, name, field, parts in self._counted:
            label = self._ledger.label(module.namespace, ".".join((name, *field)))
            for part in parts:
                if self._counts(name, part) and not state.covers(name, part.path):
                    self._ledger.note(label, *part.path, part.digest)


def _made(start_up: StartUp, module: Module, name: str, value: object) -> Made | None:
    """None unless the start-up assigns the global, or changes its object."""
    if assigned := start_up.names.get((module, name)):
        return replace(assigned, live=None)
    changed = start_up.objects.get(id(value))
    return changed if changed and changed.is_changed else None
