from typing import Any

import click

from durable.cli.attempt import attempt, prepare_process, request_for
from durable.cli.loading import Target
from durable.cli.terms import Terms, attempt_options
from durable.replay.errors import UsageError


@click.command("run")
@click.argument("target", metavar="FILE[:NAME]")
@click.option(
    "--id", metavar="ID", help="The run's id. A known one goes on with that run. Default: a new one."
)
@attempt_options
def command(target: str, id: str | None, **options: Any) -> None:
    """Run a workflow.

    FILE may be a module. NAME is any `async def` in it, and may be left out if there is one workflow.
    """
    terms, signals = Terms(**options), prepare_process()
    if id is None and (
        terms.keep or terms.keep_unchanged or terms.redo or terms.retry_failed or terms.results
    ):
        raise UsageError(
            "--keep, --keep-unchanged, --redo, --retry-failed and --result need the --id of a run"
        )
    attempt(request_for(Target.parse(target), terms.given(), terms, id), terms, signals, is_run_command=True)
