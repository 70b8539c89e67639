"""A trial pass lets tasks through a throttle in one order, and the real pass takes another."""

import asyncio
from contextlib import suppress

import pytest

from durable import RunPaused, parallel, race, spawn
from tests.runtime.kit import Broken, fail, hold, mend, opened, pay, ran, run, step, stop_in, think


async def crossing(version, edited="guarded"):
    """The task that has waited longest comes to the lock last."""
    gates, lock, has_passed = [asyncio.Semaphore(1), asyncio.Semaphore(1)], asyncio.Lock(), asyncio.Event()

    async def occupy(index):
        async with gates[index]:
            await step(f"gate {index}", version)
            if index == 0:
                await has_passed.wait()

    async def pass_through(index):
        async with gates[index], lock:
            await step(f"{edited if index else 'guarded'} {index}")
            has_passed.set()

    await parallel([occupy(0), occupy(1), pass_through(0), pass_through(1)])


async def test_a_call_that_the_trial_passed_over_is_reused():
    await run(crossing, 1)
    ran()
    await run(crossing, 2)
    assert sorted(ran()) == ["gate 0", "gate 1"]
    async with opened() as store:
        assert (await store.row("r")).calls == 4
    await run(crossing, 2)
    assert ran() == []


async def test_it_is_reused_after_an_interruption_too():
    await run(crossing, 1)
    ran()
    await stop_in("gate 1", run(crossing, 2))
    await run(crossing, 2, strict=True)
    assert not [name for name in ran() if "guarded" in name]


async def test_it_runs_again_once_another_has_run_in_its_place():
    await run(crossing, 1)
    ran()
    await stop_in("other 1", run(crossing, 2, "other"))
    await run(crossing, 2)
    assert "guarded 1" in ran()


def racing(names, then):
    async def main():
        gate = asyncio.Semaphore(1)

        async def gated(name):
            async with gate:
                return await step(name)

        winner = await race(map(gated, names))
        await then()
        return winner

    return main


async def test_a_call_that_only_the_trial_made_blocks_no_strict_attempt():
    await run(racing("ab", lambda: step("after")))
    ran()
    await stop_in("after", run(swapped := racing("ba", lambda: step("after"))))
    assert await run(swapped, strict=True) == "b"
    assert ran() == ["after"]


def impatient(then):
    async def main(version, patience=0.05):
        gate = asyncio.Semaphore(1)

        async def gated(name, *inputs):
            async with gate:
                await step(name, *inputs)

        async def waiter():
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await gated("skipped")
            await then()

        async def holder():
            async with gate:
                await step("holder", version)
                if version > 1:
                    await gave_up.wait()

        gave_up = asyncio.Event()
        holding = asyncio.create_task(holder())
        await asyncio.create_task(waiter())
        gave_up.set()
        await holding

    return main


@pytest.mark.parametrize("in_a_task", [False, True])
@pytest.mark.parametrize(("later", "keep"), [(think, ()), (step, "*")], ids=["pure", "kept"])
async def test_a_result_is_reused_when_its_task_comes_by_another_way_than_in_the_trial(
    later, keep, in_a_task
):
    main = impatient(lambda: parallel([later("dear")]) if in_a_task else later("dear"))
    await run(main, 1, 60)
    ran()
    await run(main, 2, keep=keep)
    assert "dear" not in ran()


@pytest.mark.parametrize("new", ["new", "a"], ids=["inserted", "retried"])
async def test_a_branch_does_not_take_the_pure_result_of_one_that_waits_at_a_throttle(new):
    async def item(name):
        await step(name)
        await think("alike")
        await step(f"after {name}")

    async def main(names):
        await parallel(map(item, names), limit=1)

    if new == "a":
        fail("a")
        with pytest.raises(Broken):
            await run(main, list("abc"))
        mend()
        await run(main, list("abc"))
    else:
        await run(main, list("bc"))
        ran()
        await run(main, [new, *"bc"])
    assert ran() == [new, "alike", f"after {new}"]


async def outlasted(patience, fallback):
    try:
        async with asyncio.timeout(patience):
            await parallel(map(step, "ab"), limit=1)
    except TimeoutError:
        if fallback:
            await step("in its place")


@pytest.mark.parametrize("fallback", [False, True])
async def test_a_result_that_a_timeout_kept_out_of_reach_holds_unless_another_ran_in_its_place(fallback):
    fail("a")
    with pytest.raises(Broken):
        await run(outlasted, 60, fallback)
    hold("a")
    await run(outlasted, 0.05, fallback)
    mend()
    await run(outlasted, 60, fallback)
    assert ran() == ["a", "b"][: 1 + fallback]


async def payer():
    await pay("pay")


async def paying_in_a_child():
    await (await spawn(payer))


async def test_a_child_that_only_the_trial_kept_does_not_pay_again_unasked():
    await run(racing("ab", paying_in_a_child))
    ran()
    for _ in range(2):
        with pytest.raises(RunPaused):
            await run(racing("ba", paying_in_a_child))
    assert ran() == ["b"]
