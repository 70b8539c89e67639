"""An edit makes a failure matter that the workflow had handled, and it cancels a task whose results are recorded."""

import asyncio
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest

import durable
from durable import receive, spawn
from journal.records import End
from tests.runtime.kit import Broken, calls, fail, mend, pay, ran, read, records, run, step, stop_in, until
from tests.waiting.kit import pauses, waits


@durable.activity
async def after_the_failure():
    async def is_recorded():
        return any(end.failure for end in await records(End))

    await until(is_recorded)


async def joined():
    await (await spawn(step, "in a child"))


def flow(between=lambda: step("between"), clean_up="clean up"):
    async def main(handles):
        """With None, it is the outer block that handles the failure."""

        async def failing():
            with suppress(Broken) if handles else nullcontext():
                await step("flaky")

        async def sibling():
            await after_the_failure()
            await between()
            await step("dear")

        async def both():
            async with asyncio.TaskGroup() as group:
                group.create_task(failing())
                group.create_task(sibling())

        try:
            await both()
        except ExceptionGroup:
            await step(clean_up)
            if handles is False:
                raise

    return main


async def handled_at_first(main):
    fail("flaky")
    await run(main, True)
    mend()


@pytest.mark.parametrize(
    "between", [lambda: step("between"), lambda: read("file"), joined], ids=["plain", "fresh", "child"]
)
async def test_the_results_that_it_cut_off_are_reused_once_it_is_retried(between):
    Path("file").touch()
    await handled_at_first(main := flow(between))
    await pauses("clean-up ran", run(main, False))
    await run(main, False, yes=True)
    await run(main, False, strict=True)
    assert ran() == ["clean up", "flaky"]


async def test_so_is_a_message_and_it_is_not_received_again():
    main = flow(lambda: receive("go"))
    fail("flaky")
    await waits(main, True)
    async with durable.Runtime() as runtime:
        await (await runtime.get("r")).send("go")
    await handled_at_first(main)
    await pauses("clean-up ran", run(main, False))
    await run(main, False, yes=True)
    assert ran() == ["clean up", "flaky"]
    async with durable.Runtime() as runtime:
        assert (await runtime.connection.history("r")).mail.messages() == []


async def test_so_are_they_after_a_stop_during_the_clean_up():
    await handled_at_first(main := flow(lambda: pay("pay")))
    await stop_in("clean up", run(main, False, keep=pay))
    await pauses("clean-up ran", run(main, False))
    await run(main, False, yes=True)
    assert ran() == ["clean up", "flaky"]


async def test_one_that_the_clean_up_has_undone_can_be_redone():
    await handled_at_first(main := flow())
    await pauses("clean-up ran", run(main, False))
    [dear] = [call.id for call in await calls() if b"dear" in b"".join(call.start.arguments)]
    await run(main, False, redo=dear)
    assert sorted(ran()) == ["clean up", "dear", "flaky"]


async def test_one_that_the_clean_up_has_repeated_runs_again():
    await handled_at_first(main := flow(clean_up="dear"))
    await pauses("clean-up ran", run(main, False))
    ran()
    await run(main, False, yes=True)
    assert sorted(ran()) == ["dear", "flaky"]


async def test_they_run_again_if_it_was_handled_by_a_call_in_their_place():
    await handled_at_first(main := flow())
    await run(main, None)
    assert ran() == ["clean up"]
    await run(main, True, retry_failed=True)
    assert sorted(ran()) == ["between", "dear", "flaky"]
