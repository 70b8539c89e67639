"""The cases in which a run may not go on without a person's say."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from durable.replay.calls import REPEAT_TOOL, changes_world
from durable.replay.cleanup import cleanup_among
from durable.replay.controls import Controls
from durable.replay.describe import SET_ORDER, describe, describe_instead, located
from durable.replay.history import Entry, History
from durable.replay.planning import Planned
from journal.records import Ending

_NAMED = 10


class Obstacle(NamedTuple):
    status: Ending
    reason: str


def find_obstacle(history: History, planned: Planned, controls: Controls) -> Obstacle | None:
    if controls.strict and (missed := [entry for entry in planned.unclaimed if _is_due(history, entry)]):
        return Obstacle("blocked", _divergence(history, planned, missed[0]))
    if not planned.goes_live or not history.entries:
        return None
    reasons = at_most_a_few(list(_once(history, planned, controls)))
    if not controls.yes:
        reasons += [*_self_made_difference(history, planned), *_cleanup(history, planned, controls)]
        reasons += [
            f"the run's arguments have changed since the approval {describe(history, entry)}. "
            f"Say --redo {entry.position} to ask again, or --yes to let it stand."
            for entry in planned.outdated_approvals(history)[:_NAMED]
        ]
    return Obstacle("paused", "\n".join(reasons)) if reasons else None


def at_most_a_few(reasons: list[str]) -> list[str]:
    more = len(reasons) - _NAMED
    return [*reasons[:_NAMED], f"{more} more calls are in the same position."] if more > 0 else reasons


def _is_due(history: History, entry: Entry) -> bool:
    """Whether unchanged code would have made this call."""
    if entry.position in history.unused or entry.position in history.guessed:
        return False
    return entry.site.kind != "value" and (entry.site.kind != "timeout" or entry.succeeded)


def _divergence(history: History, planned: Planned, missed: Entry) -> str:
    new = [call for call in planned.wanted if call.entry is None and call.action.kind != "timeout"]
    instead = next((call for call in new if call.after == missed.start.after), new[0] if new else None)
    if instead:
        now = f"{describe_instead(history, missed, instead)}{located(*instead.place)}"
    elif error := planned.last_pass.error:
        now = f"it raises {error!r}"
    else:
        now = "no such call"
    lines = [
        "the code no longer makes the recorded calls",
        f"  recorded: {describe(history, missed)}{located(missed.site.file, missed.site.line)}",
        f"  now:      {now}",
        "Restore the code, or accept the edit with `durable resume` or strict=False.",
    ]
    if len({span.start.hash_probe for span in history.attempts if span.start.owner or not span.end}) > 1:
        lines.append(SET_ORDER)
    return "\n".join(lines)


def _once(history: History, planned: Planned, controls: Controls) -> Iterator[str]:
    going = {entry.position for entry in planned.going()}
    unclaimed = {entry.position for entry in planned.unclaimed}
    wanted = {call.entry.position for call in planned.wanted if call.entry} | going
    for entry in history.once:
        number = entry.position
        if entry.superseded or controls.redoes(entry) or number in planned.given:
            continue
        if history.cancel is not None and number < history.cancel and number not in wanted:
            continue
        if entry.succeeded:
            if number in going and not controls.keeps(entry):
                yield (
                    f"{describe(history, entry)} runs only once and has finished, but this edit would discard it. "
                    f"Say --keep {entry.site.name} to reuse its result, or --redo {number} to let it run again."
                )
        elif entry.began is not None and (entry.end is None or number in going):
            yield unsure_once(history, entry, still_made=number not in unclaimed)


def unsure_once(history: History, entry: Entry, *, still_made: bool = True) -> str:
    number = entry.position
    # It has no effect of its own, and any result would let the repeat go ahead.
    if entry.site.name == REPEAT_TOOL:
        return (
            f"{describe(history, entry)}: a model asks again for a tool whose once call was cancelled, "
            f"and may have had its effect. To let it, say --redo {number}."
        )
    what = "failed" if entry.failed else "was cancelled" if entry.cancelled else "was cut off"
    if history.is_new_fork:
        what = "has been made by the run that this was forked from"
    remedy = (
        f"If it did not, say --redo {number}. If it did, give its result with --result {number}=VALUE."
        if still_made
        else f"The edited workflow no longer makes it at that point. Say --redo {number} to go on regardless."
    )
    return f"{describe(history, entry)} runs only once and {what}, so it may have had its effect. {remedy}"


def misshapen_once(history: History, entry: Entry) -> str:
    return (
        f"{describe(history, entry)} runs only once and has finished, but its result no longer fits its class. "
        f"Restore the class, or say --redo {entry.position} to let it run again."
    )


def _self_made_difference(history: History, planned: Planned) -> Iterator[str]:
    if not planned.judge.differing:
        return
    writers = [e for e in history.counting() if changes_world(e.site) and (e.began is not None or e.end)]
    read = min(planned.judge.differing, key=lambda entry: entry.position)
    if writer := next((entry for entry in writers if entry.touched > read.position), None):
        yield (
            f"{describe(history, read)} now reads something else, and this run may have caused that itself: "
            f"{describe(history, writer)} started after it. "
            f"Say --yes to accept the change, or --keep {read.site.name} to keep the recorded result."
            + f" If {writer.site.name} changes nothing outside, pure=True on it avoids this question."
            * (writer.site.kind == "activity" and writer.site.effect == "plain")
        )


def _cleanup(history: History, planned: Planned, controls: Controls) -> Iterator[str]:
    cleanup = cleanup_among(history, planned.unclaimed)
    if not cleanup:
        return
    standing = *history.counting(), *planned.judge.restored
    earlier = (e for e in standing if e.succeeded and e.position < cleanup[0].position)
    if not any(map(controls.redoes, earlier)):
        names = ", ".join(describe(history, entry) for entry in cleanup[:_NAMED])
        yield (
            f"clean-up ran after the failure or cancellation, and may have undone earlier steps: {names}. "
            "Say --redo NAME for each step that it undid, or --yes to go on as things are."
        )
