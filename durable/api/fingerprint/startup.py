"""Reads through what a script's `if __name__ == "__main__":` block runs, to learn which globals it sets."""

import ast
import builtins
import re
from collections import Counter
from pathlib import PurePath
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from .bytecode import MUTATORS
from .callables import attributes, cells, layers
from .classes import assignments
from .deeds import READERS, SECRET, VOLATILE, word_of
from .imports import loaded
from .lookups import (
    Globals,
    function_in,
    has_a_default,
    is_definition,
    made_at_import,
    member,
    project_module,
)
from .made import Kind, Made, Sources, either, holding, made_from
from .modules import Module, module_of
from .project import is_ours, is_project, namespace_of
from .references import FUNCTIONS, Scope, chain_of, scope_of
from .source import Syntax, is_main_test
from .values import is_display

_MOST_READINGS = 8
_DEEPEST = 12
_CONSTANTS = (type(None), bool, int, float, str, bytes)
_FIELD_TABLES = ("__dataclass_fields__", "__pydantic_fields__", "__struct_fields__", "_fields")
_SETTERS = re.compile(r"(set|add|load|register|config|update|mount|read)(_.*|ure)?")
_BRANCHES = (ast.If, ast.While, ast.For, ast.AsyncFor, ast.ExceptHandler, ast.match_case)
_CHOICES = (ast.BoolOp, ast.IfExp, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class _Frame(Struct):
    module: Module
    scope: Scope = field(default_factory=dict)
    locals: dict[str, Made] = field(default_factory=dict)
    is_sure: bool = True
    """False under a condition."""
    result: Made | None = None


class StartUp:
    """It takes every branch, and enters each function that is called or handed on, but no workflow or activity."""

    def __init__(self, script: Module) -> None:
        self.script = script
        self.names: dict[tuple[Module, str], Made] = {}
        """The globals that it assigns."""
        self.objects: dict[int, Made] = {}
        """Those that it has touched of the objects that were there before it, by `id`."""
        self.results: dict[int, Made] = {}
        """Of the cached functions that it calls, by `id`."""
        self.environment: dict[str, Made] = {}
        """The variables that it sets by a constant name, without secrets."""
        self.ran: set[tuple[Module, str]] = set()
        self._readings: Counter[ast.AST] = Counter()
        self._classes: dict[type, None] = {}
        self._stack: list[ast.AST] = []
        self._put_off: list[tuple[Module, Syntax]] = []
        self._handed_on: dict[int, object] = {}
        self._is_seeded = False
        self._choices = 0
        """How many of the expressions and handlers being read may be left out, for all that `is_sure` says."""
        frame = _Frame(script)
        for statement in script.main_block():
            self._run(statement, frame)
        for module, syntax in self._put_off:
            self._enter(module, syntax, None, {}, False)

    def has_set_something(self) -> bool:
        """So far: `result = asyncio.run(...)` has not."""
        is_bound = any(name in module.namespace for module, name in self.names)
        is_changed = any(each.is_changed for each in self.objects.values())
        return is_bound or is_changed or bool(self.results or self.environment)

    # Statements

    def _run(self, node: ast.AST, frame: _Frame) -> None:
        match node:
            case ast.Assign(targets=targets, value=value):
                made = self._sourced(value, frame)
                for each in targets:
                    self._assign(each, made, frame)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(target, self._sourced(value, frame), frame)
            case ast.withitem(context_expr=value, optional_vars=ast.expr() as target):
                self._assign(target, self._sourced(value, frame), frame)
            case ast.AugAssign(target=target, value=value):
                self._value(value, frame)
                self._assign(target, Made(), frame)
            case ast.Return(value=ast.expr() as value):
                frame.result = either(frame.result, self._value(value, frame))
            case ast.Return():
                frame.result = Made()
            case ast.FunctionDef() | ast.AsyncFunctionDef() if not node.decorator_list:
                self._enter(frame.module, Syntax(node, frame.scope), None, {}, False, frame.locals)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                pass
            case ast.expr():
                self._value(node, frame)
            case _:
                was_sure = frame.is_sure
                frame.is_sure &= not isinstance(node, _BRANCHES) or is_main_test(getattr(node, "test", node))
                if isinstance(node, ast.For | ast.AsyncFor):
                    self._assign(node.target, self._part(self._value(node.iter, frame), "*"), frame)
                for child in ast.iter_child_nodes(node):
                    self._run(child, frame)
                frame.is_sure = was_sure and frame.result is None

    def _sourced(self, node: ast.expr, frame: _Frame) -> Made:
        made = self._value(node, frame)
        if made.live is None and not (made.sources and chain_of(node)):
            made.sources = made.sources | {id(node): (frame.module, Syntax(node, frame.scope))}
        return made

    def _assign(self, target: ast.expr, made: Made, frame: _Frame) -> None:
        match target:
            case ast.Name(id=name) if name in frame.scope:
                frame.locals[name] = either(frame.locals.get(name), made)
            case ast.Name(id=name):
                self._bind(frame.module, name, made, frame)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                is_plain = ast.Starred not in map(type, targets)
                for index, each in enumerate(targets):
                    self._assign(each, self._part(made, str(index) if is_plain else "*"), frame)
            case ast.Subscript(value=owner) if word_of(owner) == "environ":
                self._export(_key(target), made, frame)
            case ast.Attribute() | ast.Subscript():
                constants = self._constants(target, made, frame) if _key(target) != "*" else None
                self._store(self._value(target.value, frame), _key(target), made, frame, constants)

    def _export(self, name: str, made: Made, frame: _Frame) -> None:
        if not SECRET.search(name):
            self.environment[name] = either(
                self.environment.get(name, None if frame.is_sure else Made()), made
            )

    def _constants(self, node: ast.expr, made: Made, frame: _Frame) -> Sources | None:
        """The code of a change, if it is always made, and with nothing but constants."""
        is_fixed = made.kind is Kind.FIXED and not made.is_steered and frame.is_sure and not self._choices
        own = {id(node): (frame.module, Syntax(node, frame.scope))}
        return made.sources | made.constants | own if is_fixed else None

    def _bind(self, module: Module, name: str, made: Made, frame: _Frame) -> None:
        before = self.names.get((module, name))
        if before is None and not frame.is_sure and has_a_default(module, name):
            before = Made()
        self.names[module, name] = either(before, made)

    def _store(
        self, owner: Made, key: str, made: Made, frame: _Frame, constants: Sources | None = None
    ) -> None:
        if module := project_module(owner.live):
            for name in module.namespace.copy() if key == "*" else [key]:
                if key != "*" or not (name.startswith("__") or is_definition(module.namespace[name])):
                    self._bind(module, name, Made() if key == "*" else made, frame)
        elif key == "*":
            owner.overwrite(constants)
        else:
            before = owner.parts.get(key)
            made = (
                made
                if frame.is_sure and not (before and before.is_changed)
                else either(before or Made(), made)
            )
            live = made.live if is_definition(made.live) else None
            owner.parts[key] = replace(made, live=live, owner=owner, is_changed=True)
            owner.parts[key].is_steered |= made.kind is Kind.GIVEN
            owner.change(constants)

    # Expressions

    def _value(self, node: ast.AST, frame: _Frame) -> Made:
        match node:
            case ast.Name() | ast.Attribute() | ast.Subscript():
                made = self._named(node, frame)
                self._hand_on(made.live)
                return made
            case ast.Call():
                return self._call(node, frame)
            case ast.Await(value=value):
                return self._value(value, frame)
            case ast.NamedExpr(target=target, value=value):
                self._assign(target, made := self._sourced(value, frame), frame)
                return made
            case ast.Lambda():
                return self._enter(frame.module, Syntax(node, frame.scope), None, {}, False, frame.locals)
            case ast.Tuple(elts=items) | ast.List(elts=items) if ast.Starred not in map(type, items):
                return holding({str(i): self._sourced(item, frame) for i, item in enumerate(items)}, [])
            case ast.Dict(keys=keys, values=values):
                parts: dict[str, Made] = {}
                for key, item in zip(keys, values, strict=True):
                    made = self._sourced(item, frame)
                    parts = parts | {str(key.value): made} if isinstance(key, ast.Constant) else {"*": Made()}
                return holding(parts, [])
        self._choices += isinstance(node, _CHOICES)
        made = made_from([self._value(child, frame) for child in ast.iter_child_nodes(node)])
        self._choices -= isinstance(node, _CHOICES)
        return made

    def _named(self, node: ast.AST, frame: _Frame) -> Made:
        if isinstance(node, ast.Attribute | ast.Subscript):
            return self._part(self._named(node.value, frame), _key(node))
        if not isinstance(node, ast.Name):
            return self._value(node, frame)
        if node.id not in frame.scope:
            return self._global(frame.module, node.id)
        for imported in frame.scope[node.id][:1]:
            origin = loaded(imported, frame.module.namespace)
            made = self._object(origin, origin.__name__) if origin else Made()
            for name in imported.attributes:
                made = self._part(made, name)
            return made
        return frame.locals.get(node.id) or Made()

    def _global(self, module: Module, name: str) -> Made:
        if made := self.names.get((module, name)):
            return made
        if name not in module.namespace:
            return self._library(name) if name in vars(builtins) else Made()
        is_new = id(value := module.namespace[name]) not in self.objects
        made = self._object(value, name)
        if is_new and made.live is not None and not is_definition(value):
            for home, node in made_at_import(module, name):  # a table of commands, or a parser with handlers
                for each in ast.walk(node) if not isinstance(node, FUNCTIONS) else ():
                    if isinstance(each, ast.Name):
                        self._hand_on(home.namespace.get(each.id))
        return made

    def _object(self, value: object, name: str, owner: Made | None = None) -> Made:
        if type(value) in _CONSTANTS or issubclass(type(value), PurePath):
            return Made(Kind.GIVEN if owner else Kind.FIXED)
        if is_display(value):
            return Made()
        if is_definition(value) and not any(is_ours(v) or is_project(namespace_of(v)) for v in layers(value)):
            return self._library(name)
        return self.objects.setdefault(id(value), Made(live=value, cls=type(value), owner=owner))

    def _library(self, name: str) -> Made:
        if READERS.fullmatch(name) or name in ("input", "stdin", "super"):
            return Made()
        return Made(
            Kind.VOLATILE
            if VOLATILE.fullmatch(name) and not (self._is_seeded and name == "random")
            else Kind.FIXED
        )

    def _part(self, owner: Made, key: str) -> Made:
        live = owner.live
        if module := project_module(live):
            return self._global(module, key)
        if key in owner.parts:
            return owner.parts[key]
        if live is not None and is_ours(live):
            return owner
        if owner.kind < Kind.GIVEN:
            return replace(made_from([owner, self._library(key)]), owner=owner)
        if method := member(owner.cls, key):
            return Made(live=method)
        own = live if type(live) is dict else attributes(live)
        made = self._object(own[key], key, owner) if key in own else Made(owner=owner)
        return owner.parts.setdefault(key, made)

    # Calls

    def _call(self, node: ast.Call, frame: _Frame) -> Made:
        word, is_method = word_of(node.func), isinstance(node.func, ast.Attribute)
        receiver = self._named(node.func.value, frame) if isinstance(node.func, ast.Attribute) else Made()
        method = member(receiver.live if isinstance(receiver.live, type) else receiver.cls, word)
        callee = (
            self._part(receiver, word)
            if is_method and not method
            else Made()
            if method
            else self._named(node.func, frame)
        )
        if callee.live is not None and is_ours(callee.live):
            for each in *node.args, *(keyword.value for keyword in node.keywords):
                self._named(each, frame)
            return callee
        args = [self._sourced(each, frame) for each in node.args]
        named = {each.arg or "*": self._sourced(each.value, frame) for each in node.keywords}
        known = None if "*" in named or ast.Starred in map(type, node.args) else args
        if isinstance(callee.live, type):
            return self._construct(callee.live, known, named)
        if method or function_in(callee.live):
            is_bound = type(method) is classmethod or not isinstance(receiver.live, type)
            first = [receiver] if method and is_bound and type(method) is not staticmethod else []
            made = self._invoke(
                method or callee.live, first + (known or []), named, frame.is_sure, known is None
            )
            if hasattr(type(callee.live), "cache_info") and not (args or named):
                self.results[id(callee.live)] = made
            return made
        if isinstance(node.func, ast.Name) and callee.live is not None:  # a click group, or a typer app
            commands = [each for each in made_at_import(frame.module, word) if isinstance(each[1], FUNCTIONS)]
            for home, statement in commands:
                self._enter(home, Syntax(statement, {}), None, {}, frame.is_sure and len(commands) == 1)
        if is_method and callee.kind is Kind.GIVEN and receiver.cls is None:  # as in `super().__init__()`
            for cls in list(self._classes):
                self._hand_on(vars(cls).get(word))
        self._is_seeded |= word == "seed"
        if word == "globals":
            return Made(live=Globals(frame.module))
        if word == "vars" and args:
            return args[0]
        if word == "setattr" and len(args) == 3:
            self._store(args[0], _constant(node.args[1]), args[2], frame)
        elif word == "setdefault" and len(args) == 2 and "environ" in chain_of(node.func):
            self._export(_constant(node.args[0]), args[1], frame)
        elif word == "update" and "environ" in chain_of(node.func):
            for key, made in ((args[0].parts if args else {}) | named).items():
                self._export(key, made, frame)
        elif "namespace" in named:
            named["namespace"].overwrite()
        elif word == "update" and known == []:
            for key, made in named.items():
                self._store(receiver, key, made, frame, self._constants(node, made, frame))
        elif is_method and (word in MUTATORS or _SETTERS.fullmatch(word)):
            given = made_from([self._library(word), *args, *named.values()])
            self._store(receiver, "*", Made(), frame, self._constants(node, given, frame))
        if word in ("dict", "Namespace", "SimpleNamespace"):
            return holding(named, args if known is not None else [Made()])
        made = made_from([callee, *args, *(each for key, each in named.items() if not SECRET.search(key))])
        made.owner = receiver if word in ("get", "setdefault", "values", "items") else None
        return made

    def _construct(self, cls: type, args: list[Made] | None, named: dict[str, Made]) -> Made:
        made = Made(cls=cls)
        self._classes |= dict.fromkeys(cls.__mro__[:-1])
        init = function_in(member(cls, "__init__"))
        if init and module_of(init.__globals__).function(init.__code__):  # a dataclass's has no source
            self._invoke(init, [made, *(args or [])], named, True, args is None)
        elif args is not None and not hasattr(
            cls, "settings_customise_sources"
        ):  # that reads the environment
            module = module_of(namespace_of(cls))
            for name, syntax in assignments(module.classes(cls.__qualname__)):
                for each in ast.walk(syntax.node):
                    if isinstance(each, ast.keyword) and each.arg == "default_factory":
                        fn = function_in(module.namespace.get(word_of(each.value)))
                        made.parts[name] = (
                            self._invoke(fn, [], {}, True, False)
                            if fn
                            else self._sourced(each.value, _Frame(module))
                        )
            fields = next(filter(None, (getattr(cls, table, None) for table in _FIELD_TABLES)), ())
            made.parts |= dict(zip(fields, args, strict=False)) | named
        self._invoke(member(cls, "__post_init__"), [made], {}, True, False)
        return made

    def _hand_on(self, value: object) -> None:
        """Whoever gets a function may call it."""
        if id(value) not in self._handed_on:
            self._handed_on[id(value)] = value
            self._choices += 1
            self._invoke(value, [], {}, True, True)
            self._choices -= 1

    def _invoke(
        self, value: object, args: list[Made], named: dict[str, Made], is_sure: bool, has_more: bool
    ) -> Made:
        if fn := function_in(value):
            module = module_of(fn.__globals__)
            self.ran.add((module, fn.__code__.co_qualname))
            enclosed = {name: self._object(cell.cell_contents, name) for name, cell in cells(fn)}
            if syntax := module.function(fn.__code__):
                return self._enter(module, syntax, args, {} if has_more else named, is_sure, enclosed)
        return Made()

    def _enter(
        self,
        module: Module,
        syntax: Syntax,
        args: list[Made] | None,
        named: dict[str, Made],
        is_sure: bool,
        outer: dict[str, Made] | None = None,
    ) -> Made:
        node: Any = syntax.node
        if node in self._stack or self._readings[node] >= _MOST_READINGS:
            return Made()
        if len(self._stack) >= _DEEPEST:
            self._put_off.append((module, syntax))
            return Made()
        self._readings[node] += 1
        parameters = {
            each.arg: Made() for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)
        }
        positional = (each.arg for each in node.args.posonlyargs + node.args.args)
        given = (outer or {}) | parameters | dict(zip(positional, args or (), strict=False)) | named
        frame = _Frame(module, scope_of(node, syntax.scope), given, is_sure)
        self._stack.append(node)
        for statement in [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body:
            self._run(statement, frame)
        self._stack.pop()
        return frame.result or Made()


def _key(node: ast.Attribute | ast.Subscript) -> str:
    return node.attr if isinstance(node, ast.Attribute) else _constant(node.slice)


def _constant(node: ast.AST) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else "*"
