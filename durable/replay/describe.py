"""Calls and values in a few words, for messages."""

from __future__ import annotations

import os
import reprlib
from collections.abc import Iterable
from weakref import WeakKeyDictionary

from durable.replay.calls import Call
from durable.replay.history import Entry, History
from journal import codec
from journal.records import Stored

SET_ORDER = (
    "This process orders a set of strings differently from an earlier attempt. "
    "If the workflow iterates over a set, sort it, or set PYTHONHASHSEED."
)

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 50
_brief.maxlevel = 2
_CONTEXT = 20
_SHOWN = 60
_large_briefs: WeakKeyDictionary[History, dict[int, str]] = WeakKeyDictionary()


def brief(data: bytes) -> str:
    return _brief.repr(codec.to_plain(data))


def _stored_brief(history: History, stored: Stored) -> str:
    """A large value is read once, however many calls it was passed to."""
    if isinstance(stored, bytes):
        return brief(stored)
    known = _large_briefs.setdefault(history, {})
    if stored not in known:
        known[stored] = brief(history.load(stored))
    return known[stored]


def signature(name: str, briefs: Iterable[str]) -> str:
    text = ", ".join(briefs)
    return f"{name}({text if len(text) <= 100 else text[:97] + '...'})"


def title(history: History, entry: Entry) -> str:
    briefs = (_stored_brief(history, stored) for stored in entry.start.arguments)
    return entry.start.label or signature(entry.site.name, briefs)


def describe(history: History, entry: Entry) -> str:
    return f"{title(history, entry)} [call {entry.position}]"


def describe_call(call: Call) -> str:
    return call.label or signature(call.action.name, map(brief, call.arguments))


def describe_instead(history: History, recorded: Entry, call: Call) -> str:
    """A call that is made in place of a recorded one. If the two read alike, it says what differs."""
    text = describe_call(call)
    if text != title(history, recorded):
        return text
    if call.action.name != recorded.site.name:
        return f"{text} (it calls {call.action.name}, not {recorded.site.name})"
    old = dict(zip(recorded.site.parameters, map(history.load, recorded.start.arguments), strict=False))
    changes = [
        f"{name}: {difference(old[name], new) if name in old else 'added'}"
        for name, new in zip(call.action.parameters, call.arguments, strict=False)
        if name not in old or codec.identity(old[name]) != codec.identity(new)
    ]
    changes += [f"{name}: removed" for name in old if name not in call.action.parameters]
    return f"{text} ({'; '.join(changes)})" if changes else text


def located(file: str, line: int) -> str:
    return f" at {os.path.basename(file)}:{line}" if file else ""


def difference(old: bytes, new: bytes) -> str:
    """Both values, from just before the place where they part."""
    before, after = repr(codec.to_plain(old)), repr(codec.to_plain(new))
    if before == after:
        return f"{brief(new)}, as another type"
    differing = (at for at, (one, other) in enumerate(zip(before, after, strict=False)) if one != other)
    start = max(next(differing, min(len(before), len(after))) - _CONTEXT, 0)

    def excerpt(text: str) -> str:
        return "..." * (start > 0) + text[start : start + _SHOWN] + "..." * (len(text) > start + _SHOWN)

    return f"{excerpt(before)} -> {excerpt(after)}"
