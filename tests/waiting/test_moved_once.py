"""An edit moves a `once` call from one run of a family to another."""

import re

import pytest

import durable
from durable import RunPaused
from tests.runtime.kit import ran, run
from tests.waiting.kit import family, pauses, waits

FLOW = """
    from durable import parallel, receive, spawn
    from tests.runtime.kit import pay, step

    async def inner():
        {inner}
        {also}

    async def first():
        await step("first")
        await (await spawn(inner))
        {first}

    async def second():
        return {second}

    async def joined(child):
        return await (await spawn(child))

    async def main():
        {main}
"""
IN_TURN = "await joined(first); await joined(second); {}; return {}"
REVERSED = "await parallel([joined(second), joined(first)]); {}; return {}"


def flow(project, *payers, order=IN_TURN, wait="pass", also="pass"):
    pays = {name: "await pay('pay')" if name in payers else "None" for name in ("inner", "first", "second")}
    main = order.format(wait, "await pay('pay')" if "main" in payers else "None")
    return project.load(FLOW.format(main=main, also=also, **pays))


async def asks_before_paying(running):
    with pytest.raises(RunPaused, match=r"pay\('pay'.* of run .* has finished.*--result") as paused:
        await running
    assert "pay" not in ran()
    return int(re.search(r"--redo (\d+)", paused.value.reason)[1])


@pytest.mark.parametrize("order", [IN_TURN, REVERSED], ids=["in turn", "side by side"])
@pytest.mark.parametrize(("old", "new"), [("first", "main"), ("inner", "main"), ("inner", "second")])
async def test_a_payment_that_has_moved_out_of_a_child_is_not_repeated_unasked(project, old, new, order):
    await run(flow(project, old, order=order).main)
    ran()
    edited = flow(project, new, order=order).main
    await asks_before_paying(run(edited))
    await asks_before_paying(run(edited, yes=True, keep="*"))


@pytest.mark.parametrize("answer", ["redo", "results"])
async def test_a_person_lets_it_run_again_or_gives_its_result(project, answer):
    await run(flow(project, "inner").main)
    ran()
    call = await asks_before_paying(run(edited := flow(project, "main").main))
    said = {"redo": call} if answer == "redo" else {"results": {call: "by hand"}}
    assert await run(edited, **said) == await run(edited) == ("pay" if answer == "redo" else "by hand")
    assert ran() == ["pay"] * (answer == "redo")


async def test_a_kept_payment_that_has_moved_into_a_child_is_settled_there(project, runtime):
    await run(flow(project, "main").main)
    ran()
    edited = flow(project, "second")
    await pauses("--keep pay", run(edited.main))
    call = await asks_before_paying(run(edited.main, keep="pay", yes=True))
    [child] = [row for row in await family(runtime) if row.status == "paused"]
    await durable.run(edited.second, id=child.id, results={call: "by hand"})
    await run(edited.main)
    assert ran() == []


async def test_keeping_the_child_does_not_let_its_parent_pay_again(project):
    await run(flow(project, "inner").main)
    ran()
    await asks_before_paying(run(flow(project, "main").main, keep="flow:first"))


async def test_a_deploy_that_moves_it_into_the_parent_does_not_repeat_it(project, runtime):
    await waits(flow(project, "inner", wait="await receive('go')").main)
    ran()
    await (await runtime.get("r")).send("go")
    await asks_before_paying(run(flow(project, "main", wait="await receive('go')").main, strict=True))


async def test_runs_that_each_make_the_same_payment_are_not_questioned(project):
    await run(flow(project, "inner", "second", "main").main)
    assert ran().count("pay") == 3


async def test_nor_is_a_new_one_once_the_edited_child_has_shown_that_it_still_pays(project):
    await run(flow(project, "inner").main)
    ran()
    await run(flow(project, "inner", "main", also="await step('added')").main)
    assert ran() == ["added", "pay"]
