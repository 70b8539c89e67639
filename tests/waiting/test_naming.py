"""An answer lands on the question that the person saw, or on none."""

import pytest

from durable import Rejected, UsageError, approve, restart
from tests.runtime.kit import run
from tests.waiting.kit import waits


async def growing(amount=10):
    await approve(f"Pay {amount}?")
    return restart(amount * 100)


async def pays(text):
    await approve(text)


async def test_an_approval_does_not_land_on_the_question_after_a_restart(runtime):
    await waits(growing)
    handle = await runtime.get("r")
    await handle.approve(question=(await handle.questions())[0].id)
    await waits(growing)
    [seen] = await handle.questions()
    await handle.approve(question=seen.reference, by="ann")
    await waits(growing)
    [later] = await handle.questions()
    assert (later.id, later.text) == (seen.id, "Pay 100000?")
    with pytest.raises(UsageError, match="no longer open"):
        await handle.approve(question=seen.reference, by="bo")
    with pytest.raises(UsageError, match=f"by its reference:\n  {later.reference}"):
        await handle.approve(question=seen.id, by="bo")
    assert await handle.questions() == [later]


async def test_a_question_that_is_asked_again_has_a_new_reference(runtime):
    await waits(pays, "Go?")
    handle = await runtime.get("r")
    [first] = await handle.questions()
    await waits(pays, "Go?")
    await handle.reject(question=first.reference)
    with pytest.raises(Rejected):
        await run(pays, "Go?")
    await waits(pays, "Go?")
    for stale, why in (first.reference, "no longer open"), (first.id, "asked again"):
        with pytest.raises(UsageError, match=why):
            await handle.approve(question=stale)
    await handle.approve(question=(await handle.questions())[0].reference)
    await run(pays, "Go?")


@pytest.mark.parametrize("amount", ["10000000", "10,000", "10.50", "-10", ".10"])
async def test_text_matches_by_whole_words(runtime, amount):
    await waits(pays, f"Pay {amount}? It is due.")
    handle = await runtime.get("r")
    for part in "Pay 10", "ay", "", "?":
        with pytest.raises(UsageError, match="no open question"):
            await handle.approve(question=part)
    await handle.approve(question=f"pay {amount}")
    assert await handle.questions() == []


async def twice():
    await approve("Pay 10?")
    await approve("Pay 1000?")


@pytest.mark.parametrize("main", [twice, growing])
async def test_an_answer_that_names_no_question_does_not_land_on_one_that_was_not_seen(runtime, main):
    await waits(main)
    bo = await runtime.get("r")
    await bo.questions()
    await (await runtime.get("r")).approve(by="ann")
    await waits(main)
    with pytest.raises(UsageError, match=r"has asked before(.|\n)*Pay 1000\?"):
        await bo.approve(by="bo")
    assert len(await bo.questions()) == 1
    await bo.approve(by="bo")
    assert await bo.questions() == []
