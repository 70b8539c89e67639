"""What a person or a program can do to a run from outside, in any process."""

from __future__ import annotations

import asyncio
import getpass
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from typing import Literal

import msgspec

from durable.api.json_schemas import mismatches
from durable.api.scopes import as_text
from durable.api.typed import Typed
from durable.replay.calls import UNLISTED
from durable.replay.describe import describe
from durable.replay.errors import UsageError
from durable.replay.history import Entry, History
from durable.replay.offspring import unfinished_children
from durable.replay.questions import Question, open_questions
from durable.runtime import naming
from durable.runtime.connection import Connection
from durable.runtime.idle import Amendment
from journal import codec
from journal.records import Letter
from journal.store import FINISHED

_LOOK_AGAIN = 0.02


def person(by: str | None) -> str:
    try:
        return as_text("by", by or getpass.getuser())
    except (KeyError, OSError, ImportError):  # a user with no name, as in some containers and services
        if sys.platform == "win32":
            return "unknown user"
        return f"user {os.getuid()}"


async def send(connection: Connection, id: str, topic: str, value: object, key: str | None = None) -> bool:
    """False if the run has had a message with this key."""
    letter = Letter("message", connection.clock.now(), as_text("a topic", topic), codec.encode(value))
    return await _post(connection, id, letter, None if key is None else f"message:{as_text('key', key)}")


async def _post(connection: Connection, id: str, letter: Letter, key: str | None = None) -> bool:
    if await connection.store.post(id, letter, key):
        return True
    if (row := await connection.store.row(id)) is None:
        raise UsageError(f"there is no run {id!r} in this journal")
    if key is not None and await connection.store.has_key(id, key):
        return False
    raise (
        _finished(id, row.status)
        if row.status in FINISHED
        else UsageError(f"run {id!r} has just been resumed")
    )


def _finished(id: str, status: str) -> UsageError:
    return UsageError(f"run {id!r} has finished already ({status})")


# Questions.


async def questions(connection: Connection, id: str) -> list[Question]:
    return _open_in(connection, id, await connection.history(id))


def _open_in(connection: Connection, id: str, history: History) -> list[Question]:
    history.read_letters()
    return [] if history.is_finished else open_questions(id, history, connection.clock.now())


async def questions_below(connection: Connection, id: str, history: History) -> list[Question]:
    """The open ones of its unfinished children, and of theirs."""
    found: list[Question] = []
    children = unfinished_children(id, history)
    for child in children:
        if (theirs := await connection.load(child)).records:
            found += _open_in(connection, child, theirs)
            children += unfinished_children(child, theirs)
    return found


async def inbox(connection: Connection) -> list[Question]:
    """The open questions of all runs, the oldest first."""
    found: list[Question] = []
    for row in await connection.store.list_runs(asking=True):
        found += await questions(connection, row.id)
    return sorted(found, key=lambda question: question.asked)


async def answer(
    connection: Connection, id: str, value: object, which: int | str | None = None, by: str | None = None
) -> Question:
    question = await find_question(connection, id, "ask", which, by := person(by))
    assert question.schema is not None
    readings = _readings(value.text) if isinstance(value, Typed) else [codec.to_plain(codec.encode(value))]
    problems = [mismatches(question.schema, reading) for reading in readings]
    if all(problems):
        raise UsageError(f"that answer does not fit {question.text!r}, which stays open: {problems[0]}")
    await _reply(
        connection, question, Letter("answer", 0, value=codec.encode(readings[problems.index("")]), by=by)
    )
    return question


def _readings(text: str) -> list[object]:
    """What a person may mean by it. The schema chooses."""
    readings: list[object] = [text]
    try:
        parsed = msgspec.json.decode(text)
        readings.insert(isinstance(parsed, str), parsed)
    except (ValueError, RecursionError):
        if (word := text.strip().lower()) in _TRUTH:
            readings.append(_TRUTH[word])
    return readings


_TRUTH = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


async def decide(
    connection: Connection,
    id: str,
    verdict: Literal["answer", "reject"],
    comment: str = "",
    which: int | str | None = None,
    by: str | None = None,
) -> Question:
    question = await find_question(connection, id, "approve", which, by := person(by))
    await _reply(connection, question, Letter(verdict, 0, by=by, text=as_text("a comment", comment)))
    return question


async def find_question(
    connection: Connection, id: str, kind: str, which: int | str | None, by: str
) -> Question:
    """The one that is meant, if this person may answer it."""
    history = await connection.history(id)
    everything = _open_in(connection, id, history)
    if not everything and (below := await questions_below(connection, id, history)):
        theirs = "".join(f"\n  run {each.run}, {naming.brief(each)}" for each in below[: naming.LISTED])
        raise UsageError(f"run {id!r} has no open question, but a child has. Name that run instead:{theirs}")
    if not everything and which is None:
        raise UsageError(f"run {id!r} has no open question")
    fitting = [each for each in naming.named(id, history, everything, which) if each.kind == kind]
    listed = naming.listed(fitting or everything)
    if not fitting:
        wanted = (
            "an answer, not an approval" if kind == "approve" else "an approval or a rejection, not an answer"
        )
        raise UsageError(f"run {id!r} waits for {wanted}:{listed}")
    if len(fitting) > 1:
        raise UsageError(f"run {id!r} has several open questions. Name one by its reference:{listed}")
    [question] = fitting
    if question.assignees and by not in question.assignees:
        raise UsageError(f"{question.text!r} is for {', '.join(question.assignees)}, and not for {by}")
    if by in question.answered_by:
        raise UsageError(f"{by} has answered {question.text!r} already")
    return question


async def _reply(connection: Connection, question: Question, letter: Letter) -> None:
    letter.at, letter.call, letter.asked = connection.clock.now(), question.id, question.asked
    # Of two answers at one moment, the key lets one in, and the other person is told.
    seat = "" if question.mode == "first" else letter.by
    key = f"answer:{question.id}:{question.asked!r}:{len(question.refusals)}:{seat}"
    if not await _post(connection, question.run, letter, key):
        raise UsageError(f"{question.text!r} has just been answered")


# Steering.


def find_call(id: str, history: History, which: int | str) -> Entry:
    """By its id, its label or its name. `id:3` is an id, whatever has the label 3."""
    entries = [entry for entry in history.counting() if entry.site.kind not in UNLISTED]
    named = f"id:{which}" if isinstance(which, int) else which
    found = [e for e in entries if named in (str(e.position), f"id:{e.position}", e.start.label, e.site.name)]
    if not found:
        raise UsageError(f"run {id!r} has no call {which!r}")
    if len(found) > 1:
        listed = "".join(f"\n  {describe(history, entry)}" for entry in found[:10])
        raise UsageError(f"run {id!r} has {len(found):,} calls {which!r}. Name one by its id:{listed}")
    return found[0]


async def give(
    connection: Connection, id: str, which: int | str, value: object, by: str | None = None
) -> int:
    """The result of an unfinished call, by hand. Gives the call's id."""
    history = await connection.history(id)
    entry = find_call(id, history, which)
    if entry.end:
        remedy = f" Resume with --result {entry.position}=VALUE." if not entry.succeeded else ""
        raise UsageError(f"{describe(history, entry)} has ended already.{remedy}")
    if entry.site.kind in ("approve", "ask"):
        raise UsageError(f"{describe(history, entry)} is a question. Answer it.")
    typed = isinstance(value, Typed)
    letter = Letter(
        "result", connection.clock.now(), "typed" if typed else "", by=person(by), call=entry.position
    )
    letter.value = codec.encode(value.text if isinstance(value, Typed) else value)
    await _post(connection, id, letter)
    return entry.position


def paused_by(by: str, reason: str) -> str:
    return f"{by} paused it{f': {reason}' if reason else ''}"


async def pause(connection: Connection, id: str, reason: str = "", by: str | None = None) -> None:
    by, reason = person(by), as_text("a reason", reason)
    while True:
        history, status = await _unfinished(connection, id)
        if status == "paused":
            return
        if await connection.is_held(id, history):
            await _post(connection, id, Letter("pause", connection.clock.now(), by=by, text=reason))
            # An owner that has just let go will never read it.
            if await connection.is_held(id, await connection.history(id)):
                return
        elif await Amendment(connection, id, history, reads=True).end("paused", paused_by(by, reason)):
            return


async def requeue(connection: Connection, id: str, statuses: Collection[str] = ("paused", "blocked")) -> None:
    """Hand a run with one of these statuses back to the workers, and likewise its children."""
    while True:
        history, status = await _unfinished(connection, id)
        for child in unfinished_children(id, history):
            with suppress(UsageError):  # it has finished
                await requeue(connection, child, statuses)
        if status not in statuses or await Amendment(connection, id, history, reads=True).end("queued"):
            return


async def cancel(
    connection: Connection, id: str, reason: str = "", by: str | None = None, *, force: bool = False
) -> None:
    """Its owner, or the next attempt, runs the clean-up. With `force` there is none, and no code is needed."""
    letter = Letter("force" if force else "cancel", connection.clock.now(), by=person(by))
    letter.text = as_text("a reason", reason)
    await _post(connection, id, letter)
    while True:
        history = await connection.history(id)
        if history.is_finished:
            return
        is_held, amendment = (
            await connection.is_held(id, history),
            Amendment(connection, id, history, reads=True),
        )
        if is_held and history.pause:  # that attempt starts no clean-up, so another must follow it
            await asyncio.sleep(_LOOK_AGAIN)
            continue
        if is_held:
            return
        if history.cancel is None:  # it was cancelled, and has been resumed since
            return
        has_clean_up = history.entries and not (force or history.is_new_fork)
        if await amendment.end("queued" if has_clean_up else "cancelled"):
            return


async def _unfinished(connection: Connection, id: str) -> tuple[History, str]:
    history = await connection.history(id)
    status = await connection.status(id, history)
    if status in FINISHED:
        raise _finished(id, status)
    return history, status
