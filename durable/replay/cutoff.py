"""An edit can make an old failure matter, so that it cancels tasks whose results are in the journal.

Only the end shows whether the workflow handles it, and by then those results have been superseded. If the failure is
retried after all, a plan may claim them again, and they are restored.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from durable.replay.calls import changes_world
from durable.replay.controls import is_for_other_arguments
from durable.replay.history import Entry, History
from journal import codec


def cut_off(history: History, fatal: Iterable[int], discarding: Collection[Entry]) -> set[Entry]:
    """The results that were superseded while one of these calls stood as failed, and that are as good as they were."""
    failures = [entry.ended for position in fatal if (entry := history.entries[position]).failed]
    if not failures or not history.superseded:
        return set()
    # What has run in their place has changed the world. A person is asked about clean-up.
    gone = (e for e in (*discarding, *history.superseded.values()) if e.position not in history.cleanup)
    successes = (span.position for span in history.attempts if span.end and span.end.status == "success")
    since = max([min(failures), *successes, *(entry.touched for entry in gone if changes_world(entry.site))])
    last_run = {
        e.start.content: e.touched
        for e in history.entries.values()
        if changes_world(e.site) and e.began is not None
    }
    cleaned_up = {_line(history.entries[position]) for position in history.cleanup}
    results = {
        _source(entry): entry
        for entry in history.superseded.values()
        if entry.superseded > max(since, last_run.get(entry.start.content, 0))
        and _line(entry) not in cleaned_up
        and _is_whole(history, entry)
    }
    for entry in set(history.counting()).difference(discarding) if results else ():
        results.pop(_source(entry), None)
    return set(results.values())


def _line(entry: Entry) -> tuple[str, str, int]:
    """The call of a `finally` block is the same step on either way through it, whatever its arguments."""
    return entry.site.name, entry.site.file, entry.site.line


def _source(entry: Entry) -> int:
    """One result or message serves one call."""
    return entry.end.letter if entry.end and entry.end.letter is not None else entry.origin


def _is_whole(history: History, entry: Entry) -> bool:
    if not (entry.succeeded or entry.failed) or history.is_redone(entry):
        return False
    if entry.site.kind == "spawn" and entry.end and entry.end.result is not None:
        # A child that had not ended was cancelled.
        words = history.mail.at(("child", codec.decode(history.load(entry.end.result))))
        return any(position < entry.superseded for position in words)
    return entry.position not in history.approved_for or not is_for_other_arguments(history, entry)
