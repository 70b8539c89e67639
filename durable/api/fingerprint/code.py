"""The code of one activity, from its decoration to its fingerprint."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from durable.replay import collector
from journal import codec
from journal.records import Script

from .closure import Closure
from .modules import capture_sources
from .project import is_project, namespace_of
from .reach import Reach
from .script import start_up
from .values import DIGEST_SIZE, hash_of
from .watch import Watch


class Fingerprint(Struct, frozen=True):
    digest: bytes
    parts: dict[str, str]
    """A short hash for each name reached, to tell the user which one changed."""


def own_digest(digest: bytes) -> bytes:
    """A call's digest without what the classes of its arguments add."""
    return digest[:DIGEST_SIZE]


class _Walk:
    """Worked out anew only if something that it was made from has been replaced."""

    def __init__(self, reach: Callable[[], Reach]) -> None:
        self._reach = reach
        self._latest: tuple[Fingerprint, Watch] | None = None
        self.classes: set[type] = set()

    def fingerprint(self) -> Fingerprint:
        if self._latest is None or not self._latest[1].holds():
            with collector.paused():
                reach = self._reach()
            self.classes = reach.classes
            self._latest = Fingerprint(reach.ledger.digest(), reach.ledger.parts()), reach.ledger.watch
        return self._latest[0]


class Code:
    """Make one at decoration, while the files still hold what was imported."""

    def __init__(
        self, fn: Callable[..., Any], ignore: frozenset[str] = frozenset(), version: str | None = None
    ) -> None:
        capture_sources(fn)
        closure = Closure(fn, ignore)
        self.closure: bytes = closure.digest
        self._own = own = _Walk(lambda: Reach(fn, ignore, closure))
        self._version: Fingerprint | None = None
        if version is not None:
            digest = hash_of("version", str(version))
            self._version = Fingerprint(digest, {"version": digest.hex()[:8]})

        # Bounded, since a class that is defined in a workflow is made anew by each pass.
        @lru_cache(maxsize=256)
        def walk_from(cls: type) -> _Walk:
            return _Walk(lambda: Reach(fn, ignore, closure, cls))

        @lru_cache(maxsize=256)
        def with_classes(*classes: type) -> CodeWithClasses | None:
            walks = {cls: walk_from(cls) for cls in classes if is_project(namespace_of(cls))}
            return CodeWithClasses(own, walks) if walks else None

        self._with_classes = with_classes

    def fingerprint(self) -> Fingerprint:
        return self._version or self._own.fingerprint()

    def given(self, values: Sequence[object], encoded: Sequence[bytes]) -> CodeWithClasses | None:
        """The code of a call with these arguments. None if they bring none of the project's with them."""
        classes: list[type] = []
        for index, data in enumerate(encoded):
            if data[:1] == codec.HEAD and not self._version:
                classes += codec.classes_in(values[index], data)
        return self._with_classes(*classes) if classes else None


class CodeWithClasses:
    """An activity can run the methods of an argument whose class it never names."""

    def __init__(self, own: _Walk, classes: dict[type, _Walk]) -> None:
        self._own = own
        self._classes = classes

    def fingerprint(self) -> Fingerprint:
        own = self._own.fingerprint()
        more = [walk.fingerprint() for cls, walk in self._classes.items() if cls not in self._own.classes]
        if not more:
            return own
        parts = {name: part for each in (*more, own) for name, part in each.parts.items()}
        return Fingerprint(own.digest + hash_of(*sorted(each.digest for each in more)), parts)


@lru_cache(maxsize=256)
def start_up_of(workflow: Callable[..., Any]) -> Script | None:
    """None unless the script's start-up has set globals that the workflow or its activities reach."""
    found = start_up()
    if not (found and found.has_set_something()):
        return None
    with collector.paused():
        settings = Reach(workflow, frozenset(), Closure(None, frozenset())).ledger.settings
    file = os.path.abspath(found.script.namespace["__file__"])
    return Script(file, tuple(sorted(settings))) if settings else None
