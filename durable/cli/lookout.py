"""While an attempt runs: notice the waits that a person can end, in the run and in its children."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from durable.cli.display import Display
from durable.cli.stopping import Stopper
from durable.replay.history import History
from durable.runtime.engine import Engine
from journal.records import Begin

if TYPE_CHECKING:
    from durable.cli.asking import Asker

_INTERVAL = 0.1
_OF_PEOPLE = frozenset({"ask", "approve", "receive"})


def _call_at(history: History, position: int) -> int:
    record = history.records[position]
    return record.call if type(record) is Begin else position


class Lookout:
    """Until a run makes such a wait it loads nothing, and looks at each new call once."""

    def __init__(
        self, engine: Engine, display: Display, journal: str | None, stopper: Stopper, *, asks: bool
    ) -> None:
        self._engine = engine
        self._display = display
        self._journal = journal
        self._stopper = stopper
        self._asks = asks
        self._asker: Asker | None = None
        self._seen: dict[str, tuple[int, int]] = {}

    async def __aenter__(self) -> None:
        self._task = asyncio.create_task(self._watch())

    async def __aexit__(self, *exc_info: object) -> None:
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task

    async def _watch(self) -> None:
        try:
            while True:
                await asyncio.sleep(_INTERVAL)
                if self._stopper.is_stopping:
                    return
                self._look()
                if self._asker:
                    await self._asker.attend()
        finally:
            if self._asker:
                self._asker.close()

    def _look(self) -> None:
        for id, driver in self._engine.drivers.items():
            history = driver.history
            if not driver.is_accepted:  # its old waits may yet be superseded
                continue
            base, first = self._seen.get(id, (history.base, 0))
            self._seen[id] = history.base, len(history.records)
            new = range(first if base == history.base else 0, len(history.records))
            # A Begin puts an old question again.
            for call in {_call_at(history, at): None for at in new}:
                entry = history.entries.get(call)
                if entry and entry.site.kind in _OF_PEOPLE and not (entry.end or entry.superseded):
                    self._make_asker().notice(id, history, entry)

    def _make_asker(self) -> Asker:
        from durable.cli.asking import Asker

        self._asker = self._asker or Asker(self._engine, self._display, self._journal, self._asks)
        return self._asker
