"""One phase in the view of a run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from durable.runtime.call_lists import Ids
from journal.records import Usage

if TYPE_CHECKING:
    from durable.runtime.call_view import CallView
    from durable.runtime.view import RunView

_ENDED = frozenset({"success", "failed", "cancelled"})


class Phase:
    """A heading with its calls. `states` and `usage` take in those of the phases inside it."""

    def __init__(self, run: RunView, parent: Phase | None = None, name: str = "") -> None:
        self.parent = parent
        self.path: tuple[str, ...] = (*parent.path, name) if parent else ()
        self.order: int = len(parent.children) if parent else 0
        self.first: int | None = None
        """The id of the first call in it."""
        self.children: dict[str, Phase] = {}
        self.states: Counter[str] = Counter()
        self.usage = Usage()
        self.members: defaultdict[str, dict[int, None] | Ids] = defaultdict(dict, success=Ids())
        """The ids of its own calls by state, in the order in which they came to it."""
        self._run = run

    @property
    def idle_state(self) -> str:
        """Its state while it has no call."""
        return "skipped" if self._run.status == "success" else "pending"

    def inner(self) -> list[Phase]:
        """The declared phases, and those others that have a call that counts."""
        declared = set(() if self.parent else self._run.launch.phases)
        return [
            child for name, child in self.children.items() if any(child.states.values()) or name in declared
        ]

    def calls(self) -> list[CallView]:
        return [self._run.call(id) for id in sorted(id for ids in self.members.values() for id in ids)]

    def latest(self, state: str) -> Iterator[CallView]:
        """Those that ended last, or that have been open longest, first."""
        ids = self.members[state]
        return map(self._run.call, reversed(ids) if state in _ENDED else ids)
