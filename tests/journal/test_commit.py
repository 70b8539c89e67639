import asyncio

import pytest

import durable
from durable import activity
from journal import Append, RunBusy
from journal.commit import Appender, GroupCommit
from journal.records import Begin, End, Start
from journal.sqlite import SqliteStore
from tests.runtime.kit import opened, records, run


@pytest.fixture
def commits(monkeypatch):
    """The runs in each commit that the real store is asked for."""
    seen, write = [], SqliteStore.write

    async def watched(store, appends):
        seen.append([append.run for append in appends])
        await write(store, appends)

    monkeypatch.setattr(SqliteStore, "write", watched)
    return seen


def append_one(group, id):
    appender = Appender(group, id, records := [], lambda: None)
    records.append(Begin(0, 0.0))
    appender.flush()
    return appender, records


async def test_all_that_gathers_during_a_commit_shares_the_next(commits):
    async with opened() as store:
        group = GroupCommit(store)
        first, growing = append_one(group, "a")
        await asyncio.sleep(0)
        growing.append(Begin(1, 0.0))
        first.flush()
        append_one(group, "b")
        append_one(group, "c")
        await group.drain()
        assert commits == [["a"], ["a", "b", "c"]]
        assert (first.synced, await store.read("a")) == (2, growing)


async def test_a_stale_owner_fails_alone_and_writes_nothing_more():
    async with opened() as store:
        await store.write([Append("stale", 0, [Begin(9, 0.0)], None)])
        group = GroupCommit(store)
        (sound, _), (stale, growing) = append_one(group, "sound"), append_one(group, "stale")
        await group.drain()
        assert (sound.error, sound.synced, type(stale.error)) == (None, 1, RunBusy)
        assert "'stale'" in str(stale.error)
        growing.append(Begin(1, 0.0))
        stale.flush()
        await group.drain()
        assert await store.read("stale") == [Begin(9, 0.0)]


async def test_the_next_commit_begins_before_the_runs_of_the_last_one_go_on(commits):
    async with opened() as store:
        group, told = GroupCommit(store), []
        first, _ = append_one(group, "a")
        first.on_commit = lambda: told.append((first.synced, second.synced, len(commits)))
        await asyncio.sleep(0)
        second, _ = append_one(group, "b")
        await group.drain()
        assert told == [(1, 0, 2)]


async def test_many_runs_at_once_each_get_their_own_result_and_records():
    async def doubled(i):
        return await quick(i) + await quick(i)

    async with durable.Runtime() as runtime:
        results = await asyncio.gather(*(runtime.run(doubled, i, id=str(i)) for i in range(150)))
    assert results == list(range(0, 300, 2))
    async with opened() as store:
        assert {(row.status, row.calls) for row in await store.list_runs()} == {("success", 2)}
        assert {len(await store.read(str(i))) for i in range(150)} == {8}


@activity
async def quick(i):
    return i


async def chain():
    for i in range(20):
        await quick(i)


async def test_a_step_takes_one_commit(commits):
    await run(chain)
    assert len(commits) == 21


async def test_the_runs_of_a_runtime_share_their_commits(commits):
    async with durable.Runtime() as runtime:
        await asyncio.gather(*(runtime.run(chain) for _ in range(20)))
    assert len(commits) < 4 * 21


async def test_earlier_results_and_a_call_s_start_are_on_disk_before_its_body_begins():
    @activity
    def look():
        return [type(record).__name__ for record in asyncio.run(records((Start, End)))]

    async def main():
        await quick(1)
        return await look()

    assert await run(main) == ["Start", "End", "Start"]
