"""Expressions: a small part of Python's syntax over plain data, evaluated by simpleeval."""

from __future__ import annotations

import ast
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple

from durable.nodes.extras import library
from durable.nodes.paths import MissingPath, Path, pick, step
from durable.nodes.sizes import Meter

MAX_LENGTH = 10_000
MAX_DEPTH = 100
_MAX_BITS = 2000

_SYNTAX = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.List, ast.Tuple, ast.Dict),
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.IfExp, ast.Call, ast.ListComp, ast.GeneratorExp),
    *(ast.comprehension, ast.expr_context, ast.boolop, ast.cmpop, ast.Not, ast.USub, ast.UAdd),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
)
_TARGETS = ast.Name, ast.Tuple, ast.List, ast.Store
_BUILDERS = ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.GeneratorExp, ast.Call, ast.BinOp, ast.Subscript
_CONSTANTS = {"true": True, "false": False, "null": None}


class ExpressionError(ValueError):
    """An expression is not allowed, or has no value."""


def _check_bits(bits: int) -> None:
    if bits > _MAX_BITS:
        raise OverflowError(f"the number would be too large: over {_MAX_BITS:,} bits")


def _on_numbers(symbol: str, operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """On text and lists, `*` and `%` could fill the memory."""

    def apply(left: Any, right: Any) -> Any:
        if not (isinstance(left, int | float) and isinstance(right, int | float)):
            raise TypeError(f"{symbol} takes numbers, not {type(left).__name__} and {type(right).__name__}")
        if isinstance(left, int) and isinstance(right, int) and symbol == "**":
            _check_bits(max(left.bit_length() - 1, 0) * right)  # at least so many, before the work is done
        if isinstance(result := operation(left, right), complex):
            raise ValueError("the result is not a real number")
        if isinstance(result, int):
            _check_bits(result.bit_length())
        return result

    return apply


def _round(number: float, digits: int | None = None) -> Any:
    return round(number, digits and max(-300, min(digits, 300)))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{fn.__name__: fn for fn in (abs, all, any, bool, float, int, len, max, min, sorted, str)},
    "sum": lambda numbers: sum(numbers),
    "round": _round,
    "lower": str.lower,
    "upper": str.upper,
    "strip": str.strip,
    "split": str.split,
    "startswith": str.startswith,
    "endswith": str.endswith,
    "keys": lambda mapping: list(dict.keys(mapping)),
    "values": lambda mapping: list(dict.values(mapping)),
    "get": dict.get,
}


class Parsed(NamedTuple):
    text: str
    tree: ast.expr
    paths: tuple[Path, ...]
    """What it reads, as far as the text tells."""

    def evaluate(self, variables: Mapping[str, Any]) -> Any:
        evaluator = _evaluators.pop() if _evaluators else _new_evaluator()
        evaluator.names = _CONSTANTS | pick(variables, self.paths)
        try:
            return evaluator.eval(self.text, self.tree)
        except MissingPath as error:
            raise MissingPath(f"{self.text}: {error}") from None
        except Exception as error:
            raise ExpressionError(f"{self.text}: {_in_words(error)}") from None
        finally:
            evaluator.names = {}
            evaluator.meter.clear()
            _evaluators.append(evaluator)

    def holds(self, variables: Mapping[str, Any]) -> bool:
        """As a condition."""
        value = self.evaluate(variables)
        if isinstance(value, str) and value.lower() in ("no", "off", "false"):
            raise ExpressionError(
                f"{self.text} is the text {value!r}, which would count as true. Give `false`, or compare it."
            )
        return bool(value)


def _in_words(error: Exception) -> str:
    if isinstance(error, (simple := library("simpleeval")).IterableTooLong):
        return (
            f"its comprehensions may take {simple.MAX_COMPREHENSION_LENGTH:,} steps, "
            f"and + may make {simple.MAX_STRING_LENGTH:,} elements"
        )
    return f"there is no {error}" if isinstance(error, KeyError) else str(error)


_evaluators: list[Any] = []
"""Idle ones. Making one costs more than most expressions do."""


@cache
def _operators() -> dict[type, Any]:
    guarded = (ast.Mult, "*", operator.mul), (ast.Mod, "%", operator.mod), (ast.Pow, "**", operator.pow)
    return {**library("simpleeval").DEFAULT_OPERATORS, **{op: _on_numbers(s, fn) for op, s, fn in guarded}}


def _new_evaluator() -> Any:
    evaluator = library("simpleeval").EvalWithCompoundTypes(_operators(), dict(FUNCTIONS))
    meter = evaluator.meter = Meter()

    # A dot reads data as in a template, and never an attribute of a Python object.
    def dot(node: ast.Attribute) -> Any:
        found = step(value := evaluator._eval(node.value), node.attr)
        return meter.count(found) if isinstance(value, list) else found

    def metered(evaluate: Callable[[ast.AST], Any]) -> Callable[[ast.AST], Any]:
        return lambda node: meter.count(evaluate(node))

    evaluator.nodes[ast.Attribute] = dot
    evaluator.nodes[ast.Name] = lambda node: step(evaluator.names, node.id)  # never a function
    evaluator.nodes[ast.Tuple] = evaluator.nodes[ast.List]
    evaluator.nodes |= {kind: metered(evaluator.nodes[kind]) for kind in _BUILDERS}
    # Plain data holds no module or function, and searching all of it at every name takes quadratic time.
    evaluator._check_disallowed_items = lambda value: None
    return evaluator


@lru_cache(maxsize=2**15)
def parse(text: str) -> Parsed:
    if len(text) > MAX_LENGTH:
        raise ExpressionError(f"an expression may have {MAX_LENGTH:,} characters, and this has {len(text):,}")
    if not text.strip():
        raise ExpressionError("the expression is empty")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(f"({text}\n)" if "\n" in text.strip() else text.strip(), mode="eval").body
    except (SyntaxError, ValueError) as error:
        raise ExpressionError(f"{text[:80]!r} is not an expression: {getattr(error, 'msg', error)}") from None
    except (RecursionError, MemoryError):
        raise ExpressionError("the expression is nested too deeply") from None
    return Parsed(text, tree, tuple(dict.fromkeys(_paths(tree, frozenset(_CONSTANTS), 0))))


def _paths(node: ast.AST, bound: frozenset[str], depth: int) -> Iterator[Path]:
    """It also refuses what is not allowed."""
    if depth > MAX_DEPTH:
        raise ExpressionError("the expression is nested too deeply")
    if isinstance(node, ast.Set):
        raise ExpressionError("an expression takes no braces around a name: write input.n, not {{input.n}}")
    if not isinstance(node, _SYNTAX):
        raise ExpressionError(f"an expression cannot have {type(node).__name__}")
    if isinstance(node, ast.Constant) and not isinstance(node.value, str | int | float | None):
        raise ExpressionError(f"an expression cannot have {node.value!r}, which is not plain data")
    if isinstance(node, ast.comprehension) and not all(
        isinstance(n, _TARGETS) for n in ast.walk(node.target)
    ):
        raise ExpressionError("only names can come between `for` and `in`")
    if path := _path_of(node, depth):
        if path[0] not in bound:
            yield path
        return
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call):
        if not isinstance(function := children.pop(0), ast.Name) or function.id not in FUNCTIONS:
            raise ExpressionError(f"an expression can call only these: {', '.join(sorted(FUNCTIONS))}")
    elif isinstance(node, ast.ListComp | ast.GeneratorExp):
        targets = (name for each in node.generators for name in ast.walk(each.target))
        bound |= {name.id for name in targets if isinstance(name, ast.Name)}
    for child in children:
        yield from _paths(child, bound, depth + 1)


def _path_of(node: ast.AST, depth: int) -> Path:
    names: list[str] = []
    while not isinstance(node, ast.Name):
        if isinstance(node, ast.Attribute):
            names.append(node.attr)
        elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant):
            names.append(str(node.slice.value))
        else:
            return ()
        if depth + len(names) > MAX_DEPTH:
            return ()
        node = node.value
    return node.id, *reversed(names)
