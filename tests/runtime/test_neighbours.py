"""Runs share commits, and a step may be taken from another run's task. Nothing else passes between them."""

import asyncio
import sys

import pytest
import structlog

import durable
from durable.replay import calls
from durable.runtime.bodies import Bodies
from journal import RunBusy
from journal.codec import repeats


@durable.activity
async def being_handled(*_):
    return repr(sys.exception())


async def flow(name):
    seen = []
    for _ in range(3):
        seen.append(await being_handled(name))
        durable.log.info("step", meant_for=name)
    return seen


async def test_a_log_line_has_its_own_runs_context(request):
    request.addfinalizer(structlog.reset_defaults)
    captured = structlog.testing.LogCapture()
    structlog.configure([structlog.contextvars.merge_contextvars, captured])

    async def for_tenant(name):
        structlog.contextvars.bind_contextvars(tenant=name)
        await runtime.run(flow, name)

    async with durable.Runtime() as runtime:
        await asyncio.gather(*map(for_tenant, "abc"))
    lines = captured.entries
    assert len(lines) == 9
    assert [line["tenant"] for line in lines] == [line["meant_for"] for line in lines]


async def test_one_runs_refusal_is_not_the_exception_that_the_others_handle(monkeypatch):
    async with durable.Runtime() as runtime:
        write = runtime.connection.store.write

        async def refusing(appends):
            if any(each.run == "lost" and each.position for each in appends):
                raise RunBusy("lost")
            await write(appends)

        monkeypatch.setattr(runtime.connection.store, "write", refusing)
        runs = (runtime.run(flow, id, id=id) for id in ("a", "lost", "b"))
        a, lost, b = await asyncio.gather(*runs, return_exceptions=True)
    assert isinstance(lost, RunBusy)
    assert a == b == ["None"] * 3


async def test_an_interrupt_in_one_runs_share_of_a_commit_leaves_none_hanging():
    class Interrupt(BaseException):
        pass

    def interrupted_once(bodies, synced):
        monkeypatch.undo()
        raise Interrupt

    async with durable.Runtime() as runtime:
        with pytest.MonkeyPatch.context() as monkeypatch:
            monkeypatch.setattr(Bodies, "committed", interrupted_once)
            ends = await asyncio.gather(*(runtime.run(flow, id) for id in "abc"), return_exceptions=True)
    assert sorted(type(end).__name__ for end in ends) == ["Interrupt", "list", "list"]


async def test_no_large_argument_is_held_once_the_journal_is_closed():
    await durable.run(flow, "x" * 100_000)
    assert not repeats.recent
    assert not calls._latest_large
