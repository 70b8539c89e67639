"""Plain asyncio and anyio work in a workflow as they do outside one, live and replayed."""

import asyncio
import contextvars
from asyncio import wait_for
from contextlib import asynccontextmanager, suppress

import anyio
import pytest

import durable

LONG = 30
ran = []
idioms = []


@pytest.fixture(autouse=True)
def _nothing_has_run():
    ran.clear()


@durable.activity(version="1")
async def step(name: str, seconds: float = 0) -> str:
    await asyncio.sleep(seconds)
    ran.append(name)
    if name == "bad":
        raise ValueError(name)
    return name


def gives(expected):
    def register(idiom):
        idioms.append(pytest.param(idiom, expected, id=idiom.__name__))
        return idiom

    return register


@gives(["a", "ValueError('bad')"])
async def gather():
    good, bad = await asyncio.gather(step("a", 0.02), step("bad"), return_exceptions=True)
    return [good, repr(bad)]


@gives(("bad", True))
async def task_group():
    try:
        async with asyncio.TaskGroup() as group:
            slow = group.create_task(step("slow", LONG))
            group.create_task(step("bad"))
    except* ValueError as errors:
        message = str(errors.exceptions[0])
    return message, slow.cancelled()


@gives(["quick"])
async def wait_for_the_first():
    tasks = [asyncio.create_task(step("slow", LONG)), asyncio.create_task(step("quick"))]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    return [task.result() for task in done]


@gives(["first", "second"])
async def as_completed():
    first = asyncio.create_task(step("first"))

    async def second():
        await first
        return await step("second")

    return [await each for each in asyncio.as_completed([second(), first])]


@gives(["a", "late", "later"])
async def timeouts():
    results = [await wait_for(step("a"), LONG)]
    try:
        await wait_for(step("slow", LONG), 0.01)
    except TimeoutError:
        results.append("late")
    try:
        async with asyncio.timeout(LONG) as timeout:
            timeout.reschedule(asyncio.get_running_loop().time() + 0.01)
            await step("slow", LONG)
    except TimeoutError:
        results.append("later")
    return results


@gives("kept")
async def shield():
    task = asyncio.create_task(step("kept", 0.05))
    with suppress(TimeoutError):
        await wait_for(asyncio.shield(task), 0.01)
    return await task


@gives(["tidy"])
async def clean_up_after_cancel():
    results = []

    async def work():
        try:
            await step("slow", LONG)
        finally:
            results.append(await step("tidy"))

    task = asyncio.create_task(work())
    await step("a")
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
    return results


@gives(["a", "b", "c"])
async def worker_pool():
    queue, results = asyncio.Queue(1), []

    async def worker():
        while True:
            results.append(await step(await queue.get()))
            queue.task_done()

    workers = [asyncio.create_task(worker()) for _ in range(2)]
    for name in "abc":
        await queue.put(name)
    await queue.join()
    for each in workers:
        each.cancel()
    return sorted(results)


@gives(["a", "b"])
async def condition_and_barrier():
    condition, barrier, results = asyncio.Condition(), asyncio.Barrier(2), []

    async def first():
        await barrier.wait()
        async with condition:
            results.append(await step("a"))
            condition.notify_all()

    async def second():
        await barrier.wait()
        async with condition:
            await condition.wait_for(lambda: results)
            results.append(await step("b"))

    await asyncio.gather(second(), first())
    return results


@gives(("called", True))
async def callbacks_and_the_clock():
    loop = asyncio.get_running_loop()
    future, began = loop.create_future(), loop.time()
    loop.call_later(0.02, future.set_result, "called")
    return await future, loop.time() - began > 0.019


@gives(["open", "a", "b", "close"])
async def generators_and_context_managers():
    results = []

    @asynccontextmanager
    async def opened():
        results.append(await step("open"))
        yield
        results.append(await step("close"))

    async def each():
        for name in "ab":
            yield await step(name)

    async with opened():
        results += [name async for name in each()]
    return results


@gives(["a", "b", "outer"])
async def context_variables():
    variable = contextvars.ContextVar("variable", default="outer")

    async def branch(name):
        variable.set(name)
        await step(name)
        return variable.get()

    return [*await asyncio.gather(branch("a"), branch("b")), variable.get()]


@gives("ready")
async def anyio_task_group():
    async def serve(task_status):
        task_status.started(await step("ready"))
        await anyio.sleep_forever()

    async with anyio.create_task_group() as group:
        status = await group.start(serve)
        group.cancel_scope.cancel()
    return status


@gives((True, "tidy", "late"))
async def anyio_cancel_scopes():
    with anyio.move_on_after(0.01) as scope:
        try:
            await durable.parallel([step("slow", LONG), anyio.sleep(LONG)])
        finally:
            with anyio.CancelScope(shield=True):
                tidied = await step("tidy", 0.02)
    try:
        with anyio.fail_after(0.01):
            await step("slow", LONG)
    except TimeoutError:
        return scope.cancelled_caught, tidied, "late"


@gives(["a", "b"])
async def anyio_streams():
    sender, receiver = anyio.create_memory_object_stream()

    async def produce():
        async with sender:
            for name in "ab":
                await sender.send(await step(name))

    async with anyio.create_task_group() as group, receiver:
        group.start_soon(produce)
        return [name async for name in receiver]


@pytest.mark.parametrize(("idiom", "expected"), idioms)
async def test_an_idiom_gives_the_same_unrecorded_live_and_replayed(idiom, expected):
    assert await idiom() == expected
    assert await durable.run(idiom, id="run") == expected
    ran.clear()
    assert await durable.run(idiom, id="run") == expected
    assert ran == []


THROTTLES = [asyncio.Semaphore, asyncio.BoundedSemaphore, anyio.Semaphore, anyio.CapacityLimiter]
LOCKS = [asyncio.Lock, anyio.Lock]


async def take_turns(make, names):
    turn = make()

    async def branch(name):
        async with turn:
            await step(name)

    await asyncio.gather(*map(branch, names))


@pytest.mark.parametrize("kind", THROTTLES + LOCKS)
async def test_a_lock_passes_an_edit_on_and_a_throttle_does_not(kind):
    async def main(names):
        await take_turns(kind if kind in LOCKS else lambda: kind(1), names)

    await durable.run(main, ["a", "b", "c", "d"], id="run")
    ran.clear()
    await durable.run(main, ["edited", "b", "c", "d"], id="run")
    assert ran == (["edited", "b", "c", "d"] if kind in LOCKS else ["edited"])


def event():
    event = asyncio.Event()
    return event.set, event.wait


def anyio_event():
    event = anyio.Event()
    return event.set, event.wait


def queue():
    queue = asyncio.Queue()
    return lambda: queue.put_nowait(1), queue.get


def joined_queue():
    queue = asyncio.Queue()
    queue.put_nowait(1)
    return queue.task_done, queue.join


def future():
    future = asyncio.get_running_loop().create_future()
    return lambda: future.set_result(1), lambda: future


def shut_queue():
    queue = asyncio.Queue()

    async def take():
        with pytest.raises(asyncio.QueueShutDown):
            await queue.get()

    return queue.shutdown, take


HANDOVERS = [event, anyio_event, queue, joined_queue, future]
if hasattr(asyncio, "QueueShutDown"):
    HANDOVERS.append(shut_queue)


@pytest.mark.parametrize("handover", HANDOVERS)
async def test_a_task_that_need_not_wait_for_a_handover_still_comes_after_it(handover):
    async def main(edited):
        slots, (give, take) = asyncio.Semaphore(1), handover()

        async def writer():
            async with slots:
                await step("write")
                give()

        async def tester():
            async with slots:
                if edited:
                    await take()
                await step("test")

        await asyncio.gather(*(branch() for branch in ((writer, tester) if edited else (tester, writer))))

    await durable.run(main, False, id="run")
    await durable.run(main, True, id="run")
    assert ran == ["test", "write", "test"]


async def test_adding_wait_for_changes_no_call():
    async def main(edited):
        await (wait_for(step("a"), LONG) if edited else step("a"))
        await step("b")

    await durable.run(main, False, id="run")
    await durable.run(main, True, id="run")
    assert ran == ["a", "b"]


async def test_a_wait_that_nothing_can_end_fails_and_says_where():
    async def main():
        await asyncio.Event().wait()

    with pytest.raises(durable.Deadlock, match=r"test_loop.py:\d+ in main"):
        await durable.run(main)


async def test_a_thread_is_refused():
    async def main():
        await asyncio.to_thread(ran.append, "thread")

    with pytest.raises(durable.DeterminismError, match="a thread cannot be replayed"):
        await durable.run(main)
    assert ran == []
