"""What the latest attempt at a run reused, ran and spent."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct, field

from durable.replay.calls import BODIES, UNLISTED
from durable.runtime.call_lists import Calls
from durable.runtime.view import CallView, RunView
from journal.records import Backoff, End, Usage


class Summary(Struct):
    reused: Calls
    new: Calls
    again: list[CallView] = field(default_factory=list)
    """They ran to their end, in place of an earlier result or try. Each has its `reason`."""
    given: list[CallView] = field(default_factory=list)
    """They did not run: a person gave their results."""
    failed: list[CallView] = field(default_factory=list)
    """Handled or not, new or replayed. Those that ran are under `again` or `new` too."""
    unfinished: list[CallView] = field(default_factory=list)
    unused: list[CallView] = field(default_factory=list)
    """The workflow ended without making them. They still count, since nothing ran in their place."""
    spent: Usage = field(default_factory=Usage)
    saved: Usage = field(default_factory=Usage)


def total(usages: Iterable[Usage | None]) -> Usage:
    return sum(filter(None, usages), Usage())


def summarize(run: RunView, unreached: Iterable[int] | None = None) -> Summary:
    """`unreached` are the calls that nothing claimed, for an attempt that has no end to say so."""
    history, summary = run.history, Summary(Calls(run), Calls(run))
    first, end = history.attempts[-1].position, history.attempts[-1].end
    unreached = set(end.unused if end else unreached or ())
    explainer = run.explainer
    for entry in history.counting():
        if entry.site.kind in UNLISTED:
            continue
        call = CallView(run, entry)
        if entry.position in unreached:
            if run.status in ("success", "failed"):
                summary.unused.append(call)
        elif entry.end is None:
            summary.unfinished.append(call)
        else:
            if entry.failed:
                summary.failed.append(call)
            if entry.ended > first and entry.end.is_given and entry.site.kind in BODIES:
                summary.given.append(call)
            elif entry.ended > first and entry.end.origin is None:
                if not entry.cancelled or entry.began is not None:
                    has_only_waited = (
                        entry.site.kind not in BODIES and entry.position < first and not entry.reopened
                    )
                    is_new = has_only_waited or explainer.is_new(entry)
                    summary.new.ids.append(call.id) if is_new else summary.again.append(call)
            elif entry.succeeded:
                summary.reused.ids.append(call.id)
                if usage := history.records[entry.origin].usage:  # type: ignore[union-attr]
                    summary.saved += usage
    records = map(history.records.__getitem__, range(first, len(history.records)))
    summary.spent = total(r.usage for r in records if type(r) is End or type(r) is Backoff)
    return summary
