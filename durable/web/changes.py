"""Two attempts of a run, call by call."""

from __future__ import annotations

from collections import Counter
from typing import Any, Literal, NamedTuple

from durable.replay.calls import UNLISTED
from durable.replay.history import Entry, History
from durable.replay.lineage import predecessors
from durable.runtime.documents import usage_document
from durable.runtime.summary import total
from durable.runtime.view import RunView
from durable.web.calls import call_in_brief
from durable.web.replies import Refused
from journal.records import Blob, Launch

Verdict = Literal["reused", "again", "new", "removed", "unreached", "unfinished"]


class Pair(NamedTuple):
    verdict: Verdict
    before: int | None
    after: int | None


def as_of(run: RunView, attempt: int) -> RunView:
    """The run as it stood at the end of an attempt. They count from 1, as in `run.attempts`."""
    history = run.history
    ran = [index for index, span in enumerate(history.attempts) if span.start.owner]
    if not 1 <= attempt <= len(ran):
        raise Refused(404, f"run {run.id!r} has no attempt {attempt}. It has had {len(ran)}.")
    if not (later := history.attempts[ran[attempt - 1] + 1 :]):
        return run
    end = later[0].position
    if ending := history.attempts[ran[attempt - 1]].end:  # a fork reopens its call after the source's end
        end = next(at for at in range(end, 0, -1) if history.records[at - 1] is ending)
    while type(history.records[end - 1]) in (Launch, Blob):  # an attempt's arguments come just before it
        end -= 1
    return RunView(run.id, History(history.records[:end], history.base))


class Changes:
    def __init__(self, run: RunView, before: int, after: int) -> None:
        self._old, self._new = as_of(run, before), as_of(run, after)
        if before >= after:
            raise Refused(400, "`before` must be an earlier attempt than `after`")
        self._earlier = {entry.position: entry for entry in _made(self._old)}
        self._predecessors = predecessors(self._new.history)
        self._pairs = self._paired()

    def _paired(self) -> list[Pair]:
        pairs = [self._pair(entry) for entry in _made(self._new)]
        taken = {pair.before for pair in pairs}
        gone: Verdict = "removed" if self._new.status == "success" else "unreached"
        return pairs + [Pair(gone, id, None) for id in self._earlier if id not in taken]

    def _pair(self, entry: Entry) -> Pair:
        old: Entry | None = entry
        while old and old.position not in self._earlier:
            old = self._predecessors.get(old.position)
        before = old.position if old else None
        if entry.end is None or entry.cancelled:
            return Pair("unfinished", before, entry.position)
        if entry.origin < len(self._old.history.records):
            return Pair("reused", before, entry.position)
        # A wait or a queued call that the earlier attempt left open has only now run for the first time.
        had_run = old and (self._earlier[old.position].end or not self._new.explainer.is_new(entry))
        return Pair("again" if had_run else "new", before, entry.position)

    def document(self, reused: bool, offset: int, limit: int) -> dict[str, Any]:
        history = self._new.history
        changed = [pair for pair in self._pairs if pair.verdict != "reused"]
        listed = self._pairs if reused else changed
        kept = (
            history.entries[p.after] for p in self._pairs if p.verdict == "reused" and p.after is not None
        )
        paid = history.records[len(self._old.history.records) :]
        return {
            "counts": Counter(pair.verdict for pair in self._pairs),
            "saved": usage_document(total(getattr(history.records[e.origin], "usage", None) for e in kept)),
            "spent": usage_document(total(getattr(record, "usage", None) for record in paid)),
            "arguments": {"before": self._old.arguments, "after": self._new.arguments},
            "first": self._row(changed[0]) if changed else None,
            "total": len(listed),
            "rows": [self._row(pair) for pair in listed[offset : offset + limit]],
        }

    def _row(self, pair: Pair) -> dict[str, Any]:
        if pair.after is not None:
            reason = "" if pair.verdict == "reused" else self._new.call(pair.after).reason
        elif pair.verdict == "unreached":
            reason = "this attempt has not come that far"
        elif pair.before is not None and (call := self._new.call(pair.before)).superseded:
            reason = call.reason
        else:
            reason = "the workflow no longer makes it"
        return {
            "verdict": pair.verdict,
            "reason": reason,
            "before": None if pair.before is None else call_in_brief(self._old.call(pair.before)),
            "after": None if pair.after is None else call_in_brief(self._new.call(pair.after)),
        }


def _made(run: RunView) -> list[Entry]:
    end = run.history.ending
    unused = set(end.unused) if end and end.status in ("success", "failed") else ()
    return [e for e in run.history.counting() if e.site.kind not in UNLISTED and e.position not in unused]
