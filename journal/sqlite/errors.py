"""What SQLite's errors mean for the user."""

import errno
import sqlite3
from pathlib import Path

from journal.errors import JournalDamaged, JournalError, damaged, disk_full

# SQLite's message may quote a damaged schema, which Python then fails to decode.
FAULTS = (sqlite3.Error, UnicodeDecodeError)
_INTACT = "What was recorded is intact"


def explain(error: Exception, path: Path) -> JournalError:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return disk_full(path)
    if isinstance(error, OSError) and error.errno == errno.EROFS:
        return read_only(path)
    if isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode"):
        return damaged(path, "it holds text that is not UTF-8")
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_NOTADB:
            return not_a_database(path)
        case sqlite3.SQLITE_CORRUPT:
            return damaged(path, error)
        case sqlite3.SQLITE_FULL:
            return disk_full(path)
        case sqlite3.SQLITE_READONLY:
            return read_only(path)
        case sqlite3.SQLITE_IOERR:
            return JournalError(
                f"cannot use {path}: {error}. Is the disk full? {_INTACT}: fix that, then resume."
            )
        case sqlite3.SQLITE_BUSY:
            return JournalError(f"another program keeps {path} locked. {_INTACT}: close it, then resume.")
    return JournalError(f"cannot use the journal {path}: {getattr(error, 'strerror', None) or error}")


def not_a_database(path: Path) -> JournalError:
    return JournalError(f"{path} is not a journal: it is not a SQLite database")


def read_only(path: Path) -> JournalError:
    return JournalError(
        f"cannot write to the journal {path}: it, or its folder, is read-only. "
        "Allow writing, or name another with --journal or DURABLE_JOURNAL."
    )


def emptied(path: Path) -> JournalDamaged:
    return JournalDamaged(
        f"the journal {path} has lost all its runs: the file has been cut to nothing",
        f"Restore it from a backup. Or delete {path.name} to start afresh: calls will run again, `once` calls too.",
    )


def lost_commits(path: Path, why: str) -> JournalDamaged:
    return JournalDamaged(
        f"the journal {path} has lost its latest commits: {why}",
        f"Restore it from a backup. Or delete {path.name}-shm to go on without them: the calls that they recorded "
        "will run again, `once` calls too.",
    )
