"""A fork is a new run that keeps the results before one call of another."""

from __future__ import annotations

import os

from msgspec.structs import replace

from durable.replay.describe import describe
from durable.replay.errors import UsageError
from durable.replay.history import FORKED, Entry, History
from durable.replay.offspring import children_of
from durable.runtime.acts import find_call
from durable.runtime.connection import Connection
from durable.runtime.idle import Amendment
from durable.runtime.origin import forked_from
from durable.runtime.request import MAX_ID_LENGTH, check_id
from journal import codec
from journal.records import Begin, End, Launch, Supersede


def fork_id(id: str) -> str:
    return f"{id[: MAX_ID_LENGTH - 20]}-fork-{os.urandom(4).hex()}"


async def fork(connection: Connection, id: str, at: int | str, new_id: str | None = None) -> str:
    """The fork is left paused. An explicit resume runs that call again, and all that comes after it."""
    new_id = new_id if new_id is not None else fork_id(id)
    check_id(new_id)
    source = await connection.history(id)
    call, taken = find_call(id, source, at), UsageError(f"there is a run {new_id!r} already")
    if await connection.store.row(new_id):
        raise taken
    copies = Copies(connection, new_id)
    await copies.make(id, source, new_id, call)
    for amendment, reason in copies.unwritten:
        if not await amendment.end("paused", reason):
            raise taken
    return new_id


class Copies:
    """Those of a run and of its descendants."""

    def __init__(self, connection: Connection, root: str) -> None:
        self.unwritten: list[tuple[Amendment, str]] = []
        """Each with the reason for its pause. Children come before their parents."""
        self._connection = connection
        self._root = root

    async def make(
        self, id: str, source: History, new_id: str, call: Entry | None, parent: str = ""
    ) -> History:
        """`call` is the first to run again. A child has none, and goes on from where it is."""
        renamed, anew = await self._children(id, source, new_id, call)
        history = History()
        amendment = Amendment(self._connection, new_id, history)
        for record in source.records:
            if isinstance(record, Launch) and record.carried:
                record = replace(record, carried=replace(record.carried, base=0, created=amendment.now))
            elif isinstance(record, End) and record.result in renamed:
                record = replace(record, result=renamed[record.result])
            history.add(record)
        assert history.launch
        history.add(replace(history.launch, parent=parent, root=parent and self._root, deadline=None))
        again = (call.position,) if call else ()
        if reopened := dict.fromkeys([*again, *anew], FORKED + id):
            history.add(Supersede(reopened=reopened, redone=again))
        if call and call.site.effect == "once" and call.began is not None:
            history.add(Begin(call.position, call.began))  # it may have had its effect, so a person must say
        where = f" at {describe(source, call)}" if call else ""
        self.unwritten.append((amendment, forked_from(id) + where))
        return history

    async def _children(
        self, id: str, source: History, new_id: str, call: Entry | None
    ) -> tuple[dict[object, bytes], list[int]]:
        """A child reports to the run that started it, so one whose word is still wanted is copied or started anew.

        Gives the copies' ids by those of their originals, both encoded, and the spawns of the others.
        """
        renamed: dict[object, bytes] = {}
        anew = []
        wanted_again = {*source.fatal, *([call.position] if call else [])}
        out = {
            child: spawn
            for child, spawn in children_of(id, source).items()
            if not spawn.superseded and not source.is_joined(child, but_for_failures=wanted_again)
        }
        passed_on = _passed_on(source) if out else b""
        for child, spawn in out.items():
            is_kept = spawn.succeeded and (call is None or spawn.ended < call.position)
            if is_kept and child.encode() not in passed_on:
                original = await self._connection.load(child)
                if original.attempts and not _is_cancelled(original):
                    copy = fork_id(child)
                    await self.make(child, original, copy, None, new_id)
                    renamed[codec.encode(child)] = codec.encode(copy)
                    continue
            anew.append(spawn.position)
        return renamed, anew


def _passed_on(history: History) -> bytes:
    """A call that took a child's id, such as a `send`, would be made again for a copy that has had its effect."""
    calls = (entry for entry in history.counting() if entry.site.kind != "join")
    return b"\0".join(map(history.load, {value for entry in calls for value in entry.start.arguments}))


def _is_cancelled(history: History) -> bool:
    return history.cancel is not None or (history.ending is not None and history.ending.status == "cancelled")
