"""The calls that need a runtime: bodies that take time, messages, questions, children, agents and graphs."""

import asyncio
import json
from contextlib import suppress
from functools import cache, partial

import durable
from durable.agents.errors import OnceToolFailed
from durable.agents.messages import Reply, ToolCall
from tests.simulator.fleet import entries
from tests.simulator.interpreter import Interpreter, in_pairs, is_of_the_program
from tests.simulator.oracle import Failed, Line, Question
from tests.simulator.programs import Step, steps

TOPIC = "numbers"
_PATIENCE = 1.0


async def body(argument: int, begin) -> int:
    return await begin()


@cache
def activity_for(name, effect, code, tries, timeout):
    options = {} if effect == "plain" else {effect: True}
    if tries > 1:
        options["retry"] = durable.Retry(tries, delay=0.5, jitter=0)
    return durable.activity(name=name, version=str(code), timeout=timeout, ignore="begin", **options)(body)


def _timeout(step):
    return _PATIENCE if step.impatient else None


class Model:
    """It calls an agent's tools two at a time, and then answers."""

    name = "simulated"

    def __init__(self, size, take_turn):
        self._rounds = in_pairs(range(size))
        self._take_turn = take_turn

    async def respond(self, request):
        turn = await self._take_turn(tuple(each.text for each in request.messages if each.role == "tool"))
        durable.current_call().charge(durable.Usage(1, 1))
        done = sum(each.role == "assistant" for each in request.messages)
        if done == len(self._rounds):
            return Reply(str(turn))
        arguments = {index: json.dumps({"index": index, "turn": turn}) for index in self._rounds[done]}
        return Reply(tool_calls=tuple(ToolCall(str(i), "part", given) for i, given in arguments.items()))


class Flows(Interpreter):
    """One pass over one run."""

    def __init__(self, story, run):
        super().__init__(story.oracle, story.world)
        self._story = story
        self._auditor = story.auditor
        self._id = run
        self._messages = []
        self._length = story.cluster.running.store.loaded.get(run, 0)
        self._auditor.passes[story.cluster.running, run] = self

    async def play(self, node):
        """Gives the answers that it rests on."""
        line = Line()
        line.past |= {self._oracle.event(line, self._id)}
        try:
            await self.run(node, line)
        except Exception as error:
            if self._is_current and not is_of_the_program(error, OnceToolFailed, durable.RunCancelled):
                self._oracle.fault("error", repr(error))
            raise
        if self._is_current:
            self._auditor.check_messages(self._id, self._messages)
        return sorted(self._oracle.answers_in(line.past))

    @property
    def _is_current(self):
        return self._auditor.is_current(self._id, self._length)

    def _receive(self, question, answer, line):
        with self._oracle.unless(not self._is_current):
            super()._receive(question, answer, line)

    async def _begin(self, question, name):
        """A body, on the host."""
        if not self._auditor.is_of_owner(self._id, question.step, name):
            return self._world.unrecorded(question.step)
        try:
            answer = self._world.begin(question)
        except Failed as failure:
            await self._story.take_time(failure.args[0])
            raise
        await self._story.take_time(answer)
        return answer

    async def _make(self, question):
        step = question.step
        timeout = _timeout(step)
        if step.effect not in ("approve", "ask"):
            call = activity_for(step.name, step.effect, step.code, step.tries, timeout)
            return await call(step.argument, partial(self._begin, question, step.name))
        if self._is_current:
            self._auditor.asking[self._id, str(step)] = question
        if step.effect == "ask":
            return await durable.ask(str(step), int, timeout=timeout)
        try:
            return int((await durable.approve(str(step), timeout=timeout)).votes[0].comment)
        except durable.Rejected as rejected:
            raise Failed(int(rejected.votes[0].comment)) from rejected

    async def _call(self, step, line):
        if step.effect != "receive":
            await super()._call(step, line)
            return
        number = None
        with suppress(TimeoutError):
            self._messages.append(number := await durable.receive(TOPIC, timeout=_timeout(step)))
        # Receives are identical calls, which may take each other's records after an edit.
        line.step(self._oracle.event(line, (step, number, self._story.edition)), TOPIC)

    async def _child(self, block, line):
        oracle, before = self._oracle, line.past
        workflow = entries.child(self._story.revision_of(block))
        child = await durable.spawn(workflow, block.name, queue=self._story.queue_for(block))
        spawn = oracle.event(line, block)
        if self._is_current:
            self._auditor.spawned(spawn, child.id)
        line.step(oracle.event(line, (block, child.id)), "child")
        with suppress(durable.UsageError):  # it has finished
            await child.send("hello")
        try:
            answers = await child
        except (Exception, asyncio.CancelledError) as error:
            self._interrupted(line, repr(error))
            raise
        with oracle.unless(not self._is_current):
            line.past = line.past.union(oracle.handed_up(answers, steps(block), before))

    async def _agent(self, block, line):
        name, told, latest = f"{block.name} with {len(block.parts)} tools", {}, None

        def question(results):
            return Question(Step(name, "turn", results), line.past, line.last)

        def receive(turn):
            self._receive(question(tuple(text for _, text in sorted(told.items()))), turn, line)

        async def tool(index, turn):
            nonlocal latest
            if turn != latest:
                receive(latest := turn)
            own, before = line.fork(), line.past
            try:
                await self.run(block.parts[index], own)
                told[index] = str(sorted(self._oracle.answers_in(own.past - before)))
            except Exception as error:
                told[index] = f"{type(error).__name__}: {error}"
                raise
            finally:
                line.past |= own.past
            return told[index]

        entries.PART.set(tool)
        model = Model(len(block.parts), lambda results: self._begin(question(results), "agent"))
        receive(int(await durable.agent(name, model=model, tools=[entries.part])))

    async def _graph(self, block, line):
        size, start, lines = len(block.parts), line.fork(), {}

        async def node(index, _):
            own, needs = start.fork(), entries.needs(index, size)
            own.past = own.past.union(*(lines[need].past for need in needs))
            own.past |= {self._oracle.event(own, (block.name, size, index))}
            lines[index] = own
            try:
                await self.run(block.parts[index], own)
            finally:
                line.past |= own.past
            return ""

        entries.PART.set(node)
        await entries.graph(size)(name=block.name)
