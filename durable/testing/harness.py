"""Runs workflows on a temporary journal, with mocks, a script and a clock that jumps."""

from __future__ import annotations

import inspect
import itertools
import os
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from durable.api.activity import Activity
from durable.api.waiting import seconds_in
from durable.replay.controls import Controls
from durable.replay.errors import RunPaused, UsageError
from durable.runtime.request import Deadline, Request, names_in
from durable.testing.clock import JumpingClock
from durable.testing.crashes import CrashReport, Fuse, repeated
from durable.testing.mocks import MOCK_MODEL, Mock, Mocks
from durable.testing.script import Message, Response, Script
from durable.testing.stage import Stage
from journal import codec
from journal.records import Limits

R = TypeVar("R")
Span = float | timedelta


class Harness:
    """Use it as `with Harness() as harness:`, or through the pytest fixture `durable_harness`."""

    def __init__(self) -> None:
        self.resources: Any = None
        """If set, activities get this, and no lifespan is entered."""
        self._folder = TemporaryDirectory(prefix="durable-test-")
        self.journal = os.path.join(self._folder.name, "journal.db")
        self._clock = JumpingClock(time.time())
        self._began = self._clock.now()
        self._mocks = Mocks()
        self._script = Script()
        self._is_running = False
        self._numbers = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._folder.cleanup()

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self._clock.now(), UTC)

    @now.setter
    def now(self, moment: datetime) -> None:
        elapsed = self._clock.now() - self._began
        self._clock = JumpingClock(moment.timestamp())
        self._began = moment.timestamp() - elapsed

    @property
    def elapsed(self) -> timedelta:
        """Since the harness was made, with what the clock has jumped over."""
        return timedelta(seconds=self._clock.now() - self._began)

    def mock(self, activity: Activity[..., Any], *outcomes: object, takes: Span = 0) -> Mock:
        """Each try gets the next outcome, and the last one repeats: a result, an exception, or a function to call."""
        if not isinstance(activity, Activity):
            raise TypeError(f"mock() takes an @activity, not {activity!r}")
        mock = self._mocks.activities[activity.name] = Mock(outcomes or [None], seconds_in("takes", takes))
        return mock

    def mock_agent(self, prompt: str, answer: object, *later: object, takes: Span = 0) -> Mock:
        """For the agents whose prompt contains this text. An answer is as for `mock`; a function gets the prompt."""
        mock = Mock((answer, *later), seconds_in("takes", takes))
        self._mocks.agents.append((_text("prompt", prompt), mock))
        return mock

    def answer(self, question: str, value: object, *, by: str | None = None, after: Span = 0) -> None:
        """For an `ask` that contains this text, `after` it is asked."""
        self._respond(question, "answer", value, by, after)

    def approve(
        self, question: str = "", comment: str = "", *, by: str | None = None, after: Span = 0
    ) -> None:
        self._respond(question, "approve", comment, by, after)

    def reject(
        self, question: str = "", comment: str = "", *, by: str | None = None, after: Span = 0
    ) -> None:
        self._respond(question, "reject", comment, by, after)

    def _respond(self, question: str, verdict: str, value: object, by: str | None, after: Span) -> None:
        response = Response(_text("question", question), verdict, value, by, seconds_in("after", after))
        self._script.responses.append(response)

    def send(self, topic: str, value: object = None, *, after: Span = 0) -> None:
        """A message for `receive(topic)`, `after` the run's start."""
        value = codec.copy(value, codec.encode(value))
        self._script.messages.append(Message(_text("topic", topic), value, seconds_in("after", after)))

    async def run(
        self,
        fn: Callable[..., Awaitable[R]],
        /,
        *args: Any,
        id: str | None = None,
        model: str | None = None,
        limits: Limits | None = None,
        deadline: Deadline = None,
        strict: bool = False,
        keep: object = (),
        redo: object = (),
        retry_failed: bool = False,
        yes: bool = False,
    ) -> R:
        """As `durable.run`. Raises AssertionError if the run comes to wait for what is not scripted."""
        __tracebackhide__ = True
        controls = Controls(strict, names_in(keep), names_in(redo), retry_failed, yes, {})
        id = id or f"test-{next(self._numbers)}"
        request = Request.of(
            fn, args, id=id, controls=controls, model=model or MOCK_MODEL, limits=limits, deadline=deadline
        )
        async with self._stage(self.journal, model) as stage:
            result: R = await stage.play(request)
            return result

    @asynccontextmanager
    async def _stage(self, journal: str, model: str | None) -> AsyncIterator[Stage]:
        if self._is_running:
            raise UsageError("a Harness has one clock, and so one run at a time. Make a second Harness.")
        self._is_running = True
        try:
            async with Stage(journal, self._clock, self._mocks, self._script, self.resources, model) as stage:
                yield stage
        finally:
            self._is_running = False
            self._clock.clear()

    async def crash_at_every_record(
        self,
        fn: Callable[..., Awaitable[R]],
        /,
        *args: Any,
        model: str | None = None,
        limits: Limits | None = None,
        setup: Callable[[], object] | None = None,
        check: Callable[[R], object] | None = None,
    ) -> CrashReport:
        """Run it with no crash, and then anew for each place where one can fall, recovering as a worker does.

        Raises AssertionError if a result differs. `setup` is called before each run, and `check` with each
        result, in place of the comparison.
        """
        __tracebackhide__ = True
        request = Request.of(
            fn, args, id="test", controls=Controls(strict=True), model=model or MOCK_MODEL, limits=limits
        )

        async def afresh() -> str:
            self._mocks.start_over()
            if setup:
                await _awaited(setup())
            return os.path.join(self._folder.name, f"crash-{next(self._numbers)}.db")

        async def judge(result: R) -> None:
            if check and await _awaited(check(result)) is False:
                raise AssertionError(f"check() gave False for the result {result!r}")
            if not check and not _is_same(result, report.result):
                raise AssertionError(
                    f"the result is {result!r}, and with no crash {report.result!r}. "
                    "If it may differ, as with uuid4() or now(), pass check=."
                )

        async with self._stage(await afresh(), model) as stage:
            report, plain = CrashReport(await stage.play(replace(request))), stage.ran
        await judge(report.result)
        record = 0
        while True:
            async with self._stage(journal := await afresh(), model) as stage:
                fuse = Fuse(stage.connection.store, record)
                try:
                    await stage.play(replace(request))
                except Exception:
                    if not fuse.lost:
                        raise
            if not fuse.lost:
                return report
            ran: Counter[str] = stage.ran
            try:
                async with self._stage(journal, model) as stage:
                    await judge(await stage.play(replace(request)))
            except Exception as error:
                if not (isinstance(error, RunPaused) and error.status == "paused"):
                    raise AssertionError(f"after {fuse.where}: {type(error).__name__}: {error}") from error
                report.paused.add(error.reason)
            report.crashes += 1
            report.ran_twice |= repeated(plain, ran + stage.ran)
            record = fuse.passed


def _is_same(one: object, other: object) -> bool:
    try:
        return codec.encode(one) == codec.encode(other) or bool(one == other)
    except ValueError:  # arrays have no truth
        return False


async def _awaited(value: object) -> object:
    return await value if inspect.isawaitable(value) else value


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"the first argument is the {name}, as text, not {value!r}")
    return value
