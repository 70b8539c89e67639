"""The workflows that `wide.py` times. Each takes a size and returns it, which shows that it did the work.

`python wide_flows.py NAME SIZE` runs one through the library, and prints its wall and processor seconds.
"""

import asyncio
import os
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import Any

from durable import Runtime, activity, parallel, phase, workflow

CALLS = 20
"""How many calls a value is passed through, where the value's size is what grows."""
EDITED = os.environ.get("WIDE_EDITED", "")


class Level(Enum):
    LOW = 1
    HIGH = 2


@dataclass
class Place:
    file: str
    line: int


@dataclass
class Finding:
    title: str
    score: float
    level: Level
    place: Place
    tags: list[str]


def row(i: int) -> dict[str, Any]:
    return {"id": i, "name": f"item {i}", "score": i / 7, "tags": ["a", "b"], "owner": {"id": i % 9}}


def finding(i: int) -> Finding:
    return Finding(f"finding {i}", i / 7, Level(1 + i % 2), Place(f"src/{i}.py", i), ["auth"])


@activity
async def step(i: int) -> int:
    return i


@activity
async def small_dict(i: int) -> dict[str, Any]:
    return {"i": i, "ok": True, "name": "item"}


@activity
def blocking_step(i: int) -> int:
    return i


@activity
async def rotate(items: list[Any]) -> list[Any]:
    return items[1:] + items[:1]


@activity
async def look_up(table: list[Any], i: int) -> bool:
    return table[i % len(table)] is not None


@activity
async def slice_of(text: str, i: int) -> bool:
    return bool(text[i])


@activity
async def answer(prompt: str) -> str:
    return prompt.upper()


async def passed_on(items: list[Any]) -> int:
    for _ in range(CALLS):
        items = await rotate(items)
    return len(items)


async def chain(size: int) -> int:
    return sum([await step(i) == i for i in range(size)])


async def fan_out(size: int) -> int:
    async def item(i: int) -> int:
        with phase(f"Part {i % 5}"):
            return await step(i)

    return len(await parallel(map(item, range(size))))


async def limited(size: int) -> int:
    return len(await parallel(map(small_dict, range(size)), limit=1000))


async def sync_chain(size: int) -> int:
    return sum([await blocking_step(i) == i for i in range(size)])


async def sync_fan_out(size: int) -> int:
    return len(await parallel(map(blocking_step, range(size))))


async def dicts(size: int) -> int:
    return await passed_on([row(i) for i in range(size)])


async def tuples(size: int) -> int:
    start = datetime(2026, 1, 1, tzinfo=UTC)
    return await passed_on([(i, f"item {i}", start + timedelta(minutes=i)) for i in range(size)])


async def nested(size: int) -> int:
    def branch(depth: int) -> dict[str, Any]:
        return {"depth": depth, "children": [branch(depth - 1)] if depth else []}

    return await passed_on([branch(50) for _ in range(size)])


async def dataclasses(size: int) -> int:
    return await passed_on([finding(i) for i in range(size)])


async def models(size: int) -> int:
    from wide_models import Order

    return await passed_on([Order(id=i, customer={"name": f"c{i}"}, prices=[1.5, i]) for i in range(size)])


async def shared_text(size: int) -> int:
    text = " ".join(map(str, range(size)))[:size]
    await parallel((slice_of(text, i) for i in range(1000)), limit=50)
    return size


async def shared_dicts(size: int) -> int:
    table = [row(i + bool(EDITED)) for i in range(size)]
    await parallel((look_up(table, i) for i in range(1000)), limit=50)
    return size


async def shared_dataclasses(size: int) -> int:
    table = [finding(i) for i in range(size)]
    await parallel((look_up(table, i) for i in range(1000)), limit=50)
    return size


async def throttled(size: int) -> int:
    slots = asyncio.Semaphore(8)

    async def item(i: int) -> str:
        async with slots:
            return await answer(await answer(f"item {i}{EDITED * (i == 3)}"))

    return len(await asyncio.gather(*map(item, range(size))))


@workflow
async def order(number: int) -> int:
    return await step(await step(await step(number)))


async def main(name: str, size: int) -> None:
    if name == "models":
        import wide_models  # noqa: F401 (pydantic's import is not ours to time)
    async with Runtime() as runtime:
        await runtime.run(order, 0)
        wall, processor = time.perf_counter(), time.process_time()
        if (done := await runtime.run(globals()[name], size, id="run", strict=False)) != size:
            raise SystemExit(f"wrong result: {done!r}")
        print(time.perf_counter() - wall, time.process_time() - processor)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
