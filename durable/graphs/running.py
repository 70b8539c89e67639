"""A graph as workflow code. Each node is a task that waits for those it needs, and replay does the rest."""

from __future__ import annotations

import asyncio
from collections import ChainMap
from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn

from msgspec import UNSET

from durable.api.flow import parallel, race
from durable.api.scopes import phase
from durable.api.typed import guess
from durable.graphs.model import Block, Checked, Step
from durable.graphs.templates import render
from durable.nodes.job import Job
from durable.nodes.paths import pick, plain
from durable.nodes.recorded import mark
from durable.nodes.running import Terms, fitted, orchestrate, perform
from durable.nodes.shapes import Shape
from durable.replay.errors import UsageError

Variables = Mapping[str, Any]

_NAMED = 5
_ANEW = "\nA resume keeps the name. Give the whole input anew, with `durable run FILE name=value`."


async def run_graph(graph: Checked, input: Any) -> Any:
    return await _Run(graph).to_its_end(fitted_input(graph, input, _ANEW))


def fitted_input(graph: Checked, input: Any, remedy: str = "") -> Any:
    """As plain data, with the defaults. Raises UsageError, with `remedy` for an unknown name."""
    input = plain(input)
    if (schema := graph.input) is None:
        return input
    if isinstance(input, dict):
        shape = Shape(schema)
        for name in input:
            if shape.is_closed and name not in shape.fields:
                raise UsageError(f"{graph.name} has no input {name!r}. {guess(name, shape.fields)}{remedy}")
        fields = schema.get("properties", {}).items()
        input = {name: f["default"] for name, f in fields if isinstance(f, dict) and "default" in f} | input
    return fitted(input, schema, f"the input of {graph.name}")


class _Run:
    def __init__(self, graph: Checked) -> None:
        self.graph = graph
        self.ending: asyncio.Future[tuple[Any, Exception | None]] = asyncio.get_running_loop().create_future()

    async def to_its_end(self, input: Any) -> Any:
        main = _Line(self, self.graph.main, {"input": input, "nodes": ChainMap()})

        async def ended() -> Any:
            result, error = await self.ending
            # An end node does not make up for a failure.
            if error := next(iter(main.errors.values()), error):
                raise error
            return result

        if not self.graph.main.steps and self.graph.main.output is UNSET:
            return input
        return await race([main.run(), ended()])


class _Line:
    """One execution of the main line or of a branch."""

    def __init__(self, run: _Run, block: Block, variables: Variables) -> None:
        self.results: dict[str, Any] = {}
        """A node that was skipped reads as None."""
        self.errors: dict[str, Exception] = {}
        self.variables = {**variables, "nodes": variables["nodes"].new_child(self.results)}
        self.graph_run = run
        self._block = block
        self._succeeded: set[str] = set()
        self._broken: set[str] = set()
        """Those that failed, and those that were skipped for that."""

    async def run(self) -> Any:
        block = self._block
        # Awaiting the tasks themselves would cancel a long chain of them by recursion.
        self._ended = {key: asyncio.Event() for key in block.steps}
        try:
            await parallel(map(self._in_turn, block.steps.values()))
        except Exception as error:
            self._name_the_others(error)
            raise
        if block.output is not UNSET:
            return render(block.output, self.variables)
        if len(block.last) <= 1:
            return self.results[block.last[0]] if block.last else None
        return {key: self.results[key] for key in block.last if key in self._succeeded}

    def _name_the_others(self, first: Exception) -> None:
        """`parallel` has noted them by their numbers."""
        others = [(key, error) for key, error in self.errors.items() if error is not first]
        if others and getattr(first, "__notes__", None):
            lines = (
                f"  node {key!r}: {type(error).__name__}: {error}"[:200] for key, error in others[:_NAMED]
            )
            first.__notes__[-1] = "\n".join([f"{len(others):,} more failed:", *lines])

    async def _in_turn(self, step: Step) -> None:
        for need in step.waits_for:
            await self._ended[need].wait()
        try:
            with phase(step.key):
                await self._visit(step)
        except Exception as error:
            self._broken.add(step.key)
            self.errors[step.key] = error
            error.add_note(f"In node {step.key!r}")
            self._ended[step.key].set()
            raise
        self._ended[step.key].set()

    async def _visit(self, step: Step) -> None:
        self.results[step.key] = None
        if not self._broken.isdisjoint(step.waits_for):
            self._broken.add(step.key)
            return mark("skipped", "what it needs has failed")
        kind, is_shown_by_calls = step.kind, False
        try:
            if reason := self._reason_to_skip(step):
                return mark("skipped", reason)
            if (config := step.fitted) is None:
                config = fitted(render(step.config, self.variables), kind.Config, "its config")
            terms = self._terms(step)
            if kind.orchestrates:
                result = plain(await orchestrate(kind, config, _GraphJob(step, self), terms))
                mark("success", result)
            else:
                is_shown_by_calls = True
                result = plain(await perform(kind, config, pick(self.variables, step.reads), terms))
        except Exception as error:
            if not is_shown_by_calls:
                mark("failed", [type(error).__name__, str(error)])
            raise
        self.results[step.key] = result
        self._succeeded.add(step.key)
        return None

    def _terms(self, step: Step) -> Terms:
        """A skipped node makes no call, so nothing else would tell a join that it no longer comes after one."""
        if not step.joins_any:
            return step.terms
        skipped = sorted(f"{need} (skipped)" for need in step.waits_for if need not in self._succeeded)
        return step.terms._replace(needs=(*step.terms.needs, *skipped))

    def _reason_to_skip(self, step: Step) -> str:
        def is_taken(need: str) -> bool:
            test = step.edges.get(need)
            return need in self._succeeded and (test is None or test.holds(self.variables))

        if step.joins_any and step.edges:
            if not any(map(is_taken, step.edges)):
                return "no edge into it was taken"
        else:
            # A condition may read any of them, so it is tested only once all have a result.
            skipped = next((need for need in step.waits_for if need not in self._succeeded), None)
            if skipped or (skipped := next((need for need in step.edges if not is_taken(need)), None)):
                return f"the edge from {skipped} was not taken"
        if step.when and not step.when.holds(self.variables):
            return f"{step.when.text} is false"
        return ""


class _GraphJob(Job):
    def __init__(self, step: Step, line: _Line) -> None:
        super().__init__(step.key, line.variables)
        self.branches = tuple(step.branches)
        self._step = step
        self._line = line

    def load(self, reference: str) -> Any:
        found = self._line.graph_run.graph.objects.get(reference) or super().load(reference)
        return partial(run_graph, found) if isinstance(found, Checked) else found

    async def branch(self, name: str, **variables: Any) -> Any:
        if name not in self._step.branches:
            return None
        outer = self._line
        line = _Line(outer.graph_run, self._step.branches[name], outer.variables | variables)
        result = await line.run()
        self._variables = outer.variables | {"nodes": line.variables["nodes"]}
        return result

    def skip(self, *names: str) -> None:
        for name in names:
            for key in self._step.branches[name].steps:
                with phase(key):
                    mark("skipped", f"the branch {name} was not taken")

    async def end(self, result: Any = None, error: Exception | None = None) -> NoReturn:
        mark("success", result)
        if not (ending := self._line.graph_run.ending).done():
            ending.set_result((result, error))
        while True:  # until it is cancelled with the rest
            await asyncio.Event().wait()
