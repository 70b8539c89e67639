"""Keeping a model from running a `once` call again, by using again the tool that made it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from durable import activity, current_call
from durable.agents.errors import OnceToolFailed
from durable.replay.calls import Call
from durable.replay.passes import ONCE_CALLS

T = TypeVar("T")


@activity(name="repeat_tool", version="1", once=True)
async def _repeat(tool: str, cancelled: str) -> None:
    """Fails until a person has said `--redo`, which is the only way for it to run a second time."""
    if not (call := current_call()).last_heartbeat:
        call.heartbeat(True)
        raise OnceToolFailed(
            f"the model asks again for the tool {tool}, which has cancelled {cancelled}. "
            "That runs only once, and may have had its effect. To let it, resume with --redo repeat_tool."
        )


class Repeats:
    """Of one agent."""

    def __init__(self) -> None:
        self._made: defaultdict[str, list[Call]] = defaultdict(list)
        """By tool, the `once` calls behind its latest results."""

    async def use(
        self, tool: str, work: Callable[[], Awaitable[T]], unless: tuple[type[Exception], ...]
    ) -> T:
        """Fails the agent in place of an error that would go to the model. `unless` are those that do not."""
        earlier = self._made[tool].copy()
        if name := next((call.action.name for call in earlier if call.dropped), None):
            await _repeat.options(label=f"repeat {name}")(tool, name)
        self._made[tool] = [call for call in self._made[tool] if call not in earlier]
        made: list[Call] = []
        token = ONCE_CALLS.set((*ONCE_CALLS.get(), made))
        try:
            result = await work()
        except Exception as error:
            if not made or isinstance(error, (OnceToolFailed, *unless)):
                raise
            raise OnceToolFailed(
                f"the tool {tool} failed, and {made[-1].action.name}, which runs only once, "
                f"may have had its effect: {type(error).__name__}: {error}"
            ) from error
        finally:
            with suppress(ValueError):  # an abandoned coroutine is closed from another context
                ONCE_CALLS.reset(token)
        self._made[tool] += made
        return result
