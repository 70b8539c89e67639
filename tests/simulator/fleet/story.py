"""One seed: two workers and a person see a program through faults, and then through edits."""

import asyncio
import random
import time
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import durable
from durable.runtime import connection, worker
from sandbox import guard
from tests.simulator.fleet import entries
from tests.simulator.fleet.auditor import Auditor
from tests.simulator.fleet.cluster import Cluster
from tests.simulator.fleet.disk import Disk
from tests.simulator.fleet.flows import Flows
from tests.simulator.fleet.operator import Operator
from tests.simulator.fleet.store import SimulatedStore
from tests.simulator.fleet.weather import CRASHES, FAULTS, Weather
from tests.simulator.oracle import World
from tests.simulator.programs import EFFECTS, RUNTIME_SHAPES, SHAPES, WAITS, Author, nodes, steps
from tests.simulator.telling import told

_OF_REPLAY = (*SHAPES, "gate", "sleep")
_OF_THE_RUNTIME = (
    *RUNTIME_SHAPES,
    *WAITS,
    *EFFECTS,
    *("handled", "unhandled", "retry", "impatient", "pause", "cancel", "unserved", "edit"),
    *FAULTS[len(CRASHES) :],
)
FEATURES = (*_OF_REPLAY, *_OF_THE_RUNTIME)
_LOOKS_IN_A_STORM = 20
_LOOKS = 400
"""How often the person may look at a run, about twice a second, before it counts as stuck."""


class FleetStory:
    def __init__(self, seed, *, features=None, crash_at=(), loses_commit=False, edits=2):
        """`crash_at` numbers the commits that crash. Chance picks what is not given."""
        self.log = []
        self.tell = self.log.append
        self._rng = rng = random.Random(seed)
        self._features = features or [
            feature for feature in FEATURES if rng.random() < (0.1 if feature in _OF_REPLAY else 0.45)
        ]
        self._author = Author(rng, self._features)
        self._edits = rng.randint(min(1, edits), edits) if "edit" in self._features else 0
        self.world = World(rng, self.tell)
        self.oracle = self.world.oracle
        self.disk = Disk()
        self.cluster = Cluster(rng, self.tell, self.oracle.fault)
        self.auditor = Auditor(self.oracle, self.cluster, self.tell)
        self._weather = Weather(rng, self.cluster, self.auditor, self.tell)
        self._weather.faults = dict.fromkeys(crash_at, CRASHES[not loses_commit])
        self._faults_by_chance = not crash_at
        steering = [how for how in ("cancel", "pause") if how in self._features]
        self._operator = Operator(self, rng, steering)
        self.serves_children = "unserved" not in self._features
        self.edition = self._looks = 0
        self._is_over = False
        self._revisions = defaultdict(list)
        """By its name, what each child's block has been."""
        self._deploy(self._author.write(depths=(1, 2, 2)))

    @property
    def commits(self):
        return self._weather.commits

    def play(self):
        """The faults, each a kind and a text."""
        guard.install()  # it would wrap the clock below, and keep it
        entries.STAGE.play = self._play_run
        with ExitStack() as stack:
            stack.enter_context(patch.object(time, "monotonic", self.cluster.clock.now))
            stack.enter_context(patch.object(connection, "open_store", self._open_store))
            stack.enter_context(patch.object(worker, "emit", self._overhear))
            stack.callback(self.cluster.close)
            for _ in range(2):
                self._start_worker()
            self._look()
            self.cluster.run(lambda: self._is_over or self.oracle.faults)
        return self.oracle.faults

    def _deploy(self, program):
        rng, self._program, self._looks = self._rng, program, 0
        self.tell(f"\n{program}\n")
        self._blocks = {node.name: node for node in nodes(program) if getattr(node, "shape", "") == "child"}
        for name, block in self._blocks.items():
            if block not in self._revisions[name]:
                self._revisions[name].append(block)
        kinds = [fault for fault in FAULTS if fault in CRASHES or fault in self._features]
        commit = self.commits
        for _ in range(rng.randint(1, 4) if self._faults_by_chance else 0):
            commit += rng.choice([1, 1, 2, 3, 5, 8, 13])
            self._weather.faults[commit] = rng.choice(kinds)

    def _look(self):
        self._looks += 1
        self.world.calm = self._looks > _LOOKS_IN_A_STORM
        if self._looks > _LOOKS:
            rows = [f"{id} is {listed.row.status}" for id, listed in self.disk.runs.items()]
            self.oracle.fault("stuck", f"no success, long after the last fault: {', '.join(rows)}")
        elif not self._operator.is_done:
            self._operator.look()
        elif self.edition == self._edits:
            self._is_over = True
        else:
            self.edition += 1
            self.auditor.edited()
            self._operator.edited()
            self._deploy(self._author.edit(self._program))
        self.cluster.after(self._rng.random(), self._look)

    # The processes.

    def launch(self, name, act):
        """A process with a Runtime of its own, which `act` is given."""

        async def main():
            async with durable.Runtime("simulated", clock=self.cluster.clock) as runtime:
                await act(runtime)

        return self.cluster.launch(name, main())

    def _start_worker(self):
        served = [entries.main, *[entries.child(0)] * self.serves_children]
        process = self.launch("worker", lambda runtime: runtime.serve(*served))
        process.on_death = partial(self.cluster.after, self._rng.random(), self._start_worker)

    async def _open_store(self, location, **options):
        process = self.cluster.running
        process.store = SimulatedStore(self.disk, process.name, self._weather)
        if process.is_dead:
            process.store.disconnect()
        return process.store

    def _overhear(self, level, event, fields):
        if event == "run put off" and "JournalError" not in fields["exception"]:
            self.oracle.fault("error", fields["exception"])

    async def take_time(self, answer):
        await asyncio.sleep(self._rng.choice([0.01, 0.3, 2]) * self._rng.random())
        self.world.end(answer)

    # The program, as each run sees it.

    def _play_run(self, name):
        return Flows(self, durable.current_run().id).play(self.node(name))

    def node(self, name):
        """What the child of this name does, or with None the root. One that an edit has removed is as it was."""
        if name is None:
            return self._program
        return replace(self._blocks.get(name) or self._revisions[name][-1], shape="sequence")

    def revision_of(self, block):
        return self._revisions[block.name].index(replace(block, shape="child"))

    def all_steps_under(self, name):
        return [step for block in self._revisions[name] for step in steps(block)]

    def queue_for(self, block):
        return "default" if block.number == 2 and self.serves_children else None

    def __str__(self):
        return told(self._features, self.log)
