"""Workflows whose runs have every kind of record. Whatever they are given, they touch nothing outside."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Literal

import durable
from durable import activity, approve, ask, parallel, phase, receive, restart, spawn, workflow


@dataclass
class Parcel:
    size: Literal["small", "large"]
    due: date | None = None


@activity
async def echo(value):
    return value


@activity(retry=durable.Retry(attempts=2, delay=0))
async def fail():
    durable.current_call().heartbeat({"row": 3})
    durable.current_call().charge(durable.Usage(1, 2, 0.5))
    raise ExceptionGroup("both", [KeyError("k")])


@workflow(name="typed")
async def typed(text: str = "", n: int = 0, x: float = 0, parcels: list[Parcel] = (), any=None):
    return await echo([text, n, x, parcels, any])


@workflow(name="twice")
async def twice(is_last: bool = False):
    return await receive("go") if is_last else restart(True)


@workflow(name="busy", phases=["Work"])
async def busy(word: str = "word"):
    with phase("Work"):
        await echo([word * 400, Parcel("small", date(2030, 1, 2))])
        durable.log.info("half way", at=durable.now())
        with suppress(ExceptionGroup):
            await fail()
    await asyncio.sleep(0.001)
    await (await spawn(typed))
    return await parallel([approve("Ship it?"), ask("Which parcel?", Parcel), receive("go", int)])
