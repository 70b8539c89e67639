"""A trial pass lets tasks through a throttle in one order, and the real pass takes another."""

import asyncio

import pytest

from durable import RunPaused, parallel, race, spawn
from tests.runtime.kit import opened, pay, ran, run, step, stop_in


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
