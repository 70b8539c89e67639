"""The code whose runs are in journal.db. `record` makes them, and `finish` resumes each and gives its result.

Once the format is released, this file is as fixed as the journal: it stands for a user's unchanged code.
"""

import asyncio
import enum
from collections import Counter, OrderedDict, defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath, PureWindowsPath
from typing import NamedTuple
from uuid import UUID

import msgspec
import pydantic

import durable
from durable import Retry, Usage, activity, agent, current_call, parallel, receive, spawn, workflow
from durable.agents import Reply, ToolCall

GREETING = "Hello"


def ran(word):
    with open("ran.txt", "a") as file:
        file.write(f"{word}\n")
    return word


class Colour(enum.Enum):
    RED = "red"


class Rights(enum.Flag):
    READ = 1
    WRITE = 2


@dataclass
class Point:
    x: int
    y: float = 0.5


class Pair(NamedTuple):
    left: int
    right: str


class Row(msgspec.Struct):
    name: str


class Rating(pydantic.BaseModel):
    stars: int


class Declined(Exception):
    pass


def samples():
    return [
        [None, True, -1, 2**70, 1.5, "é", "\udc80", b"\0", bytearray(b"a"), 1j, range(3)],
        [(1, "a"), {"b", "a", "c"}, frozenset({2, 1}), {2: "x", (1,): "y"}],
        [datetime(2020, 1, 2, 3, 4, 5, 6, UTC), date(2020, 1, 2), time(3, 4), timedelta(1, 2, 3)],
        [Decimal("1.10"), Fraction(1, 3), UUID(int=7), PurePosixPath("a/b"), PureWindowsPath("a/b")],
        [OrderedDict(b=1, a=2), Counter("aab"), deque([1], 3), defaultdict(list, a=[1])],
        [Colour.RED, Rights.READ | Rights.WRITE, Point(1), Pair(1, "a"), Row("r"), Rating(stars=3)],
    ]


@activity
def note(word: str) -> str:
    return ran(word)


@activity
def echo(value):
    ran("echo")
    return value


@activity(pure=True)
async def greet(name: str, mark: str = "!") -> str:
    return f"{GREETING}, {ran(name)}{mark}"


@activity(fresh=True)
def look() -> int:
    return 1


@activity(once=True, version="2")
def pay(where: Point) -> str:
    return ran("pay")


@activity(retry=Retry(attempts=2, delay=0.001))
def flaky() -> str:
    if current_call().attempt == 1:
        raise Declined(ran("first try"), 402)
    return ran("second try")


@activity
def refuse():
    raise Declined(ran("refuse"))


@activity
async def long_job() -> bool:
    """It is cut off the first time, and must then find its idempotency key unchanged."""
    call = current_call()
    if call.last_heartbeat is None:
        call.heartbeat(call.idempotency_key)
        await asyncio.Future()
    ran("taken up")
    return call.last_heartbeat == call.idempotency_key


def times(factor):
    @activity(name="times", limit=1)
    def multiply(number: int) -> int:
        ran("times")
        return number * factor

    return multiply


triple = times(3)


def weather(city: str) -> str:
    """Today's weather."""
    return ran("sunny")


class Model:
    name = "stored"

    async def respond(self, request):
        ran("model")
        current_call().charge(Usage(10, 5, 0.01))
        if request.tools and len(request.messages) == 1:
            return Reply("", tool_calls=[ToolCall("1", "weather", '{"city": "Oslo"}')])
        return Reply('{"stars": 4}' if request.schema else "fine")


@workflow(phases=["Values"])
async def values():
    with durable.phase("Values"):
        same = [await echo(value) == value for value in samples()]
    large = await echo(await echo("large " * 3000))
    return all(same), len(large)


@workflow
async def activities(name: str):
    durable.log.info("begun", name=name)
    made = durable.now().year > 2000, durable.uuid4().version, durable.random().random() < 1
    async with asyncio.timeout(3600):
        results = [await look(), await greet(name), await flaky(), *await parallel(map(triple, [1, 2]))]
    await asyncio.sleep(0.001)
    try:
        await refuse()
    except Declined as error:
        results.append(error.args[0])
    return [all(made), *results]


@workflow
async def agents():
    answers = [
        await agent("Weather?", tools=[weather], model=Model()),
        (await agent("Rate it", schema=Rating, model=Model())).stars,
    ]
    await durable.approve("Publish?")
    return [*answers, await agent("Sum up", system="Be brief", model=Model())]


@workflow
async def asks():
    paid = await pay(Point(1))
    return [
        paid,
        await durable.ask("How many?", schema=int),
        await durable.ask("Which?"),
        await note("asked"),
    ]


@workflow
async def counts(total: int = 0):
    total += await receive("add", int)
    return durable.restart(total) if total < 2 else total + await receive("add", int)


@workflow
async def sleeps():
    await note("before sleep")
    await asyncio.sleep(24 * 3600)
    return await note("after sleep")


@workflow
async def child(word: str, waits: bool):
    await note(word)
    return await receive("go", str) if waits else word


@workflow
async def parent():
    first = await (await spawn(child, "quick", False))
    second = await spawn(child, "slow", True)
    await second.send("go", await receive("word", str))
    return [first, await second]


@workflow
async def interrupted():
    return [await note("before the job"), await long_job()]


@workflow
async def fails():
    await note("before failing")
    await refuse()


async def record(runtime):
    """It leaves the run `interrupted` in mid-call, for the process to die."""

    async def leave(fn, *args, id, wait=False):
        with suppress(durable.RunPaused, Declined):
            await runtime.run(fn, *args, id=id, strict=False, wait=wait)
        return await runtime.get(id)

    await leave(values, id="values")
    await leave(activities, "before an edit", id="activities", wait=True)
    await leave(activities, "world", id="activities", wait=True)
    await leave(agents, id="agents")
    await (await leave(asks, id="asks")).answer(3, by="someone")
    await leave(asks, id="asks")
    counter = await leave(counts, id="counts")
    for message in "no number", 1, 2:
        await counter.send("add", message)
    await leave(counts, id="counts")
    await counter.send("add", 4, key="unread")
    await leave(sleeps, id="sleeps")
    await leave(parent, id="parent")
    await leave(durable.Graph.load("order.yaml"), {"n": 2}, id="graph")
    await leave(fails, id="fails")
    await runtime.start(child, "queued", False, id="queued", queue="default")
    await runtime.start(interrupted, id="interrupted")


async def finish(runtime, strict):
    await (await runtime.get("agents")).approve(by="someone")
    await (await runtime.get("graph")).approve(by="someone")
    await (await runtime.get("asks")).answer("that one", question="Which?", by="someone")
    await (await runtime.get("parent")).send("word", "gone")
    runs = {
        "values": [values],
        "activities": [activities, "world"],
        "agents": [agents],
        "asks": [asks],
        "counts": [counts],
        "sleeps": [sleeps],
        "parent": [parent],
        "graph": [durable.Graph.load("order.yaml"), {"n": 2}],
        "interrupted": [interrupted],
        "queued": [child, "queued", False],
    }
    return {id: await runtime.run(*call, id=id, strict=strict) for id, call in runs.items()}
