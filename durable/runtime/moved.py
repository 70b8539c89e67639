"""A run's records hold only its own `once` calls, so one that an edit has moved here from a relative looks new."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Set
from typing import NamedTuple

from durable.replay.describe import describe
from durable.replay.history import Entry, History
from durable.replay.offspring import outdated_spawns, spawns_by_child
from durable.runtime.connection import Connection
from durable.runtime.relatives import with_descendants
from journal.records import Launch, Supersede


class _Made(NamedTuple):
    path: tuple[str, ...]
    """The run that has made it, and that run's ancestors."""
    is_left: bool
    """That run no longer makes it, or has yet to show that it does."""
    text: str


def begun_once(run: str, history: History) -> Iterator[tuple[Entry, str]]:
    for entry in history.once:
        if entry.began is not None or entry.succeeded:
            state = "finished" if entry.succeeded else "begun"
            yield entry, f"{describe(history, entry)} of run {run!r} runs only once and has {state}"


class OnceCalls:
    """Those of one family. They are read only after an edit."""

    def __init__(self, connection: Connection, root: str) -> None:
        self._connection = connection
        self._root = root
        self._lock = asyncio.Lock()
        self._read: defaultdict[str, int] = defaultdict(int)
        self._parents: dict[str, str] = {}
        self._is_edited = False
        self._by_content: dict[bytes, list[_Made]] | None = None

    async def repeated_by(self, run: str, content: bytes, overlooked: Set[str]) -> str | None:
        """`overlooked` are the run's children whose edits a strict attempt has left unrecorded."""

        def find() -> str | None:
            others = (made for made in (self._by_content or {}).get(content, ()) if made.path[0] != run)
            return next((m.text for m in others if m.is_left or not overlooked.isdisjoint(m.path)), None)

        async with self._lock:
            await self._notice_edits(run)
            # What is found may be out of date: that child may have shown since that it still makes the call.
            if (self._is_edited or overlooked) and (self._by_content is None or find()):
                self._by_content = await self._read_all()
            return find()

    async def _notice_edits(self, run: str) -> None:
        """An edit of a child is one of all its ancestors too, so those of this run tell."""
        while run:
            for record in await self._connection.store.tail(run, self._read[run]):
                self._read[run] += 1
                if type(record) is Launch:
                    self._parents[run] = record.parent
                elif type(record) is Supersede and (record.calls or record.sites):
                    self._is_edited, self._by_content = True, None
            run = self._parents.get(run, "")

    async def _read_all(self) -> dict[bytes, list[_Made]]:
        found = defaultdict(list)
        runs: dict[str, tuple[tuple[str, ...], bool]] = {self._root: ((self._root,), False)}
        async for run, history in with_descendants(self._connection, self._root):
            if run not in runs:
                continue
            path, is_outdated = runs[run]
            given_up = _given_up(history)
            for child, spawns in spawns_by_child(run, history).items():
                if spawns[-1] not in given_up:
                    runs[child] = (child, *path), is_outdated or _is_outdated(history, child, spawns)
            in_use = {e.origin for e in history.once if e.succeeded and not _is_dropped(history, e)}
            for entry, text in begun_once(run, history):
                if entry not in given_up:
                    is_left = is_outdated or (_is_dropped(history, entry) and entry.origin not in in_use)
                    found[entry.start.content].append(_Made(path, is_left, text))
        return found


def _given_up(history: History) -> set[Entry]:
    """The discarded calls that a person has let run again, by their own id or by that of a spawn in their place."""
    spawns = (entry for at in history.redone if (entry := history.entries[at]).site.kind == "spawn")
    replaced = {old for spawn in spawns for old in outdated_spawns(history, spawn)}
    return replaced.union(filter(history.is_redone, history.superseded.values()))


def _is_dropped(history: History, entry: Entry) -> bool:
    return bool(entry.superseded) or entry.position in history.unused


def _is_outdated(history: History, child: str, spawns: list[Entry]) -> bool:
    """Whether the child has been discarded, or has not run to its end since its code was edited."""
    latest = spawns[-1]
    if _is_dropped(history, latest) or latest.older_codes:
        return True
    is_edited = any(spawn.site.code != latest.site.code for spawn in spawns)
    return is_edited and not any(word > latest.position for word in history.mail.at(("child", child)))
