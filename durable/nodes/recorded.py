"""Facts that a run keeps beside its calls. Like `now()`, they are recorded but are no cause."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from durable.api.waiting import running
from durable.replay.calls import Action, Call
from durable.replay.history import Entry, History
from durable.replay.passes import SCOPE, Pass
from journal import codec
from journal.records import End, Start
from sandbox import unguarded

T = TypeVar("T")

MARK = Action("value", "node.mark", ("state", "detail"))
_PIN = Action("value", "node.pin", ("name", "revision"))

_pinned: WeakKeyDictionary[Pass, dict[str, Any]] = WeakKeyDictionary()


def mark(state: str, detail: object = None) -> None:
    """Say how the node of the present phase has ended, where none of its calls does."""
    running("a node").read(
        Call(MARK, (codec.encode(state), codec.encode(detail)), ("", 0), SCOPE.get()), bool
    )


def pins(history: History) -> dict[str, Entry]:
    """The latest of each name, in the order in which they first came."""
    found = (e for e in history.entries.values() if e.site.kind == "value" and e.site.name == _PIN.name)
    return {codec.decode(history.load(entry.start.arguments[0])): entry for entry in found if entry.end}


def value_of(history: History, pin: Entry) -> Any:
    assert pin.end and pin.end.result is not None
    return codec.decode(history.load(pin.end.result))


def _pinning(name: str, revision: int, scope: tuple[str, ...]) -> Call:
    return Call(_PIN, (codec.encode(name), codec.encode(revision)), ("", 0), scope)


def pin_ahead(history: History, name: str, value: object, now: float) -> None:
    """For a run that has yet to begin: the records that `pinned` would make as its first act."""
    call = _pinning(name, 0, ())
    start = Start(-1, _PIN.content(call.arguments), -1, history.site_of(call), call.arguments, now)
    history.add(End(history.add(start), now, history.store(codec.encode(value))))


def pinned(name: str, produce: Callable[[], T], *, follows_edits: bool = False) -> T:
    """The run's one value of this name. With `follows_edits`, an explicit resume replaces it."""
    this = running("a node")
    known = _pinned.setdefault(this, {})
    if name not in known:
        history = this.setting.history
        with unguarded():
            value, revision = produce(), -1
        if pin := pins(history).get(name):
            old, revision = value_of(history, pin), codec.decode(history.load(pin.start.arguments[1]))
            if history.attempts[-1].start.strict or not follows_edits or old == value:
                value, revision = old, revision - 1
        this.read(_pinning(name, revision + 1, SCOPE.get()), lambda: value)
        known[name] = value
    return known[name]  # type: ignore[no-any-return]
