"""Globals that a script sets up before it starts a run, as in `def main(): global MODEL; MODEL = sys.argv[1]`."""

import ast
from collections.abc import Iterable
from functools import cached_property, lru_cache
from types import FunctionType

from .bytecode import nested
from .callables import layers
from .effects import Effects
from .modules import Module, loaded_modules
from .project import is_ours
from .settings import SECRET
from .syntax import nodes_in

_Function = tuple[Module, str]


class Program:
    """What the project's `if __name__ == "__main__":` blocks run, short of activities and workflows."""

    def __init__(self, known: Iterable[Module]) -> None:
        self._modules = {id(each.namespace): each for each in (*loaded_modules(), *known)}
        self._ran: set[_Function] = set()
        self._volatile: set[str] = set()
        for module in self._modules.values():
            if found := _start_up(module):
                entries, effects = found
                self._volatile |= effects.volatile
                self._ran.update((module, entry.name) for entry in entries)
                self._ran.update(filter(None, map(self._named, effects.functions)))

    def alone_writes(self, module: Module, name: str) -> bool:
        """If so it is a setting, unless it is a secret or is new in each process."""
        writers = {(module, writer) for writer in module.writes().writers[name]}
        if not writers or name in self._volatile or SECRET.search(name):
            return False
        return writers <= self._ran and writers.isdisjoint(self._shared)

    @cached_property
    def _shared(self) -> set[_Function]:
        """Those of its functions that other code may call too, as an activity does a counter."""
        mentions = {
            (module, fn.__code__.co_qualname): {
                name for code in nested(fn.__code__) for name in code.co_names
            }
            for module in self._modules.values()
            for fn in module.functions()
        }
        shared: set[_Function] = set()
        callers = mentions.keys() - self._ran
        while callers:
            names = {name for caller in callers for name in mentions.get(caller, ())}
            callers = {each for each in self._ran - shared if each[1].rpartition(".")[2] in names}
            shared |= callers
        return shared

    def _named(self, fn: FunctionType) -> _Function | None:
        module = self._modules.get(id(fn.__globals__))
        return (module, fn.__code__.co_qualname) if module else None


@lru_cache(maxsize=20_000)
def _start_up(module: Module) -> tuple[list[ast.FunctionDef], Effects] | None:
    if not (block := module.main_block()):
        return None
    entries = _entries(module, block)
    return entries, Effects(module, [*block, *entries])


def _entries(module: Module, block: list[ast.AST]) -> list[ast.FunctionDef]:
    """Functions that it may run through a library: a click command, or `typer.run(main)`."""
    names = {node.id for statement in block for node in nodes_in(statement) if isinstance(node, ast.Name)}
    return [
        binding.statement
        for name in sorted(names)
        if not any(map(is_ours, layers(module.namespace.get(name))))
        for binding in module.bindings(name)
        if isinstance(binding.statement, ast.FunctionDef)
    ]
