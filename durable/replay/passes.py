"""One pass: the workflow function, run from its top on a loop of its own."""

from __future__ import annotations

import asyncio
import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from contextvars import Context, ContextVar
from types import FrameType
from typing import Any

from msgspec import Struct, field

from durable.replay.ancestry import ResumingLoop
from durable.replay.branches import Seat
from durable.replay.calls import Action, Call, Code, Fingerprint, Outcome
from durable.replay.cancelling import Cancellation
from durable.replay.errors import ActivityTraceback
from durable.replay.history import Entry, History
from durable.replay.rule import Judge, Matcher
from durable.replay.stacks import awaiting, caller
from durable.replay.unawaited import Unawaited
from journal import codec
from journal.records import Log
from sandbox import STRAND, DeterminismError, Loop, Strand, Timer, unguarded

SCOPE: ContextVar[tuple[str, ...]] = ContextVar("scope", default=())
"""The phases and groups around the running code. For display only."""
ONCE_CALLS: ContextVar[tuple[list[Call], ...]] = ContextVar("once_calls", default=())
"""For callers that might repeat the running code: its `once` calls, and its spawns and joins, which may hide some."""

_SLEEP = Action("sleep", "sleep", ("seconds",))
_TIMEOUT = Action("timeout", "timeout", ("seconds",))


class Setting(Struct):
    """What all the passes of an attempt have in common."""

    id: str
    history: History
    main: Callable[[], Coroutine[Any, Any, Any]]
    context: Context
    fingerprints: dict[Code, Fingerprint] = field(default_factory=dict)
    spoken_for: set[Seat] = field(default_factory=set)
    """Records that an earlier pass gave to a sibling of the task that they belong to."""
    patches: dict[bytes, bool] = field(default_factory=dict)
    now: Callable[[], float] = lambda: time.time()  # the guard would search the heap for the builtin's holder
    tokens_spent: Callable[[], int] | None = None
    """By the run's whole family, if the host knows more than the history."""


class TimerCall(Call):
    timer: Timer
    task: asyncio.Task[Any] | None
    interrupted: Sequence[FrameType] = ()
    """Where its task stood when the timeout fired. A TimeoutError that it causes starts in one of these."""

    def wake(self) -> None:
        if self.action is _SLEEP:  # a timeout is no step of the task that set it
            self.strand.after = self.recorded.ended
        elif self.task:
            self.interrupted = list(awaiting(self.task.get_coro()))
        self.strand.loop.fire(self.timer)


class Pass:
    _may_return = False
    """Whether a call may get a recorded result at once, in place of the next delivery."""

    def __init__(self, setting: Setting, judge: Judge) -> None:
        self.setting = setting
        self._has_records = bool(setting.history.entries)
        self._first_new = len(setting.history.records)
        self.loop = ResumingLoop(self, self._first_new) if self._has_records else Loop(self)  # type: ignore[abstract]
        self.matcher = Matcher(setting.history, self.loop, judge, setting.spoken_for)
        self.violation: BaseException | None = None
        self.unawaited = Unawaited(self.loop)
        self.raised: list[tuple[BaseException, Entry]] = []
        """The failures that were delivered."""
        self.siblings: list[tuple[BaseException, list[BaseException]]] = []
        """The error that a fan-out raised, with those that it only noted."""
        self.timeouts: list[TimerCall] = []
        self.outdated_timers: list[Entry] = []
        self.out: dict[Call, None] = {}
        """The calls that have been handed to the host and have not ended."""
        self.children: list[Any] = []
        """Those that it has spawned, live or on replay, since the host last looked."""
        logs = setting.history.logs
        self._logged = Counter(_log_key(line) for line in logs if line.call is None) if logs else {}
        with self.loop:
            (strand := Strand(self.loop)).born_after = None  # it has no siblings
            self.main = self.loop.spawn(setting.main(), strand, setting.context.copy())
            self.loop.settle()
        if setting.history.cancel is not None:
            self.cancel()

    def cancel(self) -> None:
        """The history has the letter. It is delivered in its turn."""
        self.matcher.offer(Cancellation(self.setting.history, self.main))

    @property
    def ended(self) -> bool:
        return self.violation is not None or self.main.done()

    @property
    def error(self) -> BaseException | None:
        if self.violation or not self.main.done():
            return self.violation
        try:
            return self.main.exception()
        except asyncio.CancelledError as cancelled:
            if self.setting.history.cancel is not None:
                return None
            self.violation = RuntimeError(
                "the workflow let a CancelledError escape: it awaited a cancelled task"
            )
            self.violation.__cause__ = cancelled
            return self.violation

    def drain(self) -> None:
        matcher, done = self.matcher, self.main.done
        if matcher.hits:
            self._may_return = self._has_records
            try:
                with self.loop:
                    while self.violation is None and not done() and matcher.deliver_next() and matcher.hits:
                        pass
            finally:
                self._may_return = False
        self.violation = self.violation or self.unawaited.fault()

    def close(self) -> None:
        self.loop.close()

    # What the API asks of a pass. All of it runs as workflow code.

    async def make(self, call: Call) -> Any:
        if self.loop.closing:
            raise asyncio.CancelledError
        if call.action.effect == "once":
            note_once(call)
            self.unawaited.finds_forgotten(sys._getframe())
        if code := call.source or call.action.code:
            fingerprint = self.setting.fingerprints.get(code) or self._take_fingerprint(code)
            call.code, call.code_parts = fingerprint.digest, fingerprint.parts
        if not self.matcher.request(call, may_return=self._may_return and not self.ended):
            future = call.future = self.loop.own_future()
            try:
                await future
            except asyncio.CancelledError:
                self.unawaited.excuse(call)
                self._drop(call)
                raise
        failure = call.entry.end.failure  # type: ignore[union-attr]
        if failure is None:
            return call.value
        error = call.action.decode_error(failure, call.outcome.error if call.outcome else None)
        if failure.traceback:
            error.__cause__ = ActivityTraceback(f"in {call.action.name}\n{failure.traceback.rstrip()}")
        self.unawaited.excuse(call)
        self.raised.append((error, call.recorded))
        self.matcher.failures.add(call.recorded.ended)
        raise error

    def comes_after(self, entry: Entry) -> None:
        """For a task that was handed what a call gave, and so was not woken by it."""
        STRAND.get().see(entry.ended)

    def is_on_old_ground(self) -> bool:
        """Whether an earlier attempt has been at this point of the running task."""
        history = self.setting.history
        earliest = next(iter(history.entries), None)
        return earliest is not None and max(earliest, STRAND.get().seen) < history.attempts[-1].position

    def read(self, call: Call, produce: Callable[[], object]) -> Any:
        """A value that is recorded but is no cause: the task neither waits for it nor comes after it."""
        if self.matcher.claim(call):
            return call.value
        with unguarded():
            value = produce()
        call.outcome = Outcome(codec.encode(value))
        self.matcher.held.append(call)
        return value

    def log(self, level: str, event: str, fields: dict[str, str]) -> None:
        line = Log(0.0, level, event, fields, STRAND.get().after, None, SCOPE.get())
        if self._logged.get(key := _log_key(line)):
            self._logged[key] -= 1
        elif not self.loop.closing:
            self.matcher.held.append(line)

    def _take_fingerprint(self, code: Code) -> Fingerprint:
        with unguarded():
            return self.setting.fingerprints.setdefault(code, code.fingerprint())

    def _drop(self, call: Call) -> None:
        if self.loop.closing:
            return
        call.dropped = True
        if call in self.out:
            self.matcher.held.append(call)
        if self.matcher.is_cut_short_by_old_timer(call):
            timer = self.matcher.delivering.recorded  # type: ignore[union-attr]
            if timer.ended < self._first_new:
                self.outdated_timers.append(timer)

    # What the loop asks of its host.

    def start_timer(self, timer: Timer) -> None:
        if self.loop.closing or timer.delay == math.inf:
            return
        action = _SLEEP if timer.is_sleep else _TIMEOUT
        call = TimerCall(action, (codec.encode(timer.delay),), caller() or ("", 0), SCOPE.get())
        call.timer, call.task = timer, asyncio.current_task()
        timer.on_cancel = lambda: self._drop(call)
        if action is _TIMEOUT:
            self.timeouts.append(call)
        self.matcher.request(call)

    def violated(self, error: DeterminismError) -> None:
        if not self.loop.closing:
            self.violation = self.violation or error


def note_once(call: Call) -> None:
    for made in ONCE_CALLS.get():
        made.append(call)


def _log_key(line: Log) -> tuple[object, ...]:
    return line.after, line.level, line.event, *line.fields.items()


def current_pass() -> Pass | None:
    """The pass that the running code belongs to, if it is workflow code."""
    strand = STRAND.get(None)
    if strand is None:
        return None
    if asyncio._get_running_loop() is not strand.loop:
        raise DeterminismError(
            "a call from another thread or event loop cannot be replayed\nAwait it in the workflow itself."
        )
    return strand.loop.host  # type: ignore[return-value]
