"""A person resumes a parent, but it is a worker that gets as far as the child."""

import pytest

from tests.runtime.kit import Broken, fail, mend, ran, run
from tests.waiting.kit import serving, waits

FLOW = """
    from durable import parallel, receive, spawn
    from tests.runtime.kit import step

    async def child():
        await step("kept")
        return await step("{last}")

    async def family():
        return await (await spawn(child))

    async def main():
        return (await parallel((each() for each in [lambda: {first}, family]), limit=1))[1]
"""


def flow(project, first, last="old"):
    return project.load(FLOW.format(first=first, last=last))


@pytest.mark.parametrize("last", ["old", "new"], ids=["failed", "edited"])
async def test_the_child_is_resumed_all_the_same(runtime, project, last):
    if last == "old":
        fail("old")
        with pytest.raises(Broken):
            await run(flow(project, "step('first')").main)
    else:
        await run(flow(project, "step('first')").main)
    mend()
    module = flow(project, "receive('go')", last)
    await waits(module.main)
    async with serving(runtime, module.main, module.child):
        await (handle := await runtime.get("r")).send("go")
        assert await handle.result() == last
    assert ran() == [last]
