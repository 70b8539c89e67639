"""A run, as seen by whoever started it or looks it up."""

from __future__ import annotations

import asyncio
from copy import deepcopy
from typing import Any, Generic, TypeVar

from durable.api.workflow import Definition
from durable.replay.errors import RunPaused
from durable.replay.questions import Question
from durable.runtime import acts, forks, naming
from durable.runtime.driver import Conclusion
from durable.runtime.engine import CLOSED, Engine, stored_conclusion
from durable.runtime.request import Request
from journal.store import FINISHED

R = TypeVar("R")

_FIRST_POLL, _LONGEST_POLL = 0.005, 0.25


class Handle(Generic[R]):
    def __init__(
        self, engine: Engine, id: str, workflow: Definition | None, task: asyncio.Task[Any] | None = None
    ) -> None:
        self.id = id
        self._engine = engine
        self._workflow = workflow
        self._task = task
        self._shown: list[Question] = []

    def __repr__(self) -> str:
        return f"<Handle {self.id!r}>"

    async def status(self) -> str:
        connection = self._engine.connection
        return await connection.status_of(await connection.row(self.id))

    async def result(self) -> R:
        """Wait for the run's end, and return or raise what it did. Cancelling this leaves the run going."""
        _, value, error = await self._own_conclusion() or await self._watch()
        if error:
            raise error
        return value  # type: ignore[no-any-return]

    async def _own_conclusion(self) -> Conclusion | None:
        """That of the attempt in this process, which has the very exception."""
        if (task := self._task) is None:
            return None
        was_running = not task.done()
        if was_running:
            await asyncio.wait([task])
            if task.cancelled():
                raise RunPaused(self.id, CLOSED.reason, CLOSED.status)
        elif task.cancelled() or task.exception():
            return None
        conclusion: Conclusion = task.result()
        # One that did not succeed may have been resumed since.
        is_final = conclusion.error is None or (
            was_running and conclusion.end.status not in ("waiting", "interrupted")
        )
        return conclusion._replace(value=deepcopy(conclusion.value)) if is_final else None

    async def _watch(self) -> Conclusion:
        pause = _FIRST_POLL
        while True:
            connection = self._engine.connection
            status = await connection.status_of(await connection.row(self.id))
            if status in (*FINISHED, "paused", "blocked", "interrupted"):
                history = await connection.history(self.id)
                if stored := stored_conclusion(self.id, history, self._workflow):
                    return stored
                is_for_workers = (history.launch and history.launch.queue) or self._engine.serves(history)
                if not (
                    await connection.is_held(self.id, history) or (status == "interrupted" and is_for_workers)
                ):
                    if (end := history.ending) is None or end.status == status:
                        raise RunPaused(self.id, end.reason if end else "its process has ended", status)
                    if status == "blocked":  # a worker could not even begin, and has said why in its log
                        raise RunPaused(self.id, "a worker could not load it", status)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_POLL)

    async def send(self, topic: str, value: object = None, *, key: str | None = None) -> bool:
        """Give the run a message, for `receive(topic)`. False if it has had one with this key already."""
        return await acts.send(self._engine.connection, self.id, topic, value, key)

    async def questions(self) -> list[Question]:
        """The open ones."""
        self._shown = await acts.questions(self._engine.connection, self.id)
        return self._shown.copy()

    async def answer(
        self, value: object, *, question: int | str | None = None, by: str | None = None
    ) -> None:
        """Answer an `ask`. `question` is its `.reference`, or words of its text."""
        question = await self._meant("ask", question, by)
        await acts.answer(self._engine.connection, self.id, value, question, by)

    async def approve(
        self, comment: str = "", *, question: int | str | None = None, by: str | None = None
    ) -> None:
        question = await self._meant("approve", question, by)
        await acts.decide(self._engine.connection, self.id, "answer", comment, question, by)

    async def reject(
        self, comment: str = "", *, question: int | str | None = None, by: str | None = None
    ) -> None:
        question = await self._meant("approve", question, by)
        await acts.decide(self._engine.connection, self.id, "reject", comment, question, by)

    async def _meant(self, kind: str, which: int | str | None, by: str | None) -> int | str:
        if which is not None:
            return which
        connection = self._engine.connection
        question = await acts.find_question(connection, self.id, kind, None, acts.person(by))
        if all(question.reference != each.reference for each in self._shown):
            naming.refuse_if_in_doubt(question, await connection.history(self.id))
        return question.reference

    async def give(self, call: int | str, value: object, *, by: str | None = None) -> None:
        """Give an unfinished call its result by hand. If its body is running, that is cancelled."""
        await acts.give(self._engine.connection, self.id, call, value, by)

    async def cancel(self, reason: str = "", *, by: str | None = None, force: bool = False) -> None:
        """The workflow gets a CancelledError, and its clean-up calls run. With `force`, they do not."""
        await acts.cancel(self._engine.connection, self.id, reason, by, force=force)
        await self._take_up()

    async def pause(self, reason: str = "", *, by: str | None = None) -> None:
        """Calls in flight finish. No worker takes the run until it is resumed."""
        await acts.pause(self._engine.connection, self.id, reason, by)

    async def resume(self) -> None:
        """Let a paused or blocked run go on, strictly, and its children with it."""
        await acts.requeue(self._engine.connection, self.id)
        await self._take_up()

    async def _take_up(self) -> None:
        """A run that was started here has no worker to count on."""
        history = await self._engine.connection.history(self.id)
        assert history.launch
        if (
            self._workflow
            and not history.launch.queue
            and history.ending
            and history.ending.status == "queued"
        ):
            request = Request.resuming(self._workflow, self.id, history)
            self._task = await self._engine.begin(request, self.id, ["queued"])

    async def fork(self, at: int | str, *, id: str | None = None) -> Handle[R]:
        """A new run that keeps the results before the call `at`. Go on with it by `durable.run(..., id=)`."""
        return Handle(
            self._engine, await forks.fork(self._engine.connection, self.id, at, id), self._workflow
        )
