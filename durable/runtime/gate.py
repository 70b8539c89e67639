"""Admission: a call begins when every barrier on its way has room. It waits at the first that has none."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import Context
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from durable.api.body import Body, Quota
from durable.api.output import emit
from durable.replay.calls import Call
from durable.runtime.clock import Alarm, Clock
from durable.runtime.tasks import start_task
from journal import JournalError, Store

if TYPE_CHECKING:
    from durable.runtime.fleet import Ledger

THREADS = 64
"""How many `def` activities run at once, not counting those that have a `limit` of their own."""

_TIMER_GRAIN = 0.002
_ASK_AGAIN = 0.05
_STALE_AFTER = 1.0


class Barrier:
    def __init__(self) -> None:
        self.waiting: deque[Ticket] = deque()

    def has_room(self, call: Call) -> bool:
        raise NotImplementedError

    def take(self, call: Call) -> None:
        raise NotImplementedError

    def give_back(self, call: Call) -> None:
        pass

    def wake(self) -> None:
        waiting = self.waiting
        while waiting and (waiting[0].void or self.has_room(waiting[0].call)):
            ticket = waiting.popleft()
            if not ticket.void and ticket.enter():
                ticket.admit(ticket.call)


class Slots(Barrier):
    def __init__(self, free: int) -> None:
        super().__init__()
        self._free = free

    def has_room(self, call: Call) -> bool:
        return self._free > 0

    def take(self, call: Call) -> None:
        self._free -= 1

    def give_back(self, call: Call) -> None:
        self._free += 1


class Pace(Barrier):
    """Spaces the calls evenly, so that no second holds a burst."""

    def __init__(self, clock: Clock, rate: float) -> None:
        super().__init__()
        self._clock = clock
        self._interval = 1 / rate
        self._next = 0.0
        self._closed = False

    def has_room(self, call: Call) -> bool:
        return not self._closed

    def take(self, call: Call) -> None:
        now = self._clock.now()
        self._next = (self._next if 0 <= now - self._next < _TIMER_GRAIN else now) + self._interval
        if self._next > now:
            self._closed = True
            Alarm(self._clock, self._next, self._open)

    def _open(self) -> None:
        self._closed = False
        self.wake()


class Fleet(Barrier):
    """A limit and a rate that hold across processes. Each call waits for leave from the journal."""

    def __init__(self, clock: Clock, ledger: Ledger, rate: float | None) -> None:
        super().__init__()
        self.asking: asyncio.Task[None] | None = None
        self._clock = clock
        self._ledger = ledger
        self._interval = 1 / rate if rate else 0.0
        self._running = 0
        self._has_leave = False
        self._stirred = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def has_room(self, call: Call) -> bool:
        if not self._has_leave:
            self._ask()
        return self._has_leave

    def take(self, call: Call) -> None:
        self._has_leave = False
        self._running += 1

    def give_back(self, call: Call) -> None:
        self._running -= 1
        self._stirred.set()
        self._ask()

    def _ask(self) -> None:
        if self.asking is None:
            self.asking = start_task(self._keep_asking(), loop=self._loop, context=Context())

    async def _keep_asking(self) -> None:
        while True:
            self._stirred.clear()
            self.wake()  # drops those who have left
            running, waiting = self._running, len(self.waiting)
            try:
                calls, wait = await self._ledger.settle(running, waiting)
            except JournalError as error:
                emit("error", "cannot read a shared limit, and will try again", {"error": str(error)})
                await asyncio.sleep(_STALE_AFTER)
                continue
            if calls:
                await self._let_in(calls, self._clock.steady() + wait)
            elif waiting:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_ASK_AGAIN):
                        await self._stirred.wait()
            elif not self.waiting and running == self._running:
                self.asking = None
                return

    async def _let_in(self, calls: int, first: float) -> None:
        for turn in (first + number * self._interval for number in range(calls)):
            if (left := turn - self._clock.steady()) > 0:
                due = asyncio.Event()
                alarm = Alarm(self._clock, self._clock.now() + left, due.set)
                try:
                    await due.wait()
                finally:
                    alarm.cancel()
            if self._clock.steady() - turn > max(_STALE_AFTER, self._interval):
                return  # the process has stood still, and others have had these turns
            self._has_leave = True
            self.wake()
            self._has_leave = False


class Ticket:
    __slots__ = ("admit", "barriers", "call", "inside", "void")

    def __init__(self, call: Call, barriers: Sequence[Barrier], admit: Callable[[Call], None]) -> None:
        self.call = call
        self.barriers = barriers
        self.admit = admit
        self.inside = self.void = False

    def enter(self) -> bool:
        """If there is no room, it queues, and `admit` is called once it is inside."""
        for barrier in self.barriers:
            if not barrier.has_room(self.call):
                barrier.waiting.append(self)
                return False
        for barrier in self.barriers:
            barrier.take(self.call)
        self.inside = True
        return True

    def leave(self) -> None:
        """Give up its place, inside or in a queue."""
        inside, self.inside, self.void = self.inside, False, True
        if inside:
            for barrier in self.barriers:
                barrier.give_back(self.call)
            for barrier in self.barriers:
                barrier.wake()


class Gate:
    """The barriers that runs share."""

    def __init__(self, clock: Clock, store: Store) -> None:
        self._clock = clock
        self._store = store
        self._fleets: dict[str, Fleet] = {}
        self._threads = (Slots(THREADS),)
        self._quotas: WeakKeyDictionary[Quota, tuple[Barrier, ...]] = WeakKeyDictionary()

    def barriers(self, body: Body) -> tuple[Barrier, ...]:
        quota = body.quota
        threads = () if body.is_async or (quota and quota.limit) else self._threads
        if quota is None:
            return threads
        if quota.shared_name is not None:
            return self._fleet(quota.shared_name, quota), *threads
        if quota not in self._quotas:
            slots = [Slots(quota.limit)] if quota.limit else []
            self._quotas[quota] = (*slots, *([Pace(self._clock, quota.rate)] if quota.rate else []))
        return self._quotas[quota] + threads

    def _fleet(self, name: str, quota: Quota) -> Fleet:
        # By name, since a process has one share of an account, however often the activity is defined.
        if name not in self._fleets:
            from durable.runtime.fleet import Ledger

            self._fleets[name] = Fleet(self._clock, Ledger(self._store, self._clock, name, quota), quota.rate)
        return self._fleets[name]

    async def close(self) -> None:
        """What this process holds of a shared limit is free once its store has closed."""
        if tasks := [fleet.asking for fleet in self._fleets.values() if fleet.asking]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
