"""pure, fresh, keep, redo, retry_failed and yes."""

import asyncio
from contextlib import suppress
from pathlib import Path

import pytest

import durable
from durable import RunPaused, UsageError, activity, parallel
from tests.runtime.kit import (
    Broken,
    calls,
    fail,
    mend,
    ran,
    read,
    records,
    run,
    step,
    stop_in,
    think,
    trace,
    work,
)

EDITABLE = """
    from durable import activity
    from tests.runtime.kit import step, trace

    @activity(OPTIONS)
    def draft():
        trace("draft")
        return "TEXT"

    async def main():
        text = await draft()
        await step("next")
        return text
"""


def edited(project, text, options=""):
    return project.load(EDITABLE.replace("TEXT", text).replace("OPTIONS", options)).main


async def chain(version):
    return [await step("a", version), await step.options(label="middle")("b"), await step("c")]


async def test_a_pure_call_is_reused_past_a_change_and_what_follows_is_not():
    async def main(version):
        await step("a", version)
        await think("b")
        await think("c")
        await step("d")

    await run(main, 1)
    ran()
    for version in 2, 1, 3:
        await run(main, version)
        assert ran() == ["a", "d"]


async def test_one_pure_record_serves_one_call():
    async def main(votes):
        await step("a", votes)
        await parallel(think("vote") for _ in range(votes))

    await run(main, 3)
    ran()
    await run(main, 5)
    assert ran() == ["a", "vote", "vote"]


async def test_a_pure_call_with_edited_code_runs_again_and_its_revert_is_free(project):
    assert await run(edited(project, "old", "pure=True")) == "old"
    assert await run(edited(project, "new", "pure=True")) == "new"
    ran()
    assert await run(edited(project, "old", "pure=True")) == "old"
    assert ran() == ["next"]


async def test_a_pure_failure_is_not_reused_past_a_change():
    async def main(version):
        await step("a", version)
        with suppress(Broken):
            return await think("b")

    fail("b")
    assert await run(main, 1) is None
    mend()
    assert await run(main, 2) == "b"


async def test_a_pure_result_does_not_serve_another_run():
    await durable.run(think, "a")
    await durable.run(think, "a")
    assert ran() == ["a", "a"]


async def read_then_act():
    text = await read("input.txt")
    await step("act")
    return text


@pytest.mark.parametrize(
    ("controls", "result", "again"), [({"yes": True}, "two", ["act"]), ({"keep": read}, "one", [])]
)
async def test_a_fresh_difference_that_the_run_may_have_made_waits_for_a_decision(controls, result, again):
    Path("input.txt").write_text("one")
    await run(read_then_act)
    Path("input.txt").write_text("two")
    ran()
    for undecided in {}, {"keep": "*"}:
        with pytest.raises(RunPaused, match="now reads something else"):
            await run(read_then_act, **undecided)
    assert await run(read_then_act, **controls) == result
    assert await run(read_then_act) == result
    assert ran() == again


async def test_a_kept_fresh_read_still_notices_a_later_edit():
    for text, controls in ("one", {}), ("two", {"keep": read}):
        Path("input.txt").write_text(text)
        await run(read_then_act, **controls)
    Path("input.txt").write_text("three")
    assert await run(read_then_act, yes=True) == "three"


async def test_a_fresh_call_reads_once_on_each_resume():
    @activity(fresh=True)
    def look(path):
        trace(path)
        return Path(path).read_text()

    async def main():
        return await parallel(map(look, "ab"), limit=1)

    Path("a").write_text("1")
    for text in "112":
        Path("b").write_text(text)
        assert await run(main) == ["1", text]
        assert sorted(ran()) == ["a", "b"]


async def test_a_fresh_read_follows_a_file_that_appears_and_disappears():
    async def main():
        with suppress(FileNotFoundError):
            return await read("input.txt")

    assert await run(main) is None
    Path("input.txt").write_text("here")
    assert await run(main) == "here"
    Path("input.txt").unlink()
    assert await run(main) is None


async def test_a_strict_resume_does_not_read_again():
    Path("input.txt").write_text("one")
    await stop_in("act", run(read_then_act))
    Path("input.txt").write_text("two")
    assert await run(read_then_act, strict=True) == "one"


@pytest.mark.parametrize("keep", ["draft", "*"])
async def test_keep_overlooks_edited_code_for_good_but_not_the_next_edit(project, keep):
    await run(edited(project, "old"))
    ran()
    assert await run(edited(project, "new"), keep=keep) == "old"
    assert await run(edited(project, "new")) == "old"
    assert ran() == []
    assert await run(edited(project, "newer")) == "newer"


async def test_keep_reuses_a_call_past_a_change_for_this_edit_only():
    await run(chain, 1)
    ran()
    await run(chain, 2, keep="middle")
    assert ran() == ["a", "c"]
    await run(chain, 3)
    assert ran() == ["a", "b", "c"]


async def test_keep_takes_no_result_with_other_arguments_and_none_that_was_superseded():
    await run(chain, 1)
    ran()
    for version in 2, 1:
        await run(chain, version, keep="*")
        assert ran() == ["a"]


async def test_keep_outlasts_a_stop_and_a_failure():
    await run(chain, 1)
    ran()
    await stop_in("a", run(chain, 2, keep=step))
    fail("a")
    with pytest.raises(Broken):
        await run(chain, 2)
    mend()
    await run(chain, 2)
    assert ran() == ["a"]


@pytest.mark.parametrize("by", ["label", "id"])
async def test_redo_runs_a_call_and_what_follows_this_once(by):
    await run(chain, 1)
    ran()
    await run(chain, 1, redo=["middle" if by == "label" else (await calls())[1].id])
    await run(chain, 1)
    assert ran() == ["b", "c"]


async def test_a_redone_pure_call_runs_though_it_is_stopped_first():
    await run(think, "a")
    ran()
    await stop_in("a", run(think, "a", redo=think))
    await run(think, "a")
    assert ran() == ["a"]


async def test_redo_reaches_a_pure_call_that_lies_past_a_change():
    async def main(version):
        await step("a", version)
        await think("b")

    await run(main, 1)
    ran()
    await run(main, 2, redo=think)
    assert ran() == ["a", "b"]


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ({"redo": "stpe"}, "'stpe'.*step"),
        ({"keep": "stpe"}, "'stpe'.*step"),
        ({"redo": 999}, "999"),
        ({"keep": "step", "redo": "step"}, "both"),
        ({"results": {999: 1}}, "999"),
        ({"redo": "step", "strict": True}, "strict=False"),
    ],
)
async def test_a_control_that_cannot_apply_is_refused_and_changes_nothing(controls, message):
    await run(chain, 1)
    before = await records()
    with pytest.raises(UsageError, match=message):
        await run(chain, 1, **controls)
    assert await records() == before


async def test_none_stands_for_no_keep_and_no_redo():
    await run(chain, 1)
    assert await run(chain, 1, keep=None, redo=None) == ["a", "b", "c"]


async def with_fallback():
    try:
        return await step("first")
    except Broken:
        return await step("fallback")


async def test_a_handled_failure_replays_until_retry_failed():
    fail("first")
    assert await run(with_fallback) == "fallback"
    mend()
    assert await run(with_fallback) == "fallback"
    assert ran() == []
    assert await run(with_fallback, retry_failed=True) == "first"


async def test_when_a_fallback_fails_only_it_runs_again():
    fail("first", "fallback")
    with pytest.raises(Broken, match="fallback"):
        await run(with_fallback)
    mend()
    assert await run(with_fallback) == "fallback"
    assert ran() == ["fallback"]


async def test_each_resume_tries_a_fatal_failure_exactly_once():
    fail("b")
    for expected in ["a", "b"], ["b"], ["b"]:
        with pytest.raises(Broken):
            await run(chain, 1)
        assert ran() == expected


async def test_a_failure_that_an_edit_no_longer_handles_runs_again():
    async def main(handles):
        with suppress(Broken if handles else ()):
            return await step("a")

    fail("a")
    await run(main, True)
    mend()
    assert await run(main, False) == "a"


async def wraps_it():
    try:
        await step("a")
    except Broken as error:
        raise ValueError("no good") from error


async def wraps_it_from_none():
    try:
        await step("a")
    except Broken:
        raise ValueError("no good") from None


async def raises_it_later():
    for result in await asyncio.gather(step("a"), step("b"), return_exceptions=True):
        if isinstance(result, Exception):
            raise result


async def in_a_task_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(step("a"))


@pytest.mark.parametrize("main", [wraps_it, wraps_it_from_none, raises_it_later, in_a_task_group])
async def test_a_failure_that_brought_the_run_down_indirectly_runs_again(main):
    fail("a")
    with pytest.raises((Broken, ValueError, ExceptionGroup)):
        await run(main)
    mend()
    await run(main)
    assert ran() == ["a"]


async def cleans_up():
    await step("make")
    try:
        await step("use")
    finally:
        await step("remove")


async def test_yes_goes_on_past_a_clean_up():
    fail("use")
    with pytest.raises(Broken):
        await run(cleans_up)
    mend()
    for _ in range(2):
        with pytest.raises(RunPaused, match="clean-up"):
            await run(cleans_up)
    await run(cleans_up, yes=True)
    assert ran() == ["use", "remove"]


async def test_a_run_stopped_during_its_clean_up_does_not_retry_past_it():
    fail("use")
    await stop_in("remove", run(cleans_up))
    with pytest.raises(RunPaused, match="clean-up"):
        await run(cleans_up)
    assert "use" not in ran()


async def test_an_edit_that_fails_before_any_call_discards_nothing():
    async def main(divisor):
        await step("a", 1 // divisor)

    await run(main, 1)
    with pytest.raises(ZeroDivisionError):
        await run(main, 0)
    await run(main, 1)
    assert ran() == ["a"]


async def test_a_sibling_that_got_a_lock_from_the_failed_call_is_no_clean_up():
    async def main():
        lock = asyncio.Lock()

        async def item(name):
            async with lock:
                return await step(name)

        return await parallel(map(item, "abc"))

    fail("a")
    with pytest.raises(Broken):
        await run(main)
    mend()
    assert await run(main) == list("abc")


async def test_all_the_failures_of_nested_fan_outs_run_again():
    async def main():
        await parallel(parallel([step(f"{outer}{i}") for i in range(3)]) for outer in "ab")

    fail("a0", "a2", "b1", "b2")
    with pytest.raises(Broken):
        await run(main)
    mend()
    await run(main)
    assert sorted(ran()) == ["a0", "a2", "b1", "b2"]


async def test_a_fresh_check_that_fails_for_a_moment_discards_nothing():
    @activity(fresh=True)
    async def look():
        return await work("look")

    async def main():
        await look()
        await step("act")

    await run(main)
    fail("look")
    with pytest.raises(RunPaused):
        await run(main)
    mend()
    await run(main)
    assert ran() == ["look"]


async def test_an_id_with_its_prefix_is_no_label():
    async def main():
        await parallel([step("first"), *(step.options(label=str(n))(f"label {n}") for n in range(9))])

    await run(main)
    ran()
    await run(main, redo=f"id:{(await calls())[0].id}")
    assert ran() == ["first"]
