"""`executor="process"`. Each process has one call at a time, so a call can be stopped, or die, alone.

A `ProcessPoolExecutor` can do neither.
"""

from __future__ import annotations

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from subprocess import PIPE

import anyio
from msgspec import msgpack

from durable.api.body import cores
from durable.api.context import WorkerLost
from durable.api.shielding import to_its_end
from durable.runtime.executors import wire

_CLEAN_UP = 1.0
"""The seconds between a cancelled call's interrupt and its kill."""
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__package__}.pool_worker import main; main()"

Hear = Callable[[wire.Word], None]


class _Process:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._hear: Hear | None = None
        self._done: asyncio.Future[wire.Done | None] | None = None
        self._reader = asyncio.create_task(self._read())

    @property
    def is_alive(self) -> bool:
        return not self._reader.done()

    @property
    def has_worked(self) -> bool:
        return self._done is not None

    async def _read(self) -> None:
        pipe = self._process.stdout
        assert pipe
        try:
            while True:
                size = int.from_bytes(await pipe.readexactly(wire.HEADER))
                word = msgpack.decode(await pipe.readexactly(size), type=wire.Word)
                if isinstance(word, wire.Done):
                    self._finish(word)
                elif self._hear:
                    self._hear(word)
                    await asyncio.sleep(0)  # a flood of words must not hold up the loop
        except asyncio.IncompleteReadError:
            pass
        finally:
            self._finish(None)

    def _finish(self, done: wire.Done | None) -> None:
        self._hear = None
        if self._done and not self._done.done():
            self._done.set_result(done)

    async def perform(self, parcel: wire.Parcel, hear: Hear) -> wire.Done | None:
        """None if it has died."""
        assert self._process.stdin
        self._hear, self._done = hear, asyncio.get_running_loop().create_future()
        self._process.stdin.write(wire.framed(parcel))
        while not self._done.done() and self._process.returncode is None:
            await asyncio.wait([self._done], timeout=0.5)  # a child of its own may hold the pipe open
        return self._done.result() if self._done.done() else None

    async def interrupt(self) -> None:
        assert self._done
        if sys.platform != "win32":
            self._signal(signal.SIGINT)
            await asyncio.wait([self._done], timeout=_CLEAN_UP)

    async def end(self) -> str:
        """Kill it, and what it has started. Says how it ended."""
        assert self._process.stdin
        if sys.platform == "win32":
            with suppress(ProcessLookupError):
                self._process.kill()
        else:
            self._signal(signal.SIGKILL)
        self._process.stdin.close()
        with anyio.move_on_after(_CLEAN_UP):
            await asyncio.wait([self._reader])
            await self._process.wait()
        self._reader.cancel()
        code = self._process.returncode
        return f"signal {-code}, {signal.strsignal(-code)}" if code and code < 0 else f"exit code {code}"

    def _signal(self, number: int) -> None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)


class Pool:
    def __init__(self) -> None:
        self._room = asyncio.Semaphore(cores())
        self._idle: list[_Process] = []
        self._all: set[_Process] = set()

    async def perform(self, parcel: wire.Parcel, hear: Hear) -> wire.Done:
        async with self._room:
            process = await self._take()
            try:
                done = await process.perform(parcel, hear)
            except asyncio.CancelledError:
                await to_its_end(self._stop(process))
                raise
            if done is None:
                raise WorkerLost(
                    f"the process that ran {parcel.function.name} died ({await self._end(process)})"
                )
            self._idle.append(process)
            return done

    async def _take(self) -> _Process:
        while True:
            if not self._idle:
                await to_its_end(self._start())
            elif (process := self._idle.pop()).is_alive or not process.has_worked:
                return process
            else:
                await self._end(process)

    async def _start(self) -> None:
        # In a session of its own, it does not hear the terminal's Ctrl-C.
        started = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-c", _START, *sys.path, stdin=PIPE, stdout=PIPE, start_new_session=True
        )
        self._all.add(process := _Process(started))
        self._idle.append(process)

    async def _stop(self, process: _Process) -> None:
        await process.interrupt()
        await self._end(process)

    async def _end(self, process: _Process) -> str:
        how = await process.end()
        self._all.discard(process)
        return how

    async def close(self) -> None:
        await asyncio.gather(*map(self._end, list(self._all)))


@asynccontextmanager
async def open_pool() -> AsyncIterator[Pool]:
    pool = Pool()
    try:
        yield pool
    finally:
        await pool.close()
