"""The pages on writing and running workflows."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

import durable
import durable.testing
from durable import activity, agent, approve, current_call, workflow
from tests.docs.page import of
from tests.docs.shell import bash
from tests.support import PATIENCE
from tests.waiting.kit import asked


@activity
async def shout(text: str) -> str:
    return text.upper()


@workflow
async def digest(urls: list[str]) -> list[str]:
    return await durable.parallel(map(shout, urls))


@of("docs/workflows.md")
async def test_workflows(page):
    flow = page.load(
        "async def digest", {"fetch": shout, "summarise": activity(lambda pages: "+".join(pages))}
    )
    assert await durable.run(flow.digest, ["a", "b"]) == "A+B"


@of("docs/activities.md")
async def test_activities(page, site):
    assert await durable.run(page.load("def fetch").fetch, site.url) == "hello"


@of("docs/changes.md")
async def test_changes(page):
    times = page.load("def times").times

    async def main(n):
        return await times(n)(5)

    assert [await durable.run(main, n, id="r") for n in (2, 3)] == [10, 15]


@of("docs/replay.md")
async def test_replay(page, project, durable_harness):
    given = {
        "folder": "texts",
        "list_files": activity(fresh=True, name="list")(lambda folder: sorted(Path(folder).iterdir())),
        "read": activity(fresh=True, name="read")(lambda path: path.read_text()),
    }
    main, model = page.function("list_files", given, "notes"), durable_harness.mock_agent("", "short")
    for count, name in enumerate("ba", 1):
        project.write(f"texts/{name}", name)
        assert await durable_harness.run(main, id="r") == ["short"] * count
    assert len(model.calls) == 2


@of("docs/values.md")
async def test_values(page):
    with httpx.Client(verify=False) as client, pytest.raises(durable.UnstorableError) as refused:
        await durable.run(activity(lambda: [1, 2, Holder(client)]))
    page.shows("cannot be stored", str(refused.value)[str(refused.value).index("at [") :])


@dataclass
class Holder:
    client: object


@of("docs/guard.md")
async def test_guard(page, project):
    source = "from datetime import datetime" + "\n" * 29 + "async def audit():\n    started = datetime.now()"
    with pytest.raises(durable.DeterminismError) as refused:
        await durable.run(project.load(source, "audit").audit)
    page.shows("DeterminismError", f"DeterminismError: {refused.value}")

    timings = {}
    await durable.run(page.function("unguarded", {"metrics": SimpleNamespace(timing=timings.__setitem__)}))
    assert 0 < timings["review"] < time.monotonic()


@of("docs/composition.md")
async def test_composition(page, durable_harness):
    children = page.function("spawn", {"transcode": digest, "videos": [["a"], ["b"]]}, "results")
    assert await durable_harness.run(children) == [["A"], ["B"]]

    @activity
    def charge(trip):
        raise OSError("declined")

    cancel = activity(name="cancel")(lambda booking: Path(booking).touch())
    given = {"trip": "rome", "book": shout, "cancel_booking": cancel, "charge": charge}
    with pytest.raises(OSError, match="declined"):
        await durable_harness.run(page.function("saga()", given))
    assert Path("ROME").exists()

    counter = page.load("restart(total)").counter
    for _ in range(101):
        durable_harness.send("add", 2)
    with pytest.raises(durable.RunCancelled):
        await durable_harness.run(counter, id="count", deadline=3600)
    assert '{"total": 200}' in bash(f"durable show count --journal '{durable_harness.journal}'")


@dataclass
class Order:
    item: str


@of("docs/people.md")
async def test_people(page, durable_harness, capsys):
    durable_harness.answer("called", "Owls")
    durable_harness.answer("size", "M")
    durable_harness.approve()
    questions = page.function("What should", returning="title, size, [vote.by for vote in approval.votes]")
    assert await durable_harness.run(questions) == ("Owls", "M", ["ann", "bo"])

    async def both():
        size, approval = await durable.parallel([durable.ask("Which size?"), approve("Publish?")])
        return size, approval.votes[0].comment

    async with durable.Runtime() as runtime, asyncio.timeout(PATIENCE):
        handle = await runtime.start(both, id="june")
        reference = (await asked(handle, 2))[1].reference
        await page.function("runtime.inbox", {"runtime": runtime}, fill={"7-c41f09": reference})()
        assert await handle.result() == ("M", "Looks fine")
        assert f"june {reference} Publish?" in capsys.readouterr().out

        given = {"Order": Order, "order": Order("tea"), "delivery_id": "1"}
        inside, outside = page.take("delivery_id").splitlines()
        receiving = page.function("delivery_id", given, "order", fill={outside: ""})
        given["handle"] = await runtime.start(receiving)
        await page.function("delivery_id", given, fill={inside: ""})()
        assert await given["handle"].result() == Order("tea")


@of("docs/running.md")
async def test_running(page, site, provider, capsys):
    given = {"digest": digest, "urls": ["a"]}
    assert await page.function("await durable.run", given, "result")() == ["A"]
    await page.function("runs.db", given)()
    assert capsys.readouterr().out.endswith(" ['A']\n")

    flow = page.load("lifespan", {"httpx": httpx})
    assert await durable.run(flow.digest, [site.url] * 2) == ["hello"] * 2


@of("docs/workers.md")
async def test_workers(page, project):
    @workflow
    async def publish(notes: str) -> str:
        return await shout(notes)

    starting = page.take("runtime.serve").splitlines()[-1]
    given = {"publish": publish, "digest": digest}
    worker = asyncio.create_task(page.function("runtime.serve", given, fill={starting: ""})())
    async with durable.Runtime() as runtime:
        serve = page.take("runtime.serve").removesuffix(f"{starting}\n")
        start = page.function("runtime.serve", {**given, "runtime": runtime}, "handle", fill={serve: ""})
        assert await (await start()).result() == "JUNE.TXT"
    worker.cancel()
    await asyncio.wait([worker])

    check = activity(name="check")(lambda order: Path("checked").touch())
    await durable.run(page.function("patched", {"order": "tea", "check": check, "charge": shout}))
    assert Path("checked").exists()


@activity(retry=2)
def publish(text: str) -> str:
    raise AssertionError("it is mocked")


@workflow
async def article(topic: str) -> str:
    text = await agent(f"Write about {topic}")
    await approve("Publish?")
    return await publish(text)


@activity
def reserve(sku: str) -> None:
    Path(sku).touch()


@workflow
async def checkout(cart: list[str]) -> None:
    await durable.parallel(map(reserve, cart))


@activity
def copy_rows(table: str) -> None:
    call = current_call()
    for row in range(call.last_heartbeat, call.resources[table]):
        call.heartbeat(row + 1)


@of("docs/testing.md")
async def test_testing(page, durable_harness):
    flow = page.load("def test_a_draft", {"publish": publish, "article": article})
    await flow.test_a_draft_is_published_after_a_week(durable_harness)

    shop = SimpleNamespace(reset=lambda: Path("sku-1").unlink(missing_ok=True))
    given = {"harness": durable_harness, "checkout": checkout, "cart": ["sku-1"], "shop": shop}
    await page.function("crash_at_every_record", given)()

    await durable.run(checkout, ["sku-1"], id="order-17")
    bash("mkdir -p tests/runs && durable export order-17 -o tests/runs/order-17.jsonl")
    await page.load("order-17", given).test_runs_in_flight_survive_this_deploy()

    await page.function("fake_call", {"db": {"users": 1000}, "copy_rows": copy_rows})()
