"""A new child knows nothing of the `once` calls of the one that it replaces, so a person must say."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from durable.replay.attempt import Attempt
from durable.replay.calls import changes_world, needs_a_say
from durable.replay.describe import describe
from durable.replay.history import FORKED, Entry, History
from durable.replay.obstacles import Obstacle, at_most_a_few
from durable.replay.offspring import child_id, children_of, id_for, latest_word, outdated_spawns
from durable.runtime.connection import Connection
from durable.runtime.moved import begun_once
from durable.runtime.relatives import with_descendants
from journal import codec
from journal.records import End
from journal.store import FINISHED


class _Disowned(NamedTuple):
    spawn: Entry
    child: str
    existed: bool
    """If not, the spawn may have been cut off before it made the child."""


async def guard_children(connection: Connection, attempt: Attempt) -> None:
    """Add to the obstacle of an attempt that has been planned."""
    history, obstacle = attempt.history, attempt.obstacle
    if not attempt.planned.goes_live or (obstacle and obstacle.status != "paused"):
        return
    reasons = []
    for spawn, child, existed in [*_discarded(attempt), *_left_to_the_source(history)]:
        if attempt.controls.redoes(spawn):
            continue
        if call := await _once_call_under(connection, child, existed):
            reasons.append(f"{call}, but {_remedy(history, spawn)}")
    if reasons:
        lines = [obstacle.reason] if obstacle else []
        attempt.obstacle = Obstacle("paused", "\n".join(lines + at_most_a_few(reasons)))


async def repeated_by(connection: Connection, run: str, history: History, spawn: Entry) -> str | None:
    """For a spawn that is about to start its child: a `once` call of an earlier one that no plan has asked about."""
    for old in outdated_spawns(history, spawn):
        child = child_id(run, history, old)
        if history.redone.isdisjoint([spawn.position, old.position]) and (
            call := await _once_call_under(connection, child, _has_existed(history, old, child))
        ):
            return f"{call}. Say --redo {spawn.position} to let a new child run it again."
    return None


async def once_call_at_stake(connection: Connection, child: str) -> str | None:
    """For a child that nobody waits for any more, and that goes on all the same."""
    if call := await _once_call_under(connection, child, True):
        return call
    async for id, _ in with_descendants(connection, child):
        if (await connection.row(id)).status not in FINISHED:
            return f"run {id!r} is unfinished, and may yet make a call that runs only once"
    return None


async def overwritten_in(connection: Connection, history: History, child: str) -> list[str]:
    """The calls that an edited child failed to reach, if its parent has acted in their place. They must run again."""
    word = max(history.mail.at(("child", child)).items(), default=None)
    if word is None or word[1].failure is None:
        return []
    if not any(changes_world(e.site) and e.start.seen > word[0] for e in history.superseded.values()):
        return []
    theirs = await connection.history(child)
    unreached = (theirs.entries[position] for position in (theirs.ending.unused if theirs.ending else ()))
    return [f"id:{e.position}" for e in unreached if changes_world(e.site) and not needs_a_say(e.site)]


def _is_forked(spawn: Entry) -> bool:
    return spawn.end is None and spawn.reopened is not None and spawn.reopened[1].startswith(FORKED)


def _discarded(attempt: Attempt) -> Iterator[_Disowned]:
    run, history, controls = attempt.setting.id, attempt.history, attempt.controls
    if not (unclaimed := attempt.planned.discarding(history, controls)):
        return
    going = set(unclaimed)
    staying = [e for e in history.counting() if e.site.kind == "spawn" and e not in going]
    owned = {child_id(run, history, spawn) for spawn in staying}
    # After an edit of a child's code alone, the new spawn takes the same child over.
    twins = Counter((spawn.start.after, spawn.start.content, spawn.start.seen) for spawn in staying)
    for call in attempt.planned.wanted:
        if call.action.kind == "spawn" and call.entry is None:
            key = call.after, call.content, call.seen
            owned.add(id_for(run, history, call.action.name, key, twins[key]))
            twins[key] += 1
    # What an earlier resume has kept and not yet reached is lost with this edit.
    lapsing = () if history.guessed.issuperset(entry.position for entry in unclaimed) else history.kept
    for spawn in dict.fromkeys([*unclaimed, *map(history.entries.__getitem__, sorted(lapsing))]):
        if spawn.site.kind != "spawn" or _is_forked(spawn) or (spawn.succeeded and controls.keeps(spawn)):
            continue
        if (child := child_id(run, history, spawn)) not in owned:
            yield _Disowned(spawn, child, _has_existed(history, spawn, child))


def _left_to_the_source(history: History) -> Iterator[_Disowned]:
    """The spawns that a fork makes again, each with the child that it had."""
    spawns = [entry for entry in history.counting() if entry.site.kind == "spawn" and _is_forked(entry)]
    results = {r.call: r.result for r in history.records if type(r) is End} if spawns else {}
    for spawn in spawns:
        assert spawn.reopened
        if (result := results.get(spawn.position)) is not None:
            yield _Disowned(spawn, codec.decode(history.load(result)), True)
        else:
            child = child_id(spawn.reopened[1].removeprefix(FORKED), history, spawn)
            yield _Disowned(spawn, child, _has_existed(history, spawn, child))


def _has_existed(history: History, spawn: Entry, child: str) -> bool:
    return spawn.succeeded or latest_word(history, child) is not None


async def _once_call_under(connection: Connection, child: str, existed: bool) -> str | None:
    expected, found = [child] * existed, set()
    async for id, history in with_descendants(connection, child):
        if history.records:
            found.add(id)
        children = children_of(id, history).items()
        expected += [each for each, spawn in children if _has_existed(history, spawn, each)]
        for _, text in begun_once(id, history):
            return text
    if removed := next((id for id in expected if id not in found), None):
        return f"run {removed!r} has been removed, and may have made a call that runs only once"
    return None


def _remedy(history: History, spawn: Entry) -> str:
    name, redo = describe(history, spawn), f"--redo {spawn.position} to let a new child run it again."
    if _is_forked(spawn):
        return f"this fork would start a new child for {name}. Go on with the other run, or say {redo}"
    keep = f"Say --keep {spawn.site.name} to keep that child if its arguments are the same, or"
    return f"this edit would discard {name}. {keep if spawn.succeeded else 'Undo the edit, or say'} {redo}"
