import asyncio
from dataclasses import dataclass
from typing import Literal

import pytest

import durable
from durable import Rejected, UsageError, approve, ask
from durable.api.typed import Typed
from tests.runtime.kit import ManualClock, pay, ran, run, step
from tests.waiting.kit import asked, pauses, waits


@dataclass
class Span:
    low: int
    high: int

    def __post_init__(self):
        if self.low > self.high:
            raise ValueError("low is above high")


async def vote(mode):
    try:
        return "yes", [each.by for each in (await approve("Go?", assignees=["ann", "bo"], mode=mode)).votes]
    except Rejected as no:
        return "no", [each.by for each in no.votes]


@pytest.mark.parametrize(
    ("mode", "verdicts", "outcome"),
    [
        ("first", ["approve"], ("yes", ["ann"])),
        ("first", ["reject"], ("no", ["ann"])),
        ("all", ["approve", "approve"], ("yes", ["ann", "bo"])),
        ("all", ["approve", "reject"], ("no", ["bo"])),
        ("any", ["reject", "approve"], ("yes", ["bo"])),
        ("any", ["reject", "reject"], ("no", ["ann", "bo"])),
    ],
)
async def test_the_mode_decides_and_a_replay_agrees(runtime, mode, verdicts, outcome):
    await waits(vote, mode)
    handle = await runtime.get("r")
    for verdict, person in zip(verdicts, ["ann", "bo"], strict=False):
        await waits(vote, mode)
        await getattr(handle, verdict)(by=person)
    assert await run(vote, mode) == await run(vote, mode) == outcome


async def test_only_an_assignee_answers_and_only_once(runtime):
    handle = await runtime.start(vote, "all")
    await asked(handle)
    with pytest.raises(UsageError, match="is for ann, bo, and not for cy"):
        await handle.approve(by="cy")
    await handle.approve(by="ann")
    with pytest.raises(UsageError, match="ann has answered"):
        await handle.reject(by="ann")
    assert (await handle.questions())[0].answered_by == ("ann",)


async def test_nobody_assigned_is_an_error_and_no_approval():
    async def main():
        await approve("Go?", assignees=[], mode="all")

    with pytest.raises(ValueError, match="assignees is empty"):
        await run(main)


async def test_who_approved_and_when_is_kept():
    async def main():
        return (await approve("Go?")).votes

    clock = ManualClock()
    async with durable.Runtime(clock=clock) as runtime:
        await asked(handle := await runtime.start(main))
        await handle.approve("fine", by="ann")
        [only] = await handle.result()
    assert (only.by, only.comment, only.at.timestamp()) == ("ann", "fine", clock.now())


async def test_of_two_answers_at_once_one_counts_and_the_other_is_told(runtime):
    async def main():
        return await ask("Name?")

    await asked(handle := await runtime.start(main))
    outcomes = await asyncio.gather(handle.answer("a"), handle.answer("b"), return_exceptions=True)
    assert outcomes[0] is None
    assert isinstance(outcomes[1], UsageError)
    assert await handle.result() == "a"


async def test_an_answer_of_the_wrong_shape_leaves_the_question_open(runtime):
    async def main():
        return await ask("Range?", Span)

    await asked(handle := await runtime.start(main))
    with pytest.raises(UsageError, match=r"stays open.*low"):
        await handle.answer({"low": "one", "high": 2})
    await handle.answer({"low": 3, "high": 2})  # only the class can tell
    [question] = await asked(handle)
    assert "low is above high" in question.refusals[0]
    await handle.answer(Span(1, 2))
    assert await handle.result() == Span(1, 2)


@pytest.mark.parametrize(
    ("schema", "typed", "value"),
    [(str, "007", "007"), (str, "7", "7"), (int, "7", 7), (bool, "Yes", True), (Literal["a", "b"], "b", "b")],
)
async def test_the_schema_says_what_typed_text_means(runtime, schema, typed, value):
    async def main():
        return await ask("What?", schema)

    await asked(handle := await runtime.start(main))
    await handle.answer(Typed(typed))
    assert await handle.result() == value


async def test_a_question_is_named_only_when_several_are_open(runtime):
    async def main():
        return await asyncio.gather(ask("Colour?"), ask("Size?"), approve("Go?"))

    await asked(handle := await runtime.start(main), 3)
    assert [question.text for question in await runtime.inbox()] == ["Colour?", "Size?", "Go?"]
    with pytest.raises(UsageError, match="several open questions"):
        await handle.answer("red")
    await handle.approve()
    await handle.answer("big", question="size")
    await handle.answer("red")
    assert (await handle.result())[:2] == ["red", "big"]
    assert await runtime.inbox() == []


@pytest.mark.parametrize("is_in_time", [True, False])
async def test_an_answer_counts_by_when_it_was_given_and_not_by_when_it_is_read(is_in_time):
    async def main():
        try:
            return await ask("Name?", timeout=60)
        except TimeoutError:
            return "nobody"

    clock = ManualClock()
    async with durable.Runtime(clock=clock) as runtime:
        with pytest.raises(durable.RunPaused):
            await runtime.run(main, id="r", wait=False)
        handle = await runtime.get("r")
        if is_in_time:
            await handle.answer("ann")
        clock.advance(61)
        with pytest.raises(UsageError, match="no open question"):
            await handle.answer("bo")
        assert await runtime.run(main, id="r") == ("ann" if is_in_time else "nobody")


async def test_a_rejection_that_ended_the_run_is_asked_again_on_a_resume(runtime):
    async def main():
        await approve("Go?")

    await waits(main)
    await (handle := await runtime.get("r")).reject("too dear", by="ann")
    with pytest.raises(Rejected, match=r"by ann \(too dear\)"):
        await run(main)
    await waits(main)
    await handle.approve(question="Go?", by="ann")
    await run(main)


DRAFT = """
    from durable import activity, approve
    from tests.runtime.kit import step, work

    @activity
    async def draft():
        return await work("{text}")

    async def main():
        await step("before", {number})
        await draft()
        await approve("Go?")
        await step("publish")
"""


@pytest.mark.parametrize("keep", [(), "*"])
@pytest.mark.parametrize("edit", [{"text": "new"}, {"number": 2}])
@pytest.mark.parametrize("is_read", [True, False])
async def test_an_approval_never_carries_over_an_edit_upstream(runtime, project, keep, edit, is_read):
    first = {"text": "old", "number": 1}
    await waits(old := project.load(DRAFT.format(**first)).main)
    await (handle := await runtime.get("r")).approve()
    if is_read:
        await run(old)
    ran()
    await waits(new := project.load(DRAFT.format(**first | edit)).main, keep=keep)
    await waits(new)
    assert "publish" not in ran()
    await handle.approve(question=(await handle.questions())[0].reference)
    await run(new)


@pytest.mark.parametrize("say", ["yes", "redo"])
async def test_an_approval_for_other_arguments_stands_only_on_a_persons_say(runtime, say):
    async def main(amount):
        await approve("Go?")
        return await pay(f"pay {amount}")

    await waits(main, 5)
    await (handle := await runtime.get("r")).approve()
    await pauses("arguments have changed since the approval", run(main, 500))
    await pauses("arguments have changed since the approval", run(main, 500, keep="*"))
    assert ran() == []
    if say == "redo":
        await waits(main, 500, redo="approve")
        await handle.approve(question="Go?")
    assert await run(main, 500, yes=say == "yes") == "pay 500"


async def test_an_edit_beside_an_approval_leaves_it_standing(runtime):
    def flow(version):
        async def main():
            await asyncio.gather(approve("Go?"), step("beside", version))

        return main

    await waits(flow(1))
    await (await runtime.get("r")).approve()
    await run(flow(2), wait=False)
    assert ran() == ["beside", "beside"]
