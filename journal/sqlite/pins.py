"""Locks that last when the application opens and closes the same file.

SQLite's POSIX locks are dropped when the process closes any descriptor of their file, as an activity does
that copies or hashes its working folder. The next process to leave would then delete the write-ahead log
from under this one. Linux has locks that belong to one descriptor, so there we take the lasting ones twice.
"""

import os
import struct
import sys
import threading
from pathlib import Path

from journal.errors import JournalDamaged, JournalError
from journal.sqlite.files import beside
from journal.sqlite.leftovers import loss_in_log

# The bytes that SQLite locks, as start and length. They are part of its file format.
_NO_READERS = 2**30, 1
_READING = 2**30 + 2, 510
_LOG_IN_USE = 128, 1
_REQUEST = struct.Struct("hhqqi4x")

_opened: set["Pin"] = set()
_journals: dict[Path, "JournalPins"] = {}
_inherited: set[Path] = set()
_changing = threading.Lock()


class Pin:
    def __init__(self, path: Path, span: tuple[int, int]) -> None:
        self._path = path
        self._span = span
        self._descriptor: int | None = None

    def hold(self, *, alone: bool = False) -> bool:
        """False where the system has no such locks."""
        return self._set("F_WRLCK" if alone else "F_RDLCK")

    def is_held(self) -> bool:
        """By anyone. Looking drops this process's POSIX locks on the file."""
        if sys.platform != "linux":
            return False
        import fcntl

        try:
            with open(self._path, "rb") as file:
                request = _REQUEST.pack(fcntl.F_WRLCK, os.SEEK_SET, *self._span, 0)
                return bool(
                    _REQUEST.unpack(fcntl.fcntl(file, fcntl.F_OFD_GETLK, request))[0] != fcntl.F_UNLCK
                )
        except OSError:
            return False

    def loosen(self) -> None:
        if self._descriptor is not None:
            self._set("F_UNLCK")

    def close(self) -> None:
        if self._descriptor is not None:
            _opened.discard(self)
            os.close(self._descriptor)
        self._descriptor = None

    def _set(self, kind: str) -> bool:
        if sys.platform != "linux":
            return False
        import fcntl

        try:
            if self._descriptor is None:
                self._descriptor = os.open(self._path, os.O_RDWR if kind == "F_WRLCK" else os.O_RDONLY)
                _opened.add(self)
            request = _REQUEST.pack(getattr(fcntl, kind), os.SEEK_SET, *self._span, 0)
            fcntl.fcntl(self._descriptor, fcntl.F_OFD_SETLK, request)
        except OSError:
            return False
        return True


def owner_pin(path: Path) -> Pin:
    """Held alone, it looks to SQLite like an exclusive transaction."""
    return Pin(path, _NO_READERS)


class JournalPins:
    """Shared by a process's stores of one file, since closing a pin would drop the locks of the others."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pins = Pin(path, _READING), Pin(beside(path, "shm"), _LOG_IN_USE)
        self._users = 0
        self.loss: JournalDamaged | None = None
        """What was wrong with the log before the first of them came."""

    @classmethod
    def join(cls, path: Path) -> "JournalPins":
        with _changing:
            if (pins := _journals.get(path)) is None:
                (pins := cls(path))._look_around()
                _journals[path] = pins
            pins._users += 1
        return pins

    def _look_around(self) -> None:
        """Before this process's first connection, the one time at which the files may be opened and closed."""
        path, (file, log) = self._path, self._pins
        if path in _inherited:
            raise JournalError(
                f"this process was forked while the journal {path} was open, and SQLite's locks do not survive "
                "that. Start it with multiprocessing's `spawn` or `forkserver`, or give it another journal."
            )
        if sys.platform != "linux":
            return
        if not log.is_held():
            self.loss = loss_in_log(path)
        # Whoever uses the log also holds the file. One look could fall between two users.
        elif all(not file.is_held() and log.is_held() for _ in range(3)):
            raise JournalError(
                f"the journal {path} was deleted or replaced, and another process still has the old one open. "
                "Stop that process first."
            )

    def hold(self) -> None:
        with _changing:
            for pin in self._pins:
                pin.hold()

    def hold_file(self) -> bool:
        """For a reader: no one who closes folds and deletes the log meanwhile. False while one is doing so."""
        with _changing:
            return self._pins[0].hold() or sys.platform != "linux"

    def loosen(self) -> None:
        """The last connection to close must find itself alone, to fold the log into the file."""
        with _changing:
            for pin in self._pins if self._users == 1 else ():
                pin.loosen()

    def leave(self) -> None:
        with _changing:
            self._users -= 1
            if not self._users:
                _journals.pop(self._path, None)
                for pin in self._pins:
                    pin.close()


def _drop_in_child() -> None:
    """A forked child must not keep its dead parent's runs owned."""
    global _changing
    _changing = threading.Lock()
    _inherited.update(_journals)
    _journals.clear()
    while _opened:
        _opened.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_in_child)
