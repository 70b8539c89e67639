"""The summary of an attempt, and a plan, as lines."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING

from durable.cli.text import command_line, cost, count, one_line, styled, verdict
from durable.replay.describe import SET_ORDER
from durable.runtime.summary import Summary
from durable.runtime.view import CallView
from journal.records import Usage

if TYPE_CHECKING:
    from durable.runtime.family_summary import FamilySummary, LooseEnd
    from durable.runtime.plan import Plan

_GROUPS = 12
_ALIKE = 3
"""More calls than this with one name and one kind of cause share a line."""


def listing(
    heading: str,
    calls: list[CallView],
    note: Callable[[CallView], str],
    alike: Callable[[CallView], Hashable],
) -> Iterator[str]:
    groups: dict[Hashable, list[CallView]] = {}
    for call in calls:
        groups.setdefault((call.name, alike(call)), []).append(call)
    if groups:
        yield styled(heading, bold=True)
    for group in list(groups.values())[:_GROUPS]:
        for call in group if len(group) <= _ALIKE else group[:1]:
            others = f" and {len(group) - 1:,} more like it" if len(group) > _ALIKE else ""
            said = one_line(note(call), 300)
            yield f"  {one_line(call.title, 110)} [call {call.id}]{others}{': ' * bool(said)}{said}"
    if rest := sum(map(len, list(groups.values())[_GROUPS:])):
        yield f"  ... and {rest:,} more"


def by_name(heading: str, calls: list[CallView]) -> Iterator[str]:
    return listing(heading, calls, lambda call: "", lambda call: None)


def _with_reasons(heading: str, calls: list[CallView]) -> Iterator[str]:
    yield from listing(heading, calls, lambda call: call.reason, lambda call: call.why.kind)


def _set_order(calls: list[CallView]) -> list[str]:
    return [SET_ORDER] if any(call.why.may_be_set_order for call in calls) else []


def _failure(call: CallView) -> str:
    return call.note + " (handled by the workflow)" * call.handled


def summary_lines(summary: Summary) -> Iterator[str]:
    yield from _with_reasons("Ran again", summary.again)
    yield from _set_order(summary.again)
    yield from by_name("Not run, since the result was given", summary.given)
    yield from listing(
        "Failed", summary.failed, _failure, lambda call: (call.handled, call.error and call.error.type_name)
    )
    yield from by_name("Unused, since the workflow no longer makes them", summary.unused)
    counts = {
        "reused": summary.reused,
        "ran again": summary.again,
        "new": summary.new,
        "given": summary.given,
        "failed": summary.failed,
        "unfinished": summary.unfinished,
        "unused": summary.unused,
    }
    parts = [
        styled(f"{len(calls):,} {word}", "red" if word == "failed" else None)
        for word, calls in counts.items()
        if calls or word in ("reused", "ran again", "new")
    ]
    yield f"Calls: {', '.join(parts)}."
    money = {"Spent": cost(summary.spent), "Saved": cost(summary.saved)}
    if said := " ".join(f"{word} {amount}." for word, amount in money.items() if amount):
        yield said


def family_lines(family: FamilySummary, journal: str | None) -> Iterator[str]:
    if spent := cost(Usage(family.tokens, 0, family.usd)):
        yield f"With its {count(family.children, 'child run')}, over all attempts: {spent}."
    if family.loose_ends:
        yield styled(f"{count(len(family.loose_ends), 'child run')} to look at", "yellow", bold=True)
    for child in family.loose_ends[:_GROUPS]:
        said = one_line(child.reason, 400)
        yield f"  {styled(child.id)} {verdict(child.status)}{': ' * bool(said)}{said}"
        yield f"    {_advice(child, journal)}"
    if (rest := len(family.loose_ends) - _GROUPS) > 0:
        yield f"  ... and {rest:,} more, which `durable ls` lists"


def _advice(child: LooseEnd, journal: str | None) -> str:
    if child.status == "queued":
        return f"It needs a worker: {command_line('worker', 'FILE', journal, '--queue', child.queue)}"
    if child.status in ("failed", "paused", "blocked", "interrupted"):
        return f"Resume with: {command_line('resume', child.id, journal)}"
    return f"See: {command_line('show', child.id, journal)}"


def plan_lines(plan: Plan) -> Iterator[str]:
    yield from by_name("Would be reused", plan.reused)
    yield from _with_reasons("Would run", plan.live)
    yield from _set_order(plan.live)
    yield from _with_reasons("Would be superseded", plan.superseded)
    if plan.pause:
        yield f"{styled('It would pause first:', 'yellow')} {styled(plan.pause)}"
    if plan.error is not None:
        yield f"{styled('It would fail:', 'red')} {styled(f'{type(plan.error).__name__}: {plan.error}')}"
    saving = f", saving {cost(plan.saved)}" if cost(plan.saved) else ""
    yield (
        f"{count(len(plan.reused), 'call')} would be reused{saving}; {len(plan.live):,} would run"
        f"{', and then whatever follows' * bool(plan.live)}; {len(plan.superseded):,} would be superseded. "
        "Nothing was changed."
    )
