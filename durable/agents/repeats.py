"""Keeping a model from running a `once` call again, by using again the tool that made it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from durable import activity, current_call
from durable.agents.errors import OnceToolFailed
from durable.api.spawning import Join, question_repeat
from durable.replay.calls import REPEAT_TOOL, Call
from durable.replay.passes import ONCE_CALLS

T = TypeVar("T")


@activity(name=REPEAT_TOOL, version="1", once=True)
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
        self._left: defaultdict[str, list[str]] = defaultdict(list)
        """By tool, the children that it had started when it failed, or that it stopped waiting for."""

    async def use(
        self, tool: str, work: Callable[[], Awaitable[T]], unless: tuple[type[Exception], ...]
    ) -> T:
        """Fails the agent in place of an error that would go to the model. `unless` are those that do not."""
        earlier = self._made[tool].copy()
        if name := next((call.action.name for call in earlier if call.dropped), None):
            await _repeat.options(label=f"repeat {name}")(tool, name)
        self._made[tool] = [call for call in self._made[tool] if call not in earlier]
        for child in (left := self._left[tool].copy()):
            await question_repeat(tool, child)
        self._left[tool] = [child for child in self._left[tool] if child not in left]
        made: list[Call] = []
        token = ONCE_CALLS.set((*ONCE_CALLS.get(), made))
        try:
            result = await work()
        except Exception as error:
            self._note(tool, made, has_failed=True)
            once = [call for call in made if call.action.effect == "once"]
            if not once or isinstance(error, (OnceToolFailed, *unless)):
                raise
            raise OnceToolFailed(
                f"the tool {tool} failed, and {once[-1].action.name}, which runs only once, "
                f"may have had its effect: {type(error).__name__}: {error}"
            ) from error
        finally:
            with suppress(ValueError):  # an abandoned coroutine is closed from another context
                ONCE_CALLS.reset(token)
        self._made[tool] += (call for call in made if call.action.effect == "once")
        self._note(tool, made, has_failed=False)
        return result

    def _note(self, tool: str, made: list[Call], *, has_failed: bool) -> None:
        spawns = [call for call in made if call.action.kind == "spawn"]
        self._made[tool] += (
            call for call in spawns if call.dropped
        )  # it may have started, under an unknown id
        if has_failed:
            self._left[tool] += (call.value for call in spawns if call.value and not call.dropped)
        else:
            self._left[tool] += (call.child.id for call in made if isinstance(call, Join) and call.dropped)
