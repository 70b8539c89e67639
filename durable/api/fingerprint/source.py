"""One file or notebook cell as it was read: its definitions, and what binds each global."""

import __future__

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from types import CodeType
from typing import NamedTuple

from .bytecode import nested
from .references import DEFINITIONS, FUNCTIONS, Import, Scope, chain_of, imports_of, scope_of, statements_in
from .syntax import children_of, nodes_in

_BLOCKS = ast.stmt, ast.ExceptHandler, ast.match_case


class Syntax(NamedTuple):
    node: ast.AST
    scope: Scope
    """The locals of the functions around it."""


class Binding(NamedTuple):
    """A top-level statement that gives a global its value or alters it."""

    statement: ast.AST
    conditions: tuple[ast.AST, ...]
    """The heads of the `if`, `for` and `with` statements around it."""
    imported: Import | None = None
    replaces: bool = True


class Source:
    def __init__(self, text: str | bytes) -> None:
        self._text = text

    @cached_property
    def _tree(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(self._text)
        except (SyntaxError, ValueError):  # Edited since its import, and half typed.
            return ast.Module([], [])

    @cached_property
    def code(self) -> CodeType:
        return _compile(self._tree.body, 0)

    @cached_property
    def _code_objects(self) -> frozenset[CodeType]:
        return frozenset(nested(self.code))

    @cached_property
    def _index(self) -> dict[object, list[tuple[Syntax, ast.stmt]]]:
        """Functions by name and first line, classes by qualified name; each with its top-level statement."""
        index: dict[object, list[tuple[Syntax, ast.stmt]]] = defaultdict(list)
        lines = (
            self._text.encode(errors="replace") if isinstance(self._text, str) else self._text
        ).splitlines()
        for top in self._tree.body:
            first = [*getattr(top, "decorator_list", ()), top][0].lineno
            has_lambda = b"lambda" in b"".join(lines[first - 1 : top.end_lineno])
            stack: list[tuple[ast.AST, Scope, str]] = [(top, {}, "")]
            while stack:
                node, scope, prefix = stack.pop()
                inner = scope
                if isinstance(node, ast.ClassDef):
                    index[prefix + node.name].append((Syntax(node, scope), top))
                    prefix += f"{node.name}."
                elif isinstance(node, FUNCTIONS):
                    name = getattr(node, "name", "<lambda>")
                    line = [*getattr(node, "decorator_list", ()), node][0].lineno
                    index[name, line].append((Syntax(node, scope), top))
                    if not _may_hold_definitions(node, lines[line - 1 : node.end_lineno]):
                        continue
                    inner, prefix = scope_of(node, scope), f"{prefix}{name}.<locals>."
                for field, value in ast.iter_fields(node):
                    for child in value if isinstance(value, list) else [value]:
                        if isinstance(child, ast.AST if has_lambda else _BLOCKS):
                            stack.append((child, inner if field == "body" else scope, prefix))
        return index

    def classes(self, qualname: str) -> list[Syntax]:
        return [syntax for syntax, _ in self._index.get(qualname, ())]

    def function(self, code: CodeType) -> Syntax | None:
        """The syntax of a live function, provided that this text compiles to exactly its code."""
        for syntax, top in self._index.get((code.co_name, code.co_firstlineno), ()):
            if isinstance(syntax.node, ast.Lambda) and not _is_body_of(code, syntax.node):
                continue
            # A notebook compiles each statement alone, under the future imports of earlier cells.
            flags = code.co_flags & __future__.annotations.compiler_flag
            if code in self._code_objects or code in nested(_compile([top], flags)):
                return syntax
        return None

    @cached_property
    def _statements(self) -> list[tuple[ast.AST, tuple[ast.AST, ...]]]:
        return [pair for top in self._tree.body for pair in _statements(top, ())]

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        found: dict[str, list[Binding]] = defaultdict(list)
        for statement, conditions in self._statements:
            for name, binding in _bindings(statement, conditions):
                found[name].append(binding)
        return dict(found)

    def actions(self) -> list[Binding]:
        """The statements that an import runs and that may change an object. `replaces` marks `name = ...`."""
        return [
            Binding(node, conditions, replaces=_assigns_names(node))
            for node, conditions in self._statements
            if not isinstance(node, (*DEFINITIONS, ast.Import, ast.ImportFrom))
            and (not _assigns_names(node) or ast.Call in map(type, nodes_in(node)))
            and not any(map(is_main_test, conditions))
        ]

    @cached_property
    def nonlocals(self) -> set[str]:
        return {
            name for node in statements_in(self._tree) if type(node) is ast.Nonlocal for name in node.names
        }

    def main_block(self) -> list[ast.AST]:
        """In a script with no `if __name__ == "__main__":`, the calls at its top level."""
        body = self._tree.body
        blocks: list[ast.AST] = [
            node for node in body if isinstance(node, ast.If) and is_main_test(node.test)
        ]
        return blocks or [
            node for node in body if isinstance(node, ast.Expr) and type(node.value) is ast.Call
        ]


def _may_hold_definitions(function: ast.AST, lines: list[bytes]) -> bool:
    return b"lambda" in b"".join(lines) or any(
        isinstance(n, DEFINITIONS) for n in statements_in(function)[1:]
    )


def _assigns_names(node: ast.AST) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign) and all(replaces for _, replaces in _targets(node))


def is_main_test(condition: ast.AST) -> bool:
    return isinstance(condition, ast.Compare) and ("__name__",) in map(
        chain_of, ast.iter_child_nodes(condition)
    )


def _compile(body: list[ast.stmt], flags: int) -> CodeType:
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):
            code: CodeType = compile(ast.Module(body, []), "", "exec", flags, dont_inherit=True)
    except (SyntaxError, RecursionError):
        return compile("", "", "exec")
    return code


def _is_body_of(code: CodeType, candidate: ast.Lambda) -> bool:
    """Tells lambdas on one line apart. Outer ones are tried first."""
    body = candidate.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    inner = [node.body for node in ast.walk(body) if isinstance(node, ast.Lambda)]
    places = {
        (line, column)
        for line, _, column, end_column in code.co_positions()
        if line and column is not None and end_column
    }
    return any(
        start <= place < end
        and not any(
            (n.lineno, n.col_offset) <= place < (n.end_lineno or 0, n.end_col_offset or 0) for n in inner
        )
        for place in places
    ) and not any(place < (candidate.lineno, candidate.col_offset) or place >= end for place in places)


def _statements(
    node: ast.AST, conditions: tuple[ast.AST, ...]
) -> Iterator[tuple[ast.AST, tuple[ast.AST, ...]]]:
    """Definitions, simple statements and the heads of compound ones, each with the heads around it."""
    children = [] if isinstance(node, DEFINITIONS) else list(ast.iter_child_nodes(node))
    heads = [child for child in children if not isinstance(child, _BLOCKS)]
    if len(heads) == len(children):
        yield node, conditions
        return
    for child in children:
        yield from _statements(child, (*conditions, *heads))


def _bindings(node: ast.AST, conditions: tuple[ast.AST, ...]) -> Iterator[tuple[str, Binding]]:
    if isinstance(node, DEFINITIONS):
        yield node.name, Binding(node, ())
        for decorator in node.decorator_list:  # `@app.tool` alters `app`.
            chain = chain_of(decorator.func if isinstance(decorator, ast.Call) else decorator)
            if len(chain) > 1:
                yield chain[0], Binding(node, (), replaces=False)
    elif isinstance(node, ast.Import | ast.ImportFrom):
        for name, imported in imports_of(node):
            yield name, Binding(node, (), imported)
    else:
        for name, replaces in dict(_targets(node)).items():
            yield name, Binding(node, conditions, replaces=replaces)


def _targets(statement: ast.AST) -> Iterator[tuple[str, bool]]:
    """Names assigned (True), and names altered (False) as by `a[k] = v`, `a += b` or `a.update(b)`."""
    if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
        yield from _altered(call.func) if isinstance(call.func, ast.Attribute) else ()
    stack = [statement]
    while stack:
        node = stack.pop()
        if type(getattr(node, "ctx", None)) in (ast.Store, ast.Del):
            if isinstance(node, ast.Name):
                yield node.id, not isinstance(statement, ast.AugAssign)
            else:
                yield from _altered(node)
        if type(node) not in (ast.comprehension, ast.Lambda):
            stack.extend(ast.iter_child_nodes(node) if isinstance(node, ast.stmt) else children_of(node))


def _altered(node: ast.AST) -> Iterator[tuple[str, bool]]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    if isinstance(node, ast.Name):
        yield node.id, False
