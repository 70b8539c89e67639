import asyncio
from contextlib import suppress

import pytest

import durable
from durable.runtime import archive
from tests.fuzz import flows


async def _fill(folder):
    journal = folder / "journal.db"

    async def until_it_waits(*call, id):
        with suppress(durable.RunPaused):
            await durable.run(*call, id=id, journal=journal, wait=False)

    await durable.run(flows.typed, id="done", journal=journal)
    await until_it_waits(flows.twice, id="again")
    for word in "first", "second", "second":
        await until_it_waits(flows.busy, word, id="busy")
    async with durable.Runtime(journal) as runtime:
        await (await runtime.get("again")).send("go", 1, key="once")
        assert len(await runtime.inbox()) == 2
        with open(folder / "export.jsonl", "wb") as file:
            await archive.export_runs(runtime.connection, None, file)


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """A folder with a journal and its export. The runs are `done`, `again` and `busy`, with its children."""
    folder = tmp_path_factory.mktemp("sample")
    asyncio.run(_fill(folder))
    return folder
