"""What the import did to a value after making it.

The modules that read statements for their effects are imported on first use: most activities have no such value.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from .classes import classes_with_attributes
from .ledger import Ledger
from .modules import Module
from .references import DEFINITIONS, Chain
from .snapshots import first_sight
from .source import Syntax
from .values import Description, record_fields

if TYPE_CHECKING:
    from .effects import Target
    from .settings import Origin
    from .setup import SetUp, Step


class Afterwards:
    def __init__(
        self, ledger: Ledger, ignore: frozenset[str], statement: Callable[[Module, Syntax, str], None]
    ) -> None:
        self._ledger = ledger
        self._ignore = ignore
        self._statement = statement
        self._pending: list[Callable[[SetUp], None]] = []

    def add_objects(self, label: str, *objects: object) -> None:
        self._pending.append(partial(self._steps, [(id(each), "") for each in objects], label))

    def add_global(
        self,
        module: Module,
        name: str,
        field: Chain,
        description: Description | None,
        *,
        written: bool,
        unread: frozenset[str] = frozenset(),
    ) -> None:
        """`description` is None for a global that functions rebind."""
        self._pending.append(partial(self._global, module, name, field, description, written, unread))

    def settle(self) -> None:
        """Left to the end, when the imports inside functions have been carried out."""
        if self._pending:
            from .setup import SetUp

            set_up, pending, self._pending = SetUp(self._ledger.modules), self._pending, []
            for each in pending:
                each(set_up)

    def carried(
        self,
        module: Module,
        classes: list[type],
        holder: object,
        name: str,
        value: object,
        label: str,
        identity: object,
    ) -> None:
        """For a value that no global names, and that holds instances of these classes."""
        self._settings(_origin(module, [], [], classes), holder, name, value, label, identity)

    def _steps(self, targets: list[Target], label: str, set_up: SetUp) -> None:
        for step in set_up.steps(targets):
            for node in step.nodes:
                self._ledger.later(id(node), self._statement, step.module, Syntax(node, {}), label)

    def _global(
        self,
        module: Module,
        name: str,
        field: Chain,
        description: Description | None,
        written: bool,
        unread: frozenset[str],
        set_up: SetUp,
    ) -> None:
        holder, path = module.namespace.get(name), ".".join((name, *field))
        label = self._ledger.label(module.namespace, path)
        targets = [(id(module.namespace), name), *([(id(holder), "")] if description else [])]
        self._steps(targets, label, set_up)
        steps = set_up.steps(targets)
        classes = classes_with_attributes(description) if description else []
        # The contents of a cache must not decide what is looked at.
        is_state = written and not (classes and type(holder) is classes[0] and not field)
        if not (steps if is_state else classes):
            return
        bindings = [b for b in module.bindings(name) if not isinstance(b.statement, DEFINITIONS)]
        nodes = [node for binding in bindings for node in (*binding.conditions, binding.statement)]
        origin = _origin(module, nodes, steps, [] if is_state else classes)
        if not is_state or (module.writes().writers[name] and origin.is_only_writer(name)):
            value = (record_fields(holder) or {}).get(field[0]) if field else holder
            self._settings(origin, module, path, value, label, holder if description else None, unread)

    def _settings(
        self,
        origin: Origin,
        holder: object,
        name: str,
        value: object,
        label: str,
        identity: object,
        unread: frozenset[str] = frozenset(),
    ) -> None:
        if origin.reads_outside:
            ignore = self._ignore | unread
            digest = origin.describe(value, ignore).digest
            self._ledger.note(
                label, first_sight(holder, f"{name} without {sorted(ignore)}", digest, identity)
            )


def _origin(module: Module, nodes: list[ast.AST], steps: list[Step], classes: list[type]) -> Origin:
    from .settings import Origin

    return Origin(module, nodes, steps, classes)
