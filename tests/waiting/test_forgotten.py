"""A coroutine or a task that is taken for its answer does not let the workflow past."""

import asyncio
import gc
import textwrap
from contextlib import suppress  # noqa: F401 (the programs use these)

import pytest

import durable
from durable import Rejected, activity, approve, log, parallel  # noqa: F401
from durable.testing import Harness
from tests.runtime.kit import Broken, pay, ran, run, step

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(autouse=True)
def own_warnings():
    yield
    gc.collect()


async def gate():
    return await approve("Really?")


async def settle():
    await pay(1)


@activity
async def refuse():
    raise Broken


def step_if(wanted):
    return step(0) if wanted else None


def workflow(body):
    source = f"async def main(given=None):\n{textwrap.indent(body, '    ')}"
    exec(compile(source, "flow.py", "exec"), globals(), names := {})
    return names["main"]


async def fails(body):
    main = workflow(body)
    for _ in range(2):  # a resume in the same process is stopped too
        with pytest.raises(RuntimeError, match=r"never awaited|not been awaited"):
            await asyncio.wait_for(run(main), 10)
    assert not ran()


TAKEN = [
    "ok = MADE\nif ok:\n    await NEXT",
    "ok = MADE\nawait NEXT",
    "ok = MADE\nlog.info('approval', ok=ok)\nif ok:\n    await NEXT",
    "for n in range(2):\n    ok = MADE\n    if not ok:\n        continue\n    await NEXT",
    "try:\n    ok = MADE\n    if ok:\n        await NEXT\nexcept Rejected:\n    pass",
    "with suppress(Broken):\n    await refuse()\nok = MADE\nif ok:\n    await NEXT",
    "if all([MADE, MADE]):\n    await NEXT",
    "with suppress(Rejected):\n    if all(MADE for _ in range(2)):\n        await NEXT",
    "oks = [MADE for _ in range(2)]\nif all(oks):\n    await NEXT",
    "state = {}\nstate['ok'] = MADE\nif state['ok']:\n    await NEXT",
    "if len([MADE]) == 1:\n    await NEXT",
]


@pytest.mark.parametrize("made", ["gate()", "approve('Really?')", "asyncio.wait_for(approve('Really?'), 9)"])
@pytest.mark.parametrize("body", TAKEN)
async def test_a_coroutine_that_is_taken_for_its_answer_fails_the_run_before_the_next_call(body, made):
    await fails(body.replace("MADE", made).replace("NEXT", "step(1)"))


@pytest.mark.parametrize("following", ["settle()", "parallel([settle()])"])
async def test_a_once_call_is_stopped_though_its_line_has_run_before(following):
    await durable.run(settle, id="other")
    ran()
    await fails(f"ok = gate()\nif ok:\n    await {following}")


@pytest.mark.parametrize(
    "body",
    [
        "ok = asyncio.create_task(gate())\nif ok:\n    await pay(1)",
        "ok = asyncio.ensure_future(gate())\nawait step(0)\nif not ok:\n    return\nawait pay(1)",
        "ok = asyncio.create_task(step(0))\nif ok:\n    await pay(1)",
        "ok = asyncio.create_task(gate())\nlog.info('approval', ok=ok)\nif ok:\n    await pay(1)",
        "if asyncio.create_task(gate()):\n    await pay(1)",
    ],
)
async def test_so_does_a_task_that_cannot_be_none(body):
    await fails(body)


@pytest.mark.parametrize(
    "body",
    [
        "task = asyncio.create_task(gate()) if given else None\nif task:\n    await step(0)",
        "task = None if given else asyncio.create_task(gate())\nif task:\n    await step(0)",
        "task = None\nfor n in range(2):\n    if not task:\n        task = asyncio.create_task(gate())",
        "if not given:\n    given = asyncio.create_task(gate())\nif given:\n    await step(0)",
        "task = asyncio.create_task(gate())\nif task:\n    await step(0)\n    await asyncio.wait([task])",
        "task = asyncio.create_task(gate())\nif task and not task.done():\n    await step(0)",
        "task = asyncio.create_task(step(0))\nall_ = [task]\nassert task\nawait step(2)\nawait all_[0]",
        "ok = gate()\nif ok:\n    await pay(0)\n    await asyncio.gather(ok)",
        "calls = [gate()]\nfirst = calls[0]\nif first:\n    await pay(0)\nawait parallel(calls)",
        "ok = gate()\ncalls = [ok]\nif calls:\n    await pay(0)\nawait ok",
        "ok = gate()\nawait asyncio.gather(ok, pay(0) if not given else step(0))",
        "ok = gate()\nawait asyncio.gather(step_if(ok), ok)",
        "calls = [gate(), gate()]\nwhile calls:\n    await pay(len(calls))\n    await calls.pop()",
        "calls = [gate()]\nfor n in range(2):\n    if n:\n        await parallel(calls)\n"
        "    if calls:\n        await pay(n + 2)",
        "calls = [refuse(), step(0)]\nwith suppress(Broken):\n    for call in calls:\n        await call\n"
        "if calls:\n    await pay(0)",
        "later = step(0)\nwith suppress(Broken):\n    await refuse()\n    await later\nif later:\n    await pay(0)",
        "ok = gate()\nif ok:\n    await pay(0)\n    ok.close()",
    ],
)
async def test_one_that_may_be_none_or_is_yet_to_be_used_is_no_mistake(body):
    with Harness() as harness:
        harness.approve()
        await harness.run(workflow(f"{body}\nawait pay(1)"))
    assert ran()[-1] == "1"


async def test_an_error_that_drops_a_call_while_others_go_on_is_the_one_that_is_raised():
    async def main():
        await parallel(asyncio.wait_for(step(n), 60 / n) for n in (1, 0))

    with pytest.raises(ZeroDivisionError):
        await run(main)
    assert ran() == ["1"]
