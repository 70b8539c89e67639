"""Why a call ran, or no longer counts, worked out from the records alone."""

from __future__ import annotations

from bisect import bisect
from collections import Counter
from functools import cached_property
from typing import Literal, NamedTuple

from durable.replay.calls import BODIES, MODELS
from durable.replay.describe import describe, difference
from durable.replay.history import Entry, History
from durable.replay.lineage import predecessors
from journal import codec
from journal.records import Begin, Site, Stored

Kind = Literal[
    "reopened", "cut off", "code", "after", "arguments", "order", "shape", "replaces", "gone", "new"
]

_NAMED = 5
_HASHED_TOOL = "arguments", "setting", "deps"
"""The parameters of a pydantic-ai tool's call. The last two are hashes, which would tell a reader nothing."""
_OF_A_MODEL = {"system": "system prompt", "new": "latest message", "last_attempt": "schema_attempts"}


class Why(NamedTuple):
    kind: Kind
    text: str
    may_be_set_order: bool = False
    """Whether `describe.SET_ORDER` is worth saying."""


NEW = Why("new", "it is new")


class Explainer:
    """For the history as it is now. One pass over the records serves all calls."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._attempts = [span.position for span in history.attempts]
        ran = (span for span in history.attempts if span.start.owner or not span.end)
        self._sets_may_differ = len({span.start.hash_probe for span in ran}) > 1
        self._descriptions: dict[int, str] = {}
        self._differences: dict[tuple[Stored, Stored], tuple[str, bool] | None] = {}

    @cached_property
    def _predecessors(self) -> dict[int, Entry]:
        return predecessors(self._history)

    @cached_property
    def _successors(self) -> dict[int, Entry]:
        return {old.position: self._history.entries[new] for new, old in self._predecessors.items()}

    @cached_property
    def _beginnings(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for position, record in enumerate(self._history.records):
            if type(record) is Begin:
                found.setdefault(record.call, []).append(position)
        return found

    def is_new(self, entry: Entry) -> bool:
        """As `why_ran(entry) is NEW`, without the cost of the words."""
        return not (entry.reopened or entry.position in self._predecessors or self._was_cut_off(entry))

    def why_ran(self, entry: Entry) -> Why:
        """Why it last ran, or would run next."""
        if self._was_cut_off(entry):
            return Why("cut off", "it was cut off earlier")
        if entry.reopened:
            return Why("reopened", entry.reopened[1])
        old = self._predecessors.get(entry.position)
        return self._compare(old, entry) if old else NEW

    def why_superseded(self, entry: Entry) -> Why:
        if successor := self._successors.get(entry.position):
            if successor.site.name != entry.site.name:
                return Why("replaces", f"{self._describe(successor)} replaces it")
            return self._compare(entry, successor)
        for cause in self._history.previous(entry.start.after), self._history.previous(entry.start.seen):
            if cause and entry.superseded in (cause.superseded, cause.reopened and cause.reopened[0]):
                return Why("after", f"it comes after {self._describe(cause)}, whose result no longer counts")
        return Why("gone", "it comes after a call that runs again, or the workflow no longer makes it")

    def _was_cut_off(self, entry: Entry) -> bool:
        """Whether its body began in an attempt before the one that ended it, or before the latest."""
        last = self._attempts[bisect(self._attempts, entry.ended) - 1 if entry.end else -1]
        if entry.position > last or entry.site.kind not in BODIES:  # a wait lasts through any downtime
            return False
        began = self._beginnings.get(entry.position, []) + [entry.position] * (not entry.start.queued)
        since = entry.reopened[0] if entry.reopened else -1
        return any(since < position < last for position in began)

    def _compare(self, old: Entry, new: Entry) -> Why:
        if old.site.name != new.site.name:
            return Why("replaces", f"it replaces {self._describe(old)}")
        changed, is_shuffled = self._changed_input(old, new)
        also = f", and {changed}" if changed else ""
        if old.site.code != new.site.code:
            return Why("code", f"its code changed{_changed_parts(old.site, new.site)}{also}")
        cause = self._history.previous(new.start.seen)
        if cause and new.start.seen > old.superseded:
            what = "is new" if self.is_new(cause) else "ran again"
            return Why("after", f"it comes after {self._describe(cause)}, which {what}{also}")
        if changed:
            return Why("arguments", changed, self._sets_may_differ and is_shuffled)
        if old.start.after != new.start.after or new.start.seen > old.position:
            now = f"it now comes after {self._describe(cause)}" if cause else "it now comes first"
            return Why("order", now, self._sets_may_differ)
        if old.superseded < self._attempts[bisect(self._attempts, new.position) - 1]:
            return Why("order", "an earlier attempt discarded its result")
        return Why("shape", "its recorded result no longer fits the classes")

    def _changed_input(self, old: Entry, new: Entry) -> tuple[str, bool]:
        """The first difference, and whether it is a mere reordering."""
        if old.start.content == new.start.content:
            return "", False
        before = dict(zip(old.site.parameters, old.start.arguments, strict=False))
        now = dict(zip(new.site.parameters, new.start.arguments, strict=False))
        for name in before | now:
            subject = (
                f"its {_OF_A_MODEL.get(name, name)}" if new.site.kind in MODELS else f"its argument {name!r}"
            )
            if name not in before or name not in now:
                return f"{subject} is {'new' if name in now else 'gone'}", False
            if before[name] == now[name]:
                continue
            if new.site.parameters == _HASHED_TOOL and name != "arguments":
                return (
                    "the Agent's deps changed" if name == "deps" else "a value in its closure changed"
                ), False
            if (pair := (before[name], now[name])) not in self._differences:
                self._differences[pair] = self._difference(*map(self._history.load, pair))
            if found := self._differences[pair]:
                return f"{subject} changed: {found[0]}", found[1]
        if list(before) != list(now):
            return "its parameters changed places", False
        return "a value in its closure changed", False

    def _difference(self, one: bytes, other: bytes) -> tuple[str, bool] | None:
        if codec.identity(one) == codec.identity(other):
            return None
        is_shuffled = self._sets_may_differ and len(one) == len(other) and Counter(one) == Counter(other)
        return difference(one, other), is_shuffled

    def _describe(self, entry: Entry) -> str:
        if entry.position not in self._descriptions:
            self._descriptions[entry.position] = describe(self._history, entry)
        return self._descriptions[entry.position]


def _changed_parts(old: Site, new: Site) -> str:
    names = [
        name
        for name in new.code_parts | old.code_parts
        if old.code_parts.get(name) != new.code_parts.get(name)
    ]
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return f" ({', '.join(names[:_NAMED])}{more})" if names else ""
