"""The same streamed requests, through `agent()` or directly: `python with_agents.py WAY SIZE`."""

import asyncio
import sys
from collections.abc import Awaitable, Callable

import common

from durable import Limits, Runtime, agent, parallel

NAME = "gpt-4o-mini"
MODEL = f"openai-chat:{NAME}"
AT_ONCE = 16


async def agents(size: int) -> int:
    return len(await parallel(agent(f"Question {i}") for i in range(size)))


async def through_durable(size: int) -> None:
    async with Runtime() as runtime:
        await runtime.run(agents, AT_ONCE, model=MODEL)
        limits = Limits(agents=size, concurrency=AT_ONCE)
        await common.report(runtime.run(agents, size, id="run", model=MODEL, limits=limits))


async def directly(size: int, ask: Callable[[str], Awaitable[object]]) -> None:
    async def many(size: int) -> int:
        prompts = (f"Question {i}" for i in range(size))

        async def lane() -> int:
            return sum([bool(await ask(prompt)) for prompt in prompts])

        return sum(await asyncio.gather(*(lane() for _ in range(AT_ONCE))))

    await many(AT_ONCE)
    await common.report(many(size))


async def through_pydantic_ai(size: int) -> None:
    from pydantic_ai.direct import model_request_stream
    from pydantic_ai.messages import ModelRequest
    from pydantic_ai.models import infer_model

    async def ask(prompt: str) -> object:
        async with model_request_stream(model, [ModelRequest.user_text_prompt(prompt)]) as stream:
            async for _ in stream:
                pass
            return stream.get().parts

    async with infer_model(MODEL) as model:
        await directly(size, ask)


async def through_openai(size: int, http: object = None) -> None:
    from openai import AsyncOpenAI

    async def ask(prompt: str) -> object:
        messages = [{"role": "user", "content": prompt}]
        return [
            chunk
            async for chunk in await client.chat.completions.create(
                model=NAME, messages=messages, stream=True, stream_options={"include_usage": True}
            )
        ]

    async with AsyncOpenAI(http_client=http) as client:
        await directly(size, ask)


async def through_aiohttp(size: int) -> None:
    """durable uses aiohttp, which the SDK does only if asked."""
    from openai import DefaultAioHttpClient

    await through_openai(size, DefaultAioHttpClient())


if __name__ == "__main__":
    asyncio.run(globals()[f"through_{sys.argv[1]}"](int(sys.argv[2])))
