"""Folds the write-ahead log into the file, while nobody can commit.

SQLite's own automatic checkpoint runs beside other connections' commits. Before 3.51.3, a commit that restarts
the log just then can damage the database: https://sqlite.org/wal.html#the_wal_reset_bug
"""

import sqlite3
from contextlib import closing, suppress
from functools import partial

from journal.sqlite import statements as sql

_PATIENCE = 1.0


def fold_log(uri: str) -> None:
    """It blocks. What cannot be done now is left for the next time: the commits are safe in the log."""
    connect = partial(sqlite3.connect, uri, timeout=_PATIENCE, isolation_level=None, uri=True)
    # No connection can make a checkpoint inside its own transaction.
    with suppress(sqlite3.Error), closing(connect()) as locker, closing(connect()) as folder:
        locker.execute("BEGIN IMMEDIATE")
        folder.executescript(sql.FOLD_LOG)
