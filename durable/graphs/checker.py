"""From a graph's data to its model, with every problem that can be found before it runs."""

from __future__ import annotations

import graphlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import msgspec

from durable.api.conversion import Mismatch, from_data
from durable.api.typed import guess
from durable.graphs.configs import Read, Scan, where_in
from durable.graphs.format import BranchSpec, Edge, GraphSpec, NodeSpec
from durable.graphs.model import Block, Checked, Step
from durable.graphs.problems import GraphError, Problem, Where, problem_at
from durable.nodes.expressions import Parsed
from durable.nodes.node import Node, Place, why_unavailable
from durable.nodes.paths import MissingPath
from durable.nodes.references import resolve
from durable.nodes.registry import Registry
from durable.nodes.running import NodeType, Terms
from durable.nodes.shapes import ANY, Shape, flaw_in, schema_of
from durable.replay.errors import UsageError
from durable.runtime.request import check_id

T = TypeVar("T")

MAX_BRANCH_DEPTH = 50
MAX_PROBLEMS = 1000
_KEY = re.compile(r"[\w-]{1,200}")
_GUESSES = 20
"""A guess looks at every node, so a file with thousands of wrong names gets only some."""


@dataclass
class _Scope:
    """A block, as what is in it sees the graph."""

    block: Block
    place: Place
    variables: Mapping[str, Shape]
    outer: _Scope | None = None
    opener: Step | None = None


def _instead_of_retry(kind: NodeType) -> str:
    if kind.once:
        return "It runs only once."
    if kind.type == "activity":
        return "Give its function `@activity(retry=3)`."
    return "Put it on the nodes or activities that do the work, or use a loop node."


@dataclass
class Checker:
    registry: Registry
    include: Callable[[str, Place], Checked]
    """Gives the graph that a node names by its file."""
    file: str = ""
    lines: Mapping[Where, int] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    objects: dict[str, Any] = field(default_factory=dict)

    def check(self, data: Any, name: str, place: Place) -> Checked:
        """Raises GraphError. `name` is for a graph that gives none."""
        self._homes: dict[str, tuple[_Scope, Where]] = {}
        self._scopes: list[_Scope] = []
        self._reads: list[tuple[_Scope, Step | None, Read]] = []
        self._needs: list[tuple[_Scope, str, str, Where]] = []
        self._results: dict[str, Shape] = {}
        self._shapes: dict[int, Shape] = {}
        if isinstance(data, dict):  # keys of one's own, for anchors and editors
            data = {key: value for key, value in data.items() if not key.startswith("x-")}
        if data is None:
            self._report((), "it is empty. A graph has `name`, `nodes` and `output`.")
        elif spec := self._convert(data, GraphSpec, ()):
            place = replace(place, synchronous=place.synchronous or spec.synchronous)
            if spec.name:
                self._name(str(spec.name))
            main = self._block(spec, (), _Scope(Block(), place, {"input": self._input(spec)}))
            for need in self._needs:
                self._need(*need)
            for scope, step, read in self._reads:
                self._link(scope, step, read)
            for scope in self._scopes:
                self._order(scope.block)
        if self.problems or not spec:
            raise GraphError(sorted(self.problems, key=lambda each: (each.file != self.file, each.line or 0)))
        return Checked(str(spec.name) or name, spec.description or "", spec.input, main, data, self.objects)

    def _report(self, where: Where, message: str) -> None:
        if len(self.problems) >= MAX_PROBLEMS:
            raise GraphError([*self.problems, Problem("the rest of it was not checked", self.file)])
        self.problems.append(problem_at(where, message, self.file, self.lines))

    def _name(self, name: str) -> None:
        try:
            check_id(name, "a graph's name")
        except UsageError as error:
            self._report(("name",), str(error))

    def _guess(self, word: str, known: Mapping[str, Any]) -> str:
        if len(self.problems) > _GUESSES:
            return ""
        return said if len(said := f" {guess(word, known)}") < 300 else ""

    def _convert(self, data: Any, kind: type[T], where: Where) -> T | None:
        try:
            return msgspec.convert(data, kind)
        except msgspec.ValidationError as error:
            problem = str(error)
        fields = {each.encode_name: each for each in msgspec.structs.fields(kind)}  # type: ignore[arg-type]
        if not isinstance(data, dict):
            self._report(where, f"expected a mapping with the fields {', '.join(fields)}")
        elif unknown := [name for name in data if name not in fields]:
            for name in unknown:
                self._report((*where, name), f"there is no such field. {guess(name, fields)}")
        else:
            try:
                from_data(data, kind)
            except Mismatch as error:
                where, problem = (*where, *where_in(error)), error.problem.replace(kind.__name__, "it")
            self._report(where, problem)
        return None

    def _input(self, spec: GraphSpec) -> Shape:
        if spec.input is None:
            return ANY
        if flaw := flaw_in(spec.input):
            self._report(("input",), flaw)
            return ANY
        return Shape(spec.input)

    def _block(self, spec: BranchSpec, where: Where, scope: _Scope) -> Block:
        self._scopes.append(scope)
        for key, data in (spec.nodes or {}).items():
            at = (*where, "nodes", key)
            if not _KEY.fullmatch(key):
                self._report(
                    at, "a node's key may have only letters, digits, _ and -, up to 200. Give it a `title`."
                )
            if key in self._homes:
                line = self.lines.get(self._homes[key][1])
                self._report(at, f"another node has this key{f', on line {line}' if line else ''}")
                continue
            self._homes[key] = scope, at
            if node := self._convert(data, NodeSpec, at):
                scope.block.steps[key] = self._step(key, node, at, scope)
        if spec.output is not msgspec.UNSET:
            scan = Scan(self._report)
            scope.block.output = scan.value(spec.output, (*where, "output"))
            self._reads += ((scope, None, read) for read in scan.reads)
        return scope.block

    def _step(self, key: str, spec: NodeSpec, at: Where, scope: _Scope) -> Step:
        tests, kind = Scan(self._report), self.registry.get(spec.type)
        needs = spec.needs if isinstance(spec.needs, list) else [] if spec.needs is None else [spec.needs]
        edges: dict[str, Parsed | None] = {}
        for index, need in enumerate(needs):
            name, where = str(need.node if isinstance(need, Edge) else need), (*at, "needs", index)
            if name in edges and (edges[name] or isinstance(need, Edge)):
                self._report(where, f"it needs {name!r} twice. Join the conditions with `or`.")
            edges[name] = tests.expression(need.when, (*where, "when")) if isinstance(need, Edge) else None
            self._needs.append((scope, key, name, where))
        when = None if spec.when is None else tests.expression(spec.when, (*at, "when"))
        terms = Terms(key, tuple(sorted(edges)), spec.retry, spec.timeout)
        step = Step(
            key, spec.type, str(spec.title or ""), kind or Node, terms, edges, spec.join == "any", when
        )
        self._reads += ((scope, step, read) for read in tests.reads)

        provided = {name: Shape(schema_of(hint)) for name, hint in step.kind.provides.items()}
        if kind is None:
            known = {each.type: each for each in self.registry}
            said = " ".join(
                [f"there is no type {spec.type!r}.", guess(spec.type, known), *self.registry.broken]
            )
            self._report((*at, "type"), said)
        else:
            self._fit(step, spec, at, scope, provided)
        place = (
            replace(scope.place, within=(*scope.place.within, spec.type)) if spec.branches else scope.place
        )
        if len(place.within) > MAX_BRANCH_DEPTH:
            self._report(
                at, f"branches may be nested {MAX_BRANCH_DEPTH} deep, with those of the files around"
            )
            return step
        for name, data in sorted((spec.branches or {}).items()):
            if branch := self._convert(data or {}, BranchSpec, where := (*at, "branches", name)):
                inner = _Scope(Block(), place, {**scope.variables, **provided}, scope, step)
                step.branches[name] = self._block(branch, where, inner)
        return step

    def _fit(
        self, step: Step, spec: NodeSpec, at: Where, scope: _Scope, provided: Mapping[str, Shape]
    ) -> None:
        """Holds a node against its type."""
        kind, config, branches = step.kind, spec.config or {}, spec.branches or {}
        if reason := why_unavailable(kind, scope.place):
            self._report((*at, "type"), f"{kind.type} is not available here: {reason}")
        if spec.retry and (kind.orchestrates or kind.once):
            self._report((*at, "retry"), f"the type {kind.type} takes no `retry`. {_instead_of_retry(kind)}")
        for name in branches:
            if kind.branches is not None and name not in kind.branches:
                self._report(
                    (*at, "branches", name), f"{kind.type} has no such branch. {guess(name, kind.branches)}"
                )
        scan = Scan(self._report)
        step.config = scan.config(kind, config, (*at, "config"))
        if not kind.orchestrates:  # an activity gets a copy, so one can serve every execution
            step.fitted = scan.fitted
        step.reads = tuple(read.path for read in scan.reads if read.is_expression)
        own = replace(scope, variables={**scope.variables, **provided}) if provided else scope
        self._reads += ((own if read.is_expression else scope, step, read) for read in scan.reads)
        for reference, form, where in scan.references:
            self._load(reference, form, where, scope.place)
        if scan.is_sound:
            for problem in kind.check(config, branches):
                self._report(at, problem)
            schema = kind.result_schema(config)
            self._results[step.key] = self._shapes.get(id(schema)) or self._shapes.setdefault(
                id(schema), Shape(schema)
            )

    def _load(self, reference: str, form: str, where: Where, place: Place) -> None:
        try:
            if form == "graph-file":
                self.objects[reference] = self.include(reference, place)
            elif reference not in self.objects:
                self.objects[reference] = resolve(reference)
        except GraphError as error:
            self._report(where, f"{reference} cannot be used")
            self.problems += error.problems
        except UsageError as error:
            self._report(where, str(error))

    def _link(self, scope: _Scope, step: Step | None, read: Read) -> None:
        """Checks a path. A node waits for every node that it reads."""
        root, *rest = read.path
        try:
            if root == "nodes":
                shape = self._read_node(scope, step, read, rest.pop(0) if rest else "")
            elif root in scope.variables:
                shape = scope.variables[root]
            else:
                raise MissingPath(
                    f"there is no variable {root!r} here. It has: nodes, {', '.join(scope.variables)}."
                )
            for name in rest:
                shape = shape.step(name)
        except MissingPath as error:
            self._report(read.where, f"{'.'.join(read.path)}: {error}")

    def _unknown(self, key: str) -> str:
        return f"there is no node {key!r}.{self._guess(key, self._homes)}"

    def _need(self, scope: _Scope, key: str, need: str, where: Where) -> None:
        if need not in self._homes:
            self._report(where, self._unknown(need))
        elif self._homes[need][0] is not scope:
            self._report(
                where, f"{need!r} is not in the same branch, and a node can need only those that are"
            )
        else:
            scope.block.steps[key].waits_for[need] = None

    def _read_node(self, scope: _Scope, step: Step | None, read: Read, key: str) -> Shape:
        if key not in self._homes:
            if read.is_expression and len(self.problems) <= _GUESSES:
                for whole in self._homes:
                    if whole.startswith(f"{key}-"):
                        raise MissingPath(f'in an expression a hyphen subtracts. Write nodes["{whole}"].')
            raise MissingPath(self._unknown(key) if key else "name one node, as in nodes.total")
        home, reader = self._homes[key][0], scope
        if not (read.is_after_branch and home.opener is step is not None):
            while reader.block is not home.block:
                if reader.outer is None:
                    assert home.opener
                    raise MissingPath(
                        f"{key!r} is in a branch of {home.opener.key!r}. Read that node instead."
                    )
                reader, step = reader.outer, reader.opener
            if step:
                step.waits_for[key] = None
        return self._results.get(key, ANY)

    def _order(self, block: Block) -> None:
        waits = {key: step.waits_for for key, step in block.steps.items()}
        block.last = sorted(waits.keys() - {need for needs in waits.values() for need in needs})
        try:
            graphlib.TopologicalSorter(waits).prepare()
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            shown = " needs ".join(cycle if len(cycle) < 12 else [*cycle[:5], "...", *cycle[-5:]])
            self._report(
                (*self._homes[cycle[0]][1], "needs"), f"a cycle: {shown}. Use a loop node to repeat."
            )
