import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from journal import JournalError, open_store
from journal.records import Blob
from journal.sqlite import folding
from journal.sqlite.statements import LOG_BYTES
from journal.store import Append

FILE, LOG = Path("j.db"), Path("j.db-wal")


@pytest.fixture
async def store():
    store = await open_store(str(FILE))
    yield store
    await store.close()


@pytest.mark.parametrize(("commits", "size"), [(900, 10), (40, 2**19)])
async def test_the_log_stays_short(store, commits, size):
    for position in range(commits):
        await store.write([Append("r", position, [Blob(b"", bytes(size))], None)])
        assert LOG.stat().st_size < LOG_BYTES + 2 * size
    assert len(await store.read("r")) == commits


async def test_the_log_is_not_folded_while_another_connection_could_commit(store, monkeypatch):
    monkeypatch.setattr(folding, "_PATIENCE", 0)
    await store.write([Append("r", 0, [Blob(b"", bytes(2**20))], None)])
    with closing(sqlite3.connect(FILE, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        await store.compact()
        assert FILE.stat().st_size < 2**20
        other.rollback()
        await store.compact()
        assert FILE.stat().st_size > 2**20


async def test_a_log_that_is_replaced_long_after_the_last_look_is_noticed_at_the_next_commit(store):
    await asyncio.sleep(0.05)
    for position in range(2):
        await store.write([Append("r", position, [Blob(b"", b"")], None)])
    LOG.unlink()
    LOG.touch()
    with pytest.raises(JournalError, match="was replaced"):
        await store.write([Append("r", 2, [Blob(b"", b"")], None)])
