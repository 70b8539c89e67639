"""Branches that begin with the same call must each get their own record back."""

import asyncio
import itertools
from dataclasses import dataclass

import pytest

import durable
from durable import activity, parallel
from tests.runtime.kit import run, step

paid = []
tokens = itertools.count()


@dataclass
class Job:
    name: str


@activity(ignore="tokens")
async def token():
    return next(tokens)


@activity(ignore="paid")
async def pay(job, opening):
    paid.append(job.name)


async def new_id():
    return durable.uuid4()


OPENINGS = {"sleep": lambda: asyncio.sleep(0.001), "activity": token, "uuid4": new_id}


@pytest.mark.parametrize("limit", [None, 2])
@pytest.mark.parametrize("opening", OPENINGS)
@pytest.mark.parametrize(
    ("edited", "due"),
    [("xabcd", "x"), ("abxycd", "xy"), ("dcba", ""), ("bdx", "x"), ("axcd", "x"), ("aabcd", "a")],
)
async def test_an_edit_of_the_list_pays_for_the_new_items_alone(opening, limit, edited, due):
    async def branch(job):
        await pay(job, await OPENINGS[opening]())

    async def main(names):
        await parallel((branch(Job(name)) for name in names), limit=limit)

    await durable.run(main, "abcd", id="r")
    paid.clear()
    await durable.run(main, edited, id="r")
    await durable.run(main, edited, id="r")
    assert sorted(paid) == list(due)


async def test_twins_that_took_over_the_records_of_others_keep_them_on_a_replay():
    async def main(count, note):
        async def twin(note):
            return durable.uuid4()

        ids = await durable.parallel(twin(note) for _ in range(count))
        await step("end", count)
        return ids

    first = await run(main, 2, "old")
    grown = await run(main, 3, "new")
    assert grown[:2] == first
    assert await run(main, 3, "new") == grown
