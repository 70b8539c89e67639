"""Which recorded calls may have undone earlier ones."""

from __future__ import annotations

from contextvars import ContextVar
from itertools import pairwise

from durable.replay.calls import changes_world
from durable.replay.history import Entry, History
from journal.records import Occasion

OCCASION: ContextVar[Occasion] = ContextVar("occasion", default="error")
"""What a call is recorded as, if it is made while an exception is being handled."""


def cleanup_among(history: History, unclaimed: list[Entry]) -> list[Entry]:
    """What followed the run's downfall, a saga's undos, and the calls of a handler that the run was stopped in.

    A handler that it has got past was a fallback.
    """
    if not unclaimed:
        return []
    got_past = max((entry.start.seen for entry in unclaimed if not entry.start.occasion), default=-1)
    for span, following in pairwise(history.attempts):
        if span.end and span.end.status == "success":
            got_past = max(got_past, following.position)

    def may_undo(entry: Entry) -> bool:
        occasion = entry.start.occasion
        is_suspect = occasion == "undo" or (occasion == "error" and entry.position > got_past)
        return is_suspect and changes_world(entry.site) and entry.began is not None

    return [entry for entry in unclaimed if entry.position in history.cleanup or may_undo(entry)]
