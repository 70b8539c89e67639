"""A run's child runs, as its records tell them."""

from __future__ import annotations

from durable.replay.calls import digest
from durable.replay.generations import SpawnKey, generation
from durable.replay.history import FORKED, Entry, History
from journal import codec
from journal.records import Letter, Supersede


def child_id(run: str, history: History, spawn: Entry) -> str:
    """It follows the call's key, not its code: after an edit the same child goes on, and keeps its results."""
    if spawn.end and spawn.end.result is not None:  # it may be a kept copy, which has another key
        return str(codec.decode(history.load(spawn.end.result)))
    start = spawn.start
    twins = history.spawns[key := (start.after, start.content, start.seen)]
    ordinal = sum(
        twin.position < spawn.position and not 0 < twin.superseded < spawn.position for twin in twins
    )
    return id_for(run, history, spawn.site.name, key, ordinal, spawn)


def id_for(
    run: str, history: History, workflow: str, key: SpawnKey, ordinal: int, spawn: Entry | None = None
) -> str:
    """Without `spawn`, for one that is yet to be recorded."""
    marks = [run, history.attempts[0].start.at, *key, ordinal, spawn.epoch if spawn else 0]
    if later := generation(history, key, spawn.position if spawn else len(history.records)):
        marks.append(later)
    return f"{workflow.rpartition(':')[2][:60]}-{digest(codec.encode(marks)).hex()[:16]}"


def _first_made(history: History, spawn: Entry) -> int:
    """The position of the spawn that started its child."""
    original = history.previous(spawn.origin) if spawn.end else None
    return (original or spawn).position


def replaced_spawns(run: str, history: History, spawn: Entry) -> list[Entry]:
    """The superseded spawns whose child this one takes over, as after an edit of the child's code."""
    start, child = spawn.start, child_id(run, history, spawn)
    twins = history.spawns[start.after, start.content, start.seen]
    return [twin for twin in twins if twin.superseded and child_id(run, history, twin) == child]


def outdated_spawns(history: History, spawn: Entry) -> list[Entry]:
    """Those with its key whose children it would have taken over, but for what has run in their place."""
    twins = history.spawns[key := (spawn.start.after, spawn.start.content, spawn.start.seen)]
    own = generation(history, key, spawn.position)
    gone = (twin for twin in twins if own and twin.superseded)
    return [twin for twin in gone if generation(history, key, twin.position) == own - 1]


def latest_word(history: History, child: str) -> Letter | None:
    return next(reversed(history.mail.at(("child", child)).values()), None)


def ending_of(history: History, child: str, spawn: Entry, join: Entry | None) -> Letter | None:
    """The child's latest word, unless it is outdated."""
    since, retried = _first_made(history, spawn), join.reopened[0] if join and join.reopened else -1
    for position, letter in reversed(history.mail.at(("child", child)).items()):
        return (
            letter if position > (max(since, retried, history.revived) if letter.failure else since) else None
        )
    return None


def spawns_by_child(run: str, history: History) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = {}
    for spawn in sorted((s for twins in history.spawns.values() for s in twins), key=lambda s: s.position):
        found.setdefault(child_id(run, history, spawn), []).append(spawn)
    return found


def children_of(run: str, history: History) -> dict[str, Entry]:
    """Each with its latest spawn."""
    return {child: spawns[-1] for child, spawns in spawns_by_child(run, history).items()}


def unfinished_children(run: str, history: History, *, disowned_only: bool = False) -> list[str]:
    """A child is disowned when an edit has superseded its spawn, and no other has taken it over or yet may."""
    may_be_kept = frozenset() if history.is_finished else history.kept
    forked = (
        _latest_fork(history) if any(e.superseded for same in history.spawns.values() for e in same) else 0
    )
    return [
        child
        for child, spawn in children_of(run, history).items()
        if (not disowned_only or (spawn.superseded and spawn.position not in may_be_kept))
        and not 0 < spawn.superseded < forked  # that child is the other run's
        and not any(position > _first_made(history, spawn) for position in history.mail.at(("child", child)))
    ]


def _latest_fork(history: History) -> int:
    forks = (
        position
        for position, record in enumerate(history.records)
        if type(record) is Supersede and any(why.startswith(FORKED) for why in record.reopened.values())
    )
    return max(forks, default=0)
