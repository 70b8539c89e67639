"""Reading `fresh` calls again. A check is no call of its own, and leaves no record."""

from __future__ import annotations

import asyncio
from typing import Any

from msgspec.structs import replace

from durable.api.body import BodyCall
from durable.replay.calls import Outcome
from durable.replay.history import History
from durable.runtime.clock import Alarm
from durable.runtime.dispatcher import wait_before_retry
from durable.runtime.gate import Gate, Ticket
from durable.runtime.notes import Notes
from durable.runtime.tries import Surroundings, Try


async def read_again(calls: list[Any], around: Surroundings, gate: Gate) -> list[Outcome]:
    """An outcome that has an error and no failure is an interrupt or a PauseRun."""
    quiet = replace(around, notes=Notes(History(), around.clock, lambda line: None))
    quiet.notes.heartbeat = lambda entry, state: None  # type: ignore[method-assign]
    return await asyncio.gather(*(_read(call, quiet, gate) for call in calls))


async def _read(call: BodyCall, around: Surroundings, gate: Gate) -> Outcome:
    attempt = 0
    while True:
        attempt += 1
        done, outcome = await _try(call, around, gate, attempt)
        if (wait := wait_before_retry(done, outcome)) is None:
            return outcome
        rested = asyncio.Event()
        Alarm(around.clock, around.clock.now() + wait, rested.set)
        await rested.wait()


async def _try(call: BodyCall, around: Surroundings, gate: Gate, attempt: int) -> tuple[Try, Outcome]:
    admitted, outcomes = asyncio.Event(), []
    ticket = Ticket(call, gate.barriers(call.action), lambda _: admitted.set())
    try:
        if not ticket.enter():
            await admitted.wait()
        running = Try(call, around, attempt, lambda _, outcome: outcomes.append(outcome))
        await running.task
    finally:
        ticket.leave()
    return running, outcomes[0]
