"""Which open question a person means. An answer must never land on one that they have not seen."""

from __future__ import annotations

import re

from durable.replay.errors import UsageError
from durable.replay.history import History
from durable.replay.questions import REFERENCE, Question

LISTED = 20


def named(run: str, history: History, questions: list[Question], which: int | str | None) -> list[Question]:
    """Those that have this reference, call id or text, or else these whole words. Raises UsageError if none has."""
    if which is None:
        return questions
    name = str(which).strip()
    if found := [each for each in questions if name in (each.reference, each.text.strip())]:
        return found
    if found := [each for each in questions if name == str(each.id)]:
        if history.base or history.entries[found[0].id].reopened:
            raise UsageError(
                f"run {run!r} has restarted or asked again, so call {name} may not be the question that you saw. "
                f"Name it by its reference:{listed(found)}"
            )
        return found
    others = f" These are open:{listed(questions)}" if questions else ""
    if REFERENCE.fullmatch(name):
        raise UsageError(
            f"question {name} of run {run!r} is no longer open, or is mistyped. Nothing was changed.{others}"
        )
    if not name.isdigit() and (found := [each for each in questions if _words(name) in _words(each.text)]):
        return found
    raise UsageError(f"run {run!r} has no open question {which!r}.{others}")


def refuse_if_in_doubt(question: Question, history: History) -> None:
    """For one that was neither named nor seen. It must be the only one that can be meant."""
    askings = sum(entry.site.kind == question.kind for entry in history.entries.values())
    if askings > 1 or history.base or history.entries[question.id].reopened:
        raise UsageError(
            f"run {question.run!r} has asked before, so its open question may not be the one that you mean. "
            f"Name it with question=:{listed([question])}"
        )


def _words(text: str) -> str:
    """Each between spaces. Marks inside a word stay, so that 10 is no part of 10,000 or 10.50."""
    bare = (re.sub(r"""^["'(]+|["')?!.,:;]+$""", "", word) or word for word in text.casefold().split())
    return f" {' '.join(bare)} "


def brief(question: Question) -> str:
    return f"{question.reference}: {question.text.strip()[:100]}"


def listed(questions: list[Question]) -> str:
    return "".join(f"\n  {brief(each)}" for each in questions[:LISTED])
