import pytest

import durable
from durable.runtime import stranded
from journal import JournalError
from tests.runtime.kit import begun, hold, ran, release, step, until


async def main():
    return [await step("a"), await step("b")]


async def test_a_process_that_lives_on_lets_go_of_a_run_that_it_could_not_write(monkeypatch):
    async def refuse(appends):
        raise JournalError("the disk is full")

    async def has_ended():
        return (await runtime.connection.history("r")).ending

    monkeypatch.setattr(stranded, "POLL_INTERVAL", 0.005)
    hold("a")
    async with durable.Runtime() as runtime:
        handle = await runtime.start(main, id="r")
        await begun("a")
        with monkeypatch.context() as full:
            full.setattr(runtime.connection.store, "write", refuse)
            release("a")
            with pytest.raises(JournalError):
                await handle.result()
        end = await until(has_ended)
        assert (end.status, end.reason) == ("interrupted", "the disk is full")
        assert await runtime.connection.store.claim("worker", ["test_stranded:main"], "default", 1, None)
    assert ran() == ["a"]
