"""Lost answers, outages, and owners that die or freeze."""

import asyncio
import inspect
import signal
import threading
import time

import asyncpg
import pytest

import durable
from durable.runtime.tries import WATCHERS
from journal import Append, JournalError, RunBusy
from journal.records import End
from tests.journal.test_contract import add, claim, letter, row, some
from tests.postgres.fixtures import skipped_if_missing
from tests.postgres.servers import Cluster
from tests.runtime.kit import (
    begun,
    hold,
    opened,
    ran,
    records,
    release,
    run,
    script,
    start,
    step,
    traced,
    until,
)
from tests.support import PATIENCE

LOSSES = ["lose request", "lose answer", "late request"]


@pytest.fixture
def flaky(cluster, schema, proxy):
    return cluster.url(schema, via=proxy.port)


async def main():
    return [await step(name) for name in ("first", "second", "third")]


async def delivered(proxy, fault):
    """A late request reaches the server now, and its answer is lost too."""
    proxy.let_through()
    await until(lambda: proxy.faults == 1 + (fault == "late request"))


@pytest.mark.parametrize("fault", LOSSES)
async def test_a_commit_in_doubt_is_written_once_and_no_call_runs_again(proxy, flaky, url, fault):
    proxy.on_next(b"second", fault)
    assert await run(main, journal=flaky) == ran() == ["first", "second", "third"]
    await delivered(proxy, fault)
    assert len(await records(End, journal=url)) == 3


async def test_a_rival_s_equal_frame_is_not_taken_for_one_s_own(proxy, flaky, url):
    async with opened(flaky) as store, opened(url) as rival:
        await rival.write([Append("contested", 0, some(1), None)])
        proxy.on_next(b"contested", "lose answer")
        with pytest.raises(RunBusy):
            await store.write([Append("contested", 0, some(1), None)])
    assert proxy.faults == 1


@pytest.mark.parametrize("fault", LOSSES)
async def test_a_letter_in_doubt_is_posted_once(proxy, flaky, fault):
    async with opened(flaky) as store:
        await add(store, row("r"))
        proxy.on_next(b"hello", fault)
        assert await store.post("r", letter("hello")) == 1
        await delivered(proxy, fault)
        assert len(await store.inbox("r")) == 1


@pytest.mark.parametrize("fault", LOSSES)
async def test_a_claim_in_doubt_strands_no_run(proxy, flaky, fault):
    async with opened(flaky) as store:
        await add(store, row("a", updated=1), row("b", updated=2))
        proxy.on_next((await store.owner()).encode(), fault)
        assert await claim(store, 1) == ["a"]
        await delivered(proxy, fault)
        assert await claim(store, 1) == ["b"]


async def test_a_removal_in_doubt_says_what_went(proxy, flaky):
    async with opened(flaky) as store:
        await add(store, row("doomed"))
        proxy.on_next(b"doomed", "lose answer")
        assert await store.remove([row("doomed")]) == ["doomed"]
    assert proxy.faults == 1


async def test_what_a_long_outage_left_undone_is_settled_by_the_next_claim(cluster, schema, proxy):
    async with opened(cluster.url(schema, via=proxy.port, patience=0.1)) as store:
        await add(store, row("a", updated=1), row("b", updated=2))
        owner = await store.owner()
        proxy.on_next(owner.encode(), "hold answer")
        claiming = asyncio.create_task(claim(store, 1))
        await until(lambda: proxy.faults)
        proxy.is_down = True
        proxy.cut()
        with pytest.raises(JournalError, match="out of reach"):
            await claiming
        proxy.is_down = False
        await until(lambda: store.term() is not None)
        assert await claim(store, 1) == ["a"]

        proxy.is_down = True
        proxy.cut()
        with pytest.raises(JournalError, match="out of reach"):
            await store.release("a", owner, "waiting")
        proxy.is_down = False
        await until(lambda: store.term() is not None)
        assert (await claim(store, 1), (await store.row("a")).owner) == (["b"], "")


async def test_an_outage_past_the_patience_stops_the_run_and_it_can_be_resumed(cluster, schema, proxy, url):
    hold("second")
    running = start(main, journal=cluster.url(schema, via=proxy.port, patience=0.2))
    await begun("second")
    proxy.is_down = True
    proxy.cut()
    release("second")
    with pytest.raises(JournalError, match=r"out of reach for 0\.2 s") as raised:
        await running
    assert cluster.password not in str(raised.value)
    await run(main, journal=url)
    assert ran() == ["first", "second", "second", "third"]


@pytest.mark.parametrize("way", ["url", "pooled_url"])
async def test_a_run_goes_on_through_a_crash_of_the_server(cluster, schema, way):
    with skipped_if_missing():
        location = getattr(cluster, way)(schema)
    hold("second")
    running = start(main, journal=location)
    await begun("second")
    cluster.crash()
    release("second")
    await asyncio.to_thread(cluster.start)
    assert await running == ran() == ["first", "second", "third"]


async def test_an_owner_that_has_yet_to_come_back_after_a_restart_keeps_its_runs(cluster, proxy, flaky, url):
    async with opened(flaky) as store, opened(url) as other:
        await add(store, row("r", "running", await store.owner()))
        proxy.is_down = True
        cluster.crash()
        cluster.start()
        assert not await other.recover()


async def test_an_answer_that_comes_after_a_takeover_begins_no_call(proxy, flaky, url):
    proxy.on_next(b"second", "hold answer")
    stale = start(main, journal=flaky)
    await until(lambda: proxy.faults)
    proxy.is_down = True
    proxy.cut()
    async with opened(url) as store:
        await until(store.recover)
    await run(main, journal=url)
    proxy.is_down = False
    with pytest.raises(RunBusy, match="was taken"):
        await stale
    assert ran() == ["first", "second", "third"]


@pytest.mark.parametrize("way", ["url", "pooled_url"])
async def test_a_frozen_owner_loses_its_run_with_its_lease_and_begins_nothing_when_it_thaws(
    project, cluster, schema, way, monkeypatch
):
    with skipped_if_missing():
        monkeypatch.setenv("DURABLE_JOURNAL", getattr(cluster, way)(schema, lease=1))
    hold("second")
    source = inspect.getsource(main)
    frozen, same = project.spawn(script(project, source)), project.load(source, step=step).main
    await begun("second")
    with pytest.raises(RunBusy, match=f"in process {frozen.pid}@"):
        await run(same)
    frozen.send_signal(signal.SIGSTOP)
    release("second")
    async with opened() as store:
        await until(store.recover)
    await run(same)
    frozen.send_signal(signal.SIGCONT)
    assert "RunBusy: run 'r' was taken" in frozen.communicate()[1]
    assert ran() == ["first", "second", "second", "third"]


async def test_an_owner_that_only_waits_learns_when_it_thaws_that_its_run_was_taken(
    project, cluster, schema, monkeypatch
):
    monkeypatch.setenv("DURABLE_JOURNAL", cluster.url(schema, lease=1))
    source = "async def main():\n    await step('first')\n    return await durable.receive('word')\n"
    frozen, same = (
        project.spawn(script(project, source)),
        project.load(source, step=step, durable=durable).main,
    )
    await begun("first")
    async with durable.Runtime() as runtime:
        store = runtime.connection.store

        async def is_waiting():
            return (await store.row("r")).status == "waiting"

        await until(is_waiting)
        frozen.send_signal(signal.SIGSTOP)
        await until(store.recover)
        await (await runtime.get("r")).send("word", 7)
    assert await run(same) == 7
    frozen.send_signal(signal.SIGCONT)
    assert "RunBusy: run 'r' was taken" in frozen.communicate(timeout=PATIENCE)[1]


async def test_an_owner_that_stalls_between_a_commit_and_its_call_does_not_begin_it(proxy, flaky, url):
    stalled, thawed = threading.Event(), threading.Event()

    def stall(about_to_begin):
        if traced() == ["first"]:
            stalled.set()
            assert thawed.wait(PATIENCE)

    async def stale_owner():
        WATCHERS.set((stall,))
        await run(main, journal=flaky)

    stale = asyncio.create_task(asyncio.to_thread(asyncio.run, stale_owner()))
    await until(stalled.is_set)
    proxy.is_down = True
    proxy.cut()
    async with opened(url) as store:
        await until(store.recover)
    await run(main, journal=url)
    proxy.is_down = False
    thawed.set()
    with pytest.raises(RunBusy, match="was taken"):
        await stale
    assert ran() == ["first", "second", "third"]


async def test_a_blocked_event_loop_loses_no_lease(cluster, schema):
    async with opened(cluster.url(schema, lease=0.6)) as store:
        owner, term = await store.owner(), store.term()
        time.sleep(0.8)
        assert store.term() == term
        assert await store.is_alive(owner)


async def test_workers_behind_a_pooler_run_a_queue_and_hear_messages_by_polling(pooled_url, url):
    async def waits(name):
        return await step(name) + await durable.receive("go")

    async with durable.Runtime(pooled_url) as worker, durable.Runtime(url) as client:
        handles = [await client.start(waits, name, queue="default") for name in "abc"]
        serving = asyncio.create_task(worker.serve(waits))
        await until(lambda: len(traced()) == 3)
        for handle in handles:
            await handle.send("go", "!")
        assert [await handle.result() for handle in handles] == ["a!", "b!", "c!"]
    await serving


async def test_of_several_hosts_the_one_that_can_write_is_used(cluster, schema):
    with Cluster() as demoted:
        db = await asyncpg.connect(demoted.url(None))
        await db.execute("ALTER ROLE durable SET default_transaction_read_only = on")
        await db.execute(f"ALTER ROLE durable PASSWORD '{cluster.password}'")
        await db.close()
        both = cluster.url(schema, host=f"{demoted.folder},{cluster.folder}")
        assert await run(step, "a", journal=both) == "a"
