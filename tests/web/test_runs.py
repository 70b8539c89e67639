from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

import durable
from durable.agents.messages import Reply, ToolCall
from durable.runtime.connection import connect
from durable.runtime.forks import fork
from tests.support import eventually
from tests.web.support import Server


@durable.activity
async def step(text):
    return f"did {text}"


@durable.workflow(name="steps")
async def steps(texts):
    return [await step(text) for text in texts]


async def test_the_list_is_searched_filtered_and_paged(server):
    async with durable.Runtime(server.journal) as runtime:
        for number in range(5):
            await runtime.run(steps, [], id=f"Paged_{number}")
        await runtime.run(steps, [], id="PagedX9")
    pages = [server.get("/runs", search="paged_", limit=2)]
    while pages[-1]["next"]:
        pages.append(server.get("/runs", search="paged_", limit=2, cursor=pages[-1]["next"]))
    assert [[run["id"][-1] for run in page["runs"]] for page in pages] == [["4", "3"], ["2", "1"], ["0"]]
    assert server.get("/runs", search="paged", status="failed")["runs"] == []
    assert server.get("/runs", search="paged", workflow="echo")["runs"] == []


async def test_an_id_may_hold_what_means_something_in_a_url(server):
    await durable.run(steps, ["a"], id=(id := "a/calls?x=%41#é +"), journal=server.journal)
    assert server.get(f"/runs/{quote(id, safe='')}")["id"] == id


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/runs/nobody", 404),
        ("/runs/%00", 404),
        ("/runs?cursor=x", 400),
        ("/runs?limit=0", 422),
        ("/runs?status=faild", 422),
        ("/runs/nobody/calls?state=faild", 422),
        ("/runs?search=%00", 422),
        ("/graphs/echo", 404),
        ("/graphs/..%2Ftokens.toml", 404),
    ],
)
def test_a_bad_request_gets_one_error(server, path, status):
    response = server.request("GET", path)
    assert (response.status_code, list(response.json())) == (status, ["error"])


async def test_any_two_attempts_are_compared(server):
    for texts in ["a", "b", "c"], ["a", "B"], ["a", "B", "d"]:
        await durable.run(steps, texts, id="edited", journal=server.journal)

    def compared(**attempts):
        rows = server.get("/runs/edited/changes", **attempts)["rows"]
        return [
            (row["verdict"], *(row[side] and row[side]["title"] for side in ("before", "after")))
            for row in rows
        ]

    assert compared(before=1, after=2) == [
        ("reused", "step('a')", "step('a')"),
        ("again", "step('b')", "step('B')"),
        ("removed", "step('c')", None),
    ]
    assert [verdict for verdict, *_ in compared()] == ["reused", "reused", "new"]
    assert (
        server.get("/runs/edited/changes", before=1)["first"]["reason"]
        == "its argument 'text' changed: 'b' -> 'B'"
    )
    assert server.get("/runs/edited/changes")["arguments"]["before"] == {"texts": ["a", "B"]}
    assert server.get("/savings", id="edited")["edited"]["calls"] == 2


async def test_a_redone_call_has_the_result_of_each_attempt(server):
    results = iter(["first", "second"])

    @durable.activity(version="1")
    async def draw():
        return next(results)

    @durable.workflow(name="drawing")
    async def drawing():
        return await draw()

    await durable.run(drawing, id="drawn", journal=server.journal)
    await durable.run(drawing, id="drawn", journal=server.journal, redo="draw")
    row = server.get("/runs/drawn/changes")["first"]
    calls = [
        server.get(f"/runs/drawn/calls/{row[side]['id']}", attempt=n)
        for n, side in ((1, "before"), (2, "after"))
    ]
    assert (row["verdict"], [call["result"] for call in calls]) == ("again", ["first", "second"])


class Model:
    name = "scripted"

    async def respond(self, request):
        is_first = len(request.messages) == 1
        return Reply(tool_calls=(ToolCall("1", "look", "{}"),)) if is_first else Reply("done")


async def test_an_agents_call_lists_its_own_turns_and_tools(server):
    def look() -> str:
        """Look."""
        return "seen"

    async def two_agents():
        for prompt in "one", "two":
            await durable.agent(prompt, model=Model(), tools=[look])
        await step("after")

    await durable.run(two_agents, id="agents", journal=server.journal)
    ids = [call["id"] for call in server.get("/runs/agents/calls")["calls"]]
    turns = [
        [turn["id"] for turn in server.get(f"/runs/agents/calls/{id}")["turns"]] for id in (ids[0], ids[5])
    ]
    assert turns == [ids[:3], ids[3:6]]


async def test_a_watched_run_is_followed_through_a_restart(server):
    async def rounds(number):
        await step(str(number))
        await durable.receive("go")
        return durable.restart(number + 1) if number < 1 else number

    async with durable.Runtime(server.journal) as runtime:
        handle = await runtime.start(rounds, 0, id="rounds")
        assert server.get("/runs/rounds")["arguments"] == {"number": 0}
        await handle.send("go")
        await handle.send("go")
        await handle.result()
    assert [server.get("/runs/rounds")[key] for key in ("arguments", "restarts", "result")] == [
        {"number": 1},
        1,
        1,
    ]


async def test_only_named_workflows_are_started_or_resumed(server):
    await durable.run(steps, ["a"], id="foreign", journal=server.journal)
    [call] = server.get("/runs/foreign/calls")["calls"]
    for name in "steps", "flows.py:echo":
        server.post("/runs", {"workflow": name}, status=404)
    for action, body in ("resume", {}), ("redo", {"call": call["id"]}), ("fork", {"call": call["id"]}):
        assert "was not named" in server.post(f"/runs/foreign/{action}", body, status=403)["error"]


def test_input_that_does_not_fit_starts_nothing(server):
    for workflow, input, said in ("echo", {"text": "a", "number": "x"}, "'number'"), ("double", {}, "'n'"):
        assert (
            said
            in server.post("/runs", {"workflow": workflow, "id": "unfit", "input": input}, status=400)[
                "error"
            ]
        )
    assert server.get("/runs", search="unfit")["runs"] == []


def test_a_call_is_redone_and_a_run_forked(server):
    server.start("echo", "-again", text="once more")
    server.until("-again", "success")
    server.post("/runs", {"workflow": "echo", "id": "-again"}, status=409)
    [call] = server.get("/runs/-again/calls")["calls"]
    seen = {"call": server.get(f"/runs/-again/calls/{call['id']}")["reference"]}
    server.post("/runs/-again/redo", seen)
    source = server.until("-again", "success", attempts=2)
    for action in "redo", "fork":
        assert "has changed since" in server.post(f"/runs/-again/{action}", seen, status=409)["error"]
    forked = server.until(server.post("/runs/-again/fork", {"call": "shout"}, status=201)["id"], "success")
    assert (forked["result"], forked["fork"]) == (["ONCE MORE", 1], {"source": "-again", "attempts": 2})
    [row] = server.get("/runs", search=forked["id"])["runs"]
    assert row["created"] == forked["created"] > source["attempts"][-1]["ended"]
    assert server.project.lines("shouted").count("once more") == 3


def test_a_redo_of_a_call_leaves_one_whose_label_is_its_id(server):
    server.start("numbered", "numbered")
    server.until("numbered", "success")
    calls = server.get("/runs/numbered/calls")["calls"]
    call = next(call for call in calls if str(call["id"]) in [c["title"] for c in calls[: calls.index(call)]])
    server.post("/runs/numbered/redo", {"call": call["id"]})
    server.until("numbered", "success", attempts=2)
    assert server.get("/runs/numbered/changes")["first"]["before"]["id"] == call["id"]


async def test_a_fork_of_a_fork_names_the_nearest_source_and_the_calls_that_ran_there(server):
    await durable.run(steps, ["a", "b"], id="root", journal=server.journal)
    kept, again = (call["id"] for call in server.get("/runs/root/calls")["calls"])
    async with connect(server.journal) as connection:
        await fork(connection, await fork(connection, "root", again, odd := "it's \"odd\\"), again, "leaf")
    await durable.run(steps, ["a", "b"], id="leaf", journal=server.journal)
    assert [server.get(f"/runs/{id}")["fork"] for id in ("root", "leaf")] == [
        None,
        {"source": odd, "attempts": 1},
    ]
    assert [server.get(f"/runs/leaf/calls/{id}")["inherited"] for id in (kept, again)] == [True, False]
    assert server.get(f"/runs/leaf/calls/{again}", attempt=1)["result"] == "did b"


async def rounds(number: int) -> str:
    await steps([str(number)])
    return durable.restart(number + 1) if number < 4 else "done"


async def test_a_fork_names_its_source_through_its_restarts(server):
    await durable.run(rounds, 1, id="loop", journal=server.journal)
    [call] = server.get("/runs/loop/calls")["calls"]
    async with connect(server.journal) as connection:
        await fork(connection, "loop", call["id"], "twig")
    await durable.run(rounds, 2, id="twig", journal=server.journal)
    loop, twig = (server.get(f"/runs/{id}") for id in ("loop", "twig"))
    assert (loop["restarts"], loop["fork"]) == (3, None)
    assert (twig["restarts"], twig["fork"]) == (5, {"source": "loop", "attempts": 0})
    [call] = server.get("/runs/twig/calls")["calls"]
    assert not server.get(f"/runs/twig/calls/{call['id']}")["inherited"]


def test_a_run_is_paused_resumed_and_cancelled_and_only_assignees_approve(server):
    server.start("release", "steered", assignee="bob")
    [question] = eventually(lambda: server.get("/runs/steered/questions")["questions"])
    refused = server.post(f"/runs/steered/questions/{question['reference']}/approve", who="alice", status=400)
    assert "is for bob, and not for alice" in refused["error"] and not question["yours"]
    server.post("/runs/steered/pause", {"reason": "lunch"})
    assert server.until("steered", "paused")["reason"] == "olga paused it: lunch"
    server.post("/runs/steered/resume")
    server.until("steered", "waiting")
    server.post("/runs/steered/cancel")
    server.until("steered", "cancelled")


def test_an_answer_resumes_a_run_that_no_process_has_but_pays_for_no_edit(server):
    def approved(id):
        [question] = server.get(f"/runs/{id}/questions")["questions"]
        return server.post(f"/runs/{id}/questions/{question['reference']}/approve", who="alice")["id"]

    for id in "left", "outdated":
        server.project.durable("run", "flows.py:release", f"--id={id}", "--no-wait", code=75)
    server.until(approved("left"), "success")
    with server.edited("    [vote] =", "    await shout('unpaid')\n    [vote] ="):
        server.until(approved("outdated"), "blocked")
    inbox = server.get("/inbox")  # the blocked run has yet to read its answer
    assert len(inbox["questions"]) == inbox["total"] == server.get("/inbox", limit=0)["total"]
    assert "unpaid" not in server.project.lines("shouted")


async def test_it_serves_postgresql_and_stops_its_runs_when_it_stops(project, url):
    server = Server(project, f"--journal={url}")
    server.start("release", "elsewhere")
    assert server.until("elsewhere", "waiting")["held"]
    assert [run["id"] for run in server.get("/runs", search="ELSE")["runs"]] == ["elsewhere"]
    server.stop()
    async with connect(url) as connection:
        assert (await connection.row("elsewhere")).owner == ""


def test_events_with_one_key_at_one_moment_make_one_run(server):
    def send(_):
        return server.post(
            "/hooks/echo?wait=60", {"text": "event"}, "shop", headers={"Idempotency-Key": "e1"}
        )

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(send, range(4)))
    assert sorted(reply["duplicate"] for reply in replies) == [False, True, True, True]
    assert all(reply["result"] == ["EVENT", 1] for reply in replies)
    assert server.project.lines("shouted").count("event") == 1


def test_a_suspended_node_is_completed_once_by_its_token(server):
    id = server.post("/hooks/checkout", {"amount": 40}, "shop", status=202)["id"]
    [token] = eventually(
        lambda: [node["token"] for node in server.get(f"/runs/{id}/nodes")["nodes"] if node["token"]]
    )
    server.post(f"/completions/{token[:-32]}{'0' * 32}", {"reference": "no"}, "shop", status=400)
    assert [server.post(f"/completions/{token}", {"reference": r}, "shop")["duplicate"] for r in "ab"] == [
        False,
        True,
    ]
    assert server.until(id, "success")["result"].endswith("with a")


def test_with_a_queue_runs_are_left_for_the_workers(project):
    server = Server(project, "--queue=slow")
    server.start("double", "queued", n=2)
    assert [server.get("/runs/queued")[key] for key in ("status", "queue")] == ["queued", "slow"]
    server.post("/runs/queued/pause")
    server.until("queued", "paused")
    server.post("/runs/queued/resume")
    assert server.until("queued", "queued")["attempts"] == []
    server.stop()
