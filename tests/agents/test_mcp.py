import json
import socket
import sys

import pytest

from durable import MCPServer, RunPaused, UsageError
from durable.agents import OnceToolFailed, ToolError
from tests.agents.provider import Say
from tests.agents.support import MCP_SERVER, all_that_is_stored, ask, fan_out, is_alive, run, using

COMMAND = [sys.executable, MCP_SERVER]


def temperature(city):
    return "temperature", {"city": city}


def serve_http(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        project.spawn(MCP_SERVER, listener.fileno(), pass_fds=[listener.fileno()])
        return f"http://127.0.0.1:{listener.getsockname()[1]}/mcp?key=made-up-query"


async def test_agents_share_one_server_which_ends_with_the_run_and_is_not_started_by_a_replay(
    provider, project
):
    provider.script = using(temperature("Oslo"), temperature("Atlantis"), ("whoami", {}), ("radar", {}))
    server = MCPServer(COMMAND, env={"WEATHER_TOKEN": "made-up-abc"})
    first, second = await run(fan_out(2, tools=[server]))
    assert first == second
    assert all(part in first for part in ("21 degrees in Oslo", "no such city", "known as abc"))
    assert provider.requests[0].tools["temperature"]["description"] == "The temperature in a city."
    assert "cGl4ZWxz" in json.dumps(provider.requests[-1].body)

    rotated = MCPServer(COMMAND, env={"WEATHER_TOKEN": "made-up-xyz"})
    assert await run(fan_out(2, tools=[rotated])) == [first, second]
    started, *cities = project.lines("server.log")
    assert sorted(cities) == ["Atlantis", "Atlantis", "Oslo", "Oslo"]
    assert not is_alive(started.split()[1])
    assert b"made-up" not in await all_that_is_stored()


async def test_over_http_with_headers(provider, project):
    provider.script = using(("w_temperature", {"city": "Oslo"}), ("w_whoami", {}))
    url = serve_http(project)
    server = MCPServer(
        url, headers={"Authorization": "Bearer made-up-abc"}, only=["temperature", "whoami"], prefix="w_"
    )
    assert await ask(tools=[server]) == "21 degrees in Oslo | known as abc"
    assert list(provider.requests[0].tools) == ["w_temperature", "w_whoami"]
    assert b"made-up" not in await all_that_is_stored()


async def test_a_large_result_arrives_over_http(provider, project):
    provider.answers(Say(calls=[temperature("everywhere")]), "done")
    await ask(tools=[MCPServer(serve_http(project))])
    assert len(provider.requests[-1].results[0]) == 1_500_000


async def test_an_http_server_that_dies_costs_the_run_nothing(provider, project):
    provider.answers(Say(calls=[temperature("crash")]), Say(calls=[temperature("Oslo")]), "done")
    assert await ask(tools=[MCPServer(serve_http(project))]) == "done"
    assert ["failed" in result for result in provider.requests[-1].results] == [True, True]


async def test_a_server_that_dies_is_reported_to_the_model_and_started_again(provider):
    provider.answers(Say(calls=[temperature("crash")]), Say(calls=[temperature("Oslo")]), "done")
    await ask(tools=[MCPServer(COMMAND)])
    crash, retry = provider.requests[-1].results
    assert "the sensor exploded" in crash
    assert retry == "21 degrees in Oslo"


async def test_a_once_tool_whose_server_dies_is_not_called_again(provider, project):
    provider.script = lambda asked: Say(calls=[temperature("crash")])
    server = MCPServer(COMMAND, once=["temperature"])
    with pytest.raises(OnceToolFailed, match="the sensor exploded"):
        await ask(tools=[server])
    with pytest.raises(RunPaused, match="--redo"):
        await ask(tools=[server])
    assert project.lines("server.log")[1:] == ["crash"]


async def test_a_tool_named_in_once_is_not_repeated_after_an_edit(provider, project):
    provider.script = using(temperature("Oslo"))
    server = MCPServer(COMMAND, once=["temperature"])
    await ask(tools=[server])
    with pytest.raises(RunPaused, match="temperature"):
        await ask("Edited", tools=[server])
    with pytest.raises(UsageError, match="has no tool 'temprature'"):
        await ask(tools=[MCPServer(COMMAND, once=["temprature"])])
    assert project.lines("server.log")[1:] == ["Oslo"]


@pytest.mark.parametrize(
    ("command", "told"),
    [
        (["no-such-server"], "no-such-server"),
        ([sys.executable, "-c", "import no_such_module"], "no_such_module"),
    ],
)
async def test_a_server_that_cannot_start_fails_the_agent_with_the_reason(provider, command, told):
    with pytest.raises(ToolError, match=told):
        await ask(tools=[MCPServer(command)])
    assert provider.requests == []


async def test_a_tool_that_never_answers_times_out(provider):
    provider.script = using(temperature("slow"))
    assert "timed out" in (await ask(tools=[MCPServer(COMMAND, timeout=1)])).lower()


async def test_a_url_where_nothing_listens_fails_the_agent(provider):
    with socket.socket() as unused, pytest.raises(ToolError, match=r"MCP server 127\.0\.0\.1"):
        unused.bind(("127.0.0.1", 0))
        await ask(tools=[MCPServer(f"http://127.0.0.1:{unused.getsockname()[1]}/mcp")])


def test_a_command_in_one_string_is_refused():
    with pytest.raises(UsageError, match="a command as a list"):
        MCPServer("python server.py")
