import asyncio

import pytest

import durable
from durable import RunCancelled, ask, receive, restart, spawn
from tests.runtime.kit import Broken, begun, fail, hold, mend, ran, release, run, slow, step, stop_in, until
from tests.waiting.kit import family, pauses, reaches, serving, waits


async def child(name):
    try:
        await step(f"{name}1")
        return await step(f"{name}2")
    except asyncio.CancelledError:
        await step(f"tidy {name}")
        raise


async def parent(names="ab", queue=None):
    return [await each for each in [await spawn(child, name, queue=queue) for name in names]]


async def statuses(runtime):
    return [row.status for row in await family(runtime)]


async def test_children_are_runs_of_their_own_and_a_replay_starts_none(runtime):
    assert await run(parent) == await run(parent) == ["a2", "b2"]
    assert sorted(ran()) == ["a1", "a2", "b1", "b2"]
    assert await statuses(runtime) == ["success"] * 2


async def test_a_resume_repeats_only_the_call_that_failed_in_the_child():
    fail("a2")
    with pytest.raises(Broken):
        await run(parent)
    mend()
    assert await run(parent) == ["a2", "b2"]
    assert ran() == ["a2"]


async def test_a_childs_handled_failure_stands():
    async def main():
        try:
            return await (await spawn(child, "a"))
        except Broken:
            return "handled"

    fail("a2")
    await run(main)
    mend()
    assert await run(main) == "handled"
    assert ran() == []
    assert await run(main, retry_failed=True) == "a2"


@pytest.mark.parametrize("strict", [True, False])
async def test_a_stopped_parent_takes_its_child_up_again(strict):
    await stop_in("a2", run(parent, "a"))
    assert await run(parent, "a", strict=strict) == ["a2"]
    assert ran() == ["a2"]


async def test_a_child_that_nobody_awaits_still_finishes(runtime):
    async def main():
        await spawn(child, "a")

    await run(main)
    assert await statuses(runtime) == ["success"]


EDITED = """
    from durable import receive, spawn
    from tests.runtime.kit import step

    async def child():
        await step("kept")
        {wait}
        return await step("{last}")

    async def main():
        await step("before", {number})
        return await (await spawn(child))
"""


def edited(project, last="old", number=1, wait=""):
    return project.load(EDITED.format(last=last, number=number, wait=wait)).main


async def test_an_edit_of_the_child_runs_only_what_changed_in_it(runtime, project):
    await run(edited(project))
    ran()
    assert await run(edited(project, last="new")) == "new"
    assert ran() == ["new"]
    assert len(await family(runtime)) == 1


async def test_a_child_that_an_edit_disowns_is_cancelled(runtime, project):
    await waits(edited(project, wait="await receive('go')"))
    await waits(edited(project, number=2, wait="await receive('go')"))
    old, _ = await family(runtime)
    assert [letter.kind for letter in await runtime.connection.store.letters(old.id, 0)] == ["cancel"]


@pytest.mark.parametrize("wait", ["", "await receive('go')"])
async def test_a_kept_spawn_keeps_its_child(runtime, project, wait):
    await (waits if wait else run)(edited(project, wait=wait))
    ran()
    if wait:
        await waits(edited(project, number=2, wait=wait), keep="*")
        await (await runtime.get((await family(runtime))[0].id)).send("go")
    assert await run(edited(project, number=2, wait=wait), keep="*", wait=False) == "old"
    assert ran() == ["before", "old"][: 1 + bool(wait)]


@pytest.mark.parametrize("queue", [None, "default"])
async def test_cancellation_is_passed_down(runtime, queue):
    async def grandparent():
        await (await spawn(parent, "ab", queue))

    hold("a2", "b1")
    async with serving(runtime, child):
        handle = await runtime.start(grandparent, id="r")
        await begun("a2", "b1")
        await handle.cancel()

        async def all_are_cancelled():
            return await statuses(runtime) == ["cancelled"] * 3

        await until(all_are_cancelled)
    assert {"tidy a", "tidy b"} <= set(ran())


async def test_cancelling_a_family_that_no_process_has_reaches_the_child(runtime):
    async def asking():
        try:
            await ask("Name?")
        except asyncio.CancelledError:
            await step("tidy")
            raise

    async def main():
        await (await spawn(asking))

    await waits(main)
    await (await runtime.get("r")).cancel()
    with pytest.raises(RunCancelled):
        await run(main, wait=False)
    assert (await statuses(runtime), ran()) == (["cancelled"], ["tidy"])


async def test_a_parent_sends_to_and_cancels_its_children():
    async def echo():
        return await receive("word")

    async def main():
        first, second = await spawn(echo), await spawn(echo)
        await first.send("word", "hello")
        await second.cancel("enough")
        return await durable.parallel([first.result(), second.result()], return_exceptions=True)

    word, error = await run(main)
    assert (word, type(error), error.reason) == ("hello", RunCancelled, "by its parent: enough")


async def test_a_family_that_need_not_wait_does_not(runtime):
    async def echo():
        return await receive("word")

    async def middle():
        below = await spawn(echo)
        await slow("late", 0.02)
        await below.send("word", "hello")
        return await below

    async def main():
        return await (await spawn(middle))

    for id in "abcde":
        assert await durable.run(main, id=id, wait=False) == "hello"


async def test_a_paused_child_pauses_a_parent_on_a_worker_and_one_resume_moves_both(runtime):
    hold("a1")
    async with serving(runtime, parent):
        handle = await runtime.start(parent, "a", id="r", queue="default")
        await begun("a1")
        await (await runtime.get(id := (await family(runtime))[0].id)).pause()
        await until(lambda: runtime.drivers[id].history.mail.read)
        release("a1")
        await pauses("its child .* is paused", asyncio.wait_for(handle.result(), 10))
        await handle.resume()
        assert await asyncio.wait_for(handle.result(), 10) == ["a2"]


@pytest.mark.parametrize("is_awaited", [True, False])
async def test_a_drain_lets_a_childs_call_finish(is_awaited):
    async def main():
        running = await spawn(child, "a")
        return await running if is_awaited else None

    hold("a1")
    async with durable.Runtime() as runtime, serving(runtime, main):
        handle = await runtime.start(main, id="r", queue="default")
        await begun("a1")
        await reaches(handle, "waiting" if is_awaited else "success")
        asyncio.get_running_loop().call_later(0.1, release, "a1")
    mend()
    async with durable.Runtime() as runtime, serving(runtime, main, child):
        await (await runtime.get((await family(runtime))[0].id)).result()
    assert ran() == ["a2"]


async def test_a_parent_takes_over_a_child_that_another_runtime_lets_go():
    async with durable.Runtime() as runtime:
        await stop_in("a2", run(parent, "a"))
        hold("a2")
        async with durable.Runtime() as other:
            await other.start(child, "a", id=(await family(runtime))[0].id)
            await begun("a2")
            handle = await runtime.start(parent, "a", id="r")
            await handle.resume()
            await reaches(handle, "waiting")
            await asyncio.sleep(0.05)
        mend()
        assert await asyncio.wait_for(handle.result(), 10) == ["a2"]


async def test_a_fork_goes_on_with_a_copy_of_a_child_that_had_failed(runtime):
    fail("a2")
    with pytest.raises(Broken):
        await run(parent, "a")
    mend()
    await (await runtime.get("r")).fork("join", id="f")
    assert await durable.run(parent, "a", id="f", wait=False) == ran() == ["a2"]
    assert await statuses(runtime) == ["failed"]


@pytest.mark.parametrize("is_nested", [False, True])
async def test_a_restart_that_is_not_returned_fails_the_run(is_nested):
    async def inner():
        return restart()

    async def main():
        await asyncio.gather(inner()) if is_nested else restart()

    with pytest.raises(RuntimeError, match=r"test_children.py:\d+.*return restart"):
        await run(main)


async def test_a_reverted_edit_gets_a_new_child_since_another_has_run_in_its_place():
    for names in "a", "b":
        await run(parent, names)
    ran()
    await run(parent, "a")
    assert ran() == ["a1", "a2"]
    await run(parent, "a")
    assert ran() == []


SLIPPING = """
    from durable import spawn
    from tests.runtime.kit import step

    async def child():
        {}
        await step("write")

    async def main():
        try:
            await (await spawn(child))
        except ZeroDivisionError:
            {}
"""


@pytest.mark.parametrize(
    ("slip", "handler", "again"),
    [("1 / 0", "await step('overwrite')", ["write"]), ("1 / 0", "pass", []), ("return", "pass", ["write"])],
    ids=["its parent acted on the failure", "it only failed", "it did without"],
)
async def test_what_an_edited_child_left_out_runs_again_if_others_may_have_run_in_its_place(
    project, slip, handler, again
):
    for line in "pass", slip, "pass":
        ran()
        await run(project.load(SLIPPING.format(line, handler)).main)
    assert ran() == again
