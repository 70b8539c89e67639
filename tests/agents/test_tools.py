import asyncio
import json
import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pydantic
import pytest

from durable import Limits, Retry, RunPaused, UnstorableError, activity, agent, receive, spawn, workflow
from durable.agents import Attachment, Conversation, OnceToolFailed, Reply, ToolCall, TooManyTurns
from tests.agents.provider import Say
from tests.agents.support import MODELS, all_that_is_stored, ask, calls, run, using
from tests.runtime import kit
from tests.support import eventually


def add(a: int, b: int = 10) -> int:
    """Add two numbers."""
    return a + b


async def test_a_function_is_described_called_and_recorded(any_format):
    any_format.script = using(("add", {"a": 1, "b": 2}), ("add", {"a": 1}))
    assert [await ask(tools=[add]), await ask(tools=[add])] == ["3 | 11"] * 2
    told = any_format.requests[0].tools["add"]
    parameters = told.get("parameters") or told["input_schema"]
    assert (told["description"], parameters["required"]) == ("Add two numbers.", ["a"])
    assert [call.site.name for call in await calls()] == ["agent", "add", "add", "agent"]
    assert len(any_format.requests) == 2


async def test_tools_and_a_schema_together(any_format):
    any_format.answers(Say(calls=[("add", {"a": 1}), ("final_result", {"response": 0})]), {"response": 11})
    assert await ask(tools=[add], schema=int) == 11
    assert any_format.requests[1].results == ["11"]


async def test_parallel_tool_calls_run_together(provider):
    meeting = threading.Barrier(3, timeout=30)

    def meet(name: str) -> str:
        meeting.wait()
        return name

    provider.script = using(*[("meet", {"name": name}) for name in "abc"])
    assert await ask(tools=[meet]) == "a | b | c"


@pytest.mark.parametrize(
    ("call", "told"),
    [
        (("divide", {"a": 1, "b": 0}), "ZeroDivisionError"),
        (("divide", {"a": "x", "b": 1}), "Expected `int`, got `str` - at `$.a`"),
        (("divide", {"a": 1}), "missing required field `b`"),
        (("divide", {"a": 1, "b": 1, "c": 1}), "no parameter 'c'"),
        (("divide", '{"a": 1,'), "Wrong arguments"),
        (("divid", {}), "no tool 'divid'. The tools: divide"),
    ],
)
async def test_a_tools_error_goes_back_to_the_model(provider, call, told):
    def divide(a: int, /, b: int) -> float:
        return a / b

    provider.script = using(call, ("divide", {"a": 1, "b": 2}))
    answer = await ask(tools=[divide])
    assert told in answer
    assert answer.endswith("| 0.5")
    assert await ask(tools=[divide]) == answer
    assert len(provider.requests) == 2


async def test_a_result_that_cannot_be_stored_is_the_programs_fault(provider):
    def connect() -> object:
        return object()

    provider.script = using(("connect", ""))
    with pytest.raises(UnstorableError):
        await ask(tools=[connect])


@dataclass
class Place:
    city: str


class Guest(pydantic.BaseModel):
    age: int


async def test_arguments_arrive_typed_and_results_leave_as_json(provider):
    async def book(place: Place, guests: list[Guest], note=None) -> dict:
        return {"place": place, "ages": {guest.age for guest in guests}, "note": note}

    provider.script = using(("book", {"place": {"city": "Köln"}, "guests": [{"age": 3}]}))
    assert await ask(tools=[book]) == '{"place": {"city": "Köln"}, "ages": [3], "note": null}'


@dataclass
class Shelf:
    titles: list[str]

    def title(self, index: int) -> str:
        return self.titles[index]

    @activity
    def count(self) -> int:
        return len(self.titles)


async def test_methods_and_partials_are_tools_and_what_they_hold_is_keyed_and_not_offered(provider):
    provider.script = using(
        ("title", {"index": 0}), ("count", {}), ("add", {"a": 1}), ("add", {"a": 1, "b": 0})
    )
    shelf = Shelf(["Emma"])
    answer = await ask(tools=[shelf.title, shelf.count, partial(add, b=5)])
    assert answer.startswith("Emma | 1 | 6 |")
    assert "no parameter 'b'" in answer
    shelf.titles.insert(0, "Ulysses")
    answer = await ask(tools=[shelf.title, shelf.count, partial(add, b=6)])
    assert answer.startswith("Ulysses | 2 | 7 |")


def look(shop: object, api_key: str, query: str) -> str:
    return f"{query} in {getattr(shop, 'name', shop)[-1]} with {api_key[-1]}"


class Shop:
    def __init__(self, name):
        self.name = name


@pytest.mark.parametrize(
    "fix",
    [
        lambda shop, key: partial(look, shop=shop, api_key=key),
        lambda shop, key: partial(look, Shop(shop), key),
        lambda shop, key: partial(activity(look), shop, api_key=key),
    ],
)
async def test_what_a_partial_fixes_is_never_stored_and_counts_unless_it_is_a_secret(provider, fix):
    provider.script = using(("look", {"query": "tea"}))
    assert await ask(tools=[fix("made-up-a", "made-up-1")]) == "tea in a with 1"
    assert await ask(tools=[fix("made-up-a", "made-up-2")]) == "tea in a with 1"
    assert await ask(tools=[fix("made-up-b", "made-up-2")]) == "tea in b with 2"
    assert b"made-up" not in await all_that_is_stored()


def in_a_closure(shop):
    def whose() -> str:
        return shop.name

    return whose


class Till:
    def __init__(self, shop):
        self.shop = shop

    def whose(self) -> str:
        return self.shop.name


@pytest.mark.parametrize("holding", [in_a_closure, lambda shop: Till(shop).whose])
async def test_a_plain_object_that_a_tool_holds_counts(provider, holding):
    provider.script = using(("whose", {}))
    assert [await ask(tools=[holding(Shop(name))]) for name in "aab"] == ["a", "a", "b"]
    assert len(provider.requests) == 3


async def test_code_that_a_partial_fixes_is_followed(provider, project):
    def apply(n: int, how) -> int:
        return how(n)

    provider.script = using(("apply", {"n": 2}))
    for factor in 2, 3:
        module = project.load(f"def scale(n):\n    return n * {factor}\n")
        assert await ask(tools=[partial(apply, how=module.scale)]) == str(2 * factor)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("fault", ["raises", "times out"])
async def test_a_once_tool_that_fails_waits_for_a_persons_say(provider, fault, is_nested):
    charges = []

    @activity(once=True, timeout=0.05, ignore="charges")
    async def charge() -> str:
        charges.append(5)
        if fault == "raises":
            raise ConnectionError("no answer")
        await asyncio.Event().wait()

    @workflow
    async def checkout() -> str:
        return await charge()

    tool = checkout if is_nested else charge
    provider.script = lambda asked: Say(calls=[(tool.__name__, {})])
    with pytest.raises(OnceToolFailed, match="may have had its effect"):
        await ask(tools=[tool])
    with pytest.raises(RunPaused, match="--redo"):
        await ask(tools=[tool])
    assert (charges, len(provider.requests)) == ([5], 1)


def checkout_that(fault, charges):
    @activity(once=True, name="charge", ignore="charges")
    async def charge() -> str:
        charges.append(5)
        if len(charges) == 1 and fault != "fails later":
            await asyncio.Event().wait()
        return "paid"

    @activity(ignore="charges")
    async def until_charged() -> None:
        while not charges:
            await asyncio.sleep(0.001)

    @workflow
    async def checkout(seconds: float = 0.01) -> str:
        paying = asyncio.create_task(charge())
        await until_charged()
        if fault == "fails later":
            raise ConnectionError(f"no receipt for what was {await paying}")
        if fault == "times out":
            return await asyncio.wait_for(paying, seconds)
        await asyncio.wait([paying], timeout=seconds)
        return "no answer" if paying.cancel() else paying.result()

    return checkout


@pytest.mark.parametrize("fault", ["times out", "hides its timeout", "fails later"])
async def test_the_model_cannot_repeat_a_once_call_that_a_tool_has_made(provider, fault):
    charges = []
    checkout = checkout_that(fault, charges)
    provider.answers(Say(calls=[("checkout", {})]), Say(calls=[("checkout", {"seconds": 60})]), "done")
    flow = partial(agent, "Pay", tools=[checkout])
    with pytest.raises(OnceToolFailed, match="may have had its effect"):
        await run(flow)
    with pytest.raises(OnceToolFailed if fault == "fails later" else RunPaused) as stopped:
        await run(flow)
    assert charges == [5]
    if fault == "hides its timeout":
        assert "--result" not in str(stopped.value)  # a result would let the repeat go ahead
        assert await run(flow, redo=["repeat_tool"]) == "done"
        assert charges == [5, 5]


async def paying_child(fault: str, pays: bool) -> None:
    if pays:
        await kit.pay("pay")
    await (receive("never") if "timeout" in fault else kit.step("receipt"))


def checkout_in_a_child(pays=True):
    @workflow
    async def checkout(fault: str) -> str:
        child = await spawn(paying_child, fault, pays)
        try:
            await asyncio.wait_for(child.result(), 0.01 if "timeout" in fault else None)
        except TimeoutError:
            if fault != "hidden timeout":
                raise
        if fault == "fails later":
            raise ConnectionError("no receipt")
        return "ok"

    return partial(agent, "Pay", tools=[checkout])


def asks_twice(provider, fault):
    provider.answers(*(Say(calls=[("checkout", {"fault": each})]) for each in (fault, "none")), "done")
    if fault == "child fails":
        kit.fail("receipt")


@pytest.mark.parametrize("fault", ["child fails", "fails later", "timeout", "hidden timeout"])
async def test_the_model_cannot_repeat_a_once_call_that_a_tools_child_has_made(provider, fault):
    asks_twice(provider, fault)
    for _ in range(2):
        with pytest.raises(RunPaused, match=r"asks again for the tool checkout.*--redo"):
            await run(checkout_in_a_child(), yes=True)
    assert kit.ran().count("pay") <= 1
    kit.mend()
    assert await run(checkout_in_a_child(), redo="repeat_child") == "done"
    assert "pay" in kit.ran()


async def test_a_tools_failed_child_can_be_taken_up_in_place_of_a_new_one(provider):
    provider.script = lambda asked: (
        Say("done") if "ok" in asked.results else Say(calls=[("checkout", {"fault": "child fails"})])
    )
    kit.fail("receipt")
    with pytest.raises(RunPaused, match=r"pay\('pay'.*--retry-failed"):
        await run(checkout_in_a_child())
    kit.mend()
    assert await run(checkout_in_a_child(), retry_failed=True) == "done"
    assert kit.ran() == ["receipt"]


async def test_a_tool_whose_child_made_no_once_call_may_be_used_again(provider):
    asks_twice(provider, "fails later")
    assert await run(checkout_in_a_child(pays=False)) == "done"


@pytest.mark.parametrize("said", [{"redo": "agent"}, {"redo": "agent", "keep": "*"}])
async def test_an_agent_that_runs_again_does_not_repeat_what_its_tools_child_has_paid(provider, said):
    provider.script = using(("checkout", {"fault": "none"}))
    await run(checkout_in_a_child())
    kit.ran()
    provider.script = using(("checkout", {"fault": "another"}))
    with pytest.raises(RunPaused, match=r"pay\('pay'.*--redo"):
        await run(checkout_in_a_child(), **said)
    assert kit.ran() == []


async def test_a_tool_that_returns_a_refusal_may_be_used_again(provider):
    @activity(once=True)
    async def charge(card: str) -> str:
        return {"good": "paid"}[card]

    @workflow
    async def checkout(card: str) -> str:
        try:
            return await charge(card)
        except KeyError:
            return "declined"

    provider.answers(*(Say(calls=[("checkout", {"card": card})]) for card in ("bad", "good")), "done")
    await ask(tools=[checkout])
    assert provider.requests[-1].results == ["declined", "paid"]


async def test_an_ignored_parameter_is_not_the_models_to_give(provider):
    @activity(ignore="client")
    def fetch(url: str, client: asyncio.Lock = None) -> str:  # noqa: RUF013
        return f"{url} {client}"

    provider.script = using(("fetch", {"url": "a"}))
    assert await ask(tools=[fetch]) == "a None"


async def test_a_tool_can_return_an_image(any_format):
    def screenshot() -> Attachment:
        return Attachment(b"pixels", "image/png")

    any_format.answers(Say(calls=[("screenshot", {})]), "seen")
    assert await ask(tools=[screenshot]) == "seen"
    assert "cGl4ZWxz" in json.dumps(any_format.requests[1].body)


async def test_an_activity_keeps_its_retry_and_its_once(provider):
    @activity(retry=Retry(attempts=2, delay=0), ignore="tries")
    def flaky() -> str:
        tries.append(1)
        return str(1 / (len(tries) - 1))

    @activity(once=True)
    def pay() -> str:
        return "paid"

    tries = []
    provider.script = using(("flaky", {}), ("pay", {}))
    assert await ask(tools=[flaky, pay]) == "1.0 | paid"
    with pytest.raises(RunPaused, match="pay"):
        await ask("Edited", tools=[flaky, pay])


async def test_a_workflow_as_a_tool_can_call_agents_within_the_limits(provider):
    @workflow
    async def delegate(task: str) -> str:
        return await agent(task)

    provider.script = lambda asked: using(("delegate", {"task": "sub"}))(asked) if asked.tools else "done"
    with pytest.raises(RunPaused, match="1 agents"):
        await run(lambda: agent("Hi", tools=[delegate]), limits=Limits(agents=1))
    assert await run(lambda: agent("Hi", tools=[delegate]), limits=Limits(agents=2)) == "done"
    assert provider.prompts == ["Hi", "sub", "Hi"]


async def test_editing_a_tools_code_runs_its_calls_again_and_not_the_turn_before(provider, project):
    provider.script = using(("scale", {"n": 2}))
    for body, expected in ("n * 2", "4"), ("n * 2  # twice", "4"), ("n * 3", "6"):
        module = project.load(f"def scale(n: int) -> int:\n    return {body}\n")
        assert await ask(tools=[module.scale]) == expected
    assert [asked.results for asked in provider.requests] == [[], ["4"], ["6"]]


async def test_max_turns_ends_a_loop_and_a_higher_one_reuses_every_turn(provider):
    provider.script = lambda asked: "done" if len(asked.results) == 4 else Say(calls=[("add", {"a": 1})])
    with pytest.raises(TooManyTurns, match="after 3 turns"):
        await ask(tools=[add], max_turns=3)
    assert (len(provider.requests), (await calls())[-1].failed) == (3, True)
    assert await ask(tools=[add], max_turns=5) == "done"
    assert len(provider.requests) == 5


async def test_a_conversation_that_ran_out_of_turns_can_be_asked_to_conclude(any_format):
    async def flow():
        chat = Conversation()
        try:
            await agent("Work", tools=[add], max_turns=2, conversation=chat)
        except TooManyTurns:
            return await agent("Conclude", conversation=chat)

    any_format.script = lambda asked: "so" if asked.last == "Conclude" else Say(calls=[("add", {"a": 1})])
    assert await run(flow) == "so"
    assert any_format.requests[-1].results == ["11"]


async def test_signed_reasoning_goes_back_to_the_provider_after_a_resume(provider):
    provider.answers(Say(thinking="Let me add.", calls=[("add", {"a": 1})]), "done")
    flow = partial(agent, "Hi", tools=[add], model=MODELS["anthropic"])
    with pytest.raises(RunPaused):
        await run(flow, limits=Limits(tokens=20))
    await run(flow, limits=Limits())
    [_, second] = provider.requests
    assert second.body["messages"][1]["content"][0] == {
        "type": "thinking",
        "thinking": "Let me add.",
        "signature": "signed",
    }


def test_a_kill_in_turn_forty_repays_none_of_the_first_thirty_nine(provider, project):
    project.write(
        "flow.py",
        """
        import durable

        def note(n: int) -> int:
            with open("notes", "a") as file:
                print(n, file=file)
            return n

        async def flow():
            return await durable.agent("Count", tools=[note])
        """,
    )

    def script(asked):
        if len(provider.requests) == 40:
            return asyncio.Event().wait()
        return "done" if len(asked.results) == 42 else Say(calls=[("note", {"n": len(asked.results)})])

    provider.script = script
    process = project.spawn("-m", "durable", "run", "flow.py", "--id", "r")
    eventually(lambda: len(provider.requests) == 40 or process.poll() is not None)
    process.kill()
    process.wait()
    assert project.durable("resume", "r").stdout == "done\n"
    assert [len(asked.results) for asked in provider.requests] == [*range(40), *range(39, 43)]
    assert project.lines("notes") == [str(n) for n in range(42)]


@dataclass
class Tireless:
    turns: int
    name = "tireless"

    async def respond(self, request):
        if len(request.messages) > 2 * (self.turns - 1):
            return Reply("done")
        return Reply("Adding once more.", (ToolCall("id", "add", json.dumps({"a": len(request.messages)})),))


async def test_the_journal_grows_with_what_is_new_in_each_turn():
    sizes = {}
    for turns in 250, 1000:
        flow = partial(
            agent, "Hi", system="A long brief. " * 50, model=Tireless(turns), tools=[add], max_turns=turns
        )
        assert await run(flow, journal=f"{turns}.db") == "done"
        sizes[turns] = Path(f"{turns}.db").stat().st_size
    assert sizes[1000] < 4.4 * sizes[250]
    assert sizes[1000] < 1000 * 1000
