"""What one request may cost the others, and the machine."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import durable
from durable.nodes.registry import Registry
from durable.runtime.connection import connect
from durable.runtime.listing import list_runs
from durable.web.app import open_app
from durable.web.console import Settings
from durable.web.offers import Offers
from durable.web.replies import Refused
from durable.web.slots import Slots
from durable.web.tokens import Token
from journal.sqlite import store
from journal.store import WholeRun
from tests.support import PATIENCE, eventually
from tests.web.support import Server

SECRET = "me-0123456789abcdef"


async def nothing():
    pass


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/savings?id=slow"),
        ("GET", "/runs/slow"),
        ("GET", "/runs/slow/questions"),
        ("POST", "/runs/slow/pause"),
    ],
)
async def test_a_run_that_is_slow_to_read_holds_up_no_other_request(tmp_path, monkeypatch, method, path):
    journal = str(tmp_path / "journal.db")
    for id in "slow", "other":
        await durable.run(nothing, id=id, journal=journal)
    reading, may_end, decode = threading.Event(), threading.Event(), store.loaded

    def slowly(id, *rows, **options):
        if id == "slow":
            reading.set()
            assert may_end.wait(PATIENCE)
        return decode(id, *rows, **options)

    monkeypatch.setattr(store, "loaded", slowly)
    settings = Settings(journal, [Token("me", SECRET, "write")], Offers([]), Registry(), (), (), None, 1)
    async with open_app(settings) as app:
        options = {"base_url": "http://localhost/api", "headers": {"Authorization": f"Bearer {SECRET}"}}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), verify=False, **options) as client:
            slow = asyncio.create_task(client.request(method, path))
            await asyncio.to_thread(reading.wait, PATIENCE)
            others = [(await client.get(each)).status_code for each in ("/runs", "/runs/other", "/inbox")]
            assert (others, slow.done()) == ([200] * 3, False)
            may_end.set()
            await slow


@pytest.mark.parametrize(
    ("workflow", "statuses", "numbers"),
    [
        (None, ["queued"], [0, 2, 4]),
        (None, ["interrupted"], [11, 21, 31]),
        ("send", [], [1, 3, 5]),
        ("send", ["success"], [1, 3, 5]),
    ],
)
async def test_no_filter_reads_every_row(tmp_path, monkeypatch, workflow, statuses, numbers):
    await durable.run(nothing, id="model", journal=(journal := tmp_path / "journal.db"))
    async with connect(journal) as connection:
        row, records = await connection.row("model"), await connection.store.read("model")

        def copy(n):
            status = "queued" if n % 2 == 0 else "interrupted" if n % 10 == 1 and n > 1 else "success"
            name = "mail:send" if n % 2 else "send:other"
            return WholeRun(row._replace(id=str(n), workflow=name, status=status, updated=1000 - n), records)

        await connection.store.put([copy(n) for n in range(400)])
        read, listed = [], connection.store.list_runs

        async def counting(**filters):
            read.extend(rows := await listed(**filters))
            return rows

        monkeypatch.setattr(connection.store, "list_runs", counting)
        assert [int(run.id) for run in await list_runs(connection, workflow, 3, statuses)] == numbers
        assert len(read) < 70


async def test_the_line_for_a_process_is_bounded_in_length_and_in_time():
    slots = Slots(1, line=1, patience=0.01)
    await slots.take()
    waiting = asyncio.create_task(slots.take())
    await asyncio.sleep(0)
    with pytest.raises(Refused, match="--processes"):
        await slots.take()
    assert not waiting.done()
    with pytest.raises(Refused):
        await waiting
    slots.give_back()
    await slots.take()


def test_a_burst_of_webhooks_waits_its_turn_for_a_process(project):
    server = Server(project, "--processes=1")
    server.post("/hooks/echo", {"number": "unfit"}, "shop", status=400)  # it must give its turn back
    with ThreadPoolExecutor() as pool:
        replies = [pool.submit(server.post, "/hooks/gated?wait=60", {"gate": "open"}, "shop") for _ in "ab"]
        eventually(lambda: project.lines("shouted"))
        server.project.durable("ls")  # as long as a second process would take to begin its run
        project.write("open", "")
        runs = [server.get(f"/runs/{reply.result()['id']}") for reply in replies]
    first, second = sorted((run["attempts"][0] for run in runs), key=lambda attempt: attempt["started"])
    assert first["ended"] < second["started"] and project.lines("shouted") == ["ready", "through"] * 2
    server.stop()
