"""Processes that share one virtual time, and can be killed or frozen between any two callbacks."""

import asyncio
import traceback
from heapq import heappop, heappush
from itertools import count

from durable.runtime.clock import Clock
from journal import JournalError, RunBusy
from tests.simulator.fleet.loop import Loop

LEASE = 1.5
"""A process that is frozen for so long is taken for dead."""
_TICK = 1e-6
_UNWINDING_ROUNDS = 50


class VirtualClock(Clock):
    def __init__(self, cluster):
        self._cluster = cluster

    def now(self):
        return self._cluster.now


class Process:
    def __init__(self, cluster, name, is_like_asyncio):
        self.name = name
        self.loop = Loop(cluster, self._on_error, is_like_asyncio=is_like_asyncio)
        self.main = self.store = None
        self.is_dead = self.is_frozen = False
        self.thawed = None
        """When it last came back after it was taken for dead."""
        self.steps_to_freeze = -1
        self.on_death = lambda: None
        self._cluster = cluster

    def _on_error(self, context):
        # This is how a run in the background reports that it cannot write.
        if not self.is_dead and not isinstance(context.get("exception"), (RunBusy, JournalError)):
            told = traceback.format_exception(context["exception"]) if "exception" in context else []
            self._cluster.fault("error", f"{self.name}: {context['message']}\n{''.join(told)}")


class Cluster:
    def __init__(self, rng, tell, fault):
        self.now = 1000.0
        self.clock = VirtualClock(self)
        self.processes = []
        self.running = None
        """The process whose callback this is."""
        self.fault = fault
        self._rng = rng
        self._tell = tell
        self._agenda = []
        self._order = count()
        self._numbers = count(1)
        self._corpses = []

    def at(self, when, action, *args):
        heappush(self._agenda, (when, next(self._order), action, args))

    def after(self, seconds, action, *args):
        self.at(self.now + seconds, action, *args)

    def launch(self, name, main):
        """A process that lives as long as the coroutine."""
        process = Process(self, f"{name}{next(self._numbers)}", self._rng.random() < 0.7)

        def ended(task):
            if not task.cancelled() and (error := task.exception()):
                process.loop.call_exception_handler({"message": "it failed", "exception": error})
            self.kill(process)

        process.main = process.loop.create_task(main)
        process.main.add_done_callback(ended)
        self.processes.append(process)
        return process

    def kill(self, process):
        if not process.is_dead:
            process.is_dead = True
            self.processes.remove(process)
            self._corpses.append(process)
            if process.store:
                process.store.disconnect()
            process.on_death()

    def black_out(self, seconds):
        for process in self.processes.copy():
            self.kill(process)
        self.now += seconds

    def run(self, is_over):
        while not is_over():
            while moving := [each for each in self.processes if each.loop.ready and not each.is_frozen]:
                self._step(moving[0] if len(moving) == 1 else self._rng.choice(moving))
            self._bury()
            when, _, action, args = heappop(self._agenda)
            self.now = max(self.now + _TICK, when)
            action(*args)

    def _step(self, process):
        self.running, loop = process, process.loop
        while loop.ready and not process.is_dead:
            process.steps_to_freeze -= 1
            if process.steps_to_freeze == -1:
                self._freeze(process)
                return
            loop.step()

    def _freeze(self, process):
        seconds = LEASE * self._rng.choice([0.3, 1, 2, 3]) * (1 + self._rng.random())
        self._tell(f"{process.name} freezes for {seconds:.2f} s")
        process.is_frozen = True
        if seconds > LEASE:
            self.after(LEASE, process.store.lapse)
        self.after(seconds, self._thaw, process, seconds > LEASE)

    def _thaw(self, process, has_lapsed):
        process.is_frozen = False
        if has_lapsed and not process.is_dead:
            self._tell(f"{process.name} thaws")
            process.thawed = self.now
            process.store.renew()

    def _bury(self):
        """Nothing that a dead process does has any effect. Unwinding it only frees what it holds."""
        while self._corpses:
            self.running = process = self._corpses.pop()
            for _ in range(_UNWINDING_ROUNDS):
                for task in (tasks := asyncio.all_tasks(process.loop)):
                    task.cancel()
                while process.loop.ready:
                    process.loop.step()
                if not tasks:
                    break

    def close(self):
        self.black_out(0)
        self._bury()
