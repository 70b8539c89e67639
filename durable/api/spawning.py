"""`spawn`: another workflow, as a run of its own."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator, Hashable
from typing import Any, Generic, Protocol, TypeVar, cast
from weakref import WeakKeyDictionary

from msgspec import Struct

from durable.api.activity import activity
from durable.api.arguments import Arguments, bind_workflow
from durable.api.body import Body
from durable.api.context import PauseRun, current_call
from durable.api.fingerprint import Code
from durable.api.scopes import NEAR, as_text
from durable.api.waiting import new_wait, running
from durable.api.workflow import Definition
from durable.replay.calls import Action, Outcome
from durable.replay.errors import UsageError
from durable.replay.history import Entry, History
from durable.replay.offspring import ending_of
from durable.replay.passes import SCOPE, note_once
from durable.replay.stacks import caller
from durable.replay.waits import Wait, failed
from journal import JournalError, codec
from sandbox import unguarded

R = TypeVar("R")


class Offspring(Struct):
    """What the runtime needs to start a child, or to take it up again."""

    workflow: Definition
    arguments: Arguments
    queue: str | None
    priority: int
    spawn: Entry | None = None
    id: str = ""
    is_edited: bool = False
    """Its code is no longer that of its spawn's record."""


class Family(Protocol):
    """The part of `current_call()` that only these activities use."""

    async def start_child(self, child: Offspring) -> str: ...

    async def question_repeat(self, tool: str, child: str) -> None: ...

    async def send_to_child(self, child: str, topic: str, value: object) -> None: ...

    async def cancel_child(self, child: str, reason: str) -> None: ...


def _family() -> Family:
    return cast(Family, current_call())


async def _start(arguments: dict[str, Any], child: Offspring) -> str:
    return await _family().start_child(child)


async def _posting(child: str, letter: Awaitable[None]) -> None:
    """A fault of the journal is no outcome for the workflow to handle."""
    try:
        await letter
    except JournalError as error:
        raise PauseRun(f"its child {child!r} cannot be reached: {error}") from error


@activity(name="send", version="1")
async def _send(child: str, topic: str, value: object) -> None:
    await _posting(child, _family().send_to_child(child, topic, value))


@activity(name="cancel", version="1")
async def _cancel(child: str, reason: str) -> None:
    await _posting(child, _family().cancel_child(child, reason))


@activity(name="repeat_child", version="1")
async def question_repeat(tool: str, child: str) -> None:
    await _family().question_repeat(tool, child)


_spawners: WeakKeyDictionary[object, Body] = WeakKeyDictionary()


def _spawner(workflow: Definition) -> Body:
    """Its code is the child's, so an edit of the child or of its activities is a changed call."""
    function = workflow.signature.function
    if (body := _spawners.get(function)) is None or body.name != workflow.name:
        with unguarded():
            body = _spawners[function] = Body(
                _start, workflow.name, "spawn", "plain", frozenset({"child"}), "1"
            )
            body.code = Code(workflow.fn)
    return body


class _Joining(Action):
    def __init__(self, workflow: Definition) -> None:
        super().__init__("join", "join", ("run",))
        self._signature = workflow.signature

    def decode(self, data: bytes) -> Any:
        return self._signature.decode("return", data)

    def encode_given(self, value: object) -> bytes:
        raise UsageError(
            "a child's result is not given by hand. Give one to the call in which the child is stuck."
        )

    def decode_error(self, failure: codec.Failure, original: BaseException | None = None) -> BaseException:
        return codec.decode_error(failure, self._signature.namespace, original=original)


class Join(Wait):
    child: Offspring

    def address(self) -> Hashable:
        return "child", self.child.id

    def outcome_in(self, history: History) -> Outcome | None:
        assert self.child.spawn
        letter = ending_of(history, self.child.id, self.child.spawn, self.recorded)
        if letter is None:
            return None
        if letter.value is None:
            return Outcome(failure=letter.failure)
        try:
            return Outcome(letter.value, self.action.decode(letter.value))
        except codec.ShapeError as error:
            return failed(
                TypeError(f"the result of run {self.child.id!r} does not fit the loaded code: {error}")
            )


class Child(Generic[R]):
    """A child run, as its parent sees it. Await it for its result."""

    def __init__(self, offspring: Offspring) -> None:
        self.id = offspring.id
        self._offspring = offspring

    def __repr__(self) -> str:
        return f"<Child {self.id!r}>"

    def __await__(self) -> Generator[Any, None, R]:
        return self.result().__await__()

    async def result(self) -> R:
        """Return or raise what the child did. Raises RunCancelled if it was cancelled."""
        this = running("a child's result()")
        wait = new_wait(Join, _Joining(self._offspring.workflow), (self.id,), None)
        wait.child, wait.label = self._offspring, f"run {self.id}"
        assert self._offspring.spawn
        this.comes_after(self._offspring.spawn)
        note_once(wait)
        result: R = await this.make(wait)
        return result

    async def send(self, topic: str, value: object = None) -> None:
        await _send(self.id, topic, value)

    async def cancel(self, reason: str = "") -> None:
        await _cancel(self.id, reason)


async def spawn(
    fn: Callable[..., Awaitable[R]], /, *args: Any, queue: str | None = None, priority: int = 0
) -> Child[R]:
    """Start `fn(*args)` as a run of its own: in this process or, with `queue`, on a worker."""
    this = running("spawn()")
    with unguarded():
        workflow, arguments = bind_workflow(fn, args, {})
    child = Offspring(workflow, arguments, None if queue is None else as_text("queue", queue), priority)
    call = _spawner(workflow).call((arguments.values, child), {}, caller() or NEAR.get(), SCOPE.get())
    call.label = f"spawn {workflow.signature.name}"
    note_once(call)
    child.id = await this.make(call)
    child.spawn, child.is_edited = call.recorded, call.recorded.site.code != call.code
    this.children.append(child)
    return Child(child)
