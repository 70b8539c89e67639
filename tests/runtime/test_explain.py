"""Each test runs a workflow, changes one thing, runs it again, and reads the summary."""

import pytest

import durable
from durable.replay.history import History
from durable.runtime.connection import connect
from durable.runtime.summary import summarize
from durable.runtime.view import RunView, view_of
from journal.records import AttemptStart

FLOW = """
from dataclasses import dataclass
from durable import PauseRun, Usage, activity, agent, current_call, parallel, pipeline

FACTOR = 2

@dataclass
class Size:
    value: int

def scaled(n):
    return n * FACTOR

@activity(ignore="BROKEN")
async def fetch(n):
    current_call().charge(Usage(90, 10, 0.25))
    if n in BROKEN:
        raise BROKEN[n]
    return n + 100

@activity
async def scale(n):
    return scaled(n)

@activity(version="1")
async def measure() -> Size:
    return Size(1)

@activity
async def tidy():
    pass

async def main():
    BODY
"""


@pytest.fixture
def attempt(project):
    async def attempt(body, *edit, broken=(), **options):
        text = FLOW.replace("BODY", body)
        flow = project.load(text.replace(*edit) if edit else text, BROKEN=dict(broken))
        try:
            await durable.run(flow.main, id="r", **{"model": "test", **options})
        except (ZeroDivisionError, durable.RunPaused):
            assert broken
        return summarize(await _view())

    return attempt


async def _view():
    async with connect(None) as connection:
        return await view_of(connection, "r")


def reasons(summary):
    return {call.title: call.reason for call in summary.again}


def titles(calls):
    return [call.title for call in calls]


async def test_changed_code_names_the_part_and_what_follows_names_its_cause(attempt):
    body = "await fetch(1); await scale(1); await tidy()"
    await attempt(body)
    summary = await attempt(body, "FACTOR = 2", "FACTOR = 3")
    assert reasons(summary) == {
        "scale(1)": "its code changed (FACTOR)",
        "tidy()": f"it comes after scale(1) [call {summary.again[0].id}], which ran again",
    }
    assert titles(summary.reused) == ["fetch(1)"]


async def test_an_edited_item_is_told_from_an_added_one(attempt):
    await attempt("await pipeline([1, 2, 3], fetch, scale)")
    summary = await attempt("await pipeline([1, 5, 3, 4], fetch, scale)")
    assert reasons(summary) == {
        "fetch(5)": "its argument 'n' changed: 2 -> 5",
        "scale(105)": f"it comes after fetch(5) [call {summary.again[0].id}], which ran again, "
        "and its argument 'n' changed: 102 -> 105",
    }
    assert (titles(summary.new), len(summary.reused)) == (["fetch(4)", "scale(104)"], 4)
    assert (summary.spent.tokens, summary.spent.usd, summary.saved.tokens) == (200, 0.5, 200)


async def test_an_inserted_call_is_new_and_does_not_take_the_place_of_its_namesake(attempt):
    await attempt("await fetch(1)")
    summary = await attempt("await fetch(0); await fetch(1)")
    assert reasons(summary) == {
        "fetch(1)": f"it comes after fetch(0) [call {summary.new[0].id}], which is new"
    }


async def test_another_activity_in_the_same_place_replaces_the_old(attempt):
    old = (await attempt("await fetch(1)")).new[0]
    assert reasons(await attempt("await scale(1)")) == {"scale(1)": f"it replaces fetch(1) [call {old.id}]"}


async def test_removing_a_step_moves_what_followed_it(attempt):
    await attempt("await fetch(1); await tidy()")
    assert reasons(await attempt("await tidy()")) == {"tidy()": "it now comes first"}


async def test_a_result_whose_class_changed_shape_says_so(attempt):
    await attempt("await measure()")
    edit = "value: int", "value: int\n    unit: str = 'm'"
    assert reasons(await attempt("await measure()", *edit)) == {
        "measure()": "its recorded result no longer fits the classes"
    }


async def test_reopened_calls_give_the_recorded_reason(attempt):
    body = "await parallel([fetch(1), fetch(2), scale(1)])"
    first = await attempt(body, broken={2: ZeroDivisionError()})
    assert [(call.title, call.handled) for call in first.failed] == [("fetch(2)", False)]
    assert reasons(await attempt(body, redo="scale")) == {
        "fetch(2)": "it failed",
        "scale(1)": "redone on request",
    }


async def test_a_call_without_an_outcome_was_cut_off_and_one_never_reached_is_new(attempt):
    body = "await fetch(1); await fetch(2)"
    assert titles((await attempt(body, broken={1: durable.PauseRun()})).unfinished) == ["fetch(1)"]
    summary = await attempt(body)
    assert (reasons(summary), titles(summary.new)) == ({"fetch(1)": "it was cut off earlier"}, ["fetch(2)"])


async def test_an_edit_is_still_the_reason_after_a_stop_halfway(attempt):
    await attempt("await fetch(1); await tidy()")
    await attempt("await fetch(2); await tidy()", broken={2: durable.PauseRun()})
    assert "it comes after fetch(2)" in reasons(await attempt("await fetch(2); await tidy()"))["tidy()"]


async def test_a_handled_failure_is_counted_when_new_and_when_replayed(attempt):
    body = "await parallel([fetch(1), fetch(2)], return_exceptions=True); return 1"
    for reused in 0, 1:
        summary = await attempt(body, broken={2: KeyError()})
        assert [(call.title, call.handled) for call in summary.failed] == [("fetch(2)", True)]
        assert len(summary.reused) == reused


async def test_calls_that_are_no_longer_made_are_unused(attempt):
    await attempt("await fetch(1); await fetch(2)")
    summary = await attempt("await fetch(1)")
    assert (titles(summary.reused), titles(summary.unused), summary.saved.tokens) == (
        ["fetch(1)"],
        ["fetch(2)"],
        100,
    )


async def test_a_kept_result_counts_as_reused_and_saved(attempt):
    await attempt("await scale(1); await fetch(1)")
    summary = await attempt("await scale(2); await fetch(1)", keep="fetch")
    assert (titles(summary.reused), summary.saved.tokens, summary.spent.tokens) == (["fetch(1)"], 100, 0)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("agent('Say no', label='a')", "its prompt changed: 'Say hi' -> 'Say no'"),
        ("agent('Say hi', label='a', system='Be brief')", "its system prompt changed: None -> 'Be brief'"),
        ("agent('Say hi', label='a', schema=Size)", "its schema changed: None -> "),
    ],
)
async def test_an_agent_names_what_changed(attempt, call, reason):
    await attempt("await agent('Say hi', label='a')")
    assert reasons(await attempt(f"await {call}"))["a"].startswith(reason)


@pytest.mark.parametrize(
    ("items", "other_seed", "blamed"), [("ba", 1, True), ("ba", 0, False), ("ac", 1, False)]
)
async def test_set_order_is_blamed_only_for_a_reordering_under_another_seed(
    attempt, items, other_seed, blamed
):
    await attempt("await scale(list('ab'))")
    await attempt(f"await scale(list({items!r}))")
    records = (await _view()).history.records
    next(record for record in records if type(record) is AttemptStart).hash_probe += other_seed
    [call] = summarize(RunView("r", History(records))).again
    assert call.why.may_be_set_order is blamed


async def test_a_question_that_an_earlier_attempt_asked_anew_has_not_run_again():
    async def main(text):
        return await durable.ask(text)

    for text in "Old?", "New?":
        with pytest.raises(durable.RunPaused):
            await durable.run(main, text, id="r", wait=False)
    async with durable.Runtime() as runtime:
        await (await runtime.get("r")).answer("yes", question="New?")
    assert await durable.run(main, "New?", id="r") == "yes"
    summary = summarize(await _view())
    assert (summary.again, [call.kind for call in summary.new]) == ([], ["ask"])
