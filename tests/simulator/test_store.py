"""The simulated store keeps the contract of the real ones."""

import inspect
from contextlib import asynccontextmanager
from itertools import count

import pytest

from tests.journal import test_contract
from tests.simulator.fleet.disk import Disk
from tests.simulator.fleet.store import Link, SimulatedStore

CONTRACT = [
    test
    for name, test in vars(test_contract).items()
    if name.startswith("test_") and "store" in inspect.signature(test).parameters
]


def cases(test):
    """For a test with one parametrized argument at most."""
    marks = [mark for mark in getattr(test, "pytestmark", ()) if mark.name == "parametrize"]
    return [{mark.args[0]: value} for mark in marks for value in mark.args[1]] or [{}]


@pytest.mark.parametrize("test", CONTRACT, ids=lambda test: test.__name__)
async def test_it_keeps_the_contract(test, monkeypatch):
    names = count()

    @asynccontextmanager
    async def opened():
        yield (store := SimulatedStore(disk, f"owner{next(names)}", Link()))
        await store.close()

    monkeypatch.setattr(test_contract, "opened", opened)
    fixtures = {"journal": "simulated", "monkeypatch": monkeypatch}
    wanted = {name: fixtures[name] for name in inspect.signature(test).parameters if name in fixtures}
    for case in cases(test):
        disk = Disk()
        async with opened() as store:
            await test(store=store, **wanted, **case)
