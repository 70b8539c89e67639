import asyncio

import pytest

import durable
from durable import NodeFailed, RunCancelled, RunPaused, Runtime, UsageError
from durable.graphs.states import node_views
from durable.nodes.paths import MissingPath
from durable.replay.history import History
from durable.runtime.view import RunView
from tests.graphs.kit import (
    calc,
    graph,
    hook,
    job,
    line,
    node,
    nodes,
    reaches,
    run,
    run_later,
    states,
    token,
    view,
)
from tests.runtime.kit import Broken, begun, fail, hold, mend, ran, release

DIAMOND = {"a": job("a"), "b": job("b", "a"), "c": job("c", "a"), "d": job("d", "b", "c"), "e": job("e")}


async def test_an_empty_graph_succeeds_and_keeps_its_input():
    assert await run({"name": "empty"}, {"n": 1}) == {"n": 1}
    assert (await view()).status == "success"


async def test_the_output_is_by_default_what_comes_last():
    assert await run(line(a=calc("input.n + 1"), b=calc("nodes.a * 2")), {"n": 2}) == 6
    assert await run(line(**DIAMOND), id="two") == {"d": "d", "e": "e"}


async def test_a_node_that_raises_is_an_error_and_so_is_the_run():
    fail("a")
    with pytest.raises(Broken, match="In node 'a'"):
        await run(line(a=job("a")))
    a = (await nodes())["a"]
    assert (a.state, a.outcome, a.note) == ("failed", "error", "Broken: a")
    assert (await view()).history.ending.failure.message == "a"


async def test_the_error_names_the_other_nodes_that_failed():
    fail("a", "b")
    with pytest.raises(Broken) as caught:
        await run(line(a=job("a"), b=job("b")))
    assert caught.value.__notes__ == ["In node 'a'", "1 more failed:\n  node 'b': Broken: b"]
    mend()
    assert await run(line(a=job("a"), b=job("b"))) == {"a": "a", "b": "b"}


async def test_all_ready_nodes_run_at_once_and_the_others_are_pending():
    hold("b", "c")
    running = asyncio.ensure_future(run(line(**DIAMOND)))
    await begun("b", "c")
    await reaches(a="success", b="running", c="running", d="pending", e="success")
    release("b", "c")
    await running


async def test_a_node_that_waits_for_a_retry_is_ready():
    fail("a")
    running = asyncio.ensure_future(run(line(a=job("a") | {"retry": 2})))
    await reaches(a="ready")
    mend()
    assert await running == "a"


async def test_after_a_failure_what_depends_on_it_is_skipped_and_the_rest_goes_on():
    source = line(**DIAMOND, f=job("f", "d"))
    fail("b"), hold("c")
    running = asyncio.ensure_future(run(source))
    await reaches(b="failed", c="running")
    release("c")
    with pytest.raises(Broken):
        await running
    assert await states() == dict.fromkeys("ace", "success") | {"b": "failed", "d": "skipped", "f": "skipped"}
    mend()
    await run(source)
    assert ran() == ["b", "d", "f"]
    assert set((await states()).values()) == {"success"}


@pytest.mark.parametrize(
    ("edit", "again"),
    [
        ({"b": job("b", "a", value=1)}, "bd"),
        ({"a": job("a", value=1)}, "abcd"),
        ({"e": job("e", value=1)}, "e"),
        ({"c": job("c", "a", "e")}, "cd"),
        ({"c": job("c")}, "cd"),
        ({"f": job("f", "b")}, "f"),
        ({"b": job("b", "a") | {"title": "Bee", "description": "Buzz", "retry": 2, "timeout": 9}}, ""),
        ({"d": job("d", "c", "b")}, ""),
    ],
)
async def test_an_edit_runs_the_node_and_what_depends_on_it(edit, again):
    await run(line(**DIAMOND))
    ran()
    await run(line(**DIAMOND | edit))
    assert "".join(sorted(ran())) == again


async def test_reordering_runs_nothing_even_among_twins():
    ids = {key: node("activity", function="uuid:uuid4") for key in "xy"}
    users = {f"use_{key}": job(key, value=f"{{{{nodes.{key}}}}}") for key in "xy"}
    first = await run(line(**ids, **users))
    ran()
    assert await run(line(**dict(reversed((ids | users).items())))) == first
    assert ran() == []


async def test_another_input_runs_only_the_nodes_that_read_it():
    source = line(a=calc("input.a"), b=calc("input.b"), x=job("x", "a"), y=job("y", "b"))
    await run(source, {"a": 1, "b": 1})
    ran()
    await run(source, {"a": 1, "b": 2})
    assert ran() == ["y"]


async def test_an_edit_in_a_branch_spares_the_other_branches():
    def source(value, mode="all"):
        branches = {"l": line(a=job("a", value=value)), "r": line(b=job("b"))}
        return line(
            p=node("parallel", branches=branches, mode=mode), after=job("after", "p"), aside=job("aside")
        )

    await run(source(1))
    ran()
    await run(source(2))
    assert ran() == ["a", "after"]
    await run(source(2, "all_settled"))
    assert ran() == ["a", "b", "after"]


async def test_redo_takes_a_nodes_key():
    await run(line(**DIAMOND))
    ran()
    await run(line(**DIAMOND), redo="c")
    assert ran() == ["c", "d"]


def waiting_graph(value):
    return line(h=hook("h"), after=job("after", "h", value=value))


async def test_a_worker_keeps_the_definition_that_a_run_began_with():
    async with Runtime() as runtime:
        with pytest.raises(RunPaused):
            await runtime.run(graph(waiting_graph("old")), {}, id="r", wait=False)
        new = graph(line(first=job("first"), after=job("after", "first", value="new")))
        worker = asyncio.create_task(runtime.serve(new))
        await durable.complete(await token("h"))
        assert await (await runtime.get("r")).result() == "old"
        assert await (await runtime.start(new, {}, queue="default")).result() == "new"
    await worker
    assert list(await states()) == ["h", "after"]


@pytest.mark.parametrize("edits", [["old", "new"], ["old", "new", "old"], ["old", "new", "new"]])
async def test_an_explicit_resume_replaces_the_definition(edits):
    for value in edits:
        with pytest.raises(RunPaused):
            await run(waiting_graph(value), wait=False)
    await durable.complete(await token("h"))
    assert await run(waiting_graph("deployed"), strict=True) == edits[-1]
    assert ran().count("h") == 1


async def test_a_run_keeps_the_graph_files_that_it_began_with(project):
    source = line(h=hook("h"), inner=node("workflow", ["h"], graph="parts/inner.yaml", input={"n": 2}))
    project.write("parts/inner.yaml", "output: 'old {{input.n}}'")
    with pytest.raises(RunPaused):
        await run(source, wait=False)
    project.write("parts/inner.yaml", "output: new")
    await durable.complete(await token("h"))
    assert await run(source, strict=True) == "old 2"


async def test_one_event_key_makes_one_run_and_a_queued_run_outlasts_a_restart():
    flow = graph(line(a=job("a", value="{{input.n}}")))
    async with Runtime() as runtime:
        for _ in range(2):
            await runtime.start(flow, {"n": 7}, id="event-1", queue="default")
    async with Runtime() as runtime:
        worker = asyncio.create_task(runtime.serve(flow))
        assert await (await runtime.get("event-1")).result() == 7
    await worker
    assert ran() == ["a"]


async def test_a_deadline_aborts_the_run_and_its_suspended_nodes():
    with pytest.raises(RunPaused):
        await run(waiting_graph(1), deadline=1000, wait=False)
    with pytest.raises(RunCancelled, match="deadline"):
        await run_later(1100, waiting_graph(1))
    found = await nodes()
    assert (found["h"].state, found["h"].outcome, found["after"].state) == ("failed", "aborted", "skipped")
    with pytest.raises(UsageError, match="finished already"):
        await durable.complete(await token("h"))


async def test_a_finished_run_cannot_be_cancelled():
    await run(line(a=job("a")))
    async with Runtime() as runtime:
        with pytest.raises(UsageError, match="finished already"):
            await (await runtime.get("r")).cancel()


async def test_a_synchronous_graph_gives_its_result_and_refuses_types_that_wait(project):
    assert await run(line(a=calc("1")) | {"synchronous": True}, wait=False) == 1
    project.write("inner.yaml", "nodes: {d: {type: delay, config: {seconds: 1}}}")
    deep = node("condition", branches={"then": line(m=node("manual", question="?"))}, expression="true")
    for waits in hook("h"), node("delay", seconds=1), deep, node("workflow", graph="inner.yaml"):
        with pytest.raises(UsageError, match="it waits, and the graph is synchronous"):
            await run(line(a=waits) | {"synchronous": True})


async def test_conditional_edges_skip_and_rejoin():
    source = line(
        n=calc("input.n"),
        big=job("big", {"node": "n", "when": "nodes.n > 9"}),
        small=job("small", "n") | {"when": "nodes.n <= 9"},
        after_big=job("after_big", "big"),
        join=calc("nodes.after_big or nodes.small", "after_big", "small") | {"join": "any"},
    )
    assert await run(source, {"n": 1}) == "small"
    assert {key for key, state in (await states()).items() if state == "skipped"} == {"big", "after_big"}
    assert await run(source, {"n": 10}) == "after_big"
    assert {key for key, state in (await states()).items() if state == "skipped"} == {"small"}


async def test_a_join_of_any_does_not_pass_over_a_failure():
    fail("a")
    with pytest.raises(Broken):
        await run(line(a=job("a"), b=job("b"), c=job("c", "a", "b") | {"join": "any"}))
    assert "c" not in ran()


async def test_the_input_is_checked_and_gets_its_defaults():
    source = line("{{input}}") | {"input": {"properties": {"n": {"type": "integer"}, "m": {"default": 3}}}}
    assert await run(source, {"n": 1}) == {"n": 1, "m": 3}
    with pytest.raises(UsageError, match="the input of g: 'x' is not of type 'integer'"):
        await run(source, {"n": "x"})


async def test_a_node_fails_with_its_missing_path():
    with pytest.raises(MissingPath, match=r"input\.nme: there is no 'nme'. Did you mean 'name'"):
        await run(line(a=job("a", value="{{input.nme}}")), {"name": 1})
    assert (await nodes())["a"].outcome == "error"


async def test_a_node_times_out():
    hold("a")
    with pytest.raises(TimeoutError):
        await run(line(a=job("a") | {"timeout": 0.05}, d=node("delay", seconds=99) | {"timeout": 0.05}))
    assert [each.outcome for each in (await nodes()).values()] == ["aborted", "aborted"]


async def test_a_deep_chain_can_be_ended():
    chain = {f"n{i}": calc("1", f"n{i - 1}") for i in range(1, 1500)}
    source = line(n0=hook("h"), **chain, stop=node("end", status="failed", message="enough"))
    with pytest.raises(NodeFailed, match="enough"):
        await run(source)


async def test_an_expression_that_misses_a_name_tells_which_there_are():
    with pytest.raises(MissingPath, match="Did you mean 'name'"):
        await run(line(a=calc("input.n + input.nme")), {"n": 1, "name": 1})


async def test_graphs_with_one_name_stay_apart():
    one, two = graph(line(1)), graph(line(2))

    async def flow():
        return await one(), await two()

    assert await durable.run(flow) == (1, 2)


async def test_a_graph_runs_inside_a_workflow_and_as_its_child():
    double = graph(line(a=calc("input.n * 2")))

    async def flow():
        return await double(n=1), await double({"n": 2}), await (await durable.spawn(double, {"n": 3}))

    assert await durable.run(flow) == (2, 4, 6)


async def test_a_queued_run_goes_by_the_files_as_they_were_when_it_was_started(project):
    project.write("g.yaml", "nodes: {a: {type: workflow, config: {graph: inner.yaml}}}")
    versions, handles = [], []
    async with Runtime() as runtime:
        for word in "one", "two":
            project.write("inner.yaml", f"output: {word}")
            versions.append(durable.Graph.load(project.folder / "g.yaml"))
            handles.append(await runtime.start(versions[-1], {}, id=word, queue="default"))
        assert await states("two") == {"a": "pending"}
        (project.folder / "inner.yaml").unlink()
        project.write("g.yaml", "nodes: {b: {type: calculat}}")
        worker = asyncio.create_task(runtime.serve(versions[0]))
        assert [await handle.result() for handle in handles] == ["one", "two"]
    await worker
    pins = [entry for entry in (await view("two")).history.entries.values() if entry.site.name == "node.pin"]
    assert len(pins) == 1


@pytest.mark.parametrize("queue", [None, "default"])
@pytest.mark.parametrize(("input", "message"), [({"n": "x"}, "'x' is not of type"), ({"nn": 1}, "no input")])
async def test_a_mistyped_input_is_refused_before_there_is_a_run(queue, input, message):
    flow = graph({"input": {"properties": {"n": {"type": "integer"}}}})
    async with Runtime() as runtime:
        with pytest.raises(durable.UsageError, match=message):
            await runtime.start(flow, input, queue=queue)
        assert await runtime.connection.store.list_runs() == []


async def test_a_node_that_has_suspended_is_no_success_before_its_wait_is_recorded():
    with pytest.raises(RunPaused):
        await run(line(h=hook("h")), wait=False)
    history = (await view()).history
    [wait] = [entry for entry in history.counting() if entry.site.kind == "receive"]
    [shown] = node_views(RunView("r", History(history.records[: wait.position])))
    assert (shown.state, shown.outcome) == ("ready", "")


async def test_a_join_runs_again_when_a_node_before_it_is_newly_skipped():
    source = line(
        write=job("write") | {"when": "input.go"},
        other=job("other"),
        read=job("read", "write", "other") | {"join": "any"},
        after=job("after", "read"),
    )
    await run(source, {"go": True})
    ran()
    for go, again in (False, ["read", "after"]), (False, []), (True, ["write", "read", "after"]):
        await run(source, {"go": go})
        assert ran() == again


async def test_an_input_that_the_schema_does_not_list_is_refused():
    schema = {"properties": {"who": {"default": "bob"}}}
    with pytest.raises(UsageError, match=r"g has no input 'whoo'\. Did you mean 'who'"):
        await run(line(a=job("a")) | {"input": schema}, {"whoo": "al"})
    assert ran() == []
    for id, loose in ("a", schema | {"additionalProperties": True}), ("b", {"type": "object"}):
        assert await run(line("{{input.whoo}}") | {"input": loose}, {"whoo": "al"}, id=id) == "al"


@pytest.mark.parametrize("test", [job("a") | {"when": "input.go"}, node("condition", expression="input.go")])
async def test_the_text_no_does_not_pass_for_true(test):
    with pytest.raises(ValueError, match="is the text 'no'"):
        await run(line(a=test), {"go": "no"})
    assert await run(line(a=test), {"go": "yes"})


async def test_a_when_that_comes_to_read_another_node_runs_its_node_again():
    await run(line(a=job("a"), b=job("b") | {"when": "true"}))
    ran()
    await run(line(a=job("a"), b=job("b") | {"when": "nodes.a == 'a'"}))
    assert ran() == ["b"]


async def test_the_order_of_keys_in_a_value_is_an_edit():
    for value in {"x": 1, "y": 2}, {"y": 2, "x": 1}:
        await run(line(a=job("a", value=value)))
        assert ran() == ["a"]
