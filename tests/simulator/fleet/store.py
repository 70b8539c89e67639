"""One process's connection to the simulated disk. Like a server's client, it holds its runs by a lease."""

import asyncio
from functools import partial

from journal import JournalError
from journal.store import Loaded, QuotaState, to_ring


class Link:
    """The way between a store and its disk. This one has no delay and no fault."""

    async def travel(self):
        await asyncio.sleep(0)

    def commit(self, transaction):
        return transaction()

    def watch(self, appends):
        """As a write sets out. Gives what to call once it is on disk."""
        return lambda: None

    def ring(self, store, run):
        store.hear(run)


class SimulatedStore:
    def __init__(self, disk, name, link):
        self.name = name
        self.known = {}
        """How many records each run had when this process last wrote to it."""
        self.loaded = {}
        """The same, when it last read it."""
        self._disk = disk
        self._link = link
        self._term = 0
        self._is_connected = True

    def lapse(self):
        self._disk.alive.discard(self.name)

    def renew(self):
        self._term += 1
        self._disk.alive.add(self.name)

    def disconnect(self):
        self._is_connected = False
        self._disk.listeners.pop(self, None)
        self.lapse()

    def hear(self, run):
        if listener := self._disk.listeners.get(self):
            listener(run)

    def _ring(self, runs):
        for run in runs:
            for store in self._disk.listeners:
                if store is not self:
                    self._link.ring(store, run)

    def _check(self):
        if not self._is_connected:
            raise JournalError("the journal is closed")

    async def _ask(self, transaction, *args):
        self._check()
        await self._link.travel()
        self._check()
        answer = transaction(*args)
        await self._link.travel()
        return answer

    async def _change(self, transaction, runs):
        """The transaction gives something false if it changed nothing."""

        def apply():
            if answer := transaction():
                self._ring(runs)
            return answer

        answer = await self._ask(self._link.commit, apply)
        for run in runs if answer else ():
            self.hear(run)
        return answer

    async def owner(self):
        self._check()
        self._disk.alive.add(self.name)
        return self.name

    async def is_alive(self, owner):
        return await self._ask(self._disk.alive.__contains__, owner)

    def term(self):
        return self._term

    async def overtaken(self, runs):
        return await self._ask(lambda: [run for run in runs if self.is_behind(run)])

    def is_behind(self, run):
        return self._disk.is_taken(run, self.known.get(run, 0))

    async def write(self, appends):
        landed = self._link.watch(appends)

        def transaction():
            self._disk.write(appends)
            self.known.update((each.run, each.position + len(each.records)) for each in appends)
            landed()
            return True

        await self._change(transaction, to_ring(appends))

    async def load(self, run, *, whole=False):
        found = Loaded(*await self._ask(self._disk.load, run, whole))
        self.loaded[run] = found.base + len(found.records)
        return found

    async def read(self, run):
        return (await self.load(run)).records

    async def tail(self, run, position):
        return await self._ask(self._disk.tail, run, position)

    async def row(self, run):
        return await self._ask(self._disk.row, run)

    async def list_runs(self, **filters):
        names = "workflow", "statuses", "root", "asking", "updated_before", "search", "before", "limit"
        return await self._ask(partial(self._disk.list_runs, **dict.fromkeys(names) | filters))

    async def remove(self, rows):
        return await self._ask(self._disk.remove, rows)

    async def put(self, runs):
        await self._ask(self._disk.put, runs)

    async def compact(self):
        pass

    async def post(self, run, letter, key=None):
        return await self._change(partial(self._disk.post, run, letter, key), [run])

    async def has_key(self, run, key):
        return await self._ask(self._disk.has_key, run, key)

    async def letters(self, run, after):
        return await self._ask(self._disk.letters, run, after)

    async def inbox(self, run):
        return await self._ask(self._disk.inbox, run)

    async def unread(self, owner):
        return await self._ask(self._disk.unread, owner)

    async def listen(self, ring):
        self._disk.listeners[self] = ring

    async def claim(self, owner, workflows, queue, most, concurrency):
        return await self._ask(self._disk.claim, owner, workflows, queue, most, concurrency)

    async def wake_due(self, now):
        return await self._ask(self._disk.wake_due, now)

    async def recover(self):
        return await self._ask(self._disk.recover)

    async def set_status(self, run, owner, status):
        await self._ask(self._disk.update_if_held, run, owner, {"status": status})

    async def release(self, run, owner, status, due=None):
        await self._ask(self._disk.update_if_held, run, owner, {"owner": "", "status": status, "due": due})

    async def mark(self, name):
        return await self._ask(self._disk.marks.get, name)

    async def marks(self):
        return await self._ask(self._disk.marks.copy)

    async def raise_mark(self, name, value):
        await self._ask(self._disk.raise_mark, name, value)

    async def quota(self, name):
        return QuotaState(*await self._ask(self._disk.quota, name), None)

    async def swap_quota(self, name, version, state):
        return await self._ask(self._disk.swap_quota, name, version, state)

    async def close(self):
        self.disconnect()
