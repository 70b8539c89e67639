"""Where a graph's data comes from: a text with the files that it names, or a run's record of those."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from functools import cache
from typing import Any

from durable.graphs.checker import Checker
from durable.graphs.document import Document, parse, read_text
from durable.graphs.model import Checked
from durable.graphs.problems import GraphError
from durable.nodes.node import Place
from durable.nodes.references import importing_from
from durable.nodes.registry import Registry
from durable.replay.errors import UsageError

MAX_FILES = 200
_MAX_NESTING = 20
_TOP = Place()


class Source:
    def __init__(self, registry: Registry, objects: Mapping[str, Any] | None = None) -> None:
        """`objects` are what a builder was given in place of references."""
        self._registry = registry
        self._objects = objects or {}
        self._open: list[str] = []
        self._files = 0
        self._texts: dict[str, str] = {}

    def has_changed(self) -> bool:
        """Whether a file now differs from the text that was taken for it."""
        return any(read_text(path) != text for path, text in self._texts.items())

    def from_text(self, text: str, file: str, place: Place = _TOP) -> Checked:
        self._texts[os.path.abspath(file)] = text
        name = os.path.splitext(os.path.basename(file))[0] or "graph"
        return self.from_document(parse(text, file), file, name, place)

    def from_document(self, document: Document, file: str, name: str, place: Place = _TOP) -> Checked:
        folder = os.path.dirname(file)

        @cache
        def include(path: str, place: Place) -> Checked:
            path = os.path.join(folder, path)
            self._files += 1
            if os.path.realpath(path) in self._open:
                raise UsageError(f"{path} would run itself")
            if self._files > MAX_FILES or len(self._open) > _MAX_NESTING:
                raise UsageError(f"a graph may use {MAX_FILES} other files, {_MAX_NESTING} deep")
            return self.from_text(read_text(path), path, place)

        checker = Checker(
            self._registry, include, file, document.lines, document.problems, dict(self._objects)
        )
        self._open.append(os.path.realpath(file))
        try:
            with importing_from(os.path.abspath(folder)):
                return checker.check(document.data, name, place)
        finally:
            self._open.pop()

    def from_record(self, record: Mapping[str, Any], file: str, place: Place = _TOP) -> Checked:
        folder = os.path.dirname(file)

        @cache
        def include(path: str, place: Place) -> Checked:
            return self.from_record(record["files"][path], os.path.join(folder, path), place)

        checker = Checker(self._registry, include, f"{file or record['name']}, as the run began with it")
        checker.objects.update(self._objects)
        with importing_from(os.path.abspath(folder)):
            return checker.check(record["graph"], record["name"], place)


class GraphOnDisk:
    """A graph file, with those that it uses. They are checked again only after a change."""

    def __init__(self, file: str, registry: Registry) -> None:
        self._file = os.path.abspath(file)
        self._registry = registry
        self._read(file)

    def _read(self, file: str) -> None:
        source = Source(self._registry)
        self.checked = source.from_text(read_text(file), file)
        self._source, self._record = source, json.dumps(self.checked.record())

    def present_record(self) -> str:
        """As JSON. Raises GraphError."""
        try:
            is_stale = self._source.has_changed()
        except GraphError:  # it may no longer use the file that is gone
            is_stale = True
        if is_stale:
            self._read(self._file)
        return self._record
