import json
import sys
from collections.abc import Iterator
from textwrap import indent

import click

from durable.api.output import render
from durable.cli.commands.graph import node_documents, node_tree
from durable.cli.errors import exit_code_of
from durable.cli.offspring import Offspring, children_text, offspring_of
from durable.cli.options import JournalPlace, reading_options
from durable.cli.reading import on_run, read_run
from durable.cli.streams import put_json, put_lines
from durable.cli.text import COLOURS, columns, cost, count, duration, moment, styled
from durable.cli.tree import call_row, full_tree
from durable.cli.waits import waiting_lines
from durable.replay.errors import UsageError
from durable.runtime.call_view import Reply
from durable.runtime.documents import Document, call_document, run_document
from durable.runtime.view import CallView, RunView
from journal.codec import Failure

_LISTED = 12


@click.command("show")
@click.argument("id")
@click.argument("call", required=False)
@click.option(
    "-a", "--all", "everything", is_flag=True, help="Every call of a long phase, and superseded calls."
)
@click.option("-f", "--follow", is_flag=True, help="Watch the run until it ends or stops, and then show it.")
@reading_options
def command(
    id: str, call: str | None, everything: bool, follow: bool, journal: JournalPlace, as_json: bool
) -> None:
    """Show a run with its calls by phase, or one CALL in full: an id, or a name or label that only one has."""
    if follow:
        from durable.cli.following import watch

        run = on_run(journal, id, lambda connection: watch(connection, id, journal.flag))
    else:
        run = read_run(journal, id)
    if call is None:
        offspring = Offspring([], [])
        if run.children:
            offspring = on_run(journal, id, lambda connection: offspring_of(connection, run))
        if as_json:
            put_json(_document(run, everything, offspring))
        else:
            put_lines(_run(run, everything, offspring, journal.flag))
    else:
        found = _find(run, call)
        put_json(call_document(found)) if as_json else put_lines(_call(found))
    if follow:
        sys.exit(exit_code_of(run.status))


def _document(run: RunView, everything: bool, offspring: Offspring) -> Document:
    nodes = node_documents(run)
    statuses = {"child_statuses": {child.id: child.status for child in offspring.children}}
    return run_document(run, everything) | statuses | ({"nodes": nodes} if nodes else {})


def _find(run: RunView, word: str) -> CallView:
    calls = run.calls(superseded=True)
    found = [call for call in calls if str(call.id) == word] or [
        call for call in calls if word in (call.name, call.label) and not call.superseded
    ]
    if not found:
        raise UsageError(f"run {run.id!r} has no call {word!r}. Leave it out to list the calls.")
    if len(found) > 1:
        ids = ", ".join(str(call.id) for call in found[:10]) + ", ..." * (len(found) > 10)
        raise UsageError(f"{len(found):,} calls are named {word!r}. Give an id: {ids}")
    return found[0]


def _run(run: RunView, everything: bool, offspring: Offspring, journal: str | None) -> Iterator[str]:
    launch, end = run.launch, run.history.attempts[-1].end
    caps = {"tokens": launch.limits.tokens, "usd": launch.limits.usd}
    yield f"{styled(run.id, bold=True)}  {styled(run.status, COLOURS.get(run.status))}"
    yield from _facts(
        workflow=launch.workflow,
        file=launch.target,
        directory=launch.directory,
        arguments=_value(run.arguments, 400) if launch.arguments else "",
        model=launch.model or "",
        limits=", ".join(f"{cap:,} {name}" for name, cap in caps.items() if cap is not None),
        parent=launch.parent,
        children=children_text(offspring.children),
        queue=launch.queue + f", priority {launch.priority}" * bool(launch.priority),
        started=moment(run.created),
        deadline=moment(launch.deadline) if launch.deadline else "",
        restarts=f"{run.restarts:,}" if run.restarts else "",
        attempts=_some([attempt.status for attempt in run.attempts]),
        cancelling="its clean-up has yet to finish" if run.history.cancel is not None else "",
        unreceived=_some([letter.subject for letter in run.history.mail.messages()]),
        spent=cost(run.history.usage),
        reason=end.reason if end else "",
        result=_value(run.result, 2000) if run.status == "success" else "",
        error=_error(end.failure) if end and end.failure else "",
    )
    if tree := node_tree(run, everything) or full_tree(run, everything):
        yield from ("", *tree)
    if superseded := [call for call in run.calls(superseded=True) if call.superseded]:
        yield from (
            "",
            count(len(superseded), "superseded call") + (":" if everything else " (--all lists them)"),
        )
        yield from columns([call_row(call, 1) for call in superseded if everything], right=(1, 3))
    if waits := waiting_lines(run, journal, offspring.questions):
        yield from ("", *waits)


def _some(words: list[str]) -> str:
    earlier = len(words) - _LISTED
    return f"{earlier:,} earlier, " * (earlier > 0) + ", ".join(words[-_LISTED:])


def _call(call: CallView) -> Iterator[str]:
    state = call.state + ", superseded" * call.superseded
    yield f"{styled(call.name, bold=True)}  call {call.id}  {styled(state, COLOURS.get(call.state))}"
    failed_tries = [f"{moment(at)}  {error.type_name}: {error.message}" for at, error in call.failed_tries]
    yield from _facts(
        label=call.label,
        phase=" / ".join(call.phase),
        source=call.source,
        started=moment(call.started) if call.started else "",
        time=duration(call.seconds),
        timeout=moment(call.due) if call.due else "",
        replies="\n".join(map(_reply, call.replies)),
        spent=cost(call.usage),
        why=call.reason,
        note=call.note if call.state == "success" and not call.replies else "",
        tries="\n".join([str(call.tries), *failed_tries]) if failed_tries else "",
        arguments="\n".join(f"{name} = {_value(value)}" for name, value in call.arguments.items()),
        result=_value(call.result) if call.state == "success" else "",
        error=_error(call.error) if call.error else "",
        log="\n".join(render(line.at, line.level, line.event, line.fields) for line in call.logs),
    )


def _reply(reply: Reply) -> str:
    said = f"{moment(reply.at)}  {reply.verb}{f' by {reply.by}' * bool(reply.by)}"
    return (
        said
        + f": {reply.comment}" * bool(reply.comment)
        + f", refused: {reply.refusal}" * bool(reply.refusal)
    )


def _facts(**facts: str) -> Iterator[str]:
    for name, text in facts.items():
        if text:
            yield f"  {name:<11}{indent(styled(text), ' ' * 13).lstrip(' ')}"


def _value(value: object, longest: int | None = None) -> str:
    text = value if isinstance(value, str) and value.strip() else json.dumps(value, ensure_ascii=False)
    return text if longest is None or len(text) <= longest else f"{text[:longest]}... (--json has it all)"


def _error(failure: Failure) -> str:
    return failure.traceback.rstrip() or f"{failure.type_name}: {failure.message}"
