import asyncio
import runpy
import threading
from collections import deque
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest
from openai import AsyncOpenAI
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.capabilities import ModelFallback, ResolveModelId
from pydantic_ai.durable_exec.conformance import DurableEngineSuite, EngineRun
from pydantic_ai.models.test import TestModel as Canned

import durable
from durable import Limits, RunPaused
from durable.agents import OnceToolFailed, Refused, Truncated, capability_private
from durable.agents.capability import Durability
from durable.agents.capability_keys import deps_fingerprint
from durable.replay.explain import Explainer
from durable.replay.history import History
from durable.runtime.rows import row_of
from journal.store import WholeRun
from tests.agents.provider import Fail, Say, quota
from tests.agents.support import MODELS, all_that_is_stored, calls, history, run, using
from tests.agents.test_tools import checkout_that
from tests.support import eventually

MODEL = MODELS["chat"]
USED = []


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    USED.clear()


def make(model=MODEL, capabilities=(), **options):
    return Agent(model, name="helper", capabilities=[*capabilities, Durability()], **options)


async def answer(agent, prompt, deps=None):
    return (await agent.run(prompt, deps=deps)).output


async def ask(agent, prompt="Hello", *, deps=None, **options):
    return await run(lambda: answer(agent, prompt, deps), **options)


def add(a: int, b: int) -> int:
    USED.append((a, b))
    return a + b


@pytest.mark.parametrize("model", MODELS.values())
async def test_requests_and_tools_are_recorded_charged_and_not_repeated(provider, model):
    provider.script = using(("add", {"a": 1, "b": 2}), ("add", {"a": 3, "b": 4}))
    for _ in range(2):
        assert await ask(make(model, tools=[add])) == "3 | 7"
    assert (len(provider.requests), sorted(USED)) == (2, [(1, 2), (3, 4)])
    assert [(call.site.kind, call.site.name) for call in await calls()] == [
        ("agent", "helper"),
        ("activity", "add"),
        ("activity", "add"),
        ("turn", "helper"),
    ]
    usage = (await history()).usage
    assert usage.tokens == 30 and usage.usd > 0


@pytest.mark.parametrize(
    ("options", "prompt", "requests"),
    [
        ({}, "Goodbye", 2),
        ({"model": "openai-chat:gpt-4o-mini"}, "Hello", 2),
        ({"instructions": "Be brief"}, "Hello", 2),
        ({"system_prompt": "Be brief"}, "Hello", 2),
        ({"tools": [add]}, "Hello", 2),
        ({"model_settings": {"temperature": 0.5}}, "Hello", 2),
        ({"model_settings": {"extra_headers": {"X-Trace": "another"}}}, "Hello", 1),
    ],
)
async def test_what_changes_the_request_asks_again(provider, options, prompt, requests):
    await ask(make())
    await ask(make(**options), prompt)
    assert len(provider.requests) == requests


async def test_an_edited_tool_runs_again_and_the_turn_before_it_does_not(provider, project):
    provider.script = using(("look", {}))
    for answer in "old", "new":
        tools = project.load(f"def look() -> str:\n    return {answer!r}")
        assert await ask(make(tools=[tools.look])) == answer
    assert len(provider.requests) == 3


@dataclass
class Deps:
    user: str
    api_key: str
    client: object


def whoami(ctx: RunContext[Deps]) -> str:
    USED.append(ctx.deps.user)
    return ctx.deps.user


async def test_other_deps_run_a_tool_again_but_a_new_key_or_client_does_not(provider):
    provider.script = using(("whoami", {}))
    agent = make(tools=[whoami], deps_type=Deps)
    for user, key in ("a", "one"), ("a", "two"), ("b", "two"):
        assert await ask(agent, deps=Deps(user, key, object())) == user
    assert USED == ["a", "b"]


class Plain:
    def __init__(self, **held):
        vars(self).update(held)


class Slotted:
    __slots__ = ("user",)

    def __init__(self, user):
        self.user = user


async def test_plain_deps_of_another_user_run_the_tool_again_and_the_reason_names_them(provider):
    provider.script = using(("whoami", {}))
    agent = make(tools=[whoami])
    for user, key in ("alice", "one"), ("alice", "two"), ("bob", "two"):
        assert await ask(agent, deps=Plain(user=user, api_key=key, lock=threading.Lock())) == user
    assert USED == ["alice", "bob"]
    assert "deps" in Explainer(await history()).why_ran((await calls())[1]).text


@pytest.mark.parametrize(
    "holding",
    [
        lambda user: Plain(inner=[Plain(user=user, lock=threading.Lock())]),
        lambda user: Deps("", "", Slotted(user)),
        lambda user: SimpleNamespace(user=user, lock=threading.Lock()),
        lambda user: Plain(secretary=user),
        lambda user: Plain(secrets=Plain(user=user)),
        lambda user: deque([Slotted(user)]),
        lambda user: {Slotted(user): 1},
        lambda user: lambda: user,
        lambda user: partial(print, user),
        lambda user: Slotted(user).__init__,
    ],
)
def test_data_counts_wherever_deps_hold_it(holding):
    alice, again, bob = (deps_fingerprint(holding(user)) for user in ("alice", "alice", "bob"))
    assert alice == again != bob


async def test_a_plain_object_in_a_tools_closure_counts(provider):
    def tool_of(account):
        def whose() -> str:
            return account.user

        return whose

    provider.script = using(("whose", {}))
    for user in "aab":
        assert await ask(make(tools=[tool_of(Plain(user=user))])) == user
    assert len(provider.requests) == 3


def test_deps_are_the_same_after_their_live_parts_were_used():
    deps = Plain(client=AsyncOpenAI(api_key="none"), ready=threading.Event(), agent=make("test"))
    deps.owner = Plain(deps=deps)
    before = deps_fingerprint(deps)
    assert deps.client.chat
    deps.ready.set()
    assert deps_fingerprint(deps) == before


@pytest.mark.parametrize("model", MODELS.values())
@pytest.mark.parametrize(("stop", "error"), [("length", Truncated), ("refusal", Refused)])
async def test_half_an_answer_or_a_refusal_fails_and_a_resume_asks_again(provider, model, stop, error):
    provider.answers(Say("Well", stop=stop), "whole")
    with pytest.raises(error):
        await ask(make(model))
    assert await ask(make(model)) == "whole"
    assert (await history()).usage.tokens == 30


async def test_a_request_that_is_cancelled_unanswered_is_charged(provider):
    provider.script = lambda asked: asyncio.Event().wait()

    @durable.activity
    def sent():
        eventually(lambda: provider.requests)

    await run(lambda: durable.race([answer(make(), "word " * 400), sent()]))
    usage = (await history()).usage
    assert usage.input_tokens >= 500 and usage.usd > 0


async def test_a_once_tool_that_asks_for_a_retry_does_not_get_it(provider):
    @durable.activity(once=True)
    def charge() -> str:
        USED.append("charged")
        raise ModelRetry("no answer from the bank")

    provider.script = lambda asked: Say(calls=[("charge", {})])
    with pytest.raises(OnceToolFailed, match="bank"):
        await ask(make(tools=[charge]))
    assert USED == ["charged"]


async def test_a_tool_that_has_cancelled_a_once_call_is_not_used_again(provider):
    provider.script = lambda asked: Say(calls=[("checkout", {})])
    with pytest.raises(OnceToolFailed, match="has cancelled charge"):
        await ask(make(tools=[checkout_that("hides its timeout", USED)]))
    assert USED == [5]


async def test_an_agent_without_the_capability_is_told_of_it(provider):
    agent = Agent(MODEL)
    with pytest.raises(durable.DeterminismError, match=r"capabilities=\[Durability\(\)\]"):
        await ask(agent)


async def test_a_conversation_with_typed_output_and_a_validator_replays(provider):
    class City(BaseModel):
        name: str

    agent = make(output_type=City)

    @agent.output_validator
    def known(city: City) -> City:
        if city.name == "Nowhere":
            raise ModelRetry("no such city")
        return city

    async def flow():
        first = await agent.run("One")
        return first.output.name, (await agent.run("Two", message_history=first.all_messages())).output.name

    provider.answers({"name": "Nowhere"}, {"name": "Oslo"}, {"name": "Rome"})
    assert await run(flow) == await run(flow) == ("Oslo", "Rome")
    assert [call.site.kind for call in await calls()] == ["agent", "turn", "agent"]
    assert len(provider.requests) == 3


async def test_of_agents_side_by_side_only_the_changed_one_runs_again(provider):
    provider.script = using(("add", {"a": 1, "b": 2}))
    agent = make(tools=[add])
    for words in "abcd", "abXd":
        await run(lambda words=words: durable.parallel(answer(agent, word) for word in words))
    assert sorted(provider.prompts) == sorted("abcdX" * 2)
    assert len(USED) == 5


async def test_a_streamed_run_is_charged_and_replays(provider):
    agent = make()

    async def flow():
        async with agent.run_stream("Hello") as stream:
            return await stream.get_output()

    assert await run(flow) == await run(flow) == "re: Hello"
    assert (len(provider.requests), (await history()).usage.tokens) == (1, 15)


@pytest.mark.parametrize("limits", [Limits(agents=2), Limits(tokens=30)])
async def test_limits_pause_the_run_and_a_resume_repays_nothing(provider, limits):
    agent = make()

    async def flow():
        return [(await agent.run(word)).output for word in "abc"]

    with pytest.raises(RunPaused, match="limit"):
        await run(flow, limits=limits)
    assert provider.prompts == ["a", "b"]
    assert await run(flow, limits=Limits()) == ["re: a", "re: b", "re: c"]
    assert provider.prompts == ["a", "b", "c"]


async def test_a_dollar_cap_on_a_model_without_a_price_sends_nothing(provider):
    with pytest.raises(RunPaused, match="no price"):
        await ask(make("openai-chat:home-made"), limits=Limits(usd=1))
    assert not provider.requests


async def test_a_passing_fault_is_retried_and_a_spent_quota_pauses(provider):
    provider.answers(Fail(503), Fail(429, "No more.", "insufficient_quota"), "Hi")
    with pytest.raises(RunPaused, match="quota"):
        await ask(make())
    assert await ask(make()) == "Hi"
    assert [asked.headers["x-stainless-retry-count"] for asked in provider.requests] == ["0"] * 3


@pytest.mark.parametrize("fallback", [False, True])
async def test_a_key_that_an_error_quotes_is_not_journaled(provider, fallback):
    key = provider.env["OPENAI_API_KEY"]
    provider.answers(Fail(400, f"bad request with {key}"))
    with pytest.raises(Exception, match=r"bad request with \*\*\*|failed"):
        await ask(make(capabilities=[ModelFallback("openai-chat:gpt-4o-mini")] if fallback else []))
    assert key.encode() not in await all_that_is_stored()


async def test_an_agent_with_a_fallback_gets_the_fault_and_replays_it(provider):
    provider.script = lambda asked: quota(asked) if asked.format != "anthropic" else Say("from the second")
    for _ in range(2):
        assert await ask(make(capabilities=[ModelFallback(MODELS["anthropic"])])) == "from the second"
        assert [asked.format for asked in provider.requests].count("anthropic") == 1


@durable.activity(once=True)
def pay(amount: int) -> str:
    """Send money."""
    USED.append(amount)
    return "paid"


async def test_an_activity_as_a_tool_keeps_its_terms(provider):
    provider.script = using(("pay", {"amount": 5}))
    assert await ask(make(tools=[pay])) == "paid"
    with pytest.raises(RunPaused, match="once"):
        await ask(make(tools=[pay]), "Another prompt")
    assert USED == [5]


async def test_a_workflow_as_a_tool_may_ask_a_person_and_run_another_agent(provider):
    inner = make()

    @durable.workflow
    async def delegate(task: str) -> str:
        await durable.approve(task)
        return (await inner.run(task)).output

    outer = using(("delegate", {"task": "dig"}))
    provider.script = lambda asked: "dug" if asked.prompt == "dig" else outer(asked)
    agent = make(tools=[delegate])
    with pytest.raises(RunPaused):
        await ask(agent, wait=False)
    async with durable.Runtime() as runtime:
        await (await runtime.get("r")).approve()
    assert await ask(agent) == "dug"
    assert provider.prompts == ["Hello", "dig", "Hello"]
    assert (await history()).agents == 2


async def test_the_guard_still_holds_the_users_own_instructions(provider):
    with pytest.raises(durable.DeterminismError, match="now"):
        await ask(make(instructions=lambda: f"It is {datetime.now()}"))
    assert not provider.requests


async def test_the_users_own_name_for_a_model_is_resolved_first():
    aliases = ResolveModelId(lambda ctx, name: Canned(custom_output_text=name))
    assert await ask(Agent("house", name="helper", capabilities=[Durability(), aliases])) == "house"


async def test_outside_a_workflow_the_agent_is_as_it_was(provider):
    assert (await make().run("Hello")).output == "re: Hello"


def test_a_killed_agent_sends_no_finished_turn_again(project):
    project.write(
        "flow.py",
        """
        import os
        from pydantic_ai import Agent
        from pydantic_ai.models.test import TestModel
        from durable import workflow
        from durable.agents.capability import Durability

        class Counted(TestModel):
            async def request(self, *args):
                with open("requests", "a") as file:
                    print("sent", file=file)
                return await super().request(*args)

        agent = Agent(Counted(), name="helper", capabilities=[Durability()])

        @agent.tool_plain
        def look() -> str:
            if not os.path.exists("died"):
                open("died", "w").close()
                os.kill(os.getpid(), 9)
            return "found"

        @workflow
        async def flow():
            return (await agent.run("Hello")).output
        """,
    )
    project.durable("run", "flow.py", "--id", "r", code=-9)
    assert "found" in project.durable("resume", "r", "--journal", ".durable/journal.db").stdout
    assert len(project.lines("requests")) == 2


class Engine:
    """Recovery copies a run's records up to a cut, as a crash would leave them, and resumes the copy strictly."""

    name = "durable"

    def __init__(self):
        self._flows = {}
        self._numbers = count()

    def durability(self):
        return Durability()

    async def run(self, agent, prompt):
        @durable.workflow(name="flow")
        async def flow():
            return (await agent.run(prompt)).output

        return await self._attempt(str(next(self._numbers)), flow)

    async def recover(self, run, *, after=None):
        id, records = str(next(self._numbers)), (await history(run.id)).records
        cut = len(records) - 1
        if after is not None:
            cut = sorted(call.ended for call in await calls(run.id) if call.succeeded)[after - 1] + 1
        async with durable.Runtime() as runtime:
            await runtime.connection.store.put(
                [WholeRun(row_of(id, History(records[:cut]), 0), records[:cut])]
            )
        return await self._attempt(id, self._flows[run.id])

    async def _attempt(self, id, flow):
        self._flows[id] = flow
        try:
            output = await durable.run(flow, id=id, strict=True)
        except Exception as error:
            output = error
        made = sorted(await calls(id), key=lambda call: call.ended)
        units = [call.site.name for call in made if call.succeeded]
        return EngineRun(id, output, units, failed=[call.site.name for call in made if call.failed])


class TestConformance(DurableEngineSuite):
    @pytest.fixture
    def anyio_backend(self):
        return "asyncio"

    @pytest.fixture
    def engine(self):
        return Engine()


def test_a_version_that_lacks_a_private_hook_is_refused(monkeypatch):
    monkeypatch.delattr("pydantic_ai.durable_exec.BaseDurabilityCapability._model_request_dispatch_scope")
    with pytest.raises(ImportError, match=r"durable-journal\[pydantic-ai\]"):
        runpy.run_path(capability_private.__file__)


async def test_half_an_answer_with_a_bad_finish_is_asked_for_again(provider):
    provider.answers(Say("The answer is", finish="abort"), "whole")
    assert await ask(make(MODELS["responses"])) == "whole"
