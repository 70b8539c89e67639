"""The workflows that the runtime is given. They reach no other code, which keeps their fingerprints cheap."""

from contextvars import ContextVar
from functools import cache
from types import SimpleNamespace

import durable

STAGE = SimpleNamespace()
"""Its `play` is that of the present story."""
PART = ContextVar("part")
"""Runs a part of the agent or the graph around it."""


@durable.workflow(name="main")
async def main():
    return await STAGE.play(None)


@cache
def child(revision):
    """Each revision is other code for one workflow."""

    @durable.workflow(name="child")
    async def child(name: str, revision: int = revision):
        return await STAGE.play(name)

    return child


@durable.workflow
async def part(index: int, turn: int = 0, of: str = "") -> str:
    return await PART.get()(index, turn)


def needs(index, size):
    """A diamond: the first node, then those in the middle side by side, then the last."""
    return [] if index == 0 else [0] if index < size - 1 or size == 2 else list(range(1, size - 1))


@cache
def graph(size):
    made = durable.Graph(f"diamond{size}")
    for index in range(size):
        made.add(
            f"n{index}",
            part,
            {"index": index, "of": "{{input.name}}"},
            needs=[f"n{need}" for need in needs(index, size)],
        )
    return made
