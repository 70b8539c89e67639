"""The mistakes that can be found in a script without running or importing it. It is no review for safety."""

from __future__ import annotations

import ast
import inspect
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pyflakes import checker, messages

from durable.agents.drafting_guard import forbidden_calls
from durable.agents.drafting_names import Script, ours
from durable.api.annotations import signature_of

Finding = tuple[ast.AST, str]

_NAME_ERRORS = messages.UndefinedName, messages.UndefinedLocal, messages.ImportStarUsed
_CHECK_THEMSELVES = (
    "durable.activity",
    "durable.workflow",
    "durable.Retry",
    "durable.Cron",
    "durable.Limits",
)
_AWAITED = ("asyncio.sleep", "asyncio.gather", "asyncio.wait", "asyncio.wait_for")
_TAKE_AWAITABLES = ("durable.parallel", "durable.race", "durable.first_success")
_WORKFLOW_ONLY = tuple(
    f"durable.{name}" for name in ("agent", "refute", "ask", "approve", "receive", "spawn")
)
_NEVER_AWAITED = tuple(
    f"durable.{name}" for name in ("now", "uuid4", "random", "restart", "patched", "phase")
)


def problems_in(source: str) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source.encode())  # as bytes, which is how Python will read the file
            compile(tree, "draft", "exec", dont_inherit=True)  # the parser lets a misplaced `await` by
            flakes = checker.Checker(tree).messages
    except SyntaxError as error:
        return [f"line {error.lineno or 1}: {error.msg}"]
    except (ValueError, RecursionError, MemoryError) as error:
        return [f"this cannot be read as Python: {error}"]
    script = Script(tree)
    found = {
        (getattr(node, "lineno", 1), text)
        for check in (_unknown_names, _wrong_arguments, _awaits, _misplaced, forbidden_calls)
        for node, text in check(script)
    }
    found |= {
        (each.lineno, each.message % each.message_args) for each in flakes if isinstance(each, _NAME_ERRORS)
    }
    problems = [f"line {line}: {text}" for line, text in sorted(found)]
    if not any(script.is_marked(function, "workflow") for function in script.functions.values()):
        problems.append("there is no workflow: mark an `async def` at the top level with @workflow")
    return problems


def _unknown_names(script: Script) -> Iterator[Finding]:
    imported = [(node, path) for node, _, path in script.imports() if not path.endswith("*")]
    used = [(node, script.path(node)) for node in script.nodes if isinstance(node, ast.Attribute)]
    for node, path in *imported, *used:
        try:
            ours(path)
        except LookupError as error:
            yield node, str(error)


def _callee(script: Script, call: ast.Call) -> Any:
    with suppress(LookupError):
        return ours(script.path(call.func))
    return None


def _wrong_arguments(script: Script) -> Iterator[Finding]:
    for call in script.nodes:
        if not isinstance(call, ast.Call) or not callable(callee := _callee(script, call)):
            continue
        named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if len(named) < len(call.keywords) or any(isinstance(each, ast.Starred) for each in call.args):
            continue
        try:
            signature = signature_of(callee)
        except ValueError:  # an exception class
            continue
        path = script.path(call.func)
        try:
            signature.bind(*call.args, **named)
        except TypeError as error:
            yield call, f"{path}(): {error}. It takes: {', '.join(signature.parameters) or 'nothing'}"
            continue
        if path in _CHECK_THEMSELVES and all(isinstance(each, ast.Constant) for each in call.args):
            constants = {name: node.value for name, node in named.items() if isinstance(node, ast.Constant)}
            if path == "durable.activity" and len(constants) < len(named):
                constants.pop("across_workers", None)  # it needs another, which may be among the rest
            try:
                callee(*map(ast.literal_eval, call.args), **constants)
            except (TypeError, ValueError) as error:
                yield call, f"{path}(): {error}"


def _is_awaitable(script: Script, call: ast.Call) -> bool:
    if function := script.function(call.func):
        if script.is_marked(function, "activity") or script.is_marked(function, "workflow"):
            return True
        yields = any(isinstance(node, ast.Yield) for node in ast.walk(function))
        return isinstance(function, ast.AsyncFunctionDef) and not yields and not function.decorator_list
    return script.path(call.func) in _AWAITED or inspect.iscoroutinefunction(_callee(script, call))


def _awaits(script: Script) -> Iterator[Finding]:
    for call in script.nodes:
        if not isinstance(call, ast.Call):
            continue
        if _is_awaitable(script, call):
            if not _may_be_awaited(script, call):
                yield call, f"{ast.unparse(call.func)}() is never awaited. Put `await` before it."
        elif isinstance(script.parents[call], ast.Await) and script.path(call.func) in _NEVER_AWAITED:
            yield call, f"{ast.unparse(call.func)}() must not be awaited"


def _may_be_awaited(script: Script, node: ast.AST, *, follows_names: bool = True) -> bool:
    """In doubt it says yes: a false alarm would turn down a sound draft."""
    scope = script.enclosing(node)
    match parent := script.parents[node]:
        case (
            ast.Expr() | ast.Attribute() | ast.BinOp() | ast.Compare() | ast.FormattedValue() | ast.UnaryOp()
        ):
            return False
        case ast.If() | ast.While() | ast.For() | ast.comprehension() | ast.Subscript():
            return False
        case ast.Return():
            return not isinstance(scope, ast.AsyncFunctionDef)
        case ast.Call():
            path, function = script.path(parent.func), script.function(parent.func)
            if function:
                return not script.is_marked(function, "activity")
            return path in _TAKE_AWAITABLES or not path.startswith(("builtins.", "durable."))
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            if not scope or not follows_names:
                return True
            uses = (each for each in ast.walk(scope) if isinstance(each, ast.Name) and each.id == name)
            return any(
                isinstance(use.ctx, ast.Load) and _may_be_awaited(script, use, follows_names=False)
                for use in uses
            )
    return True


def _misplaced(script: Script) -> Iterator[Finding]:
    for function in script.functions.values():
        if script.is_marked(function, "workflow") and not isinstance(function, ast.AsyncFunctionDef):
            yield function, f"the workflow {function.name} must be an `async def`"
        if script.is_marked(function, "activity"):
            for node in ast.walk(function):
                if isinstance(node, ast.Call) and (path := script.path(node.func)) in _WORKFLOW_ONLY:
                    yield node, f"{path}() works only in workflow code. Take @activity off {function.name}."
