"""The person who starts the run, answers it, steers it and resumes it. Each command is a process of its own."""

from collections import Counter
from contextlib import suppress
from functools import partial

import durable
from durable.agents.errors import OnceToolFailed
from durable.replay.controls import Controls
from journal import JournalError, codec
from journal.records import AttemptEnd, AttemptStart, Launch, Letter
from journal.store import FINISHED
from tests.simulator.fleet import entries
from tests.simulator.fleet.flows import TOPIC
from tests.simulator.interpreter import is_of_the_program
from tests.simulator.oracle import Failed
from tests.simulator.person import answer_pause, redone_by_number
from tests.simulator.programs import own_steps
from tests.simulator.telling import flags

ROOT = "root"
_REFUSALS = durable.UsageError, durable.RunBusy, JournalError


class Operator:
    def __init__(self, story, rng, steering):
        """`steering` has what it does to the run along the way: `pause` or `cancel`."""
        self._story = story
        self._rng = rng
        self._steering = steering
        self._histories = story.auditor.histories
        self._commands = {}
        self._sent = Counter()
        self._sent_before = Counter()
        self._said = {}
        """For each run, the controls of its last resume and how many records it had."""
        self._attempts_before = 0

    def edited(self):
        self._attempts_before = len(self._histories[ROOT].attempts)
        self._sent_before = self._sent.copy()
        self._steering = []

    @property
    def is_done(self):
        rows = [listed.row for listed in self._story.disk.runs.values()]
        return self._has_succeeded and all(row.status in FINISHED for row in rows) and not self._is_busy

    @property
    def _is_busy(self):
        return any(not process.is_dead for process in self._commands.values())

    @property
    def _has_succeeded(self):
        root = self._histories[ROOT]
        return len(root.attempts) > self._attempts_before and root.ending and root.ending.status == "success"

    def look(self):
        root, runs = self._histories[ROOT], self._story.disk.runs
        if not root.attempts:
            self._command(self._start, ROOT)
        elif len(root.attempts) == self._attempts_before:
            self._command(self._resume, ROOT)
        elif self._steering and not root.is_finished and self._rng.random() < 0.4:
            self._command(partial(self._steer, self._steering.pop()), ROOT, "steer")
        for run, listed in list(runs.items()):
            if self._is_stopped(listed.row):
                self._command(self._resume, run)
            if listed.row.status not in FINISHED and self._rng.random() < 0.7:
                if listed.row.questions:
                    self._command(self._answer, run)
                if self._messages_owed(run):
                    self._command(self._send, run)

    def _is_stopped(self, row):
        if row.status in ("paused", "blocked") or (row.id == ROOT and row.status in ("failed", "cancelled")):
            return True
        is_orphan = self._has_succeeded and not self._story.serves_children and row.status not in FINISHED
        return is_orphan and row.owner not in self._story.disk.alive

    def _command(self, act, run, name=""):
        """Unless the last such command is still going."""
        name = name or act.__name__.strip("_")
        if (name, run) not in self._commands or self._commands[name, run].is_dead:
            self._commands[name, run] = self._story.launch(name, partial(self._perform, act, run))

    async def _perform(self, act, run, runtime):
        try:
            await act(runtime, run)
        except _REFUSALS as refusal:
            self._story.tell(f"refused: {refusal}")
        await runtime.settle()

    async def _start(self, runtime, run):
        if self._rng.random() < 0.7 or not self._story.serves_children:
            await runtime.start(entries.main, id=run, queue="default")
        else:
            await runtime.start(entries.main, id=run)
        if run not in self._story.disk.runs:
            self._story.oracle.fault("lost", "the run was started, and is not on disk")

    async def _steer(self, how, runtime, run):
        self._story.tell(how)
        await getattr(await runtime.get(run), how)(by="operator")

    def _block_name(self, run):
        arguments = self._histories[run].launch.arguments
        return codec.decode(arguments["name"]) if arguments else None

    def _messages_owed(self, run):
        """No more than it can receive, so that one that is lost leaves it stuck."""
        wanted = sum(step.effect == "receive" for step in own_steps(self._story.node(self._block_name(run))))
        return wanted - (self._sent[run] - self._sent_before[run])

    async def _send(self, runtime, run):
        number = self._sent[run]
        await (await runtime.get(run)).send(TOPIC, number, key=str(number))
        self._sent[run] += 1

    async def _answer(self, runtime, run):
        story, handle = self._story, await runtime.get(run)
        for asked in (await handle.questions())[:1]:
            if not story.auditor.is_current(run, story.cluster.running.store.loaded[run]):
                return
            to = {"question": asked.reference, "by": "operator"}
            try:
                answer = story.world.begin(story.auditor.asking[run, asked.text])
            except Failed as failure:
                await handle.reject(str(failure.args[0]), **to)
            else:
                await (
                    handle.answer(answer, **to) if asked.kind == "ask" else handle.approve(str(answer), **to)
                )

    async def _resume(self, runtime, run):
        story, end = self._story, self._histories[run].ending
        if end and end.status == "blocked":
            story.oracle.fault("blocked", f"the code has not changed since the last attempt: {end.reason}")
        if end and end.reason == "operator paused it":
            await (await runtime.get(run)).resume()
            return
        controls = self._decide(run)
        story.tell(f"resume {run} {flags(controls)}")
        name = self._block_name(run)
        call = (entries.child(story.revision_of(story.node(name))), name) if name else (entries.main,)
        said = {key: getattr(controls, key) for key in ("keep", "redo", "yes", "results")}
        wait = not story.serves_children  # else they would move only while their parent is loaded
        try:
            with suppress(durable.RunPaused):
                result = await runtime.run(*call, id=run, strict=False, wait=wait, **said)
                story.auditor.acknowledged(run, result)
        except Exception as error:
            if not is_of_the_program(error, OnceToolFailed, durable.RunCancelled):
                raise

    def _decide(self, run):
        story, history = self._story, self._histories[run]
        controls, length = self._said.get(run, (Controls(), 0))
        if any(
            type(each) not in (Launch, Letter, AttemptStart, AttemptEnd) for each in history.records[length:]
        ):
            controls = Controls()  # they have had their effect
        if history.ending and history.ending.status == "paused":
            own = (
                line for line in history.ending.reason.splitlines()[:1] if not line.startswith("its child")
            )
            if any(own):
                controls = answer_pause(history.ending.reason, controls, history, story.world, self._rng)
        self._said[run] = controls, len(history.records)
        story.oracle.resumed(keep=controls.keep, redo=(), retry_failed=False, strict=False)
        for name, argument in redone_by_number(controls, history):
            if name == "child":
                story.oracle.redone({(s.name, s.argument) for s in story.all_steps_under(argument["name"])})
            else:
                story.oracle.redone({(name, argument)})
        return controls
