"""The walk from an activity through the functions and classes of the user's project that it reaches."""

import ast
import dis
from collections.abc import Iterable
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .bytecode import bytecode_digest, bytecode_references, nested
from .callables import attributes, bound_values, cells, defaults, inner, is_code, layers
from .classes import (
    annotations_of,
    assignments,
    classes_with_attributes,
    declared_members,
    family,
    owner_of,
    shape,
)
from .closure import Closure, ignored_by
from .ledger import Ledger
from .modules import Module, module_of
from .names import Names
from .places import describe_carried
from .project import home_of, is_ours, is_project, namespace_of
from .references import DEFINITIONS
from .snapshots import first_sight
from .source import Syntax
from .summary import summarise
from .values import Description, public_name

_DOCSTRING_READERS = frozenset({"__doc__", "getdoc", "model_json_schema"})


class Reach:
    """It goes by live objects, and leaves the names in their code to `Names`."""

    def __init__(self, fn: object, ignore: frozenset[str], closure: Closure, start: object = None) -> None:
        """`start` is where to begin, if not at the activity `fn` itself."""
        self.ledger = ledger = Ledger(home_of(fn))
        self.classes: set[type] = set()
        """Those that it has taken into account."""
        self._ignore = ignore
        self._closure = closure
        self._names = Names(ledger, ignore, self)
        self._names_used: set[str] = set()
        self._declared = cache(_declared)
        self._definitions: list[tuple[str, Syntax]] = []
        own = layers(fn)[-1]
        self._reads_docstrings = type(own) is FunctionType and _reads_docstrings(own.__code__)
        start = fn if start is None else start
        self.follow(start, getattr(start, "__name__", type(start).__name__))
        classes = self._classes_of_self(start)
        self.classes.update(classes)
        while not ledger.is_idle:
            ledger.visit_all()
            for cls in classes:
                self._members_named(cls)
            if ledger.is_idle:
                self._names.afterwards.settle()
        if self._names.settings:
            self._names.settings.settle([syntax.node for _, syntax in self._definitions])
        for label, (node, _) in self._definitions if self._reads_docstrings else ():
            if isinstance(node, DEFINITIONS) and (text := ast.get_docstring(node)):
                ledger.note(label, text)

    def follow(self, value: object, label: str) -> None:
        self.ledger.later(id(value), self._visit, value, label)

    def _visit(self, value: Any, label: str) -> None:
        namespace = namespace_of(value)
        if self._names.settings:
            self._names.settings.add_cached(value, label)
        for held in inner(value):
            self.follow(held, label)
        for name, bound in bound_values(value).items():
            self._carried(value, name, bound, label)
        if not is_project(namespace):
            if not inner(value):
                self.ledger.note(label, public_name(value), Description(value).digest)
                for name, cell in cells(value) if type(value) is FunctionType and not is_ours(value) else ():
                    if is_code(cell.cell_contents):
                        self._carried(value, name, cell.cell_contents, label)
        elif type(value) is FunctionType:
            self._function(value)
        elif issubclass(type(value), ModuleType):
            module = module_of(namespace)
            for name in module.names():
                self._names.resolve(module, (name,))
        elif issubclass(type(value), type):
            self._class(value)
        else:
            self.follow(type(value), label)
            self.follow_all(filter(is_code, attributes(value).values()), label)

    def _function(self, fn: FunctionType) -> None:
        module, code = module_of(fn.__globals__), fn.__code__
        label = self.ledger.label(fn.__globals__, code.co_qualname)
        ignore = self._ignore | ignored_by.get(fn, frozenset())
        for attribute in ("__code__", "__defaults__", "__kwdefaults__"):
            if getattr(fn, attribute):
                self.ledger.watch.attribute(fn, attribute)
        if syntax := module.function(code):
            digest, found = summarise(module, syntax, code.co_freevars, ignore)
            self._definitions.append((label, syntax))
        else:
            digest, found = bytecode_digest(code), bytecode_references(code)
            self._described(annotations_of(fn), label)
        self._names_used.update(name for each in nested(code) for name in each.co_names)
        self._reads_docstrings = self._reads_docstrings or _reads_docstrings(code)
        self.ledger.note(label, digest)
        enclosed = {name: cell.cell_contents for name, cell in cells(fn) if name != "__class__"}
        for name, cell in cells(fn):
            if is_code(cell.cell_contents) or not module.is_rebound_as_nonlocal(name):
                self.ledger.watch.attribute(cell, "cell_contents")
        modules = {name for name, value in enclosed.items() if issubclass(type(value), ModuleType)}
        for reference in found:
            name, *rest = reference.chain
            if name in modules and name not in ignore and is_project(namespace_of(enclosed[name])):
                self._names.enter(enclosed[name], tuple(rest))
            elif name not in code.co_freevars:
                self._names.reference(module, reference, ignore)
        for name, value in (defaults(fn) | enclosed).items():
            if name not in ignore and not (name in modules and is_project(namespace_of(value))):
                self._carried(fn, name, value, label, module)

    def _carried(
        self, holder: object, name: str, value: object, label: str, module: Module | None = None
    ) -> None:
        """A default, a closure variable, a bound argument or a class's attribute."""
        if name in self._ignore:
            return
        if is_code(value):
            self.follow(value, label)
        elif self._closure.has_keyed(holder, name):
            # The function around it has gone on to rebind it, and the key holds the value that it had.
            if not self._closure.is_as_keyed(holder, name, value) and _is_set_from_outside(
                holder, name, module
            ):
                self.ledger.note(label, name, describe_carried(module, value).digest)
            # Data that has been put in it since must not decide what is followed.
            self.follow_all(Description(value).functions, label)
            self.instance(value, label)
            self.follow_all(
                (c for c in self._closure.classes_in(holder, name) if c is not type(value)), label
            )
        else:
            description = describe_carried(module, value)
            # A function may rebind its closure variables as it runs; a new value elsewhere is an edit.
            is_cell = type(holder) is FunctionType and name in holder.__code__.co_freevars
            identity = None if is_cell else value
            self.ledger.note(label, name, first_sight(holder, name, description.digest, identity))
            self.instance(value, label)
            self.follow_all(description.code, label)
            if not description.complete:
                self._names.afterwards.add_objects(label, holder, value)
            if classes := classes_with_attributes(description):
                home = module or module_of(namespace_of(classes[0]))
                self._names.afterwards.carried(home, classes, holder, name, value, label, identity)

    def instance(self, value: object, label: str) -> None:
        if callable(value) or is_project(namespace_of(value)):
            self.follow(value, label)

    def _described(self, value: object, label: str) -> None:
        description = Description(value)
        self.ledger.note(label, description.digest)
        self.follow_all(description.code, label)

    def follow_all(self, code: Iterable[object], label: str) -> None:
        for item in code:
            self.follow(item, label)

    # Classes

    def _class(self, cls: type) -> None:
        self.classes.add(cls)
        namespace = namespace_of(cls)
        module, label = module_of(namespace), self.ledger.label(namespace, cls.__qualname__)
        statements = module.classes(cls.__qualname__)
        self._names.count_if_set(module, cls.__qualname__, (), cls)
        for syntax in statements:
            self._names.statement(module, syntax, label)
            self._definitions.append((label, syntax))
        if not statements:
            self._described(shape(cls), label)
        for base in (*cls.__bases__, type(cls)):
            if is_project(namespace_of(base)):
                self.follow(base, label)
        for name in declared_members(cls, statements):
            self._member(cls, name)

    def _member(self, cls: type, name: str) -> None:
        namespace, value = namespace_of(cls), vars(cls)[name]
        module, label = module_of(namespace), self.ledger.label(namespace, f"{cls.__qualname__}.{name}")
        self.ledger.mark(name)
        if self.ledger.writes(module).rebound.isdisjoint({(cls.__name__, name), ("cls", name)}) or is_code(
            value
        ):
            self.ledger.watch.result(lambda: vars(cls).get(name) is value)
            self._carried(cls, name, value, label, module)
        else:
            self._names.afterwards.add_objects(label, cls)

    def _classes_of_self(self, fn: object) -> list[type]:
        method = layers(fn)[-1]
        if type(method) is FunctionType and is_project(method.__globals__) and (owner := owner_of(method)):
            self.ledger.watch.result(partial(family, owner))
            return family(owner)
        return []

    def _members_named(self, cls: type) -> None:
        """A name in any reached function counts, not only `self.name`, since `self` may be passed on."""
        module = module_of(namespace_of(cls))
        members, assigned = self._declared(cls)

        def is_named(name: str) -> bool:
            return name in self._names_used or "getattr" in self._names_used or name.endswith("__")

        for name in filter(is_named, members):
            if not self.ledger.has_met((id(cls), name)):
                self.ledger.later((id(cls), name), self._member, cls, name)
        for name, syntax in assigned:
            if is_named(name) and not self.ledger.has_met(id(syntax.node)):
                label = self.ledger.label(module.namespace, f"{cls.__qualname__}.{name}")
                self.ledger.later(id(syntax.node), self._names.statement, module, syntax, label)


def _is_set_from_outside(holder: object, name: str, module: Module | None) -> bool:
    is_cell = type(holder) is FunctionType and name in holder.__code__.co_freevars
    return is_cell and module is not None and not module.is_rebound_as_nonlocal(name)


def _reads_docstrings(code: CodeType) -> bool:
    """A decorator that only copies one does not."""
    return any(
        not _DOCSTRING_READERS.isdisjoint(each.co_names)
        and not any(op.opname == "STORE_ATTR" and op.argval == "__doc__" for op in dis.get_instructions(each))
        for each in nested(code)
    )


def _declared(cls: type) -> tuple[list[str], list[tuple[str, Syntax]]]:
    statements = module_of(namespace_of(cls)).classes(cls.__qualname__)
    return declared_members(cls, statements), assignments(statements)
