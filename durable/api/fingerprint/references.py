"""The names that a piece of syntax uses and does not define itself."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from .syntax import FIELDS, SKIPPING, Skip, children_of

Chain = tuple[str, ...]
"""`a.b.c` as `("a", "b", "c")`."""
ENTRY = "["
"""Marks the key at the end of a reference's chain, in `a["k"]`, `a.get("k")` or `getenv("k")`."""

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_IMPORTS = (ast.Import, ast.ImportFrom)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CHAINS = (ast.Name, ast.Attribute)
_LOOKUPS = frozenset({ast.Subscript, ast.Call})
_SPECIAL = frozenset({ast.Subscript, ast.AugAssign, *FUNCTIONS, *_COMPREHENSIONS})


class Import(NamedTuple):
    """A name's meaning after an import: load `module`, then take `attributes` from it."""

    module: str
    attributes: Chain = ()
    binds_package: bool = False
    """True for a plain `import a.b`, which loads `a.b` but gives `a`."""


class Reference(NamedTuple):
    chain: Chain
    imported: Import | None = None
    """Set if an import inside a function gives the chain's first name."""


Scope = dict[str, list[Import]]
"""Local names, each with the imports that bind it, if any."""


def imports_of(node: ast.AST) -> Iterator[tuple[str, Import]]:
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield alias.asname or alias.name, Import("." * node.level + (node.module or ""), (alias.name,))
    elif isinstance(node, ast.Import):
        for alias in node.names:
            yield alias.asname or alias.name.partition(".")[0], Import(alias.name, (), not alias.asname)


def statements_in(root: ast.AST) -> list[ast.AST]:
    """At any depth, breadth first. Much quicker than a walk through the expressions too."""
    found = [root]
    for node in found:
        cls: type = type(node)
        for field in _blocks(cls):
            if type(block := getattr(node, field, None)) is list:
                found += block
    return found


@cache
def _blocks(cls: type) -> tuple[str, ...]:
    return tuple(
        field for field in ("body", "handlers", "orelse", "finalbody", "cases") if field in FIELDS[cls]
    )


def chain_of(node: ast.AST) -> Chain:
    attributes: list[str] = []
    while isinstance(node, ast.Attribute):
        attributes.append(node.attr)
        node = node.value
    return (node.id, *reversed(attributes)) if isinstance(node, ast.Name) else ()


def _entry(node: ast.AST) -> Chain:
    match node:
        case (
            ast.Subscript(value=owner, slice=ast.Constant(value=str(key)), ctx=ast.Load())
            | ast.Call(
                func=ast.Attribute(attr="get" | "getenv") | ast.Name(id="getenv") as owner,
                args=[ast.Constant(value=str(key)), *_],
            )
        ) if chain := chain_of(owner):
            return (*chain, ENTRY + key)
    return ()


def scope_of(function: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, outer: Scope) -> Scope:
    local: Scope = {arg.arg: [] for arg in ast.iter_child_nodes(function.args) if isinstance(arg, ast.arg)}
    declared_global: set[str] = set()
    stack: list[ast.AST] = [function.body] if isinstance(function, ast.Lambda) else list(function.body)
    while stack:
        node = stack.pop()
        if type(node) is ast.Name:
            if type(node.ctx) is not ast.Load:
                local.setdefault(node.id, [])
        elif type(node) is ast.Constant:
            pass
        elif type(node) is ast.Attribute:
            stack.append(node.value)
        elif type(node) is ast.Call:
            stack += (*node.args, node.func, *node.keywords)
        elif isinstance(node, ast.Global):
            declared_global.update(node.names)
        elif isinstance(node, _IMPORTS):
            for name, imported in imports_of(node):
                local.setdefault(name, []).append(imported)
        elif isinstance(node, ast.comprehension):
            stack += [node.iter, *node.ifs]
        elif not isinstance(node, ast.Lambda):
            if isinstance(bound := getattr(node, "name", None) or getattr(node, "rest", None), str):
                local.setdefault(bound, [])
            if not isinstance(node, DEFINITIONS):
                stack += children_of(node)
    return {
        name: imports for name, imports in (outer | local).items() if imports or name not in declared_global
    }


def references(root: ast.AST, outer: Scope, skip: Skip) -> list[Reference]:
    found: set[Reference] = set()
    stack: list[tuple[ast.AST, Scope, bool]] = [(root, outer, False)]
    while stack:
        node, scope, in_annotation = stack.pop()
        if isinstance(node, _CHAINS) and (chain := (node.id,) if type(node) is ast.Name else chain_of(node)):
            if chain[0] in scope:
                for imported in scope[chain[0]]:
                    found.add(Reference(chain, imported))
            elif len(chain) > 1 or isinstance(node.ctx, ast.Load):
                found.add(Reference(chain))
            continue
        if type(node) is ast.Constant:
            if in_annotation and isinstance(node.value, str) and node.value.isprintable():
                with suppress(SyntaxError):
                    stack.append((ast.parse(node.value, mode="eval"), scope, False))
            continue
        if type(node) in _LOOKUPS and not in_annotation and (chain := _entry(node)):
            imports = scope.get(chain[0], [None])
            found.update(Reference(chain, imported) for imported in imports)
            if isinstance(node, ast.Call):
                stack += [(each, scope, False) for each in (*node.args, *node.keywords)]
            continue
        body_scope = scope
        if type(node) in _SPECIAL:
            if isinstance(node, ast.Subscript) and chain_of(node.value)[-1:] == ("Literal",):
                in_annotation = False
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                stack.append((ast.Name(node.target.id, ast.Load()), scope, False))
            elif isinstance(node, FUNCTIONS):
                body_scope = scope_of(node, scope)
            elif isinstance(node, _COMPREHENSIONS):
                # Only the first iterable is evaluated outside the comprehension's own scope.
                stack.append((node.generators[0].iter, scope, in_annotation))
                targets = (name for loop in node.generators for name in ast.walk(loop.target))
                body_scope = scope = scope | {name.id: [] for name in targets if isinstance(name, ast.Name)}
        for field in FIELDS[type(node)]:
            if value := getattr(node, field, None):
                inner = body_scope if field == "body" else scope
                if type(value) is list:
                    for child in value:
                        if isinstance(child, ast.AST) and not (
                            type(node) in SKIPPING and skip(node, field, child)
                        ):
                            stack.append((child, inner, in_annotation))
                elif isinstance(value, ast.AST):
                    stack.append((value, inner, in_annotation or field in ("annotation", "returns")))
    return sorted(found, key=repr)
