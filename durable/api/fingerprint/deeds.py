"""What one statement or function calls and changes, by its syntax alone."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache

from .bytecode import MUTATORS
from .references import FUNCTIONS, Chain, chain_of
from .syntax import nodes_in

READERS = re.compile(
    r"open|read(_.*|lines?)?|(.*_)?loads?(_.*)?|from_file|dotenv_values|environ|getenv|argv|parse_.*args"
    r"|r?glob|listdir|iterdir|scandir|walk"
)
VOLATILE = re.compile(
    r"time(_ns)?|monotonic.*|perf_counter.*|(utc)?now|today|uuid\d|u?random|secrets|token_.*|getpid|get_ident"
    r"|gethostname|tempfile|mk[ds]temp|.*Temporary.*"
)
_OF_A_MODEL = "stop|start|end|eos|bos|pad|unk|sep|cls|mask|special|max|per"
SECRET = re.compile(rf"^(?!(.*_)?({_OF_A_MODEL})_token$).*(api_?key|token|secret|password)$", re.IGNORECASE)


class Deeds:
    """Functions that are defined inside count only if they are called there, or with `whole`."""

    def __init__(self, root: ast.AST, whole: bool) -> None:
        nodes = list(ast.walk(root) if whole else _executed(root))
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        self.calls = {chain for call in calls if (chain := chain_of(call.func))}
        self.methods = {call.func.attr for call in calls if isinstance(call.func, ast.Attribute)}
        self.passed = {chain for call in calls for each in _arguments(call) if (chain := chain_of(each))}
        self.globals = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        self.changed = {chain for node in nodes if (chain := _changed_by(node))}
        """What is assigned to or changed in place, without subscripts: `a.b[0].c = 1` gives `a.b.c`."""
        self.reads_outside = any(READERS.fullmatch(word) for word in map(word_of, nodes))
        self.volatile: set[str] = set()
        """The names and attributes that are given a value which differs in every process."""
        for target, value in sorted(_assignments(nodes), key=lambda pair: pair[1].lineno):
            words = set(map(word_of, nodes_in(value)))
            if words & self.volatile or any(map(VOLATILE.fullmatch, words)):
                self.volatile.add(target[-1])
            if len(target) == 1 and (alias := _path(value)):
                self.changed |= {alias + chain[1:] for chain in self.changed if chain[0] == target[0]}


deeds_of = lru_cache(maxsize=50_000)(Deeds)


def _executed(root: ast.AST) -> Iterator[ast.AST]:
    called = {word_of(node.func) for node in nodes_in(root) if isinstance(node, ast.Call)}
    stack = [root]
    while stack:
        node = stack.pop()
        if node is root and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            stack += node.body
        elif node is root or not isinstance(node, FUNCTIONS) or getattr(node, "name", None) in called:
            yield node
            stack.extend(ast.iter_child_nodes(node))


def word_of(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _path(node: ast.AST) -> Chain:
    attributes: list[str] = []
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Attribute):
            attributes.append(node.attr)
        node = node.value
    return (node.id, *reversed(attributes)) if isinstance(node, ast.Name) else ()


def _changed_by(node: ast.AST) -> Chain:
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return _path(node)
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and node.func.attr in MUTATORS:
            return _path(node.func.value)
        if word_of(node.func) in ("setattr", "delattr") and node.args and (path := _path(node.args[0])):
            return (*path, *(str(name.value) for name in node.args[1:2] if isinstance(name, ast.Constant)))
    return ()


def _assignments(nodes: list[ast.AST]) -> Iterator[tuple[Chain, ast.expr]]:
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg:
            yield ("", node.arg), node.value
        elif isinstance(node, ast.Call) and (changed := _changed_by(node)):
            yield changed, node
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                parts = target.elts if isinstance(target, ast.Tuple) else [target]
                values = getattr(node.value, "elts", []) if isinstance(target, ast.Tuple) else []
                for index, part in enumerate(parts):
                    if path := _path(part):
                        yield path, values[index] if len(values) == len(parts) else node.value


def accumulations(nodes: list[ast.AST]) -> Iterator[Chain]:
    """What is added to, as by `a.b += 1`, `a["b"].append(x)` or `a.b[key] = x`. Each gives `a.b`."""
    names = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    for node in nodes:
        match node:
            case ast.AugAssign(target=target) if not isinstance(target, ast.Name) or target.id in names:
                yield _keyed_path(target)
            case ast.Subscript(ctx=ast.Store(), slice=key) if not isinstance(key, ast.Constant):
                yield _keyed_path(node.value)
            case ast.Call(func=ast.Attribute(value=target, attr=method)) if method in MUTATORS:
                yield _keyed_path(target)


def _keyed_path(node: ast.AST) -> Chain:
    match node:
        case (
            ast.Attribute(value=owner, attr=key)
            | ast.Subscript(value=owner, slice=ast.Constant(value=str(key)))
        ):
            return (*_keyed_path(owner), key)
        case ast.Subscript(value=owner):
            return _keyed_path(owner)
    return (word_of(node),)
