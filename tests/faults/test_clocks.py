"""The wall clock is set forward or back under a live process."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from durable import Retry, activity, current_call, parallel
from durable.runtime import clock
from journal.postgres import presence
from journal.records import Backoff, Heartbeat
from tests.housekeeping.test_schedules import hourly, keeping, ticks
from tests.runtime.kit import (
    DAY,
    begun,
    fail,
    hold,
    opened,
    ran,
    records,
    release,
    run,
    start,
    step,
    traced,
    until,
    work,
)


@pytest.fixture
def jump(monkeypatch):
    """Only the wall clock moves, as when it is set."""
    real, offsets = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(offsets))
    monkeypatch.setattr(clock, "_LONGEST_NAP", 0.01)
    return offsets.append


async def soon(awaitable):
    """The limit only turns a wait of a day into a failure."""
    return await asyncio.wait_for(awaitable, 30)


async def test_a_jump_forward_times_no_call_out(jump):
    @activity(timeout=3600)
    async def long():
        return await work("long")

    hold("long")
    running = start(long)
    await begun("long")
    jump(DAY)
    await asyncio.sleep(0.05)
    release("long")
    assert await running == "long"


async def test_a_jump_back_does_not_put_off_a_call_s_timeout(jump):
    @activity(timeout=0.05)
    async def hangs():
        jump(-DAY)
        await asyncio.Future()

    with pytest.raises(TimeoutError, match="longer than its timeout"):
        await soon(run(hangs))


async def test_a_sleep_ends_when_the_wall_clock_says_so(jump):
    async def main():
        await parallel([step("before"), asyncio.sleep(0.2)])
        return await step("after")

    @activity
    async def set_back():
        jump(-DAY)

    async def both():
        return (await parallel([main(), set_back()]))[0]

    running = start(both)
    await begun("before")
    await asyncio.sleep(0.3)
    assert traced() == ["before"]
    jump(DAY)
    assert await soon(running) == "after"


@pytest.mark.parametrize(("wait", "seconds"), [(0.2, -DAY), (3600, DAY)])
async def test_a_retry_comes_after_a_jump(jump, wait, seconds):
    @activity(retry=Retry(attempts=2, delay=wait, max_delay=wait))
    async def flaky():
        return await work(f"try {current_call().attempt}")

    fail("try 1")
    running = start(flaky)
    await until(lambda: records(Backoff))
    jump(seconds)
    assert await soon(running) == "try 2"


@pytest.mark.parametrize("across_workers", [False, True])
async def test_a_jump_back_does_not_close_a_rate_limit(jump, across_workers):
    @activity(rate=50, across_workers=across_workers)
    async def paced(i):
        jump(-DAY)
        return i

    async def main():
        return [await paced(0), *await parallel(map(paced, range(1, 4)))]

    assert await soon(run(main)) == [0, 1, 2, 3]


async def test_heartbeats_are_still_written_after_a_jump_back(jump):
    async def both_are_written():
        return len(await records(Heartbeat)) == 2

    @activity
    async def beats():
        current_call().heartbeat(1)
        jump(-DAY)
        current_call().heartbeat(2)
        return await until(both_are_written)

    assert await soon(run(beats))


async def test_a_lease_that_is_not_renewed_ends_though_the_clock_is_set_back(
    jump, cluster, schema, monkeypatch
):
    async with opened(cluster.url(schema, lease=3600)) as store:
        await store.owner()
        jump(-DAY)
        assert store.term() is not None
        real = time.monotonic
        with monkeypatch.context() as frozen_for_two_hours:
            frozen_for_two_hours.setattr(
                presence, "time", SimpleNamespace(time=time.time, monotonic=lambda: real() + 7200)
            )
            assert store.term() is None


@pytest.mark.parametrize("seconds", [-DAY, DAY])
async def test_no_jump_frees_a_live_owner_s_run(jump, journal, seconds):
    hold("a")
    running = start(step, "a")
    await begun("a")
    jump(seconds)
    async with opened() as other:
        assert not await other.recover()
    release("a")
    assert await soon(running) == "a"
    assert ran() == ["a"]


async def test_a_schedule_says_once_that_the_clock_is_behind_it_and_doubles_no_tick(capsys):
    async with keeping(hourly(overlap="allow"), "00:30") as (dial, connection):
        await dial.set("09:10")
    async with keeping(hourly(overlap="allow"), "01:00") as (dial, connection):
        for hour in "02:00", "09:00", "10:00":
            await dial.set(hour)
        assert await ticks(connection) == ["09:00", "10:00"]
    assert capsys.readouterr().err.count("the clock is behind this schedule") == 1
