from typing import Literal

import pytest

import durable


async def test_choices_keep_the_order_in_which_they_were_written():
    async def main():
        return await durable.ask("Size?", Literal["S", "M", "L"])

    with pytest.raises(durable.RunPaused):
        await durable.run(main, wait=False)
    async with durable.Runtime() as runtime:
        [question] = await runtime.inbox()
    assert question.schema["enum"] == ["S", "M", "L"]


async def test_a_question_with_a_broken_schema_is_refused_before_it_is_recorded(runtime):
    async def main():
        await durable.ask("Which?", {"type": "object", "properties": 5})

    with pytest.raises(TypeError, match=r"not a JSON Schema.*properties"):
        await runtime.run(main, wait=False)
    assert await runtime.inbox() == []
