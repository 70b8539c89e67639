"""A wait is a call without a body: its end comes from outside, in a letter."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from durable.replay.calls import Call, Outcome, Typed
from durable.replay.errors import UsageError
from durable.replay.history import Entry, History
from durable.replay.mail import address_of
from journal import codec
from journal.records import Letter, Log, Refusal


class Wait(Call):
    def address(self) -> Hashable:
        raise NotImplementedError

    def outcome_in(self, history: History) -> Outcome | None:
        """What the letters so far make of it. It may record that one of them does not fit."""
        raise NotImplementedError

    def timed_out(self) -> Outcome:
        return failed(TimeoutError(f"{self.label or self.action.name}: nothing came in time"))


def failed(error: Exception) -> Outcome:
    return Outcome(failure=codec.encode_error(error, ""), error=error)


def offered(history: History, entry: Entry, address: Hashable) -> Iterator[tuple[int, Letter]]:
    """The letters that a call may take. One that was posted in time is in time, however late it is read."""
    for position, letter in history.mail.at(address).items():
        is_in_time = entry.due is None or letter.at <= entry.due
        if is_in_time and (position, entry.start.content) not in history.mail.misfits:
            yield position, letter


def opened(history: History, call: Call, position: int, read: Callable[[Letter], bytes]) -> Outcome | None:
    """The letter as the call's result; or None, and a record of why it does not fit."""
    letter: Any = history.records[position]
    try:
        data = read(letter)
        return Outcome(data, call.action.decode(data))
    except (UsageError, codec.ShapeError, codec.UnstorableError) as error:
        entry, fields = call.recorded, {"reason": str(error), "by": letter.by}
        history.add(Refusal(position, entry.position, str(error)))
        history.add(Log(letter.at, "warning", f"{letter.kind} refused", fields, call=entry.position))
        return None


def value_of(letter: Letter) -> Any:
    """As it was sent or, if its classes are not loaded here, as plain data."""
    assert letter.value is not None
    try:
        return codec.decode(letter.value)
    except codec.ShapeError:
        return codec.to_plain(letter.value)


def given_by_letter(history: History, call: Call) -> Outcome | None:
    """The result that a person has sent for an unfinished call."""
    entry = call.recorded
    since = entry.reopened[0] if entry.reopened else -1
    for position, letter in offered(history, entry, ("result", entry.position)):
        is_for_it = position > since and letter.at >= entry.start.at
        if is_for_it and (outcome := opened(history, call, position, lambda sent: _given(call, sent))):
            outcome.is_given = True
            return outcome
    return None


def _given(call: Call, letter: Letter) -> bytes:
    return call.action.encode_given(
        Typed(value_of(letter)) if letter.subject == "typed" else value_of(letter)
    )


class Waits:
    """The open waits of a pass. Those at one address are served in the order in which they began."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._open: dict[Hashable, OrderedDict[Wait, None]] = {}
        self.stirred: OrderedDict[Hashable, None] = OrderedDict()

    def add(self, wait: Wait) -> None:
        self._open.setdefault(address := wait.address(), OrderedDict())[wait] = None
        self.stirred[address] = None

    def remove(self, wait: Wait) -> None:
        waits = self._open.get(address := wait.address(), OrderedDict())
        waits.pop(wait, None)
        if not waits:
            self._open.pop(address, None)

    def notice(self, letter: Letter) -> None:
        self.stirred[address_of(letter)] = None

    def next_ended(self) -> tuple[Wait, Outcome] | None:
        while self.stirred:
            address = next(iter(self.stirred))
            for wait in self._open.get(address, ()) if self._history.mail.at(address) else ():
                if outcome := wait.outcome_in(self._history):
                    return wait, outcome
            del self.stirred[address]
        return None
