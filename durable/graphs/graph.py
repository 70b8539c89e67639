"""A graph, which is a workflow like any other."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from types import FunctionType
from typing import Any, Self

from durable.api.scopes import phase
from durable.api.waiting import running
from durable.api.workflow import Definition, definition_of, workflow
from durable.graphs.builder import Branch, Parts
from durable.graphs.document import Document, read_text
from durable.graphs.model import Checked
from durable.graphs.problems import GraphError, Problem
from durable.graphs.running import fitted_input, run_graph
from durable.graphs.sources import Source
from durable.graphs.states import PIN
from durable.nodes.recorded import pin_ahead, pinned
from durable.nodes.registry import Registry
from durable.replay.errors import UsageError
from durable.replay.history import History
from durable.replay.passes import SCOPE
from sandbox import unguarded


class Graph(Branch):
    """Run it as `durable.run(graph, {"n": 1})`, or await `graph(n=1)` in a workflow. See `docs/graphs.md`."""

    def __init__(
        self,
        name: str,
        *,
        description: str = "",
        input: Mapping[str, Any] | None = None,
        synchronous: bool = False,
        types: Registry | None = None,
    ) -> None:
        given = {"name": name, "description": description, "input": input, "synchronous": synchronous}
        super().__init__({key: value for key, value in given.items() if value}, Parts())
        self._name = name
        self._file = ""
        self._types = types
        self._latest: tuple[int, _Version] | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, types: Registry | None = None) -> Self:
        """From a YAML or JSON file. Raises GraphError, which has every problem."""
        return cls.parse(read_text(os.fspath(path)), file=os.fspath(path), types=types)

    @classmethod
    def parse(cls, text: str, *, file: str = "", types: Registry | None = None) -> Self:
        """`file` is where the text is, or would be: other files and modules are looked for beside it."""
        types = types or Registry()
        checked = Source(types).from_text(text, file)
        graph = cls(checked.name, types=types)
        graph._file = file and os.path.abspath(file)
        graph._latest = 0, _Version(checked, Source(types), graph._file)
        graph._data = checked.data
        return graph

    def check(self) -> list[Problem]:
        try:
            self._version()
        except GraphError as error:
            return error.problems
        return []

    def to_data(self) -> dict[str, Any]:
        """What a file would hold."""
        return json.loads(json.dumps(self._data))  # type: ignore[no-any-return]

    def mermaid(self) -> str:
        from durable.graphs.mermaid import of_outline

        return of_outline(self._version().record["outline"])

    def _version(self) -> _Version:
        if self._latest is None or self._latest[0] != self._parts.edits:
            with unguarded():
                types = self._types = self._types or Registry()
                for kind in dict.fromkeys(self._parts.types):
                    types.add(kind)
                source = Source(types, self._parts.objects)
                checked = source.from_document(Document(self.to_data(), {}, []), self._file, self._name)
                self._latest = self._parts.edits, _Version(checked, source, self._file)
        return self._latest[1]

    # These make it pass for a function with `@workflow`.

    @property
    def __wrapped__(self) -> Callable[..., Coroutine[Any, Any, Any]]:
        return self._version().function

    @property
    def __durable_workflow__(self) -> Definition:
        return replace(definition_of(self.__wrapped__), intake=self._version())

    async def __call__(self, _given: Any = None, /, **input: Any) -> Any:
        return await self._version().run(_given, input)


def _input_of(given: Any, fields: dict[str, Any]) -> Any:
    if given is None or not fields:
        return fields if given is None else given
    if not isinstance(given, Mapping):
        raise UsageError(f"an input that is a {type(given).__name__} cannot have named fields as well")
    return {**given, **fields}


class _Version:
    """A graph as it stood at one time."""

    def __init__(self, checked: Checked, source: Source, file: str) -> None:
        self._checked = checked
        self._file = file
        self.record = checked.record()
        self._text = json.dumps(self.record)
        self._older = lru_cache(16)(lambda text: source.from_record(json.loads(text), file))

    async def run(self, given: Any, fields: dict[str, Any]) -> Any:
        input, checked = _input_of(given, fields), self._checked
        launch = running("a graph").setting.history.launch
        if SCOPE.get() or not launch or launch.workflow != checked.name:
            with phase(checked.name):  # it is a part of the run's code, and no more fixed than the rest
                return await run_graph(checked, input)
        if (text := pinned(PIN, lambda: self._text, follows_edits=True)) != self._text:
            with unguarded():
                checked = self._older(text)
        return await run_graph(checked, input)

    def check(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        fitted_input(self._checked, _input_of(args[0] if args else None, kwargs))

    def pin(self, history: History, now: float) -> None:
        pin_ahead(history, PIN, self._text, now)

    @cached_property
    def function(self) -> Callable[..., Coroutine[Any, Any, Any]]:
        async def graph(_given: Any = None, /, **input: Any) -> Any:
            return await self.run(_given, input)

        # A run finds its workflow again by the function's file and qualified name.
        checked = self._checked
        fn = FunctionType(graph.__code__, {"__file__": self._file}, None, (None,), graph.__closure__)
        fn.__name__, fn.__qualname__ = re.sub(r"[^\w-]+", "-", checked.name), "graph"
        return workflow(name=checked.name, description=checked.description, phases=checked.main.steps)(fn)


def check_text(text: str, *, file: str = "", types: Registry | None = None) -> list[Problem]:
    try:
        Source(types or Registry()).from_text(text, file)
    except GraphError as error:
        return error.problems
    return []


def check_file(path: str | os.PathLike[str], *, types: Registry | None = None) -> list[str]:
    """The problems of a graph file, each with its file and line."""
    try:
        problems = check_text(read_text(os.fspath(path)), file=os.fspath(path), types=types)
    except GraphError as error:
        problems = error.problems
    return list(map(str, problems))
