"""What a run's records say to the rest of the journal: its row, and its word to its parent."""

from __future__ import annotations

from durable.replay.errors import RunCancelled
from durable.replay.history import History
from durable.replay.offspring import unfinished_children
from durable.runtime.origin import created_of
from journal import RunRow, codec
from journal.records import Letter
from journal.store import DEFAULT_QUEUE


def row_of(id: str, history: History, now: float, *, is_resting: bool = False) -> RunRow:
    launch, end = history.launch, history.ending
    assert launch
    return RunRow(
        id,
        launch.workflow,
        end.status if end else "waiting" if is_resting else "running",
        "" if end else history.attempts[-1].start.owner,
        created_of(history),
        now,
        history.steps,
        history.usage.tokens,
        history.usage.usd or 0.0,
        history.agents,
        0 if history.is_finished else len(history.questions),
        launch.root,
        launch.queue or DEFAULT_QUEUE,
        launch.priority,
        end.due if end else None,
        history.mail.read,
        history.base,
    )


def cancellations(
    id: str, history: History, now: float, *, disowned_only: bool = False
) -> list[tuple[str, Letter]]:
    reason = "an edit of its parent no longer starts it" if disowned_only else "its parent was cancelled"
    children = unfinished_children(id, history, disowned_only=disowned_only)
    return [(child, Letter("cancel", now, text=reason)) for child in children]


def parting_letters(id: str, history: History) -> list[tuple[str, Letter]]:
    """They go in the commit that ends the attempt, so that no crash can come between."""
    launch, end, letters = history.launch, history.ending, []
    assert launch and end
    if history.spawns and end.status in ("success", "waiting", "cancelled"):
        letters = cancellations(id, history, end.at, disowned_only=end.status != "cancelled")
    if launch.parent and history.is_finished:
        value = None if end.result is None else history.load(end.result)
        failure = (
            codec.encode_error(RunCancelled(id, end.reason), "") if end.status == "cancelled" else end.failure
        )
        letters.append((launch.parent, Letter("child", end.at, id, value, failure=failure)))
    return letters
