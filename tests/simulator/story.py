"""One seed: a program is run, crashed, resumed and edited, several times over."""

import random
from dataclasses import replace

from msgspec import structs

from durable.replay.controls import EVERYTHING, Controls
from journal.records import AttemptEnd, Begin, Start
from tests.simulator.interpreter import DEADLINE
from tests.simulator.machine import Machine, Process
from tests.simulator.oracle import World
from tests.simulator.person import answer_pause, redone_by_number
from tests.simulator.programs import FEATURES, Author, steps, substitute
from tests.simulator.telling import flags, told

PATIENCE = 12
"""The resumes that a run may take to succeed once faults stop. Each pause takes one."""


class Story:
    def __init__(self, seed, *, features=None, crash_at=(), loses_commit=None, edits=4):
        """`crash_at` numbers the commits that crash. Chance picks what is not given."""
        self.log = []
        self._rng = rng = random.Random(seed)
        share = rng.choice([0.15, 0.3, 0.6])
        self._features = features or [feature for feature in FEATURES if rng.random() < share]
        self._author = Author(rng, self._features)
        self._world = World(rng, self.log.append)
        self._crashes_by_chance = not crash_at
        self.oracle = self._world.oracle
        self.machine = Machine(rng, self._world, self.log.append)
        self.machine.crash_at.update(crash_at)
        self.machine.loses_commit = loses_commit
        self.machine.slots = 2 if "slots" in self._features else None
        self._program = self._author.write()
        self._edits = edits
        self._finished = []
        """What the workflow received, if the last attempt succeeded."""

    def play(self):
        """The faults, each a kind and a text."""
        controls = Controls()
        for _ in range(1 + self._edits):
            self.log.append(f"\n{self._program}\n")
            self._see_through(controls)
            if self.oracle.faults:
                break
            controls = self._edit()
        return self.oracle.faults

    @property
    def commits(self):
        return self.machine.commits

    def _sometimes(self, feature, chance):
        return feature in self._features and self._rng.random() < chance

    def _edit(self):
        rng = self._rng
        self._program = self._author.edit(self._program)
        self.oracle.edited()
        for step in steps(self._program):
            if step.effect == "fresh" and rng.random() < 0.2:
                self._world.write_file(step)
        known = {entry.site.name for entry in self.machine.history().entries.values()}
        names = [step.name for step in steps(self._program) if step.name in known and step.effect != "fresh"]
        redo = {name for name in names if self._sometimes("redo", 0.08)}
        keep = {name for name in names if name not in redo and self._sometimes("keep", 0.2)}
        if self._sometimes("keep", 0.15):
            keep = {EVERYTHING}
        retry_failed = self._sometimes("retry_failed", 0.4)
        self._expect_kept(set(names) - redo if EVERYTHING in keep else keep)
        return Controls(keep=frozenset(keep), redo=frozenset(redo), retry_failed=retry_failed)

    def _expect_kept(self, names):
        now = {(step.name, step.argument): step for step in steps(self._program) if step.name in names}
        for question, answer in self._finished:
            step = now.get((question.step.name, question.step.argument))
            if step and step.effect != "pure" and not self._world.works[answer].failed:
                self.oracle.must_keep(step, answer)

    def _see_through(self, controls):
        rng, machine = self._rng, self.machine
        stormy = rng.randint(1, 4)
        gives_up = self._sometimes("unfinished", 0.5)
        self._finished = []
        for number in range(stormy if gives_up else stormy + PATIENCE):
            self._world.calm = number >= stormy
            if self._crashes_by_chance:
                crashes = not self._world.calm and rng.random() < 0.7
                machine.crash_at = (
                    {machine.commits + rng.choice([1, 1, 2, 3, 5, 8, 13])} if crashes else set()
                )
            process, end = self._resume(self._program, controls)
            machine.now += rng.choice([0, 1, 5 * DEADLINE])
            if self.oracle.faults:
                return
            if end is None:
                if process.synced > process.first and _went_live(process):
                    controls = Controls(strict=self._sometimes("strict", 0.5))
            elif end.status == "success":
                self._finished = process.received
                self.oracle.succeeded(process.received)
                if _has_new_effects(process):
                    self.oracle.passed_over(process.received)
                self._check_replays()
                return
            elif end.status == "paused":
                if _went_live(process):
                    controls = Controls()
                controls = answer_pause(
                    end.reason, structs.replace(controls, strict=False), machine.history(), self._world, rng
                )
            elif end.status == "blocked":
                self.oracle.fault("blocked", "the code has not changed since the last attempt")
                controls = Controls()
            else:
                controls = Controls()
        if not gives_up:
            self.oracle.fault("stuck", f"no success in {PATIENCE} resumes without a fault")

    def _resume(self, program, controls):
        self.log.append(f"resume {flags(controls)}")
        keep = (
            {work.step.name for work in self._world.works} if EVERYTHING in controls.keep else controls.keep
        )
        self.oracle.resumed(
            keep=keep, redo=controls.redo, retry_failed=controls.retry_failed, strict=controls.strict
        )
        if controls.redo:
            self.oracle.redone(redone_by_number(controls, self.machine.history()))
        process = Process(self.machine, program, controls)
        end = process.run()
        self.oracle.counts["crashes"] += end is None
        self.log.append(f"{end.status} {end.reason}" if end else "the power fails")
        return process, end

    def _check_replays(self):
        program, machine = self._program, self.machine
        disk, crash_at, machine.crash_at = machine.disk, machine.crash_at, set()
        trials = [(program, Controls(), "success")]
        if "strict" in self._features and self._finished:
            step = self._rng.choice(self._finished)[0].step
            step = next(each for each in steps(program) if each == step)
            recoded = substitute(program, step, replace(step, code=2))
            changed = substitute(program, step, replace(step, argument=2))
            trials += (recoded, Controls(strict=True), "success"), (changed, Controls(strict=True), "blocked")
        for version, controls, status in trials:
            machine.disk = disk.copy()
            with self.oracle.aside():
                process, end = self._resume(version, controls)
            if any(isinstance(record, (Start, Begin)) for record in process.history.records[process.first :]):
                self.oracle.fault("replay", "it made a call")
            elif end.status != status:
                self.oracle.fault("replay", f"it ended as {end.status}")
            elif status == "success" and _order(process.received) != _order(self._finished):
                self.oracle.fault("replay", f"{_order(self._finished)} became {_order(process.received)}")
        machine.disk, machine.crash_at = disk, crash_at

    def __str__(self):
        return told(self._features, self.log)


def _went_live(process):
    """Whether the person's word is on disk. Until then they repeat it."""
    records = process.history.records[process.first + 1 : process.synced]
    return any(not isinstance(record, AttemptEnd) for record in records)


def _has_new_effects(process):
    new = (entry for entry in process.history.entries.values() if entry.position > process.first)
    return any(
        entry.site.kind == "activity" and entry.site.effect in ("plain", "once") and entry.began is not None
        for entry in new
    )


def _order(received):
    return [(question.step.name, answer) for question, answer in received]
