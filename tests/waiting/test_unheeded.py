"""A `gather` or a question's task starts without an `await`, and must not let the workflow past."""

import asyncio
import textwrap
from types import SimpleNamespace

import pytest

from durable import approve, parallel  # noqa: F401 (the programs use it)
from durable.testing import Harness
from tests.runtime.kit import Broken, pay, ran, run, step  # noqa: F401


async def review(number):
    await step(number)
    await approve(f"Is {number} right?")


def both():
    return asyncio.gather(approve("One?"), approve("Two?"))


async def both_later():
    await asyncio.sleep(0)
    return asyncio.gather(approve("One?"), approve("Two?"))


def maybe_both(is_needed=True):
    return both() if is_needed else None


async def serve(queue):
    while (item := await queue.get()) is not None:
        await step(item)
        queue.task_done()


async def beat():
    while True:
        await step("beat")
        await asyncio.sleep(60)


def workflow(body, made=""):
    source = f"async def main():\n    box = SimpleNamespace(ok=None)\n{textwrap.indent(body, '    ')}"
    exec(compile(source.replace("MADE", made), "flow.py", "exec"), globals(), names := {})
    return names["main"]


MADE = [
    "asyncio.gather(approve('One?'), approve('Two?'))",
    "asyncio.gather(*[step(n) for n in range(2)], return_exceptions=True)",
    "asyncio.gather(review(1), review(2))",
    "asyncio.gather(asyncio.wait_for(approve('One?'), 5), parallel([step(0)]))",
    "asyncio.create_task(approve('One?'))",
    "asyncio.get_running_loop().create_task(approve('One?'))",
    "asyncio.ensure_future(approve('One?'))",
    "both()",
    "(await both_later())",
]
MISTAKES = [
    "MADE\nawait pay(1)",
    "MADE",
    "MADE\nawait asyncio.sleep(0.001)\nawait pay(1)",
    "if MADE:\n    await pay(1)",
    "ok = MADE\nawait pay(1)",
    "ok = MADE\nawait asyncio.sleep(0)\nif ok:\n    await pay(1)",
    "ok = MADE\nif not ok:\n    return\nawait pay(1)",
    "ok = MADE\nif any(ok):\n    await pay(1)",
    "box.ok = MADE\nif box.ok:\n    await pay(1)",
    "if all([MADE]):\n    await pay(1)",
    "MADE and await pay(1)",
]


async def fails(main):
    with pytest.raises(RuntimeError, match=r"asyncio\.\w+\(\) at \w+\.py:\d+ is never awaited"):
        await asyncio.wait_for(run(main), 10)
    assert not ran()


@pytest.mark.parametrize("made", MADE)
@pytest.mark.parametrize("body", MISTAKES)
async def test_a_future_that_is_dropped_or_only_tested_fails_the_run_before_any_call(body, made):
    await fails(workflow(body, made))


@pytest.mark.parametrize(
    "body",
    [
        "ok = MADE\nif ok:\n    await pay(1)\nreturn str(ok)",
        "asyncio.shield(approve('One?'))\nawait pay(1)",
        "MADE\nawait asyncio.Event().wait()",
    ],
)
async def test_nor_does_it_help_to_show_it_shield_it_or_wait_for_something_else(body):
    await fails(workflow(body, MADE[0]))


RIGHT = [
    "await MADE",
    "pending = MADE\nawait step('meanwhile')\nawait pending",
    "pending = MADE if box else None\nif pending:\n    await step('meanwhile')\n    await pending",
    "pending = None if not box else MADE\nif pending:\n    await step(0)\n    await asyncio.wait([pending])",
    "pending = MADE\nassert pending\nawait asyncio.wait_for(pending, 50)",
    "pending = maybe_both()\nif pending:\n    await step(0)\n    await asyncio.wait_for(pending, 50)",
    "box.ok = MADE\nif box.ok and not box.ok.done():\n    await step('meanwhile')\nawait box.ok",
    "found = [MADE, None]\nawait asyncio.gather(*[each for each in found if each])",
    "found = [MADE, None]\nawait asyncio.gather(*filter(None, found))",
    "found = []\nfound.extend(map(lambda _: MADE, [1]))\nawait step(0)\nawait found[0]",
    "pending = MADE\nwhile not pending.done():\n    await asyncio.sleep(1)",
    "MADE.cancel()",
    "await asyncio.shield(MADE)",
    "pending = MADE\nif pending:\n    await asyncio.shield(pending)",
    "await parallel([MADE, step(5)], limit=1)",
    "await asyncio.gather(MADE, MADE)",
]


async def succeeds(main):
    with Harness() as harness:
        harness.approve()
        await harness.run(main)


@pytest.mark.parametrize("made", [MADE[0], MADE[4], "both()"])
@pytest.mark.parametrize("body", RIGHT)
async def test_a_future_that_is_awaited_polled_or_cancelled_is_no_mistake(body, made):
    await succeeds(workflow(body, made))


@pytest.mark.parametrize(
    "body",
    [
        "async with asyncio.TaskGroup() as group:\n    group.create_task(approve('One?'))\n    await step(0)",
        "asyncio.create_task(review(1))\nawait step(0)",
        "asyncio.create_task(step(1))\nawait step(0)",
        "asyncio.gather(beat(), beat())\nawait step(0)",
        "queue = asyncio.Queue()\nasyncio.gather(serve(queue))\nqueue.put_nowait(await step(0))\nawait queue.join()",
        "queue = asyncio.Queue()\nqueue.put_nowait(1)\nasyncio.gather(serve(queue))\nawait queue.join()",
    ],
)
async def test_work_in_the_background_is_no_mistake(body):
    await succeeds(workflow(body))


async def test_an_error_that_comes_before_the_await_is_the_one_that_is_raised():
    async def main():
        box = SimpleNamespace(ok=both())
        if all([box.ok]):
            raise Broken

    with pytest.raises(Broken):
        await run(main)
