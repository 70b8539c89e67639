"""The store's operations, on asyncpg."""

from __future__ import annotations

import asyncio
import math
import secrets
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any

import asyncpg

from journal.errors import taken
from journal.frames import loaded, pack_letter, unpack, unpack_letter
from journal.loads import Loads
from journal.parameters import as_json
from journal.postgres.address import Address
from journal.postgres.batch import Batch, rings
from journal.postgres.link import Link, Server, Unreachable
from journal.postgres.presence import Presence
from journal.postgres.schema import prepare
from journal.postgres.statements import Statements
from journal.records import Letter, Record
from journal.store import Append, Claimed, Loaded, Posted, QuotaState, RunRow, WholeRun, to_ring

_READERS = 3


class PostgresStore:
    def __init__(self, server: Server) -> None:
        self._sql = Statements(server.address.schema)
        self._link = Link(server, _READERS)
        self._commits = Link(server, 1)  # never queues behind reads
        self._loads = {whole: Loads(partial(self._fetch_runs, whole)) for whole in (False, True)}
        self._presence = Presence(server, self._sql, self._hear)
        self._writer = secrets.randbits(63)
        """It is on each frame that this store writes."""
        self._listener: Callable[[str], None] | None = None
        self._claiming = asyncio.Lock()
        self._serials = count(1)
        self._unanswered: dict[tuple[str, ...], int] = {}
        self._unreleased: list[tuple[str, str, str, float | None]] = []

    @classmethod
    async def open(cls, url: str, *, create: bool = True) -> PostgresStore:
        server = Server(Address.parse(url))
        async with server.opening() as db:
            await prepare(db, server.address, create=create)
        store = cls(server)
        store._link.adopt(db)
        return store

    async def owner(self) -> str:
        await self._presence.establish()
        return self._presence.name

    async def is_alive(self, owner: str) -> bool:
        return bool((await self._link.fetch(self._sql.is_alive, owner))[0][0])

    def term(self) -> int | None:
        return self._presence.term()

    async def overtaken(self, runs: Sequence[str]) -> list[str]:
        await self._presence.establish()
        return [run for (run,) in await self._link.fetch(self._sql.overtaken, runs, self._writer)]

    async def write(self, appends: Sequence[Append]) -> None:
        await self._commit(Batch(appends), to_ring(appends))

    async def put(self, runs: Sequence[WholeRun]) -> None:
        appends = [append for run in runs for append in run.appends()]
        letters = [(run.row.id, posted) for run in runs for posted in run.inbox]
        await self._commit(Batch(appends, letters), to_ring(appends))

    async def _commit(self, batch: Batch, rung: list[str]) -> None:
        doubt = asyncio.Event()
        parameters = self._writer, *batch.parameters(), list(rings(self._writer, rung))
        try:
            await self._commits.fetch(self._sql.append, *parameters, on_doubt=doubt.set)
        except asyncpg.UniqueViolationError:
            # The second sending has waited for the first to end. A commit is whole, so one frame tells.
            run, position, checksum, *_ = batch.frames[0]
            if not (
                doubt.is_set()
                and await self._link.fetch(self._sql.wrote, run, position, checksum, self._writer)
            ):
                raise taken(run) from None
        self._ring_here(rung)

    async def load(self, run: str, *, whole: bool = False) -> Loaded:
        rows = sorted(await self._loads[whole].rows(run))
        return loaded(
            run, [(k, n, int.from_bytes(data) if k == -2 else data) for k, n, data in rows], whole=whole
        )

    async def _fetch_runs(self, whole: bool, runs: list[str]) -> list[Any]:
        return await self._link.fetch(self._sql.load, runs, whole)

    async def read(self, run: str) -> Sequence[Record]:
        return (await self.load(run)).records

    async def tail(self, run: str, position: int) -> Sequence[Record]:
        return unpack(run, await self._link.fetch(self._sql.tail, run, position), 0, position)

    async def row(self, run: str) -> RunRow | None:
        return next((RunRow(*row) for row in await self._link.fetch(self._sql.row, run)), None)

    async def list_runs(
        self,
        *,
        workflow: str | None = None,
        statuses: Sequence[str] | None = None,
        root: str | None = None,
        asking: bool = False,
        updated_before: float | None = None,
        search: str | None = None,
        before: tuple[float, str] | None = None,
        limit: int | None = None,
    ) -> list[RunRow]:
        conditions = {
            "workflow = ${}": workflow,
            "status = ANY (${})": statuses,
            "root = ${} AND root <> ''": root,
            "questions > 0 AND ${}": asking or None,
            "updated < ${}": updated_before,
            'strpos(lower(id || chr(10) || workflow COLLATE "C"), lower(${} COLLATE "C")) > 0': search,
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        where = "".join(f" AND {condition.format(number)}" for number, condition in enumerate(given, 4))
        query = (
            f"{self._sql.rows} WHERE (updated, id) < ($2, $3){where} ORDER BY updated DESC, id DESC LIMIT $1"
        )
        rows = await self._link.fetch(query, limit, *before or (math.inf, ""), *given.values())
        return [RunRow(*row) for row in rows]

    async def remove(self, rows: Sequence[RunRow]) -> list[str]:
        listed, doubt = {row.id: (row.updated, row.owner) for row in rows}, asyncio.Event()
        [(gone,)] = await self._link.fetch(self._sql.remove, as_json(listed), on_doubt=doubt.set)
        if doubt.is_set():
            return [id for (id,) in await self._link.fetch(self._sql.absent, list(listed))]
        return list(gone)

    async def compact(self) -> None:
        await self._link.fetch(self._sql.compact, timeout=3600)

    async def post(self, run: str, letter: Letter, key: str | None = None) -> int | None:
        stamp, ring = secrets.randbits(63), list(rings(self._writer, [run]))
        [(number, _)] = await self._link.fetch(
            self._sql.post, run, None if key is None else key.encode(), stamp, pack_letter(letter), ring
        )
        if number is None:
            return None
        self._ring_here([run])
        return int(number)

    async def has_key(self, run: str, key: str) -> bool:
        return bool(await self._link.fetch(self._sql.has_key, run, key.encode()))

    async def letters(self, run: str, after: int) -> list[Letter]:
        return [letter for letter, _ in await self.inbox(run, after)]

    async def inbox(self, run: str, after: int = 0) -> list[Posted]:
        return [
            Posted(unpack_letter(run, number, data), None if key is None else key.decode())
            for number, data, key in await self._link.fetch(self._sql.letters, run, after)
        ]

    async def unread(self, owner: str) -> list[tuple[str, int]]:
        return [(id, latest) for id, latest in await self._link.fetch(self._sql.unread, owner)]

    async def listen(self, ring: Callable[[str], None]) -> None:
        self._listener = ring
        await self._presence.establish()

    def _hear(self, payload: str) -> None:
        sender, *runs = payload.split("\n")
        if sender != str(self._writer):
            self._ring_here(runs)

    def _ring_here(self, runs: Sequence[str]) -> None:
        if self._listener:
            for run in runs:
                self._listener(run)

    async def claim(
        self, owner: str, workflows: Sequence[str], queue: str, most: int, concurrency: int | None
    ) -> list[Claimed]:
        # Nobody recovers the runs of a live owner, so what an outage has left in doubt is settled here.
        async with self._claiming:
            while self._unreleased:
                await self._link.fetch(self._sql.release, *self._unreleased[0])
                del self._unreleased[0]
            if (request := (queue, *workflows)) not in self._unanswered:
                if not await self._link.fetch(self._sql.any_ready, queue, workflows):
                    return []
                self._unanswered[request] = next(self._serials)
            await self._presence.establish()
            serial = self._unanswered[request]
            rows = await self._link.fetch(self._sql.claim, owner, serial, workflows, queue, most, concurrency)
            del self._unanswered[request]
        return [Claimed(*row) for row in rows]

    async def wake_due(self, now: float) -> tuple[bool, float | None]:
        [(due,)] = await self._link.fetch(self._sql.next_due)
        if woken := due is not None and due <= now:
            await self._link.fetch(self._sql.wake_due, now)
            [(due,)] = await self._link.fetch(self._sql.next_due)
        return woken, due

    async def recover(self) -> bool:
        return bool(await self._link.fetch(self._sql.recover, self._presence.name))

    async def set_status(self, run: str, owner: str, status: str) -> None:
        await self._link.fetch(self._sql.set_status, run, owner, status)

    async def release(self, run: str, owner: str, status: str, due: float | None = None) -> None:
        try:
            await self._link.fetch(self._sql.release, run, owner, status, due)
        except Unreachable:
            self._unreleased.append((run, owner, status, due))
            raise

    async def mark(self, name: str) -> float | None:
        return next((value for (value,) in await self._link.fetch(self._sql.mark, name)), None)

    async def marks(self) -> dict[str, float]:
        return dict(await self._link.fetch(self._sql.marks))

    async def raise_mark(self, name: str, value: float) -> None:
        await self._link.fetch(self._sql.raise_mark, name, value)

    async def quota(self, name: str) -> QuotaState:
        return QuotaState(*(await self._link.fetch(self._sql.quota, name))[0])

    async def swap_quota(self, name: str, version: int, state: bytes) -> bool:
        return bool(await self._link.fetch(self._sql.swap_quota, name, version, state))

    async def close(self) -> None:
        self._listener = None
        self._link.close()
        self._commits.close()
        for loads in self._loads.values():
            await loads.close()
        await self._presence.leave()
