"""From a name in some code to the value that it has, and to the statements that gave it that."""

import ast
import builtins
import inspect
from collections.abc import Iterable
from functools import partial
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Protocol

from .afterwards import Afterwards
from .callables import attributes, is_code
from .classes import classes_with_attributes
from .imports import are_library_imports, imported_from, load
from .ledger import Ledger
from .modules import Module, module_of
from .places import describe_global
from .project import home_of, is_ours, is_project, namespace_of
from .references import DEFINITIONS, ENTRY, Chain, Reference
from .script import guarded_start_up, start_up
from .snapshots import first_sight
from .source import Binding, Syntax, is_main_test
from .summary import summarise
from .values import Description, is_display, is_type_expression, public_name, record_fields

if TYPE_CHECKING:
    from .program import Settings
    from .startup import StartUp

_UNBOUND = object()
_ABOUT_THE_FILE = frozenset({"__file__", "__name__", "__package__", "__spec__", "__path__"})


class Objects(Protocol):
    def follow(self, value: object, label: str) -> None: ...
    def follow_all(self, code: Iterable[object], label: str) -> None: ...
    def instance(self, value: object, label: str) -> None: ...


class Names:
    def __init__(self, ledger: Ledger, ignore: frozenset[str], objects: Objects) -> None:
        self.afterwards = Afterwards(ledger, ignore, self.statement)
        self._ledger = ledger
        self._ignore = ignore
        self._objects = objects
        self._trail: set[tuple[Module, str]] = set()  # Two modules may import a name from each other.
        self.settings = self._settings(found) if (found := start_up()) else None

    def statement(self, module: Module, syntax: Syntax, label: str) -> None:
        digest, found = summarise(module, syntax, (), frozenset())
        self._ledger.note(label, digest, module.doubt)
        for reference in found:
            self.reference(module, reference, self._ignore)

    def reference(self, module: Module, reference: Reference, ignore: frozenset[str]) -> None:
        chain, imported = reference
        if chain[0] in ignore:
            return
        if self.settings and chain[-1].startswith(ENTRY) and {"environ", "getenv"}.intersection(chain):
            self.settings.add_variable(chain[-1][1:])
        if imported is None:
            self.resolve(module, chain)
        elif origin := load(imported, module.namespace):
            self.enter(origin, imported.attributes + chain[1:])

    def enter(self, origin: ModuleType, chain: Chain, written: bool = False) -> None:
        if chain:
            self.resolve(module_of(namespace_of(origin)), chain, written)
        else:
            self._objects.follow(origin, origin.__name__)

    def resolve(self, module: Module, chain: Chain, written: bool = False) -> None:
        """Follow modules and imports to the place where the name is given its value.

        `written` says that a function of a module on the way changes it.
        """
        name, rest, namespace = chain[0], chain[1:], module.namespace
        if name in self._ignore or name in _ABOUT_THE_FILE:
            return
        if name == "__doc__":
            self._ledger.note(self._ledger.label(namespace, name), inspect.cleandoc(str(namespace.get(name))))
            return
        value = namespace.get(name, _UNBOUND)
        if value is _UNBOUND and name in vars(builtins):
            self._ledger.watch.name(namespace, name)
            return
        writes = self._ledger.writes(module)
        is_module = issubclass(type(value), ModuleType)
        field = rest[:1] if rest and (is_module or rest[0] in (record_fields(value) or ())) else ()
        if not is_module and self.count_if_set(module, name, rest, value):
            return
        if (name,) in writes.rebound:
            self._ledger.later((id(namespace), name, "rebound"), self._rebound, module, name)
            return
        if not written:
            self._ledger.watch.name(namespace, name)
        written |= (name, *field) in writes.rebound or (name, *field) in writes.mutated
        if is_module and is_project(namespace_of(value)):
            self.enter(value, rest, written and bool(rest))
            return
        if is_module:
            field, written = (), False
        if (module, name) not in self._trail and (source := imported_from(module, name)):
            self._trail.add((module, name))
            self.enter(source[0], (source[1], *field), written)
            self._trail.remove((module, name))
            if not is_code(value):
                self._bindings(module, name, [b for b in module.bindings(name) if not b.replaces])
        else:
            self._ledger.later(
                (id(namespace), name, field, written), self._global, module, name, field, written
            )

    def count_if_set(self, module: Module, name: str, rest: Chain, value: object) -> bool:
        """Whether the script's start-up has set this global, which then counts by its value."""
        may_be_spared = rest and (type(value) is dict or is_project(namespace_of(value)))
        if not self.settings and may_be_spared and guarded_start_up(module):
            self.settings = self._settings(None)
        value = None if value is _UNBOUND else value
        if not (self.settings and (counted := self.settings.count(module, name, rest, value))):
            return False
        if counted.is_made_by_import:
            key = id(module.namespace), name, counted.unread, "set-up"
            self._ledger.later(key, self._set_up, module, name, value, counted.unread)
        return True

    def _set_up(self, module: Module, name: str, value: object, unread: frozenset[str]) -> None:
        self._objects.instance(value, self._ledger.label(module.namespace, name))
        if not isinstance(value, dict | list) and record_fields(value) is None:
            if source := imported_from(module, name):
                module, name = module_of(namespace_of(source[0])), source[1]
            bindings = module.bindings(name)
            self._bindings(
                module, name, _at_import(bindings) if is_project(namespace_of(value)) else bindings
            )
            self.afterwards.add_global(module, name, (), Description(value), written=True, unread=unread)

    def _settings(self, found: "StartUp | None") -> "Settings":
        from .program import Settings

        return Settings(found, self._ledger, self._ignore, self._objects.follow, self.statement)

    def _rebound(self, module: Module, name: str) -> None:
        self._bindings(module, name, module.bindings(name))
        self.afterwards.add_global(module, name, (), None, written=True)

    def _bindings(self, module: Module, name: str, bindings: list[Binding]) -> None:
        label = self._ledger.label(module.namespace, name)
        for binding in _at_import(bindings) if is_display(module.namespace.get(name)) else bindings:
            if binding.imported:
                self._ledger.note(label, binding.imported.module, *binding.imported.attributes)
            else:
                for node in (*binding.conditions, binding.statement):
                    self._ledger.later(id(node), self.statement, module, Syntax(node, {}), label)

    def _global(self, module: Module, name: str, field: Chain, written: bool) -> None:
        value = module.namespace.get(name, _UNBOUND)
        label = self._ledger.label(module.namespace, name)
        bindings = module.bindings(name)
        assigned = [binding for binding in bindings if binding.replaces]
        if value is _UNBOUND or (are_library_imports(module, assigned) and not home_of(value)):
            self._bindings(module, name, assigned)
            if value is _UNBOUND and "__getattr__" in module.namespace:
                self.resolve(module, ("__getattr__",))
        elif is_code(value) or issubclass(type(value), ModuleType):
            self._objects.follow(value, label)
            if type(value) is FunctionType and vars(value).keys() - {"__wrapped__"}:
                self._bindings(module, name, [b for b in bindings if isinstance(b.statement, ast.Assign)])
            if not is_ours(value):
                # A definition is taken from the live object, unless a decorator has hidden it.
                taken = (*DEFINITIONS, ast.Import, ast.ImportFrom) if home_of(value) else ()
                self._bindings(module, name, [b for b in assigned if not isinstance(b.statement, taken)])
        elif assigned and is_type_expression(value):
            self._bindings(module, name, assigned)
        elif public_name(value).partition(".")[0] not in ("logging", "structlog"):
            self._data(module, name, field, written, bindings)

    def _data(self, module: Module, name: str, field: Chain, written: bool, bindings: list[Binding]) -> None:
        holder = module.namespace[name]
        label = self._ledger.label(module.namespace, ".".join((name, *field)))
        describe = partial(describe_global, module, name, field)
        description = describe()
        code = description.code
        # Taken even if unused here: an activity that only reads it may come after this one has run.
        first = first_sight(module, ".".join((name, *field)), description.digest, holder)
        if written:
            # State, such as a cache. Of its contents only the code counts, as in a registry.
            code = description.functions
        elif description.immutable:
            for attribute in field:
                self._ledger.watch.attribute(holder, attribute)
            self._ledger.note(label, description.digest)
        elif module.folder is None:
            self._ledger.watch.result(lambda: describe().digest)
            self._ledger.note(label, description.digest)
        else:
            self._ledger.note(label, first)
        if not description.complete and not bindings:
            settings = {key: each for key, each in attributes(holder).items() if Description(each).immutable}
            self._ledger.note(label, first_sight(module, f"{name}.*", Description(settings).digest, holder))
        if written or description.functions or not description.immutable:
            self._bindings(module, name, bindings)
        self._objects.instance(holder, label)
        self._objects.follow_all(code, label)
        if written or not description.immutable or classes_with_attributes(description):
            self.afterwards.add_global(module, name, field, description, written=written)


def _at_import(bindings: list[Binding]) -> list[Binding]:
    return [binding for binding in bindings if not any(map(is_main_test, binding.conditions))]
