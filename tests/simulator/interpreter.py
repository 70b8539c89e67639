"""Runs a program as workflow code, and tells the oracle what each call comes after."""

import asyncio
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cache, partial

import anyio

import durable
from tests.simulator.oracle import Failed, Line, Question
from tests.simulator.programs import Step

DEADLINE = 1000
"""Longer than all that a program can do, unless a call hangs or the machine is down."""


def body(argument: int, begin) -> int:
    return begin()


@cache
def activity_for(name, effect, code, tries):
    effects = {} if effect == "plain" else {effect: True}
    return durable.activity(name=name, version=str(code), retry=tries, ignore="begin", **effects)(body)


def in_pairs(parts):
    size = 2 if len(parts) > 2 else 1
    return [list(parts[at : at + size]) for at in range(0, len(parts), size)]


def is_of_the_program(error, *others):
    if isinstance(error, ExceptionGroup):
        return all(is_of_the_program(each, *others) for each in error.exceptions)
    return isinstance(error, (Failed, TimeoutError, *others))


class Interpreter:
    """One pass. The method named for a shape runs a block of that shape."""

    def __init__(self, oracle, world):
        self.received = []
        """Each question with its answer, in the order of arrival."""
        self._oracle = oracle
        self._world = world
        self._gate = asyncio.Semaphore(1)

    async def run(self, node, line):
        if not isinstance(node, Step):
            await getattr(self, f"_{node.shape}")(node, line)
        elif node.effect == "sleep":
            # Equal sleeps would be identical calls, which take each other's records after an edit.
            await asyncio.sleep(1 + node.argument + int(node.name[1:]) / 1000)
            line.step(self._oracle.event(line, node), node.name)
        elif node.copies > 1:
            with self._side_by_side(line, [partial(self._call, node)] * node.copies) as calls:
                await durable.parallel([call() for call in calls])
        else:
            await self._call(node, line)

    def _make(self, question):
        step = question.step
        call = activity_for(step.name, step.effect, step.code, step.tries)
        return call(step.argument, partial(self._world.begin, question))

    async def _call(self, step, line):
        async with self._gate if step.gated else nullcontext():
            question = Question(step, line.past, line.last)
            try:
                answer = await self._make(question)
            except Failed as failure:
                self._receive(question, failure.args[0], line)
                if step.fails != "handled":
                    raise
            except TimeoutError:
                line.step(self._oracle.event(line, step), step.name)
            except asyncio.CancelledError:
                self._interrupted(line, step)
                raise
            else:
                self._receive(question, answer, line)

    def _receive(self, question, answer, line):
        self.received.append((question, answer))
        line.step(self._oracle.received(question, answer), question.step.name)

    def _interrupted(self, line, node):
        """Anything that has happened so far may be the reason, such as a timer that has had to fire anew."""
        now = asyncio.get_running_loop().time()
        line.past |= {self._oracle.event(line, (node, tuple(self.received), now))}

    async def _dawdle(self):
        """A task that a throttle has held up finds things done that it would otherwise have waited for."""
        async with self._gate:
            pass

    def _jobs(self, parts):
        return [partial(self.run, part) for part in parts]

    @contextmanager
    def _side_by_side(self, line, jobs):
        """Each job gets a line of its own. Those that have ended are joined on the way out."""
        ended = []

        async def branch(job, own):
            try:
                await job(own)
            finally:
                ended.append(own)

        try:
            yield [partial(branch, job, line.fork()) for job in jobs]
        finally:
            for own in ended:
                line.past |= own.past

    async def _together(self, line, jobs):
        with self._side_by_side(line, jobs) as branches:
            await asyncio.gather(*(branch() for branch in branches))

    async def _sequence(self, block, line):
        for part in block.parts:
            await self.run(part, line)

    async def _gather(self, block, line):
        await self._together(line, self._jobs(block.parts))

    async def _group(self, block, line):
        with self._side_by_side(line, self._jobs(block.parts)) as branches:
            async with asyncio.TaskGroup() as group:
                for branch in branches:
                    group.create_task(branch())

    async def _fan_out(self, join, block, line):
        with self._side_by_side(line, self._jobs(block.parts)) as branches:
            await join(branch() for branch in branches)

    async def _parallel(self, block, line):
        await self._fan_out(durable.parallel, block, line)

    async def _limit(self, block, line):
        await self._fan_out(partial(durable.parallel, limit=block.number), block, line)

    async def _race(self, block, line):
        await self._fan_out(durable.race, block, line)

    async def _first_success(self, block, line):
        await self._fan_out(durable.first_success, block, line)

    async def _pipeline(self, block, line):
        items = [(pair, line.fork()) for pair in in_pairs(block.parts)]

        async def stage(item):
            parts, own = item
            if parts:
                await self.run(parts.pop(0), own)
            return item

        try:
            await durable.pipeline(items, stage, stage, limit=block.number)
        finally:
            for _, own in items:
                line.past |= own.past

    async def _semaphore(self, block, line, kind=asyncio.Semaphore):
        slots = kind(block.number)

        async def job(part, own):
            async with slots:
                await self.run(part, own)

        await self._together(line, [partial(job, part) for part in block.parts])

    async def _anyio_semaphore(self, block, line):
        await self._semaphore(block, line, anyio.Semaphore)

    async def _limiter(self, block, line):
        await self._semaphore(block, line, anyio.CapacityLimiter)

    async def _lock(self, block, line):
        """Of each pair of parts, the second runs under the lock."""
        lock, guarded = (asyncio.Lock, anyio.Lock)[block.number - 1](), Line()

        async def job(parts, own):
            for part in parts[:-1]:
                await self.run(part, own)
            await self._dawdle()
            async with lock:
                own.past |= guarded.past
                try:
                    await self.run(parts[-1], own)
                finally:
                    guarded.past = own.past

        await self._together(line, [partial(job, pair) for pair in in_pairs(block.parts)])

    async def _hand_over(self, block, line, give, take):
        """The last part waits for the first, after those between them."""
        given = Line()

        async def giver(own):
            try:
                await self.run(block.parts[0], own)
            finally:
                given.past = own.past
                give()

        async def taker(own):
            await self._sequence(replace(block, parts=block.parts[1:-1]), own)
            await self._dawdle()
            await take()
            own.past |= given.past
            await self.run(block.parts[-1], own)

        await self._together(line, [giver, taker])

    async def _event(self, block, line):
        event = (asyncio.Event, anyio.Event)[block.number - 1]()
        await self._hand_over(block, line, event.set, event.wait)

    async def _queue(self, block, line):
        queue = asyncio.Queue()
        await self._hand_over(block, line, partial(queue.put_nowait, None), queue.get)

    async def _future(self, block, line):
        future = asyncio.get_running_loop().create_future()
        await self._hand_over(block, line, lambda: future.done() or future.set_result(None), lambda: future)

    async def _stream(self, block, line):
        sender, receiver = anyio.create_memory_object_stream(1)

        def give():
            with suppress(anyio.ClosedResourceError):
                sender.send_nowait(None)

        with sender, receiver, suppress(anyio.ClosedResourceError, anyio.EndOfStream):
            await self._hand_over(block, line, give, receiver.receive)

    async def _late(self, block, line, join=lambda task: task):
        """The last part waits for a task that may have ended long before."""
        own = line.fork()
        task = asyncio.create_task(self.run(block.parts[0], own))
        await self._sequence(replace(block, parts=block.parts[1:-1]), line)
        await self._dawdle()
        try:
            await join(task)
        finally:
            if task.done():
                line.past |= own.past
        await self.run(block.parts[-1], line)

    async def _wait(self, block, line):
        await self._late(block, line, lambda task: asyncio.wait([task]))

    async def _timeout(self, block, line):
        try:
            async with asyncio.timeout(2 * block.number):
                await self._sequence(block, line)
        except TimeoutError:
            self._interrupted(line, block)

    async def _deadline(self, block, line):
        async with asyncio.timeout(DEADLINE):
            await self._sequence(block, line)

    async def _try(self, block, line):
        try:
            await self._sequence(replace(block, parts=block.parts[:-1]), line)
        except (Failed, ExceptionGroup):
            await self.run(block.parts[-1], line)

    async def _finally(self, block, line):
        try:
            await self._sequence(replace(block, parts=block.parts[:-1]), line)
        except asyncio.CancelledError:
            self._interrupted(line, block)
            raise
        finally:
            await self.run(block.parts[-1], line)
