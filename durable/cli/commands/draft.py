import asyncio
import shlex
import sys
from pathlib import Path

import click

from durable.agents import AgentError
from durable.agents.drafting import Draft, draft
from durable.cli.errors import FAILED
from durable.cli.streams import put_text, say
from durable.cli.text import count, styled
from durable.cli.writing import check_free, new_file
from durable.replay.errors import RunPaused, UsageError


@click.command("draft")
@click.argument("wish")
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="FILE", help="Also save it here.")
@click.option("--force", is_flag=True, help="Overwrite FILE.")
@click.option(
    "--model", metavar="NAME", envvar="DURABLE_MODEL", help="The model that writes. Default: DURABLE_MODEL."
)
@click.option(
    "--attempts", type=click.IntRange(1, 20), default=3, metavar="N", help="Drafts at most. Default: 3."
)
def command(wish: str, output: Path | None, force: bool, model: str | None, attempts: int) -> None:
    """Have a model write a workflow that does WISH. It is checked and shown, and never run."""
    if not wish.strip():
        raise UsageError('say what the workflow should do: durable draft "summarise each file in a folder"')
    if not model or model == "test":
        raise UsageError(
            "a draft needs a real model. Pass one, such as --model openai:gpt-6.1-sol, or set DURABLE_MODEL."
        )
    if output:
        check_free(output, force=force)
    say(styled(f"Asking {model}..."))
    try:
        result = asyncio.run(draft(wish, model, attempts, lambda poor: _report(poor, "Asking again.")))
    except (AgentError, RunPaused) as error:
        say(f"{styled('Error:', 'red')} no draft: {styled(getattr(error, 'reason', str(error)))}")
        sys.exit(FAILED)
    put_text(result.source)
    if result.problems:
        _report(result, f"Gave up after {count(attempts, 'attempt')}. Nothing was saved.")
        sys.exit(FAILED)
    say("It passed the checks, and has not been run. Read it before you run it.")
    if output:
        with new_file(output, force=force) as file:
            file.write(result.source.encode())
        say(styled(f"Saved. To run it: durable run {shlex.quote(str(output))}"))


def _report(poor: Draft, outcome: str) -> None:
    heading = f"The draft has {count(len(poor.problems), 'problem')}:"
    say(heading, *(f"  {styled(problem)}" for problem in poor.problems), outcome)
