"""Activities that a test can watch and steer. Files carry both, so it works across processes too."""

import asyncio
import signal
import time
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import durable
from durable import activity
from durable.runtime.clock import Clock
from journal import Append, open_store
from journal.records import End, Start
from tests.support import PATIENCE, eventually

DAY = 24 * 3600


class Broken(Exception):
    pass


def trace(name):
    with open("trace.txt", "a") as file:
        file.write(f"{name}\n")


def traced():
    path = Path("trace.txt")
    return path.read_text().splitlines() if path.exists() else []


def ran():
    """What has begun since the last look."""
    names = traced()
    Path("trace.txt").unlink(missing_ok=True)
    return names


def fail(*names):
    for name in names:
        Path(f"{name}.fail").touch()


def hold(*names):
    for name in names:
        Path(f"{name}.hold").touch()


def release(*names):
    for name in names:
        Path(f"{name}.hold").unlink()


def mend():
    """Nothing fails or is held any more. The trace starts anew."""
    for path in *Path().glob("*.fail"), *Path().glob("*.hold"):
        path.unlink()
    ran()


async def work(name):
    trace(name)
    while Path(f"{name}.hold").exists():
        await asyncio.sleep(0.003)
    if Path(f"{name}.fail").exists():
        raise Broken(name)
    return name


@activity
async def step(name, *inputs):
    return await work(name)


@activity(pure=True)
async def think(name, *inputs):
    return await work(name)


@activity(once=True)
async def pay(name, *inputs) -> str:
    return await work(name)


@activity(fresh=True)
def read(path):
    return Path(path).read_text()


@activity
async def slow(name, seconds):
    await asyncio.sleep(seconds)
    return await work(name)


def run(fn, *args, **options):
    return durable.run(fn, *args, id="r", **options)


def start(fn, *args, **options):
    return asyncio.create_task(run(fn, *args, **options))


async def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := await found if asyncio.iscoroutine(found := condition()) else found):
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.003)
    return value


async def begun(*names):
    await until(lambda: set(names) <= set(traced()))


async def stop(task):
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
    assert task.cancelled()


async def stop_in(name, running):
    """Cancel a run while the call of this name is in flight."""
    hold(name)
    task = asyncio.ensure_future(running)
    await until(lambda: name in traced() or task.done())
    await stop(task)
    mend()


def kill_in(name, project, *args, **options):
    """Start Python, and send it SIGKILL while the call of this name is in flight."""
    hold(name)
    process = project.spawn(*args, **options)
    eventually(lambda: name in traced() or process.poll() is not None)
    process.kill()
    assert process.wait() == -signal.SIGKILL, process.stderr.read()
    mend()


def script(project, text, call="run(main)"):
    """Write flow.py, which has this kit at hand and prints the result of `call`."""
    head = (
        "import asyncio, signal, sys, durable\nfrom tests.runtime.kit import *\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a shell's background job ignores it
    )
    path = project.write("flow.py", text)
    path.write_text(f"{head}{path.read_text()}\nprint(asyncio.run({call}))\n")
    return path


@asynccontextmanager
async def opened(journal=None):
    store = await open_store(journal)
    try:
        yield store
    finally:
        await store.close()


async def records(kind=object, id="r", journal=None):
    async with opened(journal) as store:
        return [record for record in await store.read(id) if isinstance(record, kind)]


async def calls(id="r", journal=None):
    """Each call in the journal, with its latest End."""
    everything, found = await records(object, id, journal), {}
    for position, record in enumerate(everything):
        if isinstance(record, Start):
            site = everything[record.site]
            found[position] = SimpleNamespace(id=position, name=site.name, site=site, start=record, end=None)
        elif isinstance(record, End):
            found[record.call].end = record
    return list(found.values())


async def call_id(name):
    return [call.id for call in await calls() if call.name == name][-1]


async def results_recorded(count):
    async def enough():
        return sum(end.result is not None for end in await records(End)) >= count

    await until(enough)


async def write_journal(path, kept):
    async with opened(path) as store:
        await store.write([Append("r", 0, kept, None)])


class ManualClock(Clock):
    """It moves only when told to."""

    def __init__(self):
        super().__init__()
        self._time = time.time() // 1
        self._naps = {}

    def now(self):
        return self._time

    steady = now

    def nap(self, seconds, callback):
        loop = asyncio.get_running_loop()
        if seconds <= 0:
            return loop.call_soon(callback)
        handle = loop.call_later(DAY, callback)
        self._naps[object()] = self._time + seconds, handle, callback
        return handle

    def advance(self, seconds):
        self._time += seconds
        for key, (due, handle, callback) in list(self._naps.items()):
            if due <= self._time and not handle.cancelled():
                del self._naps[key]
                handle.cancel()
                callback()

    async def next_alarm(self):
        """Wait until an alarm is set, and give the seconds that it has left."""
        dues = await until(lambda: [due for due, handle, _ in self._naps.values() if not handle.cancelled()])
        return min(dues) - self._time

    async def run(self, fn, *args, **options):
        async with durable.Runtime(clock=self) as runtime:
            return await runtime.run(fn, *args, **{"id": "r", "strict": False, **options})

    def start(self, fn, *args, **options):
        return asyncio.create_task(self.run(fn, *args, **options))
