"""The delays and the faults on the way to the disk."""

import asyncio

from journal import JournalError
from tests.simulator.fleet.store import Link

CRASHES = ("crash before", "crash after")
FAULTS = (*CRASHES, "blackout", "freeze", "refusal", "shutdown")
_COUNTED_AS = {"freeze": "freezes", "refusal": "refused writes", "shutdown": "shutdowns"}
_DOWNTIMES = 1, 5000


class Weather(Link):
    def __init__(self, rng, cluster, auditor, tell):
        self.commits = 0
        self.faults = {}
        """By the number of the commit that they strike."""
        self.watch = auditor.watch
        self._rng = rng
        self._cluster = cluster
        self._counts = auditor.oracle.counts
        self._tell = tell

    async def travel(self):
        chance = self._rng.random()
        await asyncio.sleep(chance / 5 if chance < 0.25 else 0)

    def ring(self, store, run):
        if self._rng.random() < 0.9:
            process = next(each for each in self._cluster.processes if each.store is store)
            process.loop.call_later(self._rng.random() / 50, store.hear, run)

    def commit(self, transaction):
        cluster, process = self._cluster, self._cluster.running
        self.commits += 1
        if (fault := self.faults.get(self.commits)) is None:
            return transaction()
        self._tell(f"{process.name}, at commit {self.commits}: {fault}")
        self._counts[_COUNTED_AS.get(fault, "crashes")] += 1
        if fault == "freeze":
            process.steps_to_freeze = self._rng.randrange(6)
            return transaction()
        if fault == "shutdown":
            process.loop.call_later(self._rng.choice([0, self._rng.random()]), process.main.cancel)
            return transaction()
        if fault == "refusal":
            raise JournalError("the disk is full")
        try:
            if fault == "crash after" or (fault == "blackout" and self._rng.random() < 0.5):
                transaction()
        finally:
            cluster.kill(process)
            if fault == "blackout":
                cluster.black_out(self._rng.choice(_DOWNTIMES))
        raise JournalError("the process is dead")
