"""Takes one attempt from its plan to its end.

Workflow tasks cannot be stepped from inside a task of the host, so all that touches them goes through
`_call` or `_step`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from durable.api.arguments import Arguments, to_its_return
from durable.api.context import CURRENT_CALL
from durable.api.output import emit
from durable.api.shielding import to_its_end
from durable.replay import collector
from durable.replay.attempt import Attempt
from durable.replay.history import History
from durable.replay.obstacles import Obstacle
from durable.replay.passes import Setting
from durable.runtime.children import Children
from durable.runtime.conclusion import Conclusion, conclude
from durable.runtime.cues import Cues
from durable.runtime.disowning import guard_children
from durable.runtime.dispatcher import Dispatcher
from durable.runtime.family import Share, join
from durable.runtime.notes import Notes
from durable.runtime.postbag import Postbag, paused
from durable.runtime.request import Request
from durable.runtime.rereading import check
from durable.runtime.restarts import carry_over, restarted
from durable.runtime.resting import Lingering, Rest, linger
from durable.runtime.rows import parting_letters
from durable.runtime.scribe import Scribe
from durable.runtime.tasks import result_of
from durable.runtime.tries import Surroundings
from durable.runtime.turns import outside_task
from journal import JournalError
from journal.records import AttemptStart, Letter, Log

if TYPE_CHECKING:
    from durable.runtime.engine import Engine

__all__ = ["GRACE", "Conclusion", "Driver"]

T = TypeVar("T")

GRACE = 5.0
"""The seconds that a cancelled activity gets to clean up."""
_LAST_GRACE = 0.5
HASH_PROBE = hash("durable") & 0xFFFFFFFF


class Driver:
    confirm: Callable[[Attempt], Awaitable[None]] | None = None
    """Sees the plan before anything is written, and may raise."""
    on_restart: Callable[[History], None] | None = None
    """Is told when `history` is replaced."""
    on_accepted: Callable[[], None] | None = None
    task: asyncio.Task[Any] | None = None
    """The one that drives it."""
    waits_for_threads = True
    if_cancelled = Obstacle("paused", "it was stopped")

    def __init__(self, engine: Engine, request: Request, id: str, history: History, owner: str) -> None:
        self.id = id
        self.is_accepted = False
        """Whether the attempt is on disk."""
        self._engine = engine
        self._connection = connection = engine.connection
        self._owner = owner
        self._loop = asyncio.get_running_loop()
        self._clock = connection.clock
        self._context = copy_context()
        if CURRENT_CALL.get():
            self._context.run(CURRENT_CALL.set, None)
        self._resources = {None: engine.resources}
        self._conclusion: Conclusion | Arguments | None = None
        self._round: asyncio.Future[None] | None = None
        """Done when the live pass has come to rest, and any conclusion is on disk."""
        self._cues = cues = Cues(self._loop)
        self._lingering = Lingering(self._clock, cues.wake)
        self.notes = Notes(history, self._clock, partial(_emit, engine, id))
        self.children = Children(engine, id, cues.pause, cues.wake)
        self._take_up(request, history, None)

    def _take_up(self, request: Request, history: History, before_restart: History | None) -> None:
        self.history = self.notes.history = history
        self._scribe = Scribe(self._connection, self.id, history, self._on_commit)
        self.notes.flush = self._scribe.flush
        self.request = request = request if before_restart else request.as_carried(history)
        launch = request.launch(history, before_restart or history, now := self._clock.now())
        if before_restart:
            carry_over(before_restart, history, launch)
        elif launch != history.launch:
            history.add(launch)
        history.read_letters()
        pause = history.pause
        history.add(AttemptStart(now, self._owner, request.controls.strict, HASH_PROBE))

        self.children.follow(request, history)
        self._around = Surroundings(
            self.id,
            history,
            self._clock,
            self._loop,
            self._context,
            self.notes,
            self._engine.shared,
            self.children,
            self._resources,  # type: ignore[arg-type]
            until_sure=self._scribe.until_sure,
        )
        self._dispatcher = Dispatcher(self._around, self._connection.gate, self._cues)
        self._cues.on_pause = self._dispatcher.pause
        main = partial(to_its_return, request.main)
        setting = Setting(self.id, history, main, self._context, now=self._clock.now)
        self.attempt = Attempt(setting, request.controls, self._dispatcher)
        self._dispatcher.serve(self.attempt)
        self._postbag = Postbag(self._around, self._dispatcher, self._scribe, self._cues.wake)
        if pause and (request.controls.strict or before_restart):  # an explicit resume lifts it
            self._dispatcher.stop(paused(pause))

    def stop(self, why: Obstacle, *, by_signal: bool = False) -> None:
        """Let the calls in flight finish and be recorded, and begin no other. Cancel `drive` to stop at once."""
        self._dispatcher.distrusts_failures |= by_signal
        self._dispatcher.stop(why)
        self.children.stop(why, by_signal)

    @property
    def has_progressed(self) -> bool:
        return self._scribe.has_progressed

    def stop_waiting(self) -> None:
        """From now on, end the attempt when the run can only wait."""
        self.request.wait = False
        self._cues.wake()

    async def drive(self) -> Conclusion:
        try:
            if not self.request.workflow.lifespan:
                return await self._drive(None)
            async with AsyncExitStack() as lifespan:
                return await self._drive(lifespan)
        finally:
            self._cues.on_step = self._cues.on_pause = None
            self._scribe.close()
            self._dispatcher.detach()

    async def _drive(self, lifespan: AsyncExitStack | None) -> Conclusion:
        share = join(self._connection, self.id, self.history)
        try:
            if lifespan:
                await self._enter_lifespan(lifespan)
            if self.history.has_relatives:
                await result_of(share.family.watch())
            while not isinstance(self._conclusion, Conclusion):
                self._count_in(share)
                self._connection.mailroom.attach(
                    self.id, self._postbag.latest, self._on_letters, self._scribe.make_sure
                )
                await self._prepare()
                if self.confirm and not self.attempt.obstacle:
                    await self.confirm(self.attempt)
                await self._live_round()
                if self._conclusion and self._dispatcher.bodies.tries:
                    await self._until_cleaned_up()
                if isinstance(self._conclusion, Arguments):
                    self._restart(self._conclusion)
        except BaseException as error:
            if not isinstance(error, GeneratorExit):
                await to_its_end(self._abort(error))
            raise
        finally:
            self._postbag.close()
            self._lingering.stop()
            try:
                await self.children.close()
            finally:
                share.family.leave(self.id)
        return self._conclusion

    def _live_round(self) -> asyncio.Future[None]:
        self._scribe.is_writing = True
        this_round = self._round = self._loop.create_future()
        # Whatever task a step is taken from, its log lines and its children belong to this run's caller.
        self._cues.on_step = partial(self._context.run, self._step)
        outside_task(self._loop, lambda: self._step(self._go_live))
        return this_round

    def _count_in(self, share: Share) -> None:
        if share.history is not self.history:
            share.history, share.spending = self.history, None
        self._dispatcher.admission.share = share
        self.children.family = share.family
        self.attempt.setting.tokens_spent = lambda: share.family.spent.tokens

    def _restart(self, arguments: Arguments) -> None:
        """Nothing marks the old records as ended: after a crash, their replay comes to the same restart."""
        old, dispatcher = self.history, self._dispatcher
        history = History(base=old.base + len(old.records), unread=self._postbag.close())
        self._conclusion = self._round = None
        self._take_up(restarted(self.request, arguments), history, old)
        if dispatcher.stopped:
            self.stop(dispatcher.stopped, by_signal=dispatcher.distrusts_failures)
        if self.on_restart:
            self.on_restart(history)

    async def rehearse(self) -> None:
        """Leave in `history` and `attempt` what going on would do, with no call begun and nothing written."""
        async with AsyncExitStack() as lifespan:
            lifespan.enter_context(collector.driving)
            try:
                self._dispatcher.pause("it is a dry run")
                while True:
                    await self._prepare(lifespan)
                    self._call(self.attempt.rehearse)
                    if self.attempt.obstacle or not self._call(self.attempt.try_again):
                        break
            finally:
                self._postbag.close()
                self._call(self.attempt.close)

    async def _enter_lifespan(self, stack: AsyncExitStack) -> None:
        lifespan, resources = self.request.workflow.lifespan, self._around.resources
        if lifespan and lifespan not in resources:
            resources[lifespan] = await stack.enter_async_context(lifespan())

    async def _prepare(self, lifespan: AsyncExitStack | None = None) -> None:
        planning = self.attempt.prepare()
        try:
            while calls := self._call(lambda: next(planning, None)):
                if lifespan:
                    await self._enter_lifespan(lifespan)
                await check(self.attempt, calls, self._around, self._connection.gate)
        except BaseException as error:
            if not isinstance(error, GeneratorExit):
                self._call(planning.close)
            raise
        if self.history.spawns:
            await guard_children(self._connection, self.attempt)

    def _call(self, fn: Callable[[], T]) -> T:
        return outside_task(self._loop, partial(self._clock.stalling, fn))

    # The live pass.

    def _go_live(self) -> None:
        if not self.attempt.obstacle:
            self.attempt.go_live()
        self._move()

    def _move(self) -> None:
        if self._postbag.arrived:
            self._postbag.open()
        self._dispatcher.deliver()

    def _on_letters(self, letters: list[Letter] | JournalError) -> None:
        if isinstance(letters, JournalError):
            _fail(self._round, letters)
        else:
            self._postbag.add(letters)

    def _on_commit(self) -> None:
        scribe, bodies = self._scribe, self._dispatcher.bodies
        try:
            if scribe.error:
                raise scribe.error
            if not self.is_accepted:
                self.is_accepted = True
                if self.on_accepted:
                    self.on_accepted()
            bodies.committed(scribe.synced)
            if self._conclusion is None and not bodies.are_busy:
                self._cues.wake()
        except BaseException as error:  # the other runs of the commit have yet to hear of it
            _fail(self._round, error)
        scribe.committed()

    def _step(self, move: Callable[[], None] | None = None) -> None:
        dispatcher, this_round = self._dispatcher, self._round
        if this_round is None or this_round.done():
            return
        try:
            self._clock.stalling(move or (self._move if self._postbag.arrived else dispatcher.deliver))
            if dispatcher.interrupt:
                raise dispatcher.interrupt
            if dispatcher.bodies.are_busy and not self._postbag.is_forced:
                self._scribe.is_resting = False
                if self._lingering.alarm:
                    self._lingering.stop()
            elif self._has_ended():
                self._round = None
                if self._conclusion:
                    self._scribe.when_on_disk(this_round)
                else:
                    this_round.set_result(None)
        except BaseException as error:
            _fail(this_round, error)
        self._scribe.flush()

    def _has_ended(self) -> bool:
        dispatcher = self._dispatcher
        if self._postbag.is_forced:
            dispatcher.cut_off()
            dispatcher.let_go()
            self._conclude(Obstacle("cancelled", ""))
        elif dispatcher.is_open:
            rest = dispatcher.rest()
            self._scribe.is_resting = rest is not None
            if rest is None or not self._should_unload(rest):
                return False
            dispatcher.let_go()
            self._conclude(Obstacle("waiting", dispatcher.waiting_for()), self._postbag.earliest(rest.due))
        elif self.children.are_stopping:
            return False
        elif dispatcher.stopped or self.attempt.obstacle or not self.attempt.try_again():
            self._conclude()
        else:
            dispatcher.reopen()
        return True

    def _should_unload(self, rest: Rest) -> bool:
        is_served = not self.request.stays and self._engine.serves(self.history)
        seconds = linger(self.request.wait, is_served, len(self.history.records), rest, self._clock.now())
        return seconds is not None and not self.children.keep_parent() and self._lingering.has_lasted(seconds)

    def _conclude(self, why: Obstacle | None = None, due: float | None = None) -> None:
        attempt, this = self.attempt, self.attempt.current
        why = why or attempt.obstacle or (None if this and this.ended else self._dispatcher.stopped)
        self._conclusion = conclude(attempt, why, due)
        if isinstance(self._conclusion, Conclusion):
            self._scribe.letters += parting_letters(self.id, self.history)

    async def _until_cleaned_up(self) -> None:
        if not (tries := self._dispatcher.bodies.tries):
            return
        if tasks := [each.task for each in tries if self.waits_for_threads or not each.is_in_thread]:
            await asyncio.wait(tasks, timeout=GRACE)
        # Some clean-up, such as anyio's wait for a child process, gives up only when it is cancelled in turn.
        if late := [each.task for each in tries if not each.is_in_thread and each.task.cancel()]:
            await asyncio.wait(late, timeout=_LAST_GRACE)

    async def _abort(self, error: BaseException) -> None:
        dispatcher, scribe = self._dispatcher, self._scribe
        self._round = None
        dispatcher.cut_off()
        # A restarted run is held, and must be let go of, even before its new records are written.
        scribe.is_writing |= self.is_accepted
        try:
            await self._until_cleaned_up()
            if scribe.is_writing and not isinstance(self._conclusion, Conclusion) and not scribe.error:
                is_stop = isinstance(error, (asyncio.CancelledError, KeyboardInterrupt))
                why = self.if_cancelled if is_stop else Obstacle("paused", f"{type(error).__name__}: {error}")
                self._call(dispatcher.deliver)
                dispatcher.let_go()
                self._call(lambda: self._conclude(why))
            if scribe.is_writing:
                with suppress(Exception):  # the first error is the one to report
                    await scribe.when_on_disk(self._loop.create_future())
        finally:
            scribe.is_writing = False
            dispatcher.let_go()
            self._call(self.attempt.close)


def _emit(engine: Engine, id: str, line: Log) -> None:
    emit(line.level, line.event, {"run": id, **line.fields} if engine.workers else line.fields)


def _fail(future: asyncio.Future[Any] | None, error: BaseException) -> None:
    if future and not future.done():
        future.set_exception(error)
