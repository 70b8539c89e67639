"""Checks a journal, and says of each run whether it is whole."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from durable.replay.history import History
from durable.replay.offspring import children_of, unfinished_children
from durable.runtime.archive_checks import check_large_values
from durable.runtime.archive_lines import rebuilt_row
from journal import JournalDamaged, RunRow
from journal.snapshot import Snapshot, Summary
from journal.store import FINISHED, MOVED, WholeRun

State: TypeAlias = Literal["whole", "mislisted", "stranded", "damaged"]


class Verdict(NamedTuple):
    id: str
    state: State
    """A mislisted run has all its records, but not the right row. A stranded one has lost a child."""
    records: int = 0
    why: str = ""


class Report(NamedTuple):
    faults: list[str]
    """Of the database itself."""
    runs: list[Verdict]

    @property
    def is_sound(self) -> bool:
        return not self.faults and all(run.state == "whole" for run in self.runs)


async def verify(snapshot: Snapshot, keep: Callable[[WholeRun], object] | None = None) -> Report:
    """It holds one run at a time. `keep` gets each that has all its records, unless it has moved away."""
    faults, ids = await snapshot.survey()
    verdicts: dict[str, Verdict] = {}
    awaited: dict[str, str] = {}
    for id in ids:
        summary = await _summary(snapshot, id)
        try:
            run = await _whole(snapshot, id, summary)
        except (JournalDamaged, ValueError) as error:
            verdicts[id] = Verdict(id, "damaged", why=getattr(error, "why", str(error)))
            continue
        why = _mismatch(summary, run)
        verdicts[id] = Verdict(id, "mislisted" if why else "whole", len(run.records), why)
        if not (summary and summary.row.status == MOVED):
            awaited |= dict.fromkeys(_awaited_children(run), id)
            if keep:
                keep(run)
    _strand(verdicts, awaited)
    return Report(faults, list(verdicts.values()))


async def _summary(snapshot: Snapshot, id: str) -> Summary | None:
    try:
        return await snapshot.summary(id)
    except JournalDamaged:
        return None


async def _whole(snapshot: Snapshot, id: str, summary: Summary | None) -> WholeRun:
    """With the row that its records give."""
    records = await snapshot.records(id, summary.length if summary else 0)
    if not records:
        raise ValueError("it has no records")
    updated = summary.row.updated if summary and type(summary.row.updated) is float else 0.0
    row = rebuilt_row(id, records, updated)
    check_large_values(records)
    inbox = await snapshot.inbox(id)
    present = {letter.number for letter, _ in inbox}
    for number in range(row.letters_read + 1, max([summary.letters if summary else 0, *present]) + 1):
        if number not in present:
            raise ValueError(f"letter {number} is missing from its inbox")
    return WholeRun(row._replace(updated=updated or row.created), records, inbox)


def _mismatch(summary: Summary | None, run: WholeRun) -> str:
    """A row may lag behind the records, and workers change its status, but it is written when a run ends."""
    if summary is None:
        return "its row in the list of runs is missing"
    row, due = summary.row, run.row
    names = ["workflow", "root", "base"]
    if row.status in FINISHED or (due.status in FINISHED and row.status != MOVED and not row.owner):
        names.append("status")
    return next((_differs(name, row, due) for name in names if getattr(row, name) != getattr(due, name)), "")


def _differs(name: str, row: RunRow, due: RunRow) -> str:
    return f"its row gives the {name} as {getattr(row, name)!r}, and its records as {getattr(due, name)!r}"


def _awaited_children(run: WholeRun) -> list[str]:
    """Those that have been started, and have not reported."""
    if run.row.status in FINISHED:
        return []
    history = History(run.records[run.row.base :], run.row.base)
    spawns = children_of(run.row.id, history)
    heard = {letter.subject for letter, _ in run.inbox if letter.kind == "child"}
    return [
        child
        for child in unfinished_children(run.row.id, history)
        if spawns[child].succeeded and not spawns[child].superseded and child not in heard
    ]


def _strand(verdicts: dict[str, Verdict], parents: dict[str, str]) -> None:
    lost = [id for id in parents if id not in verdicts or verdicts[id].state == "damaged"]
    for child in lost:  # it grows
        parent = verdicts[parents[child]]
        if parent.state != "stranded":
            state = verdicts[child].state if child in verdicts else "missing"
            verdicts[parent.id] = parent._replace(state="stranded", why=f"its child run {child!r} is {state}")
            if parent.id in parents:
                lost.append(parent.id)
