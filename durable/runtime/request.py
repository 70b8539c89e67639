"""What a caller asks for, and whether a run's history allows it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from durable.api.arguments import Arguments, Restart, bind, bind_workflow
from durable.api.context import LIFESPAN
from durable.api.fingerprint import start_up_of
from durable.api.scopes import as_text
from durable.api.waiting import seconds_in
from durable.api.workflow import Definition
from durable.replay.calls import digest
from durable.replay.controls import Controls
from durable.replay.describe import difference
from durable.replay.errors import UsageError
from durable.replay.history import History
from journal import codec
from journal.records import Launch, Limits

MAX_ID_LENGTH = 200
_USUAL_LIMITS = Limits()

Deadline: TypeAlias = float | timedelta | datetime | None
"""A time, or how long from the start."""


def check_id(id: object, what: str = "a run's id") -> None:
    if not (isinstance(id, str) and id.strip() and id.isprintable()):
        raise UsageError(f"{what} must be a string of printable characters, not {id!r}")
    if len(id) > MAX_ID_LENGTH:
        raise UsageError(f"{what} may have {MAX_ID_LENGTH} characters, and this has {len(id):,}")


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise UsageError("the working folder has been deleted. Change to one that exists.") from None


def digest_of(arguments: Mapping[str, bytes]) -> bytes:
    return digest(codec.encode({name: codec.identity(data) for name, data in arguments.items()}))


def arguments_in(history: History) -> dict[str, bytes]:
    assert history.launch
    return {name: history.load(stored) for name, stored in history.launch.arguments.items()}


class Request(Struct):
    workflow: Definition
    arguments: dict[str, bytes]
    """Encoded, by parameter. Defaults are left out, so that an edit of one takes effect."""
    id: str | None = None
    controls: Controls = Controls()
    model: str | None = None
    limits: Limits | None = None
    values: dict[str, Any] = {}
    """What `arguments` were made from, where that is at hand."""
    target: str | None = None
    adopts: bool = False
    """The id may have belonged to another workflow."""
    wait: bool = True
    """If not, the attempt ends when the run can only wait."""
    stays: bool = False
    """Its caller waits for this very attempt, so it is not unloaded for a worker to wake."""
    queue: str | None = None
    priority: int = 0
    deadline: Deadline = None
    parent: str = ""
    root: str = ""
    as_launched: bool = False
    """It goes on exactly as it was started."""

    @classmethod
    def of(
        cls, fn: Callable[..., Any], args: tuple[Any, ...], kwargs: Mapping[str, Any] = {}, **options: Any
    ) -> Request:
        workflow, arguments = bind_workflow(fn, args, kwargs)
        return cls(workflow, arguments.encoded, values=arguments.values, **options)

    @classmethod
    def resuming(cls, workflow: Definition, id: str, history: History) -> Request:
        """Raises UsageError if the workflow no longer takes the run's arguments."""
        controls = Controls(strict=not history.is_new_fork)  # a fork is there to discard what came later
        request = cls(workflow, arguments_in(history), id, controls, as_launched=True)
        try:
            workflow.signature.bind(*request.decode_arguments(), defaults=False)
        except TypeError as error:
            raise UsageError(f"the run's arguments no longer fit {error}") from None
        return request

    def as_carried(self, history: History) -> Request:
        """A run that has restarted goes on from its carried state, if it is asked for as it first was."""
        carried = history.launch and history.launch.carried
        if carried and carried.first_arguments == digest_of(self.arguments) and not self.as_launched:
            return replace(self, arguments=arguments_in(history), values={})
        return self

    def __post_init__(self) -> None:
        if self.id is not None:
            check_id(self.id)
        if self.queue is not None:
            check_id(self.queue, "a queue's name")
        if type(self.priority) is not int or abs(self.priority) >= 2**31:
            raise UsageError(f"priority must be a whole number, not {self.priority!r}")
        if self.deadline is not None and not isinstance(self.deadline, datetime):
            seconds_in("deadline", self.deadline)
        if self.limits is not None and not isinstance(self.limits, Limits):
            raise UsageError(f"limits must be a durable.Limits, not {self.limits!r}")
        if self.model is not None and not isinstance(self.model, str):
            raise UsageError(f"model must be a name such as 'openai:gpt-6.1-sol', not {self.model!r}")

    def new_id(self) -> str:
        return f"{self.workflow.signature.function.__name__.strip('<>')[:60]}-{os.urandom(6).hex()}"

    def check(self, id: str, history: History) -> None:
        self.controls.check(history)
        if (known := history.launch) is None:
            if self.workflow.intake and not self.parent:  # a child fails instead, which its parent can handle
                self.workflow.intake.check(*self.decode_arguments())
            return
        if known.workflow != self.workflow.name and not self.adopts:
            raise UsageError(
                f"run {id!r} belongs to the workflow {known.workflow!r}, not {self.workflow.name!r}. Use another id. "
                f"If it was renamed, give it @workflow(name={known.workflow!r}), or resume with --workflow."
            )
        if self.controls.strict and (change := self.as_carried(history)._changed_argument(history)):
            raise UsageError(
                f"run {id!r} has other arguments ({change}). "
                "Use another id, or change that run's arguments with `durable resume ID NAME=VALUE`."
            )

    def _changed_argument(self, history: History) -> str | None:
        old = arguments_in(history)
        if old == self.arguments:
            return None
        for name in {**old, **self.arguments}:
            parameter = self.workflow.signature.parameters.get(name)
            if name in old and name in self.arguments:
                before, now = old[name], self.arguments[name]
            elif parameter is None or parameter.default is parameter.empty:
                return f"{name} is {'gone' if name in old else 'new'}"
            else:
                default = self.workflow.signature.encode(name, parameter.default)
                before, now = old.get(name, default), self.arguments.get(name, default)
            if codec.identity(before) != codec.identity(now):
                return f"{name}: {difference(before, now)}"
        return None

    def launch(self, history: History, before: History, now: float) -> Launch:
        """For `history`. What is not given is as in `before`, which differs from it only at a restart."""
        known, workflow = before.launch, self.workflow
        arguments = {name: history.store(data) for name, data in self.arguments.items()}
        if known and self.as_launched:
            return replace(known, arguments=arguments)
        remembered, default = known and known.model, os.environ.get("DURABLE_MODEL")
        # A deploy with another default must not block the runs in flight.
        model = self.model or (remembered or default if self.controls.strict else default or remembered)
        name = workflow.signature.function.__qualname__
        target = self.target or (f"{workflow.file}:{name}" if workflow.file and "<" not in name else "")
        known = known or Launch(
            "",
            "",
            "",
            {},
            None,
            (),
            _USUAL_LIMITS,
            self.queue or "",
            self.priority,
            None,
            self.parent,
            self.root,
        )
        return replace(
            known,
            workflow=workflow.name,
            target=as_text("a file's name", target),
            directory=as_text("a folder's name", _working_folder()),
            arguments=arguments,
            model=as_text("model", model) if model else None,
            phases=workflow.phases,
            limits=self.limits or known.limits,
            deadline=self._deadline(history, before, now),
            script=start_up_of(workflow.signature.function),
        )

    def _deadline(self, history: History, before: History, now: float) -> float | None:
        known = before.launch
        if known and (self.controls.strict or history is not before):
            return known.deadline
        if isinstance(self.deadline, datetime):
            return self.deadline.timestamp()
        if self.deadline is not None:
            return now + seconds_in("deadline", self.deadline)
        return known.deadline if known and not before.is_finished else None

    def decode_arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """New copies, since a pass may change them."""
        signature = self.workflow.signature
        copies = {}
        for name, data in self.arguments.items():
            if name not in signature.parameters:
                raise UsageError(f"{signature.name}() no longer takes the run's argument {name!r}")
            try:
                is_at_hand = name in self.values
                copies[name] = (
                    codec.copy(self.values[name], data) if is_at_hand else signature.decode(name, data)
                )
            except codec.ShapeError as error:
                raise UsageError(f"give the argument {name!r} again: {error}") from None
        return signature.unbind(copies)

    async def main(self) -> tuple[bytes, Any] | Arguments:
        """The workflow's result, encoded and as a copy; or the arguments of its restart."""
        args, kwargs = self.decode_arguments()
        LIFESPAN.set(self.workflow.lifespan)
        result = await self.workflow.fn(*args, **kwargs)
        if isinstance(result, Restart):
            return bind(self.workflow.signature, result.args, result.kwargs)
        data = self.workflow.signature.encode("return", result)
        return data, codec.copy(result, data)


def names_in(given: object) -> frozenset[str]:
    """For `keep=` and `redo=`: names, labels, call ids or the activities themselves; or just one."""
    if given is None or given == ():
        return frozenset()
    many = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return frozenset(getattr(each, "name", None) or str(each) for each in many)
