"""What the commands that act on a run from outside share."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from typing import Literal

import click

from durable.cli.errors import PAUSED
from durable.cli.options import JournalPlace, journal_option, name_option, question_option, together
from durable.cli.reading import on_run
from durable.cli.streams import can_ask, say
from durable.cli.text import command_line, styled, verdict
from durable.cli.waits import question_lines, receipt
from durable.replay.errors import UsageError
from durable.runtime import acts
from durable.runtime.connection import Connection
from durable.runtime.view import RunView, view_of

deciding_options = together(
    click.argument("id"),
    question_option,
    click.option("-m", "--comment", default="", metavar="TEXT", help="A comment, which the workflow gets."),
    name_option,
    journal_option,
)


def act_on(journal: JournalPlace, id: str, act: Callable[[Connection], Awaitable[str | None]]) -> None:
    """Say what `act` gives, and then how the run will go on."""

    async def acted(connection: Connection) -> None:
        if done := await act(connection):
            say(styled(done))
        say(outlook(await view_of(connection, id), journal.flag))

    on_run(journal, id, acted)


def process_of(run: RunView) -> str:
    return styled(f"process {run.history.attempts[-1].start.owner.partition('-')[0]}")


def outlook(run: RunView, journal: str | None) -> str:
    name, resume = f"Run {styled(run.id)}", command_line("resume", run.id, journal)
    if run.is_held:
        return f"{name} goes on in {process_of(run)}."
    if run.history.is_finished:
        return f"{name} {verdict(run.status)}."
    if script := run.launch.script:
        return f"{name} needs the start-up of {styled(script.file)}. Unless that is serving it, run it again as before."
    if run.status in ("paused", "blocked"):
        requeue = command_line("resume", run.id, journal, "--queue")
        return f"{name} {verdict(run.status)}. Resume with: {resume}\nOr hand it to the workers: {requeue}"
    queue = styled(f" on the queue {run.launch.queue!r}") if run.launch.queue else ""
    return f"A worker{queue} will go on with run {styled(run.id)}. If you have none: {resume}"


def confirmed(journal: JournalPlace, id: str, verb: str, which: str | None, by: str) -> str:
    """The name to answer the question by. One that was not named must be seen and confirmed, at a terminal."""
    if which is not None:
        return which
    kind = "ask" if verb == "Answer" else "approve"
    question = on_run(journal, id, lambda connection: acts.find_question(connection, id, kind, None, by))
    say(*question_lines(question))
    if not can_ask():
        raise UsageError(
            "off a terminal, name the question, so that no other can take the answer. "
            f"For this one, add: -q {question.reference}"
        )
    if not click.confirm(f"{verb} this?", err=True):
        say("Nothing was changed.")
        sys.exit(PAUSED)
    return question.reference


def decide(
    verdict: Literal["answer", "reject"],
    id: str,
    question: str | None,
    comment: str,
    by: str | None,
    journal: JournalPlace,
) -> None:
    name = acts.person(by)
    question = confirmed(journal, id, "Approve" if verdict == "answer" else "Reject", question, name)

    async def act(connection: Connection) -> str:
        return receipt(await acts.decide(connection, id, verdict, comment, question, name), verdict, name)

    act_on(journal, id, act)
