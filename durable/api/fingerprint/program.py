"""How a global counts once a script's start-up has set it: by value, part by part."""

import ast
import os
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from enum import Enum
from functools import cached_property, partial
from types import MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from msgspec.structs import replace

from .callables import attributes, is_code
from .deeds import SECRET, accumulations, word_of
from .ledger import Ledger
from .lookups import has_a_default
from .made import Kind, Made
from .modules import Module
from .places import describe_carried
from .project import is_project, namespace_of
from .reads import parts_read
from .references import Chain
from .script import guarded_start_up
from .source import Syntax
from .startup import StartUp
from .values import hash_of, is_display, record_fields

_DEEPEST = 6
_MOST_KEYS = 200
_WHOLE = (Enum, ModuleType, str, int, float, set, frozenset)


class Counted(NamedTuple):
    is_made_by_import: bool
    unread: frozenset[str]
    """The parts that the start-up sets and that this reference does not read."""


class _Part(NamedTuple):
    path: Chain
    digest: bytes
    code: list[object]
    sources: list[tuple[Module, Syntax]]


_first_seen: dict[tuple[Module, str], tuple[object, list[_Part]]] = {}
"""Taken before any activity that reaches the global has run, and so the same in a replay."""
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
        self._counted: list[tuple[Module, str, Chain, list[_Part]]] = []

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
        _first_parts(module, name, value, made, is_state)
        read = _narrowed(value, made, rest)
        is_spared = read is not None and made.live is value and _are_untouched(value, read, made)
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
        parts = _first_parts(module, name, value, made, is_state)
        if read is not None:
            parts = [part for part in parts if part.path and part.path[0] in read]
        field = tuple(read) if read and len(read) == 1 and not isinstance(value, dict) else ()
        if not is_state:  # The script may set it anew between two runs.
            self._ledger.watch.name(module.namespace, name)
            key = next(iter(read)) if read and len(read) == 1 and parts and not is_spared else None
            if read and key and key not in _replaced and _is_constant(read[key]):
                watch = self._ledger.watch
                (watch.name if isinstance(value, dict) else watch.attribute)(value, key)  # type: ignore[arg-type]
                parts = list(_parts(module, read[key], made.parts.get(key, Made()), (key,), {}))
        if not is_spared:
            self._ledger.settings.add(label)
        self._counted.append((module, name, field, parts))
        for part in parts:
            if self._counts(name, part):
                for code in part.code:
                    self._follow(code, label)
                for home, syntax in part.sources:
                    self._ledger.later(id(syntax.node), self._statement, home, syntax, label)

    def _counts(self, name: str, part: _Part) -> bool:
        return not any(word in self._ignore or SECRET.search(word) for word in (name, *part.path))

    def settle(self, definitions: list[ast.AST]) -> None:
        """Left to the end, when it is known what the activity adds to. Its own definition is the first."""
        state = _State(definitions)
        if self._counted:
            _replaced.update(state.assigned)
        for module, name, field, parts in self._counted:
            label = self._ledger.label(module.namespace, ".".join((name, *field)))
            for part in parts:
                if self._counts(name, part) and not state.covers(name, part.path):
                    self._ledger.note(label, *part.path, part.digest)


class _State:
    """What an activity does to globals and objects, in the functions that it may call."""

    def __init__(self, definitions: list[ast.AST]) -> None:
        self._definitions = definitions

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        called, nodes, words = self._definitions[:1], [], {"__call__"}
        while called:
            nodes += (new := [node for each in called for node in ast.walk(each)])
            fresh = set(map(word_of, new)) - words
            words |= fresh
            called = [
                e
                for e in self._definitions
                if not isinstance(e, ast.ClassDef) and getattr(e, "name", None) in fresh
            ]
        return nodes

    @cached_property
    def assigned(self) -> set[str]:
        names = {name for node in self._nodes if isinstance(node, ast.Global) for name in node.names}
        return names | {
            n.attr for n in self._nodes if isinstance(n, ast.Attribute) and type(n.ctx) is ast.Store
        }

    @cached_property
    def _accumulated(self) -> set[Chain]:
        return set(accumulations(self._nodes))

    def covers(self, name: str, path: Chain) -> bool:
        """Whether it is a counter or a cache."""
        places = [(name, *path[:end]) for end in range(len(path) + 1)] + [("self", word) for word in path]
        return not self._accumulated.isdisjoint(places)


def _made(start_up: StartUp, module: Module, name: str, value: object) -> Made | None:
    """None unless the start-up assigns the global, or changes its object."""
    if assigned := start_up.names.get((module, name)):
        return replace(assigned, live=None)
    changed = start_up.objects.get(id(value))
    return changed if changed and changed.is_changed else None


def _is_constant(value: object) -> bool:
    description = describe_carried(None, value)
    return description.immutable and not description.functions


def _narrowed(value: object, made: Made, rest: Chain) -> dict[str, Any] | None:
    read, fields = parts_read(value, rest), _fields(value, made)
    if read is None or fields is None or isinstance(value, dict):
        return None if fields is None else read
    # A part that does not count by value may lead back to the others.
    others = {key: each for key, each in read.items() if key not in fields}
    return None if others and (is_code(value) or not _are_untouched(value, others, made)) else read


def _are_untouched(value: object, read: dict[str, Any], made: Made) -> bool:
    changed = {key for key, part in made.parts.items() if part.is_changed}
    hooks = (  # A property's setter, or the like, may set any other part.
        vars(cls).get(key)
        for cls in type(value).__mro__
        if is_project(namespace_of(cls))
        for key in (*changed, "__setattr__")
    )
    if any(hasattr(type(hook), "__get__") and type(hook) is not MemberDescriptorType for hook in hooks):
        return False
    return changed.isdisjoint(("*", *read)) and all(map(_is_constant, read.values()))


def _first_parts(module: Module, name: str, value: object, made: Made, is_state: bool) -> list[_Part]:
    seen = _first_seen.get((module, name))
    if seen is None or not (is_state or seen[0] is value):
        seen = _first_seen[module, name] = value, list(_parts(module, value, made, (), {}))
    return seen[1]


def _parts(module: Module, value: object, made: Made, path: Chain, met: dict[int, object]) -> Iterator[_Part]:
    sources = list(made.sources.values())
    if is_display(value):
        return
    if made.kind is Kind.VOLATILE:
        yield _Part(path, hash_of(type(value).__name__), [], sources)
    elif id(value) in met:
        yield _Part(path, b"met", [], [])
    elif (fields := _fields(value, made)) is not None and len(path) < _DEEPEST:
        if not isinstance(value, tuple):  # Equal ones are shared or not as the compiler sees fit.
            met[id(value)] = value
        yield _Part(path, b"", [type(value)] if is_project(namespace_of(value)) else [], [])
        for key, each in fields.items():  # Each part of the global itself must be able to count alone.
            yield from _parts(module, each, made.parts.get(key, Made()), (*path, key), met if path else {})
    else:
        description = describe_carried(module, value)
        if description.complete:
            yield _Part(path, description.digest, description.code, [])
        else:
            # A library's object hides what it was given, so the command line stands in for that.
            is_hidden = made.is_steered or (made.kind is Kind.GIVEN and any(s.scope for _, s in sources[-1:]))
            digest = hash_of(description.digest, *(sys.argv[1:] if is_hidden else ()))
            yield _Part(path, digest, description.code, [*sources, *made.constants.values()])


def _fields(value: Any, made: Made) -> dict[str, Any] | None:
    """None for a value that counts whole."""
    if isinstance(value, ContextVar):
        return {"value": value.get(None)}
    if isinstance(value, dict):
        is_small = len(value) <= _MOST_KEYS and all(type(key) is str for key in list(value))
        return dict(value) if is_small else None
    if (fields := record_fields(value)) is not None:
        return fields | {key: each for key, each in attributes(value).items() if key in made.parts}
    if isinstance(value, list | tuple):
        return (
            dict(zip(map(str, range(_MOST_KEYS)), value, strict=False)) if len(value) <= _MOST_KEYS else None
        )
    own = {key: each for key, each in sorted(attributes(value).items()) if key[:2] != "__"}
    if (
        made.live is value and "*" not in made.parts
    ):  # The import made it, and its set-up stands for the rest.
        changed = {key: getattr(value, key, None) for key, part in made.parts.items() if part.is_changed}
        constants = {key: each for key, each in own.items() if isinstance(value, type) and _is_constant(each)}
        return constants | changed
    if isinstance(value, type):
        return (
            {key: each for key, each in own.items() if not hasattr(type(each), "__get__")}
            if made.live is value
            else None
        )
    is_plain = is_project(namespace_of(value)) and not is_code(value) and not isinstance(value, _WHOLE)
    return own if is_plain else None
