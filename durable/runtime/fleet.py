"""The account of one activity's `limit` and `rate` over all the processes on a journal.

It is one small value in the store. A process reads it, changes its own share, and writes it back unless another
has written since. A share is stated whole, so a change whose answer was lost can be made again.
"""

from __future__ import annotations

import math
import time
from typing import NamedTuple

import msgspec

from durable.api.body import Quota
from durable.runtime.clock import Clock
from journal import Store

_HORIZON = 0.05
"""A process books this many seconds of turns at a time."""
_PLACE_KEPT = 2.0
"""A process that stops asking loses its place in the line after this long."""
_ROLL_CALL = 0.5


class _Share(msgspec.Struct, array_like=True):
    held: int = 0
    wanted: int = 0
    """Beyond those that it holds."""
    since: float = 0.0
    asked: float = 0.0


class _Account(msgspec.Struct, array_like=True):
    shares: dict[str, _Share] = {}
    next_turn: float = 0.0
    planned: float = 0.0
    """When `next_turn` was set. If that is later than now, the clock has been set back."""


class Grant(NamedTuple):
    calls: int
    wait: float
    """The seconds until the first may begin."""


class Ledger:
    def __init__(self, store: Store, clock: Clock, name: str, quota: Quota) -> None:
        self._store = store
        self._clock = clock
        self._name = name
        self._limit, self._rate = quota.limit, quota.rate
        self._roll_call = 0.0

    async def settle(self, running: int, waiting: int) -> Grant:
        """Give back all slots but those of the running calls, and ask for the waiting ones."""
        me = await self._store.owner()
        while True:
            version, state, now = await self._store.quota(self._name)
            now = self._clock.now() if now is None else now
            account = msgspec.msgpack.decode(state, type=_Account) if state else _Account()
            calls = min(waiting, math.ceil(self._rate * _HORIZON)) if self._rate else waiting
            if self._limit:
                await self._forget_the_dead(account, me)
                calls = _take_slots(account.shares, me, self._limit, running, calls, now)
            first = max(now, account.next_turn - max(0, account.planned - now)) if self._rate else now
            if self._rate and calls:
                account.next_turn, account.planned = first + calls / self._rate, now
            changed = msgspec.msgpack.encode(account)
            if changed == state or await self._store.swap_quota(self._name, version, changed):
                return Grant(calls, first - now)

    async def _forget_the_dead(self, account: _Account, me: str) -> None:
        if time.monotonic() < self._roll_call:
            return
        dead = [owner for owner in account.shares if owner != me and not await self._store.is_alive(owner)]
        for owner in dead:
            del account.shares[owner]
        if not dead:  # else this account may yet fail to be written
            self._roll_call = time.monotonic() + _ROLL_CALL


def _take_slots(shares: dict[str, _Share], me: str, limit: int, running: int, wanted: int, now: float) -> int:
    """Free slots go to whoever has waited longest, so that one worker's backlog cannot starve another."""
    mine = shares.setdefault(me, _Share())
    since = mine.since if mine.wanted else now
    others = [share for owner, share in shares.items() if owner != me]
    promised = sum(
        each.wanted for each in others if each.since < since and abs(now - each.asked) < _PLACE_KEPT
    )
    taken = max(0, min(wanted, limit - running - promised - sum(each.held for each in others)))
    asked = now if abs(now - mine.asked) > _PLACE_KEPT / 2 else mine.asked
    shares[me] = _Share(running + taken, wanted - taken, now if taken else since, asked)
    if not running and not wanted:
        del shares[me]
    return taken
