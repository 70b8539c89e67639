"""`Runtime`, its handles and its lifespan."""

import asyncio
import gc
import threading
import weakref
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar

import pytest

import durable
from durable import RunBusy, RunPaused, Runtime, UsageError, activity
from tests.runtime.kit import (
    Broken,
    begun,
    fail,
    hold,
    mend,
    ran,
    records,
    release,
    run,
    script,
    step,
    stop,
    stop_in,
    trace,
    traced,
    until,
    work,
)


async def two_steps(name="a"):
    return await step(name) + await step("b")


@pytest.fixture
async def runtime():
    async with Runtime() as runtime:
        yield runtime


async def test_start_returns_once_the_run_is_on_disk(runtime):
    hold("a")
    handle = await runtime.start(two_steps, id="r")
    assert await records()
    assert (handle.id, await handle.status()) == ("r", "running")
    release("a")
    assert await handle.result() == await handle.result() == "ab"
    assert await handle.status() == "success"


async def test_many_starts_of_one_id_make_one_run(runtime):
    handles = await asyncio.gather(*(runtime.start(two_steps, id="r") for _ in range(10)))
    assert [await handle.result() for handle in handles] == ["ab"] * 10
    assert await (await runtime.start(two_steps, id="r")).result() == "ab"
    assert ran() == ["a", "b"]


@pytest.mark.parametrize("finished", [False, True])
async def test_start_refuses_a_known_id_with_other_arguments(runtime, finished):
    if not finished:
        hold("a")
    handle = await runtime.start(two_steps, "a", id="r")
    if finished:
        await handle.result()
    with pytest.raises(UsageError, match="other arguments"):
        await runtime.start(two_steps, "x", id="r")


async def test_runs_without_an_id_are_distinct(runtime):
    handles = [await runtime.start(step, str(i)) for i in range(50)]
    assert len({handle.id for handle in handles}) == 50
    assert [await handle.result() for handle in handles] == [str(i) for i in range(50)]


async def test_a_failure_reaches_every_handle_and_no_other_run(runtime):
    fail("x")
    bad, good = await runtime.start(two_steps, "x"), await runtime.start(two_steps)
    for handle in bad, await runtime.get(bad.id), await runtime.start(two_steps, "x", id=bad.id):
        with pytest.raises(Broken, match="x"):
            await handle.result()
        assert await handle.status() == "failed"
    assert await good.result() == "ab"


async def test_a_handle_follows_a_failed_run_that_was_resumed(runtime):
    fail("a")
    handle = await runtime.start(two_steps, id="r")
    with pytest.raises(Broken):
        await handle.result()
    mend()
    await run(two_steps)
    assert (await handle.status(), await handle.result()) == ("success", "ab")


async def test_get_refuses_an_unknown_id(runtime):
    with pytest.raises(UsageError, match="no run 'nobody'"):
        await runtime.get("nobody")


async def test_giving_up_on_a_result_leaves_the_run_going(runtime):
    hold("a")
    handle = await runtime.start(two_steps)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(handle.result(), 0.01)
    release("a")
    assert await handle.result() == "ab"


async def test_a_second_attempt_in_the_same_process_is_refused(runtime):
    hold("a")
    await runtime.start(two_steps, id="r")
    with pytest.raises(RunBusy):
        await run(two_steps)
    with pytest.raises(RunBusy):
        await asyncio.to_thread(asyncio.run, run(two_steps))


@pytest.mark.parametrize("killed", [False, True])
async def test_a_handle_watches_a_run_of_another_process(project, runtime, killed):
    hold("a")
    process = project.spawn(script(project, "", "run(step, 'a')"))
    await begun("a")
    handle = await runtime.start(step, "a", id="r")
    assert await handle.status() == "running"
    if killed:
        process.kill()
        with pytest.raises(RunPaused, match="interrupted"):
            await handle.result()
        await runtime.start(step, "a", id="r")
    release("a")
    assert await handle.result() == "a"
    assert ran() == ["a"] * (1 + killed)


async def test_closing_leaves_runs_interrupted_and_the_next_start_takes_them_up():
    hold("b")
    async with Runtime() as runtime:
        handle = await runtime.start(two_steps, id="r")
        waiting = asyncio.create_task(handle.result())
        running = asyncio.create_task(runtime.run(step, "b", id="other"))
        await until(lambda: traced().count("b") == 2)
    for task in waiting, running:
        with pytest.raises(RunPaused, match="interrupted"):
            await task
    mend()
    async with Runtime() as runtime:
        assert await (await runtime.get("r")).status() == "interrupted"
        assert await (await runtime.start(two_steps, id="r")).result() == "ab"
    assert ran() == ["b"]


async def test_a_caller_whose_run_the_close_stops_goes_on_uncancelled():
    async def caller():
        async with asyncio.timeout(60):
            with pytest.raises(RunPaused, match="closed"):
                await runtime.run(step, "b")
            await asyncio.sleep(0)
        return asyncio.current_task().cancelling()

    hold("b")
    async with Runtime() as runtime:
        calling = asyncio.create_task(caller())
        await begun("b")
        await asyncio.gather(runtime.close(), runtime.close())
    assert await calling == 0


async def test_a_caller_that_is_cancelled_as_the_runtime_closes_stays_cancelled():
    hold("b")
    async with Runtime() as runtime:
        calling = asyncio.create_task(runtime.run(step, "b"))
        await begun("b")
        calling.cancel()
    await asyncio.wait([calling])
    assert calling.cancelled()


async def test_start_leaves_alone_a_run_that_a_person_stopped(runtime):
    await stop_in("b", run(two_steps))
    handle = await runtime.start(two_steps, id="r")
    with pytest.raises(RunPaused, match="paused"):
        await handle.result()
    assert ran() == []


@pytest.mark.parametrize("method", ["start", "run"])
async def test_closing_at_any_moment_of_a_start_leaves_nothing_running(method):
    hold("a")
    for turns in range(12):
        async with Runtime() as runtime:
            starting = asyncio.create_task(getattr(runtime, method)(two_steps, id=str(turns)))
            for _ in range(turns):
                await asyncio.sleep(0)
        with suppress(RunPaused, UsageError):
            await starting
        assert asyncio.all_tasks() == {asyncio.current_task()}, turns


async def test_a_runtime_that_is_not_open_says_how_to_open_it():
    with pytest.raises(UsageError, match="async with"):
        await Runtime().run(two_steps)
    with pytest.raises(UsageError, match="async with"):
        await Runtime().start(two_steps)


async def test_closing_twice_or_before_opening_does_no_harm():
    await Runtime().close()
    async with Runtime() as runtime:
        await runtime.close()


async def test_a_result_outlives_its_runtime():
    async with Runtime() as runtime:
        handle = await runtime.start(two_steps)
        await handle.result()
    assert await handle.result() == "ab"


@asynccontextmanager
async def pool():
    trace("open")
    try:
        yield "the pool"
    finally:
        trace("close")


@activity
def resources():
    return durable.current_call().resources


async def test_a_lifespan_is_entered_once_and_serves_every_run():
    async with Runtime(lifespan=pool) as runtime:
        assert [await runtime.run(resources), await runtime.run(resources)] == ["the pool"] * 2
    assert ran() == ["open", "close"]


async def test_a_lifespan_outlasts_the_clean_up_of_calls_in_flight():
    @activity
    async def busy():
        try:
            await work("busy")
        finally:
            await asyncio.sleep(0.01)
            trace("cleaned")

    hold("busy")
    async with Runtime(lifespan=pool) as runtime:
        await runtime.start(busy)
        await begun("busy")
    assert ran() == ["open", "busy", "cleaned", "close"]


async def test_a_lifespan_that_fails_leaves_no_thread_behind():
    @asynccontextmanager
    async def broken():
        raise Broken
        yield

    before = set(threading.enumerate())
    with pytest.raises(Broken):
        await Runtime(lifespan=broken).open()
    await until(lambda: set(threading.enumerate()) <= before)


async def test_a_limit_holds_over_all_the_runs_of_a_runtime(runtime):
    @activity(limit=1)
    async def alone():
        trace("in")
        await asyncio.sleep(0.003)
        trace("out")

    await asyncio.gather(*(runtime.run(alone) for _ in range(4)))
    assert ran() == ["in", "out"] * 4


async def test_a_stopped_run_passes_its_slot_on(runtime):
    @activity(limit=1)
    async def alone(name):
        return await work(name)

    hold("a")
    first = asyncio.create_task(runtime.run(alone, "a"))
    await begun("a")
    second = await runtime.start(alone, "b")
    await stop(first)
    assert await second.result() == "b"


async def test_an_activity_may_run_a_workflow_but_workflow_code_may_not():
    @activity
    async def delegate():
        return await durable.run(two_steps, id="inner")

    async def direct():
        return await durable.run(two_steps)

    assert await run(delegate) == "ab"
    with pytest.raises(UsageError, match="Await it"):
        await durable.run(direct)


async def test_an_activity_sees_the_context_variables_of_whoever_began_the_run(runtime):
    tenant = ContextVar("tenant")

    @activity
    def whose():
        return tenant.get()

    tenant.set("acme")
    assert await runtime.run(whose) == "acme"


async def test_a_finished_run_is_not_kept_in_memory(runtime):
    class Local:
        pass

    watched = weakref.WeakSet()

    async def main():
        watched.add(local := Local())
        await step("a")
        raise Broken(id(local) * 0)

    for _ in range(3):
        with suppress(Broken):
            await (await runtime.start(main)).result()
    await runtime.run(two_steps)
    gc.collect()
    assert not watched


async def test_a_start_that_the_close_overtakes_does_not_cancel_its_caller():
    @asynccontextmanager
    async def slow_to_open():
        yield await work("open")

    hold("open")
    async with Runtime() as runtime:
        starting = asyncio.create_task(runtime.start(durable.workflow(lifespan=slow_to_open)(two_steps)))
        await begun("open")
    await asyncio.wait([starting])
    assert not starting.cancelled()
    assert "closed" in str(starting.exception())
