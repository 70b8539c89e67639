"""A long run's history is packed in memory. Here every run counts as long."""

import gc
import tracemalloc

import pytest
from msgspec.structs import astuple

import durable
from durable.replay.history import History
from journal import open_store, packed
from journal.records import AttemptStart, End, Launch, Site, Start, Supersede
from tests.runtime.kit import ran, step


@pytest.fixture(autouse=True, params=[3, 12])
def packed_early(request, monkeypatch):
    monkeypatch.setattr(packed, "PACKED_FROM", request.param)
    monkeypatch.setattr(packed, "_BLOCK", request.param * 2)
    monkeypatch.setattr(packed, "_OPEN_BLOCKS", 2)


def calls(count):
    yield Launch("w", "", "", {})
    yield AttemptStart(0.0, "me", True, 0)
    yield Site("activity", "f", "plain", ("x",), b"code", {}, "", 0)
    for position in range(3, 3 + 2 * count, 2):
        yield Start(-1, position.to_bytes(16), -1, 2, (b"\x01",), float(position))
        yield End(position, float(position), b"a result")


async def test_an_edit_pays_only_for_what_changed():
    async def flow(names):
        return await durable.parallel((step(name) for name in names), limit=2)

    names = [f"item {number}" for number in range(9)]
    assert await durable.run(flow, names, id="r") == ran() == names
    assert await durable.run(flow, names, id="r") == names
    assert ran() == []
    names[4] = "other"
    assert await durable.run(flow, names, id="r") == names
    assert ran() == ["other"]

    store = await open_store(None)
    try:
        records = list(await store.read("r"))
    finally:
        await store.close()
    long = History(records)
    packed.PACKED_FROM = len(records)
    short = History(records)
    assert (type(long.records), type(short.records)) == (packed.PackedRecords, list)
    assert list(long.records) == short.records
    assert list(map(astuple, long.entries.values())) == list(map(astuple, short.entries.values()))


def test_whoever_holds_an_entry_sees_what_happens_to_it():
    history = History(calls(10))
    held = history.entries[15]
    history.add(Supersede(calls=(17,), reopened={15: "it failed"}))
    assert held is history.entries[15]
    assert held.end is None
    assert history.entries[17].superseded
    assert [position for position in (-1, 0, 15, 16, 99) if position in history.entries] == [15]


def test_a_finished_call_takes_little_memory():
    gc.collect()
    tracemalloc.start()
    try:
        history = History(calls(3000))
        taken, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert taken / len(history.entries) < 150
