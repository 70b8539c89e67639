"""Tells the counters and caches of an activity from its settings."""

import ast
from functools import cached_property

from .deeds import accumulations, word_of
from .references import Chain


class RunningState:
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
