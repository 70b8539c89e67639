"""When a run began and, for a fork, where it came from. A fork's records start with copies of its source's."""

from __future__ import annotations

import re
from typing import NamedTuple

from durable.replay.history import History

_FORKED = "it was forked from "
_QUOTED = re.compile(r"""(['"])(?:\\.|[^\\])*?\1""")


class Origin(NamedTuple):
    source: str
    at: float
    position: int
    """The records before this one are the source's."""


def forked_from(source: str) -> str:
    """How the reason begins for the pause that ends a fork's copying. `origin_of` goes by it."""
    return f"{_FORKED}{source!r}"


def origin_of(history: History) -> Origin | None:
    """None unless it is a fork."""
    for span in reversed(history.attempts):
        if not span.start.owner and span.end and span.end.reason.startswith(_FORKED):
            from ast import literal_eval

            quoted = _QUOTED.match(span.end.reason, len(_FORKED))
            return quoted and Origin(literal_eval(quoted[0]), span.start.at, span.position)
    carried = history.launch and history.launch.carried
    return Origin(carried.source, carried.created, 0) if carried and carried.source else None


def created_of(history: History) -> float:
    assert history.launch
    if carried := history.launch.carried:
        return carried.created
    origin = origin_of(history)
    return origin.at if origin else history.attempts[0].start.at
