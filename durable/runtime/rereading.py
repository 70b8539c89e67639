"""The `fresh` checks of a plan. Workflow time stands still during one, so its timeouts are kept here."""

from __future__ import annotations

import asyncio
from typing import cast

from durable.api.context import PauseRun
from durable.replay.attempt import Attempt
from durable.replay.calls import Call, Outcome
from durable.replay.errors import RunPaused
from durable.replay.passes import Pass, TimerCall
from durable.runtime.checks import read_again
from durable.runtime.clock import Alarm
from durable.runtime.gate import Gate
from durable.runtime.tries import Surroundings

_LEAST_FROM_ANOTHER_TASK = 60.0


async def check(attempt: Attempt, calls: list[Call], around: Surroundings, gate: Gate) -> None:
    timeouts = [each for each in cast(Pass, calls[0].strand.loop.host).timeouts if not each.dropped]
    limits = _Limits(timeouts)
    outcomes = await asyncio.gather(*(_read(call, limits.of(call), around, gate) for call in calls))
    for call, outcome in zip(calls, outcomes, strict=True):
        if isinstance(outcome.error, PauseRun):
            raise RunPaused(around.id, f"{call.action.name}: {outcome.error}")
        if outcome.error and not outcome.failure:
            raise outcome.error
        attempt.checked(call, outcome)


class _Limits:
    def __init__(self, timeouts: list[TimerCall]) -> None:
        pending = [each for each in timeouts if not each.interrupted]
        longest_first = sorted(pending, key=lambda each: -each.timer.delay)
        self._own = {each.strand: each.timer.delay for each in longest_first}
        # That of another task may be around the call, or have nothing to do with it.
        self._other = max(longest_first[0].timer.delay, _LEAST_FROM_ANOTHER_TASK) if pending else None

    def of(self, call: Call) -> float | None:
        return self._own.get(call.strand, self._other)


async def _read(call: Call, seconds: float | None, around: Surroundings, gate: Gate) -> Outcome:
    if seconds is None:
        return (await read_again([call], around, gate))[0]
    try:
        async with asyncio.timeout(None) as scope:
            alarm = Alarm(
                around.clock, around.clock.now() + seconds, lambda: scope.reschedule(0), patient=True
            )
            try:
                return (await read_again([call], around, gate))[0]
            finally:
                alarm.cancel()
    except TimeoutError:
        return Outcome(error=PauseRun(f"reading it again took longer than the timeout of {seconds:g} s"))
