import re

import pytest

import durable
from durable import RunPaused, receive, restart, spawn
from durable.runtime.archive_removal import removable, remove
from durable.runtime.plan import plan_request
from durable.runtime.request import Request
from tests.runtime.kit import call_id, pay, ran, run, step, stop_in
from tests.waiting.kit import family, pauses, waits

FLOW = """
    from durable import receive, spawn
    from tests.runtime.kit import pay, step

    async def child():
        await pay("pay")
        return await step("{last}")

    async def middle():
        return await (await spawn(child))

    async def main():
        await step("before", {number})
        return await (await spawn({first}))
"""


def flow(project, number=1, last="old", first="child"):
    return project.load(FLOW.format(number=number, last=last, first=first)).main


@pytest.mark.parametrize("first", ["child", "middle"])
async def test_an_edit_before_a_spawn_pauses_if_a_descendant_has_paid(project, first):
    await run(flow(project, first=first))
    ran()
    edited = flow(project, 2, first=first)
    assert "pay('pay'" in (await durable.plan(edited, id="r")).pause
    await pauses(rf"pay\('pay'.*has finished.*--keep flow:{first}", run(edited, yes=True))
    assert ran() == []
    assert await run(edited, keep=f"flow:{first}") == "old"
    assert ran() == ["before"]


async def test_a_redo_before_a_spawn_pays_again_only_with_a_redo_of_the_spawn(project):
    await run(main := flow(project))
    ran()
    await pauses("--redo", run(main, redo="step"))
    await run(main, redo=["step", await call_id("flow:child")])
    assert ran() == ["before", "pay", "old"]


async def test_a_payment_that_was_cut_off_in_a_child_counts(project):
    await stop_in("pay", run(flow(project)))
    await pauses("has begun", run(flow(project, 2)))


async def test_an_edit_of_the_child_after_its_payment_needs_no_say(project):
    await run(flow(project))
    ran()
    assert await run(flow(project, last="new")) == "new"
    assert ran() == ["new"]


async def test_a_kept_spawn_is_not_lost_to_a_second_edit(project):
    await run(flow(project))
    ran()
    await stop_in("before", run(flow(project, 2), keep="flow:child"))
    await pauses("--keep flow:child", run(flow(project, 3)))
    await run(flow(project, 3), keep="flow:child")
    assert ran() == ["before"]


async def payer(rounds):
    if rounds == 0:
        await receive("delivered")
    await pay("pay")
    return restart(0) if rounds == 1 else await receive("delivered")


async def parent(rounds, sends=True):
    child = await spawn(payer, rounds)
    if sends:
        await child.send("hello")
    await step("between")
    await child


@pytest.mark.parametrize("rounds", [1, 2], ids=["restarted", "plain"])
@pytest.mark.parametrize("at", ["step", "spawn payer"])
async def test_a_fork_pauses_before_it_replaces_a_child_that_has_paid(runtime, rounds, at):
    await waits(parent, rounds)
    ran()
    await (await runtime.get("r")).fork(at, id="f")
    await pauses(r"pay\('pay'.*this fork", durable.run(parent, rounds, id="f", wait=False, yes=True))
    assert ran() == await family(runtime, "f") == []
    with pytest.raises(RunPaused, match="waiting"):
        await durable.run(parent, rounds, id="f", wait=False, redo="spawn payer")
    assert "pay" in ran()


@pytest.mark.parametrize("sends", [True, False])
async def test_a_forks_plan_says_whether_it_would_pause(runtime, sends):
    await waits(parent, 2, sends)
    request = Request.of(parent, (2, sends), id="r")
    plan = await plan_request(request, None, fork_at=await call_id("step"))
    assert ("this fork" in (plan.pause or "")) == sends
    assert len(await runtime.connection.store.list_runs()) == 2


async def grandparent(rounds, sends):
    child = await spawn(parent, rounds, sends)
    await step("top")
    await child


@pytest.mark.parametrize("rounds", [1, 2], ids=["restarted", "plain"])
@pytest.mark.parametrize(("main", "again"), [(parent, "between"), (grandparent, "top")])
async def test_a_fork_takes_copies_of_its_unfinished_descendants(runtime, rounds, main, again):
    await waits(main, rounds, False)
    ran()
    before = await family(runtime)
    await (await runtime.get("r")).fork("step", id="f")
    with pytest.raises(RunPaused, match="waiting"):
        await durable.run(main, rounds, False, id="f", wait=False)
    [copy] = [row for row in await family(runtime, "f") if row.workflow.endswith("payer")]
    await (await runtime.get(copy.id)).send("delivered")
    if rounds == 2:
        await durable.run(main, rounds, False, id="f", wait=False)
    assert ran() == [again]
    assert await family(runtime) == before


async def test_a_fork_never_cancels_a_child_of_the_other_run(runtime, project):
    source = FLOW.replace('await pay("pay")', "await receive('go')")
    for last in "old", "new":
        await waits(main := project.load(source.format(number=1, last=last, first="child")).main)
    [child] = await family(runtime)
    await (await runtime.get("r")).fork("step", id="f")
    with pytest.raises(RunPaused, match="waiting"):
        await durable.run(main, id="f", wait=False)
    assert await runtime.connection.store.letters(child.id, 0) == []


async def remove_the_payer():
    async with durable.Runtime() as runtime:
        [row] = [row for row in await family(runtime) if row.workflow.endswith("child")]
        assert await remove(runtime.connection, await removable(runtime.connection, [row.id])) == [row.id]


@pytest.mark.parametrize("first", ["child", "middle"])
@pytest.mark.parametrize("edit", [{"number": 2}, {"last": "new"}], ids=["before the spawn", "of the child"])
async def test_an_edit_pauses_before_it_replaces_a_descendant_that_was_removed(project, first, edit):
    await run(flow(project, first=first))
    await remove_the_payer()
    ran()
    for _ in range(2):
        await pauses("has been removed.*--redo", run(flow(project, first=first, **edit), yes=True))
    assert ran() == []


@pytest.mark.parametrize("edit", [{"number": 2}, {"last": "new"}], ids=["before the spawn", "of the child"])
async def test_a_removed_child_is_started_anew_as_the_pause_offers(project, edit):
    await run(flow(project))
    await remove_the_payer()
    ran()
    with pytest.raises(RunPaused) as paused:
        await run(edited := flow(project, **edit))
    await run(edited, redo=re.search(r"--redo (\d+)", paused.value.reason)[1])
    assert ran().count("pay") == 1


async def test_a_fork_pauses_before_it_replaces_a_child_that_was_removed(runtime, project):
    await run(main := flow(project))
    await (await runtime.get("r")).fork("step", id="f")
    await remove_the_payer()
    ran()
    await pauses("has been removed.*--redo", durable.run(main, id="f"))
    assert ran() == []


async def test_a_child_that_an_edit_meant_to_take_over_is_not_replaced_unasked(project):
    source = FLOW.replace(
        """await step("before", {number})
        return await (await spawn({first}))""",
        """from durable import parallel
        await parallel((each() for each in [lambda: step("before", {number}), middle]), limit=1)""",
    )

    def main(number, last):
        return project.load(source.format(number=number, last=last)).main

    await run(main(1, "old"))
    ran()
    await stop_in("before", run(main(2, "new")))
    with pytest.raises(RunPaused, match=r"pay\('pay'.*--redo") as paused:
        await run(main(3, "new"))
    assert ran() == ["before"]
    await run(main(3, "new"), redo=re.search(r"--redo (\d+)", paused.value.reason)[1])
    assert ran() == ["pay", "new"]
