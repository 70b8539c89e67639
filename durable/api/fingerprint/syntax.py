"""A syntax tree as text that neither layout nor the Python version affects."""

import ast
from collections.abc import Callable
from typing import Any

from .values import hash_of

Skip = Callable[[ast.AST, str, ast.AST], bool]
"""Given one of the `SKIPPING` parents, one of its lists and a child in that list: whether to leave the child out."""

SKIPPING = frozenset({ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.arguments, ast.Call})
_LEAVES = frozenset({ast.Name, ast.Constant})


class _Fields(dict[type, tuple[str, ...]]):
    def __missing__(self, cls: type) -> tuple[str, ...]:
        fields = cls._fields if issubclass(cls, ast.AST) else ()
        self[cls] = tuple(sorted(set(fields) - {"ctx", "kind", "type_comment", "simple"}))
        return self[cls]


FIELDS = _Fields()
"""Those of each class of node: sorted, and without those that have no meaning."""


def children_of(node: ast.AST) -> list[ast.AST]:
    """As `ast.iter_child_nodes`, but quicker, and in the order of `FIELDS`."""
    found: list[ast.AST] = []
    if type(node) not in _LEAVES:
        for field in FIELDS[type(node)]:
            if type(value := getattr(node, field, None)) is list:
                for child in value:
                    if isinstance(child, ast.AST):
                        found.append(child)
            elif isinstance(value, ast.AST):
                found.append(value)
    return found


def nodes_in(root: ast.AST) -> list[ast.AST]:
    found = [root]
    for node in found:
        if type(node) not in _LEAVES:
            found += children_of(node)
    return found


def syntax_digest(root: ast.AST, skip: Skip) -> bytes:
    """The root's own name is left out: it is in the key, or in the code that refers to it."""
    words: list[str] = []
    # A stack, since a long chain of operators or `elif`s is deeper than the recursion limit.
    stack: list[Any] = [root]
    while stack:
        node = stack.pop()
        cls = type(node)
        if cls is ast.Name:  # The commonest, in short.
            words.append(f"Name\nid:1\n{node.id!a}")
        elif cls is ast.Constant:
            words.append(hex(node.value) if type(node.value) is int else ascii(node.value))
        elif isinstance(node, ast.AST):
            words.append(cls.__name__)
            # Empty fields are left out, which hides those that later Python versions add.
            for field in FIELDS[cls]:
                value = getattr(node, field, None)
                if not value or (node is root and field == "name"):
                    continue
                if type(value) is list:
                    if children := _kept(node, field, value, skip):
                        words.append(f"{field}:{len(children)}")
                        stack += children
                else:
                    words.append(f"{field}:1")
                    stack.append(value)
        else:
            words.append(ascii(node))
    return hash_of("\n".join(words))


def _kept(node: ast.AST, field: str, children: list[Any], skip: Skip) -> list[Any]:
    if isinstance(children[0], ast.stmt):
        children = [child for child in children if not _does_nothing(child)]
    if type(node) in SKIPPING:
        return [child for child in children if child is None or not skip(node, field, child)]
    return _join_text(children) if type(node) is ast.JoinedStr else children


def _does_nothing(node: ast.AST) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))


def _join_text(pieces: list[object]) -> list[object]:
    """Parsers differ in how they split the literal text of an f-string."""
    joined: list[object] = []
    for piece in pieces:
        if not isinstance(piece, ast.Constant):
            joined.append(piece)
        elif joined and isinstance(joined[-1], str):
            joined[-1] += str(piece.value)
        elif piece.value:
            joined.append(piece.value)
    return joined
