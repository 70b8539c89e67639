"""The store's operations. Each is one statement."""

from __future__ import annotations

import asyncio
import sqlite3
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

from journal.errors import JournalError, taken
from journal.frames import loaded, pack, pack_letter, unpack, unpack_letter
from journal.loads import Loads
from journal.parameters import as_json
from journal.records import Letter, Record
from journal.sqlite import moved
from journal.sqlite import statements as sql
from journal.sqlite.bells import Bells
from journal.sqlite.database import Database
from journal.sqlite.errors import FAULTS, explain
from journal.sqlite.files import owners_folder
from journal.sqlite.owners import Owners
from journal.store import Append, Claimed, Loaded, Posted, QuotaState, RunRow, WholeRun, to_ring

_PAGE = 4096
_FEW = 8
_HANDOVER = 0.00005
_ROWS_PER_STATEMENT = 1280  # SQLite takes 32,766 parameters
_NO_ROW = (0,) * (sql.APPEND_WIDTH - 4)


class SqliteStore:
    def __init__(self, database: Database) -> None:
        self.path = database.path
        self._database = database
        self._db, self._files, self._query = database.connection, database.files, database.query
        folder = owners_folder(self.path)
        self._owners = Owners(folder)
        self._bells = Bells(folder, self._owners.name)
        self._loads = {whole: Loads(partial(self._fetch_runs, whole)) for whole in (False, True)}
        self._staging = asyncio.Lock()

    @classmethod
    async def open(cls, location: str, *, create: bool = True) -> SqliteStore:
        return cls(await Database.open(location, create=create))

    async def owner(self) -> str:
        self._files.check()
        try:
            return self._owners.hold()
        except (OSError, sqlite3.Error) as error:
            raise explain(error, self.path) from None

    async def is_alive(self, owner: str) -> bool:
        return self._owners.is_alive(owner)

    def term(self) -> int | None:
        return 0  # a lock on a file lasts as long as its process

    async def overtaken(self, runs: Sequence[str]) -> list[str]:
        return []

    async def write(self, appends: Sequence[Append]) -> None:
        frames_only = not any(append.row or append.letters for append in appends)
        await self._insert(_rows(appends, frames_only), appends, frames_only)

    async def put(self, runs: Sequence[WholeRun]) -> None:
        rows: list[tuple[Any, ...]] = []
        appends: list[Append] = []
        for run in runs:
            appends += (own := run.appends())
            # A letter that follows the row wakes the run, so those that were read go before it.
            letters = [
                (run.row.id, None, key, pack_letter(letter), *_NO_ROW[:-2], letter.number, 0)
                for letter, key in run.inbox
            ]
            read = sum(letter.number <= run.row.letters_read for letter, _ in run.inbox)
            rows += [*letters[:read], *_rows(own, False), *letters[read:]]
        if rows:
            await self._insert(rows, appends, False)

    async def _insert(
        self, rows: list[tuple[Any, ...]], appends: Sequence[Append], frames_only: bool
    ) -> None:
        if len(appends) > _FEW:
            # The connection's thread needs the interpreter's lock to begin, and a busy loop keeps that for 5 ms.
            asyncio.get_running_loop().call_soon(time.sleep, _HANDOVER)
        try:
            if len(rows) <= _ROWS_PER_STATEMENT:
                await self._db.execute_fetchall(*_insertion("frames" if frames_only else "appends", rows))
            else:
                await self._write_many([row + _NO_ROW for row in rows] if frames_only else rows)
        except sqlite3.IntegrityError:
            if len(appends) == 1:  # of several, the group commit finds out which
                await self._refuse_moved([appends[0].run, *(to for to, _ in appends[0].letters)])
            raise taken(appends[0].run) from None
        except FAULTS as error:
            self._files.check()
            raise explain(error, self.path) from None
        await self._database.committed(sum([1 + len(row[3]) // _PAGE for row in rows]))
        if not frames_only and (runs := to_ring(appends)):
            self._bells.ring(runs)

    async def _write_many(self, rows: list[tuple[Any, ...]]) -> None:
        # An open transaction would take in other tasks' statements, and they would be answered before its commit.
        async with self._staging:
            await self._db.executescript(sql.STAGE)
            await self._db.executemany(sql.insert("staged", sql.APPEND_WIDTH, 1), rows)
            await self._db.execute_fetchall(sql.APPEND_STAGED)
            await self._db.execute_fetchall(sql.UNSTAGE)

    async def load(self, run: str, *, whole: bool = False, even_moved: bool = False) -> Loaded:
        rows = await self._loads[whole].rows(run)
        if rows and rows[0][0] == sql.HAS_MOVED:
            if not even_moved:
                await self._refuse_moved([run])
            rows = [(-2, *rows[0][1:]), *rows[1:]]
        return loaded(run, rows, whole=whole)

    async def _fetch_runs(self, whole: bool, runs: list[str]) -> list[Any]:
        return await self._query(sql.LOAD, as_json(runs), whole)

    async def read(self, run: str) -> Sequence[Record]:
        return (await self.load(run)).records

    async def tail(self, run: str, position: int) -> Sequence[Record]:
        return unpack(run, await self._query(sql.TAIL, run, position), 0, position)

    async def row(self, run: str) -> RunRow | None:
        return next((RunRow(*row) for row in await self._query(sql.ONE_ROW, run)), None)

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
            "workflow = ?": workflow,
            "status IN (SELECT value FROM json_each(?))": None if statuses is None else as_json(statuses),
            "root = ? AND root != ''": root,
            "questions > 0 AND ?": asking or None,
            "updated < ?": updated_before,
            "instr(lower(id || char(10) || workflow), lower(?))": search,
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        where = " AND ".join([*given, "(updated, id) < (?, ?)" if before else "true"])
        query = f"SELECT {sql.ROW} FROM runs WHERE {where} ORDER BY updated DESC, id DESC LIMIT ?"
        rows = await self._query(query, *given.values(), *before or (), -1 if limit is None else limit)
        return [RunRow(*row) for row in rows]

    async def remove(self, rows: Sequence[RunRow]) -> list[str]:
        return [
            id
            for (id,) in await self._query(
                sql.REMOVE, as_json({row.id: (row.updated, row.owner) for row in rows})
            )
        ]

    async def compact(self) -> None:
        [(free,)] = await self._query(sql.FREE_PAGES)
        for _ in range(0, free, sql.PAGES_A_STEP):  # in steps, so that other writers get their turns
            await self._database.script(sql.SHRINK)
        await self._database.fold_log()

    async def post(self, run: str, letter: Letter, key: str | None = None) -> int | None:
        try:
            posted = await self._query(sql.POST, run, key, pack_letter(letter))
        except JournalError:
            await self._refuse_moved([run])
            raise
        await self._database.committed(1 + len(letter.value or b"") // _PAGE)
        if not posted:
            return None
        self._bells.ring([run])
        return int(posted[0][0])

    async def has_key(self, run: str, key: str) -> bool:
        return bool(await self._query(sql.HAS_KEY, run, key))

    async def letters(self, run: str, after: int) -> list[Letter]:
        return [unpack_letter(run, *row) for row in await self._query(sql.LETTERS, run, after)]

    async def inbox(self, run: str) -> list[Posted]:
        rows = await self._query(sql.INBOX, run)
        return [Posted(unpack_letter(run, number, data), key) for number, data, key in rows]

    async def unread(self, owner: str) -> list[tuple[str, int]]:
        return await self._query(sql.UNREAD, owner)

    async def listen(self, ring: Callable[[str], None]) -> None:
        self._bells.listen(ring)

    async def claim(
        self, owner: str, workflows: Sequence[str], queue: str, most: int, concurrency: int | None
    ) -> list[Claimed]:
        self._files.check()
        rows = await self._query(sql.CLAIM, owner, as_json(workflows), queue, most, concurrency)
        return [Claimed(*row[2:]) for row in sorted(rows, key=lambda row: (-row[0], row[1]))]

    async def wake_due(self, now: float) -> tuple[bool, float | None]:
        [(due,)] = await self._query(sql.NEXT_DUE)
        if woken := due is not None and due <= now:
            await self._query(sql.WAKE_DUE, now)
            [(due,)] = await self._query(sql.NEXT_DUE)
        return woken, due

    async def recover(self) -> bool:
        dead = [owner for (owner,) in await self._query(sql.OWNERS) if not self._owners.is_alive(owner)]
        for owner in dead:
            await self._query(sql.RECOVER, owner)
        return bool(dead)

    async def set_status(self, run: str, owner: str, status: str) -> None:
        await self._query(sql.SET_STATUS, run, owner, status)

    async def release(self, run: str, owner: str, status: str, due: float | None = None) -> None:
        await self._query(sql.RELEASE, run, owner, status, due)

    async def mark(self, name: str) -> float | None:
        return next((value for (value,) in await self._query(sql.MARK, name)), None)

    async def marks(self) -> dict[str, float]:
        return dict(await self._query(sql.MARKS))

    async def raise_mark(self, name: str, value: float) -> None:
        await self._query(sql.RAISE_MARK, name, value)

    async def quota(self, name: str) -> QuotaState:
        version, state = next(iter(await self._query(sql.QUOTA, name)), (0, b""))
        return QuotaState(version, state, None)

    async def swap_quota(self, name: str, version: int, state: bytes) -> bool:
        return bool(await self._query(sql.SWAP_QUOTA, name, version, state))

    # Moving to another journal.

    def live_owners(self) -> list[str]:
        return self._owners.alive()

    async def seal(self, rows: Sequence[RunRow], destination: str) -> bool:
        """Mark them as moved. False, and none is, if a run has an owner other than their dead ones."""
        await self._database.script(moved.FENCES)
        ids, dead = [row.id for row in rows], {row.owner for row in rows}
        return bool(await self._query(moved.SEAL, destination, as_json(ids), as_json(dead)))

    async def under_way(self) -> list[tuple[str, RunRow]]:
        """The sealed runs that have not arrived: where each is bound, and its row as it was."""
        return [(destination, RunRow(*row)) for destination, *row in await self._query(moved.UNDER_WAY)]

    async def arrived(self, runs: Sequence[str], destination: str) -> None:
        await self._query(moved.ARRIVED, destination, as_json(runs))

    async def _refuse_moved(self, runs: Sequence[str]) -> None:
        for row in await self._query(moved.WHERE_TO, as_json(runs)):
            raise moved.refusal(*row) from None

    async def close(self) -> None:
        for loads in self._loads.values():
            await loads.close()
        self._bells.close()
        try:
            await self._database.close()
        finally:
            self._owners.release()


def _insertion(table: str, rows: list[tuple[Any, ...]]) -> tuple[str, list[Any]]:
    """Compiling a long statement takes as long as running it, so their lengths are rounded up to a few."""
    width, parameters = len(rows[0]), [*chain.from_iterable(rows)]
    spare = -len(rows) % (1 << max(len(rows).bit_length() - 3, 0))
    if len(rows) <= _FEW:
        return sql.insert(table, width, len(rows)), parameters
    return sql.insert_first(table, width, len(rows) + spare), [*parameters, *[0] * width * spare, len(rows)]


def _rows(appends: Sequence[Append], frames_only: bool) -> list[tuple[Any, ...]]:
    rows: list[tuple[Any, ...]] = []
    no_row = () if frames_only else _NO_ROW
    for append in appends:
        run, position, records, row = append.run, append.position, append.records, append.row
        summary = (*row[1:], position + len(records), int(append.progressed)) if row else no_row
        for frame in pack(run, position, records):
            rows.append((run, *frame, *summary))
        for to, letter in append.letters:
            rows.append((to, None, None, pack_letter(letter), *_NO_ROW))
    return rows
