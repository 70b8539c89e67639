"""Calls as the console lists and relates them."""

from __future__ import annotations

import re
from typing import Any

from durable.replay.calls import AGENTS, MODELS, UNLISTED, digest
from durable.replay.history import Entry
from durable.replay.lineage import predecessors
from durable.runtime.acts import find_call
from durable.runtime.documents import call_document, error_document, usage_document
from durable.runtime.origin import origin_of
from durable.runtime.view import CallView, RunView
from durable.web.replies import Refused
from journal import codec

Document = dict[str, Any]

_BRIEF = 300
_REFERENCE = re.compile(r"([0-9]{1,18})-[0-9a-f]{6}")


def call_in_brief(call: CallView) -> Document:
    same = "id", "name", "kind", "phase", "state", "started", "ended", "seconds", "tries"
    return {name: getattr(call, name) for name in same} | {
        "title": call.title[:_BRIEF],
        "note": call.note[:_BRIEF],
        "usage": usage_document(call.usage),
    }


def call_in_full(run: RunView, call: CallView) -> Document:
    entry, origin = run.history.entries[call.id], origin_of(run.history)
    return call_document(call) | {
        "reference": _reference(run, entry),
        "inherited": origin is not None and 0 <= entry.ended < origin.position,
        "replaced_by": _replacement(run, call.id),
        "title": call.title,
        "note": call.note,
        "failed_tries": [{"at": at, "error": error_document(error)} for at, error in call.failed_tries],
        "causes": causes(run, call.id),
        "turns": [call_in_brief(run.call(id)) for id in _conversation(run, call.id)]
        if call.kind in MODELS
        else [],
    }


def chosen_call(run: RunView, which: int | str) -> int:
    """By its reference, which holds only while the call is as it was seen; or by its id, label or name."""
    if isinstance(which, str) and (reference := _REFERENCE.fullmatch(which)):
        entry = run.history.entries.get(int(reference[1]))
        if entry is None or entry.superseded or _reference(run, entry) != which:
            raise Refused(409, f"call {reference[1]} of run {run.id!r} has changed since. Look at it again.")
        which = entry.position
    return find_call(run.id, run.history, which).position


def _reference(run: RunView, entry: Entry) -> str:
    """An id alone may come to mean another call: after a restart, or in a new run with this one's id."""
    marks = [run.id, run.history.base, entry.start.at, entry.reopened and entry.reopened[0]]
    return f"{entry.position}-{digest(codec.encode(marks)).hex()[:6]}"


def _replacement(run: RunView, id: int) -> int | None:
    """The call that now stands in for a superseded one."""
    entries = run.history.entries
    if not entries[id].superseded:
        return None
    successors = {old.position: new for new, old in predecessors(run.history).items()}
    latest = id
    while entries[latest].superseded and latest in successors:
        latest = successors[latest]
    return None if entries[latest].superseded else latest


def causes(run: RunView, id: int) -> list[int]:
    """The call that its own task had last awaited, and the latest result that the workflow had seen."""
    history, found = run.history, dict[int, None]()
    start = history.entries[id].start
    for position in start.after, start.seen:
        cause = history.previous(position)
        while cause and cause.site.kind in UNLISTED:
            cause = history.previous(cause.start.after)
        if cause:
            found[cause.position] = None
    return list(found)


def _conversation(run: RunView, id: int) -> list[int]:
    """The turns and tool calls of the agent that this turn is one of."""
    history = run.history
    agent_of: dict[int, int | None] = {}
    around: dict[int | None, int | None] = {}  # an agent may be another's tool
    open_after: dict[int, int | None] = {}
    for entry in history.entries.values():
        previous = history.previous(entry.start.after)
        agent = open_after.get(previous.position) if previous else None
        if entry.site.kind in AGENTS:
            around[entry.position], agent = agent, entry.position
        agent_of[entry.position] = agent
        has_answered = entry.site.kind in MODELS and _is_last_turn(run, entry)
        open_after[entry.position] = around.get(agent) if has_answered else agent
    if (own := agent_of[id]) is None:
        return []
    superseded = history.entries[id].superseded
    members = (history.entries[call] for call, agent in agent_of.items() if own in (agent, around.get(call)))
    return [e.position for e in members if e.site.kind not in UNLISTED and e.superseded in (0, superseded)]


def _is_last_turn(run: RunView, entry: Entry) -> bool:
    turn = run.call(entry.position).result
    return not (isinstance(turn, dict) and (turn.get("tool_calls") or turn.get("problem")))
