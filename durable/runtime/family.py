"""What a run and all that it has spawned have spent between them.

The runs that this process is driving count exactly. The others count as their rows last showed them.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from durable.replay.history import History
from durable.runtime.connection import Connection
from durable.runtime.mailroom import POLL_INTERVAL
from durable.runtime.moved import OnceCalls
from durable.runtime.tasks import start_task
from journal import JournalError

if TYPE_CHECKING:
    from durable.runtime.spending import Spending


class Spent(NamedTuple):
    tokens: int = 0
    usd: float = 0.0
    agents: int = 0


class Share:
    """The part of a run that this process is driving."""

    spending: Spending | None = None

    def __init__(self, family: Family, history: History) -> None:
        self.family = family
        self.history = history

    @property
    def spent(self) -> Spent:
        usage = self.history.usage
        agents = self.spending.agents if self.spending else self.history.agents
        return Spent(usage.tokens, usage.usd or 0.0, agents)


class Costs:
    """Those of single calls, in one measure."""

    count = 0
    total = dearest = 0.0

    def add(self, cost: float) -> None:
        self.count += 1
        self.total += cost
        self.dearest = max(self.dearest, cost)


class Family:
    def __init__(self, connection: Connection, root: str) -> None:
        self.shares: dict[str, Share] = {}
        self.processes = 1
        """How many are running its runs, this one included."""
        self._connection = connection
        self._root = root
        self._absent: dict[str, tuple[float, Spent]] = {}
        self._first_look: asyncio.Future[None] | None = None
        self._watcher: asyncio.Task[None] | None = None

    # Most runs call no model, and never need these two.

    @cached_property
    def costs(self) -> dict[str, Costs]:
        return {"tokens": Costs(), "usd": Costs()}

    @cached_property
    def in_flight(self) -> Counter[Share]:
        return Counter()

    @cached_property
    def once_calls(self) -> OnceCalls:
        return OnceCalls(self._connection, self._root)

    @property
    def spent(self) -> Spent:
        parts = [share.spent for share in self.shares.values()]
        parts += [spent for id, (_, spent) in self._absent.items() if id not in self.shares]
        return Spent(*map(sum, zip(*parts, strict=True)))

    @property
    def is_one_run(self) -> bool:
        return len(self.shares.keys() | self._absent.keys()) == 1

    def wake(self) -> None:
        """Those with the fewest calls in flight go first."""
        waiting = [share for share in self.shares.values() if share.spending and share.spending.waiting]
        for share in sorted(waiting, key=lambda share: self.in_flight[share]):
            assert share.spending
            share.spending.admit_waiting()

    def watch(self) -> asyncio.Future[None]:
        """Follow the rows from now on. The future is done when they have been read."""
        if self._first_look is None:
            self._first_look = asyncio.get_running_loop().create_future()
            self._watcher = start_task(self._watch(self._first_look))
        return self._first_look

    async def _watch(self, first_look: asyncio.Future[None]) -> None:
        while True:
            with suppress(JournalError):  # the runs' own writes will report it
                await self._look()
            if not first_look.done():
                first_look.set_result(None)
            await asyncio.sleep(POLL_INTERVAL)

    async def _look(self) -> None:
        store, me = self._connection.store, await self._connection.owner()
        rows = await store.list_runs(root=self._root)
        rows += filter(None, [await store.row(self._root)])
        for row in rows:
            if row.id not in self._absent or row.updated >= self._absent[row.id][0]:
                self._absent[row.id] = row.updated, Spent(row.tokens, row.usd, row.agents)
        others = {row.owner for row in rows if row.status == "running"} - {me}
        self.processes = 1 + sum([await store.is_alive(owner) for owner in others])
        self.wake()

    def leave(self, id: str) -> None:
        share = self.shares.pop(id)
        if self.shares:
            self._absent[id] = self._connection.clock.now(), share.spent
            self.in_flight.pop(share, None)
            self.wake()
        else:
            del _families[self._connection, self._root]
            if self._watcher:
                self._watcher.cancel()


_families: dict[tuple[Connection, str], Family] = {}


def join(connection: Connection, id: str, history: History) -> Share:
    """The run must `leave` its family afterwards."""
    assert history.launch
    key = connection, history.launch.root or id
    family = _families.get(key) or _families.setdefault(key, Family(*key))
    share = family.shares[id] = Share(family, history)
    return share
