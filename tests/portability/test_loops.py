"""Whatever loop the application has, runs behave alike."""

import asyncio
import gc
import os
from contextlib import asynccontextmanager

import pytest

import durable
from durable import activity, workflow
from tests.portability.loops import LOOPS
from tests.runtime.kit import Broken, fail, mend, ran, read, slow, step, stop, stop_in, think


@pytest.fixture(params=[*LOOPS, "plain"])
def on_loop(request, caplog):
    factory = LOOPS.get(request.param)
    with asyncio.Runner(loop_factory=factory) as runner:
        yield runner.run
    gc.collect()
    assert [record.getMessage() for record in caplog.get_records("call") if record.name == "asyncio"] == []


@activity(limit=2, across_workers=True)
async def scarce(n):
    return n


@activity(executor="process")
def elsewhere():
    return os.getpid()


@activity(timeout=0.01, retry=durable.Retry(attempts=2, delay=0.001))
async def hangs():
    await asyncio.Event().wait()


async def many_kinds():
    for n in range(3):
        await think("chain", n)
    with pytest.raises(TimeoutError):
        await hangs()
    await asyncio.sleep(0.002)
    winner = await durable.race([slow("loser", 600), step("winner")])
    await step("cut")
    return winner, await read(__file__) != "", await step("last")


def test_a_run_is_cut_off_fails_and_is_resumed(on_loop):
    async def story():
        await stop_in("cut", durable.run(many_kinds, id="r"))
        fail("last")
        with pytest.raises(Broken):
            await durable.run(many_kinds, id="r")
        assert ran() == ["cut", "last"]
        mend()
        assert len((await durable.plan(many_kinds, id="r")).live) == 1
        assert await durable.run(many_kinds, id="r") == ("winner", True, "last")
        assert ran() == ["last"]

    on_loop(story())


@workflow
async def child(n):
    return sum(await durable.parallel(map(scarce, range(n))))


@workflow
async def parent():
    spawned = await durable.spawn(child, await durable.receive("count"))
    return await spawned.result()


def test_a_worker_serves_messages_children_and_a_shared_limit(on_loop):
    async def story():
        async with durable.Runtime() as runtime:
            serving = asyncio.create_task(runtime.serve(parent, child))
            handle = await runtime.start(parent, queue="default")
            await handle.send("count", 4)
            assert await handle.result() == 6
            await stop(serving)

    on_loop(story())


def test_a_body_runs_in_another_process(on_loop):
    async def main():
        return await elsewhere()

    assert on_loop(durable.run(main)) != os.getpid()


def test_a_failure_to_open_what_nobody_waits_for_any_more_is_not_logged(on_loop):
    began, may_fail = asyncio.Event(), asyncio.Event()

    @asynccontextmanager
    async def client():
        began.set()
        await may_fail.wait()
        raise Broken
        yield

    @activity(timeout=0.01)
    async def impatient():
        await durable.current_call().shared("client", client)

    @activity
    async def let_it_fail():
        may_fail.set()
        await asyncio.sleep(0.01)

    async def main():
        with pytest.raises(TimeoutError):
            await impatient()
        await let_it_fail()

    on_loop(durable.run(main))
    assert began.is_set()
