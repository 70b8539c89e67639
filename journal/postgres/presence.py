"""Shows that this process is alive, and hears the rings of the others.

Its connection holds an advisory lock, which the server drops when the process dies, and renews a lease,
which runs out when it freezes. It has a thread of its own, so that a blocked event loop loses neither.
"""

from __future__ import annotations

import asyncio
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING
from weakref import WeakSet

from journal.errors import JournalError
from journal.postgres.link import FAULTS, Server, Unreachable, pause_after, reason
from journal.postgres.statements import Statements

if TYPE_CHECKING:
    from journal.postgres.link import Db

_RENEWALS_A_LEASE = 4
_FAREWELL = 2.0
_ENDED = 0.0, 0.0
_present: WeakSet[Presence] = WeakSet()


def _has_passed(moment: tuple[float, float]) -> bool:
    """On either clock: the wall clock can be set back, and the other stands still while the machine is suspended."""
    return time.time() >= moment[0] or time.monotonic() >= moment[1]


class Presence:
    def __init__(self, server: Server, sql: Statements, hear: Callable[[str], None]) -> None:
        self.name = f"{os.getpid()}@{socket.gethostname().replace('-', '_')}-{os.urandom(6).hex()}"
        self.descriptor: int | None = None
        self._server = server
        self._sql = sql
        self._hear = hear
        self._home = asyncio.get_running_loop()
        self._thread: threading.Thread | None = None
        self._lease = 0, _ENDED
        """The term, and when it ends."""
        self._failure = "the server did not answer in time"
        self._is_leaving = False
        self._has_left = asyncio.Event()

    def term(self) -> int | None:
        term, end = self._lease
        return term if self._thread is None or not _has_passed(end) else None

    async def establish(self) -> None:
        """Returns when others can see that this owner is alive."""
        if self._thread is None:
            self._loop, self._stirred = asyncio.new_event_loop(), asyncio.Event()
            self._thread = threading.Thread(target=self._run, name="durable-lease", daemon=True)
            self._thread.start()
            _present.add(self)
        address, waited = self._server.address, 0.0
        while self.term() is None:
            if waited >= address.patience:
                raise Unreachable(f"cannot take a lease in the journal {address.name}: {self._failure}")
            await asyncio.sleep(pause := min(0.002 + waited / 4, 0.1))
            waited += pause

    async def leave(self) -> None:
        if self._thread and not self._is_leaving:
            self._is_leaving = True
            with suppress(RuntimeError):  # it has seen the flag already
                self._loop.call_soon_threadsafe(self._hurry)
            await self._has_left.wait()
            self._thread.join()

    # The rest runs in the thread.

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                self._task = self._loop.create_task(self._stay())
                runner.run(asyncio.wait([self._task]))
        finally:
            self._at_home(self._has_left.set)

    def _hurry(self) -> None:
        self._stirred.set()
        self._loop.call_later(_FAREWELL, self._task.cancel)

    def _at_home(self, callback: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # that loop has closed
            self._home.call_soon_threadsafe(callback, *arguments)

    async def _stay(self) -> None:
        failures = 0
        while True:
            term = self._lease[0]
            try:
                db = await self._server.connect()
                try:
                    await self._hold(db)
                    return
                finally:
                    self.descriptor, self._lease = None, (self._lease[0], _ENDED)
                    db.terminate()
            except (*FAULTS, JournalError) as error:
                self._failure = reason(error)
            if self._is_leaving:
                return
            failures = failures + 1 if term == self._lease[0] else 0
            await asyncio.sleep(pause_after(failures))

    async def _hold(self, db: Db) -> None:
        lease, lock = self._server.address.lease, None
        db.add_termination_listener(lambda _: self._stirred.set())
        if not self._server.is_pooled:
            # A new key each time, since the server may not know yet that the last connection is gone.
            lock = secrets.randbits(63)
            self.descriptor = db._transport.get_extra_info("socket").fileno()  # type: ignore[attr-defined]
            async with asyncio.timeout(lease):
                await db.execute(f"SELECT pg_advisory_lock({lock})")
                await db.add_listener(self._server.address.schema, self._on_ring)
        while not self._is_leaving:
            self._stirred.clear()
            until = time.time() + lease, time.monotonic() + lease
            await db.execute(self._sql.renew, self.name, lock, lease, timeout=lease / 2)
            term, end = self._lease
            self._lease = term + _has_passed(end), until
            with suppress(TimeoutError):
                async with asyncio.timeout(lease / _RENEWALS_A_LEASE):
                    await self._stirred.wait()
        await db.execute(self._sql.leave, self.name)

    def _on_ring(self, db: object, pid: int, channel: str, payload: object) -> None:
        self._at_home(self._hear, payload)


def _drop_in_child() -> None:
    """A forked child must not keep its dead parent's lock. The number stays taken, as its socket object expects."""
    for presence in _present:
        if presence.descriptor is not None:
            with open(os.devnull) as nothing:
                os.dup2(nothing.fileno(), presence.descriptor, inheritable=False)
    _present.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_in_child)
