"""What every store promises."""

import asyncio

import pytest

import durable
from journal import Append, JournalDamaged, JournalError, RunBusy, RunRow, frames, open_store
from journal.records import Begin, Blob, Letter
from journal.store import Claimed, Posted, WholeRun
from tests.runtime.kit import opened, ran, run, step, stop_in, until


@pytest.fixture
async def store(journal):
    async with opened() as store:
        yield store


def some(count):
    return [Begin(i, 0.0) for i in range(count)]


def row(id, status="queued", owner="", workflow="w", updated=0.0, **more):
    return RunRow(id, workflow, status, owner, 0.0, updated, 0, 0, **more)


def letter(text="", number=0):
    return Letter("message", 0.0, text=text, number=number)


async def add(store, *rows, position=0, **more):
    await store.write([Append(each.id, position, some(1), each, **more) for each in rows])


async def claim(store, most=100, concurrency=None, queue="default"):
    return [run.id for run in await store.claim(await store.owner(), ["w"], queue, most, concurrency)]


async def test_records_and_rows_come_back_as_they_were_written(store):
    id = 'it\'s "é"; \\ {$1} 🙂'
    full = RunRow(id, "w", "waiting", "o", 0.1, 1.7e9 + 1 / 3, 1, 2**40, 1e-7, 3, 4, "root", "q", -5, 6.5, 7)
    await store.write([Append(id, 0, some(2), full), Append("b", 0, [Blob(b"\0", b"\xff\0")], None)])
    await store.write([Append(id, 2, some(3), None)])
    async with opened() as other:
        assert (await other.read(id), await other.row(id)) == (some(2) + some(3), full)
        assert await other.read("b") == [Blob(b"\0", b"\xff\0")]
        assert (await other.read("unknown"), await other.row("unknown")) == ([], None)


async def test_runs_are_listed_newest_first_and_filtered(store):
    await add(store, row("a", updated=1, root="r"), row("b", "failed", updated=3))
    await add(store, row("c", workflow="x", updated=2, questions=1))

    async def ids(**filters):
        return "".join(each.id for each in await store.list_runs(**filters))

    assert [await ids(), await ids(limit=1), await ids(workflow="x"), await ids(root="r")] == [
        "bca",
        "b",
        "c",
        "a",
    ]
    assert [await ids(asking=True), await ids(statuses=("failed",)), await ids(statuses=[])] == ["c", "b", ""]
    assert await ids(updated_before=3, workflow="w") == "a"


async def test_runs_are_searched_and_paged(store):
    await add(store, row("Éa%", updated=1), row("b", updated=1), row("c", workflow="Mail", updated=2))

    async def ids(**filters):
        return [each.id for each in await store.list_runs(**filters)]

    assert [await ids(search=text) for text in ("mAIL", "ÉA", "%", "_")] == [["c"], ["Éa%"], ["Éa%"], []]
    assert [await ids(before=(2, "c")), await ids(before=(1, "Éa%"), workflow="w")] == [["Éa%", "b"], ["b"]]


async def test_a_reader_gets_what_was_added_since_it_last_read(store):
    await store.write([Append("r", 0, some(2), None), Append("r", 2, some(3), None)])
    assert [await store.tail("r", position) for position in (2, 5)] == [some(3), []]


@pytest.mark.parametrize("others", [1, 1600])
async def test_a_taken_position_fences_the_writer_and_nothing_of_its_commit_is_written(store, others):
    appends = [Append(str(i), 0, some(1), row(str(i))) for i in range(others)]
    await store.write([Append("r", 0, some(1), None)])
    with pytest.raises(RunBusy):
        await store.write([*appends, Append("r", 0, some(1), None)])
    assert (await store.read("0"), await store.list_runs()) == ([], [])
    await store.write(appends)
    assert len(await store.list_runs()) == others


@pytest.mark.parametrize("has_rows", [False, True])
async def test_a_commit_of_any_size_writes_just_what_it_holds(store, has_rows):
    ids = []
    for size in (8, 9, 17, 33, 1279, 1281):
        ids += (new := [f"{size}-{i}" for i in range(size)])
        await store.write([Append(id, 0, some(1), row(id) if has_rows else None) for id in new])
        assert [await store.read(id) for id in (new[0], new[-1], "0")] == [some(1), some(1), []]
    assert sorted(each.id for each in await store.list_runs()) == sorted(ids * has_rows)


async def test_a_database_refuses_a_filter_that_is_not_valid_text(journal):
    async with opened() as store:
        with pytest.raises(JournalError):
            await store.list_runs(workflow="\udcff")


async def test_a_commit_too_large_for_one_frame_is_read_whole(store, monkeypatch):
    monkeypatch.setattr(frames, "_SPLIT_ABOVE", 150)
    blobs = [Blob(b"", bytes([i]) * 100) for i in range(5)]
    await store.write([Append("r", 0, blobs, None)])
    assert await store.read("r") == blobs


async def test_a_gap_in_the_records_is_damage(store):
    await add(store, row("r"))
    await add(store, row("r"), position=2)
    with pytest.raises(JournalDamaged, match="records are missing"):
        await store.load("r")


async def test_a_run_is_loaded_from_its_base_with_its_unread_letters(store):
    await add(store, row("r"))
    await store.post("r", letter("read"))
    await store.post("r", letter("unread"))
    await store.write([Append("r", 1, some(2), row("r", base=1, letters_read=1))])
    assert await store.load("r") == (1, some(2), [letter("unread", 2)])
    assert await store.load("r", whole=True) == (0, some(1) + some(2), [letter("unread", 2)])


async def test_loads_at_one_moment_each_get_their_own_run_or_error(store):
    await store.write([Append(str(i), 0, some(i), row(str(i))) for i in range(1, 60)])
    await add(store, row("damaged"), position=1)
    ids = ["damaged", "\0", *map(str, range(60)), "1"]
    damage, *found = await asyncio.gather(*map(store.read, ids), return_exceptions=True)
    assert (type(damage), found) == (JournalDamaged, [[], *map(some, range(60)), some(1)])


async def test_letters_are_numbered_and_a_key_lets_one_in(store):
    await add(store, row("r", "running", "me"), row("done", "success"))
    key = "k\0" + "".join(map(str, range(3000)))
    assert [await store.post("r", letter(), each) for each in (None, key, key, None)] == [1, 2, None, 3]
    assert [await store.post(each, letter()) for each in ("done", "unknown")] == [None, None]
    assert [await store.has_key("r", each) for each in (key, "k")] == [True, False]
    assert await store.letters("r", 2) == [letter(number=3)]
    assert [posted.key for posted in await store.inbox("r")] == [None, key, None]
    assert await store.unread("me") == [("r", 3)]


async def test_letters_from_many_at_once_leave_no_gap(store):
    await add(store, row("a"), row("b"))
    async with opened() as other:
        await asyncio.gather(
            *(each.post("a", letter()) for each in [store, other] * 5),
            add(store, row("a"), position=1, letters=[("b", letter()), ("unknown", letter())]),
            add(other, row("b"), position=1, letters=[("a", letter())] * 2),
        )
    assert [each.number for each in await store.letters("a", 0)] == list(range(1, 13))
    assert [len(await store.inbox(id)) for id in ("b", "unknown")] == [1, 0]


async def test_a_letter_readies_a_waiting_run_whether_it_comes_before_the_wait_or_after(store):
    await add(store, row("before", "running", "o"), row("after", "waiting"), row("none", "waiting"))
    await add(store, row("paused", "paused"))
    for id in "before", "after", "paused":
        await store.post(id, letter())
    await add(store, row("before", "waiting"), position=1)
    assert sorted(await claim(store)) == ["after", "before"]


async def test_listeners_hear_of_letters_and_of_runs_left_for_workers(store, journal):
    here, there = [], []
    await store.listen(here.append)
    async with opened() as other:
        await other.listen(there.append)
        ids = [f"{i:é>100}" for i in range(50)]
        await add(store, *map(row, ids), row("held", "running", "o"))
        await store.post("held", letter())
        assert here == [*ids, "held"]
        if "port=6432" not in journal:  # a pooler carries no rings
            await until(lambda: there == here)


async def test_claims_go_by_priority_then_age_within_a_queue_and_its_workflows(store):
    await add(store, row("new", updated=2), row("old", updated=1), row("urgent", updated=3, priority=1))
    await add(store, row("elsewhere", queue="q"), row("foreign", workflow="x"), row("paused", "paused"))
    assert [await claim(store, 2), await claim(store), await claim(store)] == [["urgent", "old"], ["new"], []]
    assert (await store.row("old"))[2:4] == ("running", await store.owner())


@pytest.mark.parametrize("concurrency", [None, 7])
async def test_workers_that_claim_at_once_share_no_run_and_keep_to_the_queue_s_concurrency(
    store, concurrency
):
    await add(store, *(row(str(i)) for i in range(40)))
    async with opened() as second, opened() as third:
        stores = [store, second, third]
        await asyncio.gather(*(each.owner() for each in stores))
        for _ in range(8):
            claims = await asyncio.gather(*(claim(each, 5, concurrency) for each in stores))
            ids = [id for each in claims for id in each]
            assert len(ids) == len(set(ids)) == (concurrency or 15)
            for each, its in zip(stores, claims, strict=True):
                for id in its:
                    await each.release(id, await each.owner(), "waiting", 0)
            await store.wake_due(0)


async def test_runs_wake_when_they_are_due(store):
    await add(store, row("soon", "waiting", due=10), row("later", "waiting", due=20))
    assert [await store.wake_due(9), await store.wake_due(10)] == [(False, 10), (True, 20)]
    assert await claim(store) == ["soon"]


async def test_only_its_owner_releases_a_run_or_sets_its_status(store):
    await add(store, row("r", "running", "me"))
    await store.release("r", "other", "waiting", 1)
    await store.set_status("r", "other", "blocked")
    assert await store.row("r") == row("r", "running", "me")
    await store.set_status("r", "me", "queued")
    assert await store.row("r") == row("r", "queued", "me")
    await store.release("r", "me", "waiting", 1)
    assert await store.row("r") == row("r", "waiting", due=1)


async def test_a_dead_owner_s_runs_are_recovered_and_their_crashes_counted_until_they_get_further(store):
    async def crash(position, progressed):
        async with opened() as other:
            owner = await other.owner()
            await add(other, row("r", "running", owner), position=position, progressed=progressed)
            assert (await store.is_alive(owner), await store.recover()) == (True, False)
        assert (await store.is_alive(owner), await store.recover()) == (False, True)
        return await store.claim(await store.owner(), ["w"], "default", 1, None)

    assert [await crash(0, False), await crash(1, False), await crash(2, True)] == [
        [Claimed("r", "w", crashes)] for crashes in (1, 2, 1)
    ]


async def test_removal_takes_all_of_a_run_but_spares_one_that_has_changed(store):
    await add(store, row("gone", updated=1.7e9 + 1 / 3), row("updated"), row("claimed", queue="q"))
    await store.post("gone", letter(), "key")
    listed = await store.list_runs()
    await add(store, row("updated", updated=1), position=1)
    await claim(store, queue="q")
    assert await store.remove(listed) == ["gone"]
    await store.compact()
    assert (await store.load("gone"), await store.inbox("gone")) == ((0, [], []), [])
    assert len(await store.list_runs()) == 2


async def test_whole_runs_are_put_with_their_inboxes(store):
    inbox = [Posted(letter("a", 1), "key"), Posted(letter("b", 2), None)]
    await store.put(
        [
            WholeRun(row("unread", "waiting", base=2, letters_read=1), some(3), inbox),
            WholeRun(row("read", "waiting", letters_read=2), some(1), inbox),
            WholeRun(row("held", "running", "o"), some(1)),
        ]
    )
    assert await store.load("unread") == (2, some(3)[2:], [letter("b", 2)])
    assert (await store.load("unread", whole=True)).records == some(3)
    assert await store.inbox("read") == inbox
    assert sorted(await claim(store)) == ["held", "unread"]
    assert [await store.post("read", letter(), key) for key in ("key", None)] == [None, 3]
    with pytest.raises(RunBusy):
        await store.put([WholeRun(row("new"), some(1)), WholeRun(row("read"), some(1), inbox)])
    assert await store.row("new") is None


async def test_marks_only_grow(store):
    for value in 2, 1:
        await store.raise_mark("tick", value)
    assert [await store.mark("tick"), await store.mark("other"), await store.marks()] == [
        2,
        None,
        {"tick": 2},
    ]


async def test_a_quota_is_written_only_by_one_who_has_its_latest_version(store):
    assert (await store.quota("q"))[:2] == (0, b"")
    swaps = [await store.swap_quota("q", *each) for each in [(0, b"a"), (0, b"b"), (1, b"c")]]
    assert (swaps, (await store.quota("q"))[:2]) == ([True, False, True], (2, b"c"))


async def test_many_may_make_one_journal_at_once(journal):
    with pytest.raises(JournalError, match="there is no journal"):
        await open_store(None, create=False)

    async def join(id):
        async with opened() as store:
            await add(store, row(id))

    await asyncio.gather(*map(join, "abcdef"))
    async with opened() as store:
        assert len(await store.list_runs()) == 6


async def child(name):
    return await step(name)


async def family():
    first = await step("a")
    spawned = await durable.spawn(child, "b")
    return [first, await spawned.result(), await step(await durable.receive("go"))]


async def test_a_run_with_a_child_and_a_message_is_stopped_and_goes_on(journal):
    await stop_in("b", run(family))
    async with durable.Runtime() as runtime:
        await (await runtime.get("r")).send("go", "c")
    assert await run(family) == list("abc")
    assert ran() == list("bc")
