import asyncio
import gc
from contextlib import suppress

import pytest

from durable import Rejected, activity, agent, approve, ask, parallel, race, unguarded
from durable.testing import Harness
from tests.runtime.kit import Broken, pay, ran, run, step

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(autouse=True)
def own_warnings():
    """What a failure's traceback still holds must not warn in a later test."""
    yield
    gc.collect()


async def at_once():
    return 1


async def through(awaitable):
    return await awaitable


async def as_a_statement():
    approve("Really?")
    await pay(1)


async def as_a_condition():
    if approve("Really?"):
        await pay(1)


async def negated():
    if not ask("Really?", bool):
        return
    await pay(1)


async def stored():
    ok = approve("Really?")
    if ok:
        await parallel(pay(n) for n in range(2))


async def stored_by_a_helper():
    def is_allowed():
        ok = ask("Really?", bool)
        return ok is not False

    if is_allowed():
        await pay(1)


async def as_the_last_line():
    approve("Really?")


@pytest.mark.parametrize(
    "main", [as_a_statement, as_a_condition, negated, stored, stored_by_a_helper, as_the_last_line]
)
async def test_a_question_without_its_await_fails_the_run_before_the_next_call(runtime, main):
    with pytest.raises(RuntimeError, match=r"at test_unawaited.py:\d+ has not been awaited"):
        await run(main)
    assert not ran()
    assert await (await runtime.get("r")).status() == "failed"


@pytest.mark.parametrize(
    "make", [lambda: step(0), lambda: agent("Hello"), at_once, lambda: asyncio.sleep(1), lambda: parallel([])]
)
async def test_a_statement_without_its_await_fails_the_run_before_the_next_call(make):
    async def main():
        make()
        await pay(1)

    with pytest.raises(RuntimeError, match=r"\w+\(\) at test_unawaited.py:\d+ is never awaited"):
        await run(main)
    assert not ran()


async def only_tested():
    ok = step(0)
    with suppress(Broken):
        await refuse()
    if ok:
        await pay(1)


async def only_compared():
    left = step(0)
    await pay(left is not None and left != 3)


async def never_read():
    for n in range(2):
        _saved = step(n)
        await pay(n)


@pytest.mark.parametrize("main", [only_tested, only_compared, never_read])
async def test_an_activity_in_a_variable_that_nothing_could_await_fails_the_run_at_once(main):
    with pytest.raises(RuntimeError, match=r"step\(\) at test_unawaited.py:\d+ is never awaited"):
        await run(main)
    assert not ran()


async def test_a_task_that_is_made_as_the_workflow_returns_is_no_success():
    async def main():
        [asyncio.gather(step(0), step(1))]

    with pytest.raises(RuntimeError, match=r"step\(\) at test_unawaited.py:\d+ is in a task that"):
        await run(main)


async def test_calls_that_are_passed_on_or_dropped_by_a_caught_error_are_no_mistake():
    slots = asyncio.Semaphore(1)

    async def limited(call):
        async with slots:
            return await call

    async def building():
        try:
            await parallel([step(int(text)) for text in ["1", "x"]])
        except ValueError:
            await step("caught")

    async def closing():
        wrapped = through(step(0))
        wrapped.close()

    async def main():
        await building()
        await closing()
        first, second, asked = step("first"), step("second"), approve("Passed on?")
        other = step("other")
        await (chosen := first if first is not None else other)
        chosen.close()
        other.close()
        await asyncio.gather(*map(limited, [second, asked, approve("In a list?")]))
        asyncio.create_task(step("cancelled")).cancel()
        return asyncio.create_task(asyncio.sleep(5)).done()

    with Harness() as harness:
        harness.approve()
        await harness.run(main)
    assert ran() == ["caught", "first", "second"]


async def in_a_variable():
    result = step(0)
    await step(1)
    return bool(result)


async def in_a_list():
    return len([step(n) for n in range(3)])


async def in_text():
    await step(1, f"{step(0)}"[:5])


async def after_a_handled_failure():
    await parallel([refuse()], return_exceptions=True)
    await step(2)
    return len([step(0)])


@pytest.mark.parametrize("main", [in_a_variable, in_a_list, in_text, after_a_handled_failure])
async def test_a_run_that_never_awaits_a_call_does_not_succeed(runtime, main):
    with pytest.raises(RuntimeError, match=r"step\(\) at test_unawaited.py:\d+ is never awaited"):
        await run(main)
    assert await (await runtime.get("r")).status() == "failed"


async def test_an_error_that_drops_a_call_is_the_one_that_is_raised_and_its_clean_up_runs():
    async def main():
        try:
            await parallel([step(0), 1 / 0])
        finally:
            await step("clean")

    with pytest.raises(ZeroDivisionError):
        await run(main)
    assert len(ran()) == 1


@activity
async def refuse():
    raise Broken


async def in_turn(*awaitables):
    return [await each for each in awaitables]


async def test_what_a_race_a_timeout_or_a_failure_leaves_unstarted_is_no_error():
    async def main():
        await race([at_once(), approve("Lost?"), through(step(0))])
        approve("Closed?").close()
        step(0).close()
        asyncio.ensure_future(approve("Cancelled?")).cancel()
        with suppress(Broken):
            for call in [refuse(), step(0)]:
                await call
        try:
            await asyncio.wait_for(in_turn(asyncio.sleep(60), step(0)), 1)
        except TimeoutError:
            await step(1)
        with suppress(Rejected):
            await in_turn(approve("First?"), approve("Second?"))
        return await step(2)

    with Harness() as harness:
        harness.reject("First?")
        await harness.run(main)
    assert len(ran()) == 2


async def test_questions_may_be_put_beside_other_calls():
    async def main():
        meanwhile = asyncio.create_task(approve("Meanwhile?"))
        await asyncio.gather(step(0), approve("Beside?"), meanwhile)
        await parallel([step(1), approve("Queued?"), step(2), approve("Queued too?")], limit=1)
        await in_turn(approve("First?"), approve("Second?"))

    with Harness() as harness:
        harness.approve()
        await harness.run(main)
    assert len(ran()) == 3


async def test_the_hosts_garbage_is_not_held_against_a_run():
    hoard = [[at_once()]]
    hoard[0].append(hoard[0])

    async def main():
        hoard.clear()
        with unguarded():
            gc.collect()
        await step(0)

    await run(main)


def test_outside_a_workflow_the_warning_is_pythons_own():
    with pytest.warns(RuntimeWarning, match="^coroutine 'at_once' was never awaited$") as caught:
        at_once()
    assert caught[0].filename == __file__
