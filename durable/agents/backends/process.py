"""A command that prints JSON lines. Neither it nor its children outlive the call."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import IO, Any, NamedTuple

import anyio
import msgspec
from anyio.abc import Process

from durable import PauseRun

_GRACE = 2.0
_POLL = 0.2
_KEPT = 1000
# Its input closes if we are killed. A resume would otherwise put a second agent beside this one.
_WATCHDOG = 'read _; kill -TERM "-$0"; sleep 2; kill -KILL "-$0"'


class Exit(NamedTuple):
    code: int | None
    noise: str
    """The end of what it printed apart from events."""


async def run(
    command: Sequence[str], given: str, cwd: str, on_event: Callable[[dict[str, Any]], None]
) -> Exit:
    if sys.platform == "win32":
        raise PauseRun(
            "a coding agent needs Linux or macOS, where it can be stopped with all that it has started"
        )
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as noise:
        stdin.write(given.encode())
        stdin.seek(0)
        plain = b""
        async with _group(command, stdin, noise, cwd) as process:
            async for line in _lines(process):
                try:
                    event = msgspec.json.decode(line, type=dict)
                except ValueError:
                    plain = (plain + line + b"\n")[-_KEPT:]
                else:
                    on_event(event)
        return Exit(process.returncode, f"{plain.decode(errors='replace').strip()}\n{tail(noise)}".strip())


def tail(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    file.seek(max(size - _KEPT, 0))
    return file.read().decode(errors="replace").strip()


async def _lines(process: Process) -> AsyncIterator[bytes]:
    """Until it exits. A child that it left running may hold the pipe open for longer."""
    assert process.stdout
    pending = bytearray()
    while True:
        chunk, had_exited = None, process.returncode is not None
        with anyio.move_on_after(_POLL):
            chunk = await anext(process.stdout, b"")
        if had_exited:
            _end_group(process)
        if chunk:
            *whole, rest = chunk.split(b"\n")
            for piece in whole:
                yield bytes(pending + piece)
                pending.clear()
            pending += rest
        elif had_exited:
            yield bytes(pending)
            return
        elif chunk is not None:
            with anyio.move_on_after(_POLL):
                await process.wait()


@asynccontextmanager
async def _group(
    command: Sequence[str], stdin: IO[bytes], stderr: IO[bytes], cwd: str
) -> AsyncIterator[Process]:
    process = await anyio.open_process(command, stdin=stdin, stderr=stderr, cwd=cwd, start_new_session=True)
    watchdog = None
    try:
        watchdog = await anyio.open_process(
            ["/bin/sh", "-c", _WATCHDOG, str(process.pid)],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        yield process
    finally:
        with anyio.CancelScope(shield=True):
            try:
                # First politely, so that it can stop what it started in other groups.
                _end_group(process, politely=True)
                with anyio.move_on_after(_GRACE if process.returncode is None else 0):
                    await process.wait()
            finally:
                _end_group(process)
                if watchdog:
                    _end_group(watchdog)
                    await watchdog.aclose()
                await process.aclose()


def _end_group(leader: Process, *, politely: bool = False) -> None:
    if sys.platform == "win32":
        raise NotImplementedError
    with suppress(ProcessLookupError, PermissionError):  # macOS says the second of a group that is ending
        os.killpg(leader.pid, signal.SIGTERM if politely else signal.SIGKILL)
