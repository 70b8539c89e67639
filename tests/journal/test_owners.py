import os
import shutil
import subprocess
from pathlib import Path

import pytest

from durable import RunBusy
from journal.sqlite.pins import Pin
from tests.runtime.kit import begun, hold, kill_in, opened, ran, release, run, script, step, until

OWNERS = Path(".durable/journal.db-owners")


@pytest.mark.parametrize("has_pins", [True, False])
async def test_an_owner_is_alive_until_its_store_closes(monkeypatch, has_pins):
    if not has_pins:
        monkeypatch.setattr(Pin, "hold", lambda pin, alone=False: False)
    async with opened() as onlooker:
        async with opened() as store:
            owner = await store.owner()
            assert [await onlooker.is_alive(owner) for _ in range(2)] == [True, True]
        assert not await onlooker.is_alive(owner)
    assert os.listdir(OWNERS) == []


async def test_a_look_from_its_own_process_does_not_free_an_owner(project):
    async with opened() as store:
        owner = await store.owner()
        assert await store.is_alive(owner)
        check = "async def main():\n async with opened() as store: return await store.is_alive(sys.argv[1])"
        assert project.python(script(project, check, "main()"), owner).stdout == "True\n"


@pytest.mark.parametrize("owner", ["", "../journal.db", "123-unknown"])
async def test_a_name_that_is_no_owner_s_is_dead_and_removes_nothing(owner):
    async with opened() as store:
        await store.owner()
        assert not await store.is_alive(owner)
    assert Path(".durable/journal.db").exists()


@pytest.mark.parametrize("journal", ["sqlite", "postgres"], indirect=True)
async def test_a_killed_owner_s_run_is_free_at_once_though_a_forked_child_lives_on(
    project, journal, monkeypatch
):
    if "://" in journal:
        monkeypatch.setenv("DURABLE_JOURNAL", f"{journal}&lease=3600")
    flow = script(
        project,
        """
        import os

        @activity
        async def forks():
            if not os.fork():
                os.read(0, 1)
                os._exit(0)

        async def main():
            await forks()
            return await step("a")
        """,
    )
    # The child lives until the test's end closes its stdin.
    kill_in("a", project, flow, stdin=subprocess.PIPE)
    async with opened() as store:
        await until(store.recover)
    assert project.python(flow).stdout == "a\n"
    assert list(Path().glob("journal.db-owners/*")) == []


async def test_a_run_is_owned_under_every_name_of_its_journal(project):
    hold("a")
    project.spawn(script(project, "", "run(step, 'a')"))
    await begun("a")
    Path("link.db").symlink_to(".durable/journal.db")
    with pytest.raises(RunBusy):
        await run(step, "a", journal="link.db")


async def test_an_owner_that_was_taken_for_dead_is_fenced_and_starts_nothing_more(project):
    flow = script(
        project,
        """
        @activity
        async def first():
            await work(os.environ["WHO"])

        async def main():
            await first()
            await step("second")

        import os
        """,
    )
    hold("stale")
    stale = project.spawn(flow, env={"WHO": "stale"})
    await begun("stale")
    shutil.rmtree(OWNERS)
    project.python(flow, env={"WHO": "new"})
    release("stale")
    assert "RunBusy: run 'r' was taken" in stale.communicate()[1]
    assert ran() == ["stale", "new", "second"]
