"""An attempt's child runs: it starts them, and takes up again those that a crash has left behind."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterator
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from durable.api.body import BodyCall
from durable.api.context import PauseRun
from durable.api.shielding import to_its_end
from durable.api.spawning import Join, Offspring
from durable.replay.calls import Call
from durable.replay.controls import EVERYTHING, Controls
from durable.replay.errors import UsageError
from durable.replay.history import Entry, History
from durable.replay.obstacles import Obstacle
from durable.replay.offspring import child_id, ending_of, latest_word, replaced_spawns
from durable.runtime.disowning import once_call_at_stake, overwritten_in, repeated_by
from durable.runtime.family import Family
from durable.runtime.mailroom import POLL_INTERVAL
from durable.runtime.request import Request
from durable.runtime.tasks import start_task
from journal import JournalError
from journal.records import AttemptEnd, Letter
from journal.store import DEFAULT_QUEUE, FINISHED

if TYPE_CHECKING:
    from durable.runtime.engine import Engine

_UNATTENDED = ("queued", "waiting", "interrupted")
_HALTED = ("paused", "blocked")
_FALLEN = ("failed", "cancelled")


def _removed(child: Offspring) -> UsageError:
    assert child.spawn
    return UsageError(f"{child.id!r} has been removed. Say --redo {child.spawn.position} to start it anew.")


async def _read(doubt: Awaitable[str | None]) -> str | None:
    """A fault of the journal is no outcome for the workflow to handle."""
    try:
        return await doubt
    except JournalError as error:
        raise PauseRun(f"its relatives cannot be read: {error}") from error


class Children:
    family: Family

    def __init__(
        self, engine: Engine, id: str, pause: Callable[[str], None], wake: Callable[[], None]
    ) -> None:
        self.engine = engine
        self.loaded: dict[asyncio.Task[Any], str] = {}
        """The children that this process is driving."""
        self._id = id
        self._pause = pause
        self._wake = wake
        self._reviving: set[asyncio.Task[None]] = set()
        self._elsewhere: dict[str, asyncio.TimerHandle] = {}
        """Those that another attempt has, and that nobody else would take up after it."""
        self._resting: dict[str, Offspring] = {}
        """Those that could only wait, and that no worker will wake."""
        self._looked_at: int | None = None
        """The length of the history at the last look; -1 once a child has ended since."""
        self._stopped: tuple[Obstacle, bool] | None = None
        self._is_closed = False

    def follow(self, request: Request, history: History) -> None:
        """At the start, and after each restart."""
        self._request, self._history = request, history
        self._looked_after: set[str] = set()
        self._overlooked: set[str] = set()

    def keep_parent(self) -> bool:
        """Whether it must stay loaded, though it only waits. It is woken when that may have changed."""
        if not (self.loaded or self._reviving) and self._looked_at not in (None, len(self._history.records)):
            self._looked_at = len(self._history.records)
            self._in_background(self._last_look())
        return bool(self.loaded or self._reviving or self._elsewhere)

    async def _last_look(self) -> None:
        """A letter may be on its way, in either direction."""
        connection = self.engine.connection
        await connection.mailroom.catch_up(self._id)
        for child in list(self._resting.values()):
            row = await connection.row(child.id)
            if row.status != "waiting" or await connection.store.letters(row.id, row.letters_read):
                del self._resting[child.id]
                await self._begin(child, _UNATTENDED, self._is_explicit)

    @property
    def are_stopping(self) -> bool:
        return self._stopped is not None and bool(self.loaded or self._reviving)

    async def start(self, child: Offspring, spawn: Entry) -> str:
        """The body of a spawn. It returns once the child is on disk."""
        id = child_id(self._id, self._history, spawn)
        child = replace(self._placed(child), id=id, spawn=spawn)
        self._looked_after.add(id)
        self.family.watch()
        replaced = replaced_spawns(self._id, self._history, spawn)
        # A person has accepted that edit, though it may be a worker that gets this far.
        explicit = self._is_explicit or bool(replaced or spawn.reopened)
        must_exist = self._must_exist(child, replaced)
        try:
            if not replaced and (
                doubt := await repeated_by(self.engine.connection, self._id, self._history, spawn)
            ):
                raise UsageError(doubt)
            is_missing = (must_exist or child.queue is not None) and not await self._exists(child)
            if is_missing and must_exist:
                raise _removed(child)
            if is_missing:
                await self.engine.enqueue(self._request_for(child, explicit))
            else:
                redo = await overwritten_in(self.engine.connection, self._history, id) if replaced else []
                await self._begin(
                    child, self._statuses(child, explicit, "waiting", *FINISHED), explicit, *redo
                )
        except (UsageError, JournalError) as error:
            raise PauseRun(f"its child {id!r} cannot start: {error}") from error
        return id

    async def question_once(self, call: Entry) -> None:
        """Before the body of a `once` call, which an edit may have moved here from a relative."""
        if self._history.has_relatives and call.position not in self._history.redone:
            made = self.family.once_calls.repeated_by(self._id, call.start.content, self._overlooked)
            if doubt := await _read(made):
                raise PauseRun(
                    f"{doubt}, and an edit may have moved it here. If this is another call, say "
                    f"--redo {call.position}. If it is the same, give its result with --result {call.position}=VALUE."
                )

    async def question_repeat(self, tool: str, child: str, call: Entry) -> None:
        """Before a model uses again a tool that has failed, or given up on this child."""
        if call.position in self._history.redone:
            return
        if doubt := await _read(once_call_at_stake(self.engine.connection, child)):
            raise PauseRun(
                f"the model asks again for the tool {tool}, which has left a child behind: {doubt}. "
                f"Say --redo {call.position} to let it, or --retry-failed to go on with a child that has failed."
            )

    def _must_exist(self, child: Offspring, replaced: list[Entry]) -> bool:
        """A new child under the id of one that was removed would repeat its `once` calls."""
        assert child.spawn
        history, redoes = self._history, self._request.controls.redoes
        if child.spawn.position in history.redone or any(map(redoes, [child.spawn, *replaced])):
            return False
        return any(spawn.succeeded for spawn in replaced) or latest_word(history, child.id) is not None

    async def _exists(self, child: Offspring) -> bool:
        return await self.engine.connection.store.row(child.id) is not None

    @property
    def _is_explicit(self) -> bool:
        return not self._request.controls.strict

    def look_after(self, child: Offspring, join: Join | None = None) -> None:
        """For a child that an earlier attempt has started."""
        assert child.spawn
        if child.is_edited:
            self._overlooked.add(child.id)
        if child.id in self._looked_after:
            return
        if ending_of(self._history, child.id, child.spawn, join.recorded if join else None):
            return
        if join is None and self._history.is_joined(child.id):
            return  # its failure was handled
        self._looked_after.add(child.id)
        child = self._placed(child)
        if not self._is_explicit and (outdated := latest_word(self._history, child.id)):
            self._in_background(self._retry(child, outdated))
        else:
            self._revive_soon(child, self._statuses(child, self._is_explicit, *_FALLEN))

    async def _retry(self, child: Offspring, outdated: Letter) -> None:
        """An explicit resume has set the child's failure aside, and may have ended before it took the child up."""
        end = (await self.engine.connection.load(child.id)).ending
        explicit = end is not None and end.at == outdated.at
        if statuses := self._statuses(child, explicit, *_FALLEN):
            await self._revive(child, statuses, explicit)

    def _placed(self, child: Offspring) -> Offspring:
        return child if self.engine.has_queues else replace(child, queue=None)

    def _statuses(self, child: Offspring, explicit: bool, *if_explicit: str) -> tuple[str, ...]:
        """Those from which this process takes the child up."""
        if not explicit:
            return _UNATTENDED if self._is_unserved(child) else ()
        return *(_UNATTENDED if child.queue is None else ()), *_HALTED, *if_explicit

    def _revive_soon(self, child: Offspring, statuses: Collection[str]) -> None:
        self._elsewhere.pop(child.id, None)
        if statuses:
            self._in_background(self._revive(child, statuses, self._is_explicit))

    def _in_background(self, work: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._reviving.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._pause(f"a child cannot go on: {error}")
            self._wake()

        self._reviving.add(task := start_task(work))
        task.add_done_callback(ended)

    async def _revive(self, child: Offspring, statuses: Collection[str], explicit: bool) -> None:
        if not await self._exists(child):
            raise _removed(child)
        await self._begin(child, statuses, explicit)

    async def _begin(self, child: Offspring, statuses: Collection[str], explicit: bool, *redo: str) -> None:
        id = child.id
        if task := await self.engine.begin(self._request_for(child, explicit, *redo), id, statuses):
            self.loaded[task] = id
            task.add_done_callback(lambda _: self._ended(child, task))
            if self._stopped:
                self.stop(*self._stopped)
        elif self._is_unserved(child):
            end = (await self.engine.connection.history(id)).ending
            if end and end.status in _HALTED:
                self._halted(id, end)
            elif end and end.status in FINISHED:
                self._looked_at = -1
            elif not self._is_closed:
                self._elsewhere[id] = asyncio.get_running_loop().call_later(
                    POLL_INTERVAL, self._revive_soon, child, _UNATTENDED
                )

    def _is_unserved(self, child: Offspring) -> bool:
        return child.queue is None and not self.engine.takes(child.workflow.name, DEFAULT_QUEUE)

    def to_resume(self, wanted: list[Call]) -> Iterator[Request]:
        """After a dry run: what an explicit attempt would ask of the children that it spawns or waits for."""
        spawning = {
            c.content: c.ignored for c in wanted if isinstance(c, BodyCall) and c.action.kind == "spawn"
        }
        for spawn in (spawn for twins in self._history.spawns.values() for spawn in twins):
            if not (spawn.end or spawn.superseded) and (ignored := spawning.get(spawn.start.content)):
                child = replace(ignored["child"], id=child_id(self._id, self._history, spawn))
                yield self._request_for(self._placed(child), True)
        yield from (self._request_for(self._placed(c.child), True) for c in wanted if isinstance(c, Join))

    def _request_for(self, child: Offspring, explicit: bool, *redo: str) -> Request:
        launch, mine = self._history.launch, self._request
        assert launch
        said = mine.controls
        return Request(
            child.workflow,
            child.arguments.encoded,
            child.id,
            Controls(strict=not explicit, keep=said.keep & {EVERYTHING}, redo=frozenset(redo), yes=said.yes),
            launch.model,
            launch.limits,
            child.arguments.values,
            wait=mine.wait,
            queue=child.queue,
            priority=child.priority,
            parent=self._id,
            root=launch.root or self._id,
        )

    def _ended(self, child: Offspring, task: asyncio.Task[Any]) -> None:
        id, self._looked_at = self.loaded.pop(task), -1
        if task.cancelled():
            pass
        elif error := task.exception():
            self._pause(f"its child {id!r} cannot go on: {error}")
        elif (end := task.result().end).status in _HALTED and (
            self._request.stays or self._is_unserved(child)
        ):
            self._halted(id, end)
        elif end.status == "waiting" and self._is_unserved(child):
            self._resting[id] = child
        self._wake()

    def _halted(self, id: str, end: AttemptEnd) -> None:
        self._pause(f"its child {id!r} is {end.status}: {end.reason}")

    def stop(self, why: Obstacle, by_signal: bool) -> None:
        self._stopped = why, by_signal
        for id in self.loaded.values():
            if driver := self.engine.drivers.get(id):
                driver.stop(why, by_signal=by_signal)

    async def close(self) -> None:
        """The children go on. Those that are being taken up get that far."""
        self._is_closed = True
        while self._elsewhere:
            self._elsewhere.popitem()[1].cancel()
        if self._resting and not self._stopped:
            self._in_background(self._last_look())
        if self._reviving:
            await to_its_end(asyncio.wait(list(self._reviving)))
