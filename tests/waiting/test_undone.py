"""A resume does not succeed on results that clean-up may have undone, though it has no call left to make."""

from contextlib import suppress

import pytest

import durable
from durable import RunCancelled, receive, saga, spawn
from tests.runtime.kit import Broken, calls, fail, kill_in, mend, pay, ran, run, script, step, stop_in, think
from tests.waiting.kit import family, pauses, waits

FLAWS = set()


@pytest.fixture(autouse=True)
def flawed():
    FLAWS.add("typo")


def typo():
    if "typo" in FLAWS:
        raise KeyError("reff")


def corrected():
    FLAWS.clear()
    ran()


async def in_a_saga():
    async with saga() as steps:
        await step("book")
        steps.undo(step, "cancel")
        typo()
    return "booked"


async def in_an_except():
    await step("book")
    try:
        typo()
    except KeyError:
        await step("cancel")
        raise
    return "booked"


async def in_a_finally():
    await step("book")
    is_done = False
    try:
        typo()
        is_done = True
    finally:
        if not is_done:
            await step("cancel")
    return "booked"


async def has_failed(main):
    with pytest.raises(KeyError):
        await run(main)
    corrected()


async def booking(id="r"):
    return next(call.id for call in await calls(id) if b"book" in call.start.arguments[0])


SHAPES = [in_a_saga, in_an_except, in_a_finally]


@pytest.mark.parametrize("main", SHAPES)
async def test_it_pauses_until_the_undone_step_is_redone(main):
    await has_failed(main)
    assert "clean-up ran" in (await durable.plan(main, id="r")).pause
    for _ in range(2):
        await pauses("clean-up ran", run(main))
    assert await run(main, redo=await booking()) == "booked"
    assert ran() == ["book"]


@pytest.mark.parametrize("main", SHAPES)
async def test_yes_lets_it_succeed_and_is_asked_for_once(main):
    await has_failed(main)
    assert await run(main, yes=True) == await run(main) == await run(main, strict=True) == "booked"
    assert not ran()


@pytest.mark.parametrize("main", SHAPES)
async def test_a_stop_during_the_clean_up_does_not_hide_it(main):
    await stop_in("cancel", run(main))
    corrected()
    await pauses("clean-up ran", run(main))


def test_nor_does_a_kill(project):
    text = """
        async def main():
            await step("book")
            try:
                return {"ref": "booked"}[sys.argv[1]]
            except KeyError:
                await step("cancel")
                raise
        """
    kill_in("cancel", project, path := script(project, text), "reff")
    resumed = project.spawn(path, "ref")
    assert "clean-up ran" in resumed.communicate()[1]


async def test_nor_does_another_early_failure_or_a_strict_attempt():
    async def main():
        if "early" in FLAWS:
            raise ValueError
        return await in_a_saga()

    await has_failed(main)
    FLAWS.add("early")
    with pytest.raises(ValueError, match=r"^$"):
        await run(main)
    corrected()
    await pauses("clean-up ran", run(main))
    await pauses("clean-up ran", run(main, strict=True))


async def test_the_undos_of_a_saga_count_though_its_error_was_handled():
    async def main():
        with suppress(Broken):
            async with saga() as steps:
                await step("book")
                steps.undo(step, "cancel")
                await step("charge")
        await step("report")

    fail("charge")
    await run(main)
    mend()
    await run(main)
    await pauses("clean-up ran", run(main, retry_failed=True))
    assert not ran()


@pytest.mark.parametrize("is_stopped", [False, True])
async def test_a_fallback_that_the_run_got_past_is_not_asked_about(is_stopped):
    async def main():
        await step("book")
        try:
            typo()
        except KeyError:
            await step("instead")
        if is_stopped:
            await step("last")

    await (stop_in("last", run(main)) if is_stopped else run(main))
    corrected()
    await run(main)
    assert ran() == ["last"] * is_stopped


async def test_nor_is_a_call_that_is_made_either_way_or_that_changes_nothing():
    async def main():
        await step("book")
        try:
            try:
                typo()
            finally:
                await step("release")
        except KeyError:
            await think("why")
            raise

    await has_failed(main)
    await run(main)
    assert not ran()


async def test_a_cancelled_run_that_has_nothing_left_to_do_pauses(runtime):
    async def main():
        async with saga() as steps:
            await step("book")
            steps.undo(step, "cancel")
            if FLAWS:
                await receive("go")

    await waits(main)
    await (await runtime.get("r")).cancel()
    with pytest.raises(RunCancelled):
        await run(main)
    corrected()
    await pauses("clean-up ran", run(main))


def parent_of(is_mended, is_handled):
    async def broken():
        async with saga() as steps:
            await step("book")
            steps.undo(step, "cancel")
            raise KeyError("reff")

    async def mended():
        async with saga() as steps:
            await step("book")
            steps.undo(step, "cancel")

    child = durable.workflow(name="child")(mended if is_mended else broken)

    async def main():
        with suppress(*[KeyError] * is_handled):
            await (await spawn(child))
            await pay("pay")

    return main, child


@pytest.mark.parametrize("is_handled", [False, True])
@pytest.mark.parametrize("answer", ["redo", "yes"])
async def test_a_parent_does_not_go_on_from_a_childs_undone_step(runtime, is_handled, answer):
    with suppress(KeyError):
        await run(parent_of(False, is_handled)[0])
    assert ran() == ["book", "cancel"]
    main, child = parent_of(True, is_handled)
    for _ in range(2):
        assert "would pause: clean-up ran" in (await durable.plan(main, id="r")).pause
        await pauses("clean-up ran", run(main))
    assert (await durable.plan(main, id="r", yes=True)).pause is None
    assert not ran()
    if answer == "redo":
        [row] = await family(runtime)
        await durable.run(child, id=row.id, redo=await booking(row.id))
    await run(main, yes=answer == "yes")
    assert ran() == ["book"] * (answer == "redo") + ["pay"]
