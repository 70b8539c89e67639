"""Where a graph's data comes from: a text with the files that it names, or a run's record of those."""

from __future__ import annotations

import os
from collections.abc import Mapping
from functools import cache
from typing import Any

from durable.graphs.checker import Checker
from durable.graphs.document import Document, parse, read_text
from durable.graphs.model import Checked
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

    def from_text(self, text: str, file: str, place: Place = _TOP) -> Checked:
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
