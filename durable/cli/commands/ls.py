from typing import get_args

import click

from durable.cli.options import JournalPlace, reading_options
from durable.cli.reading import read_list
from durable.cli.streams import put_json, put_lines, say
from durable.cli.text import COLOURS, columns, dollars, moment, one_line, styled
from durable.runtime.listing import Status, list_runs


@click.command("ls")
@click.option(
    "--workflow", metavar="NAME", help="Only the runs of this workflow: its full name, or its function's."
)
@click.option(
    "--status",
    "statuses",
    type=click.Choice(get_args(Status)),
    multiple=True,
    metavar="STATUS",
    help="Only the runs with this status. It can be repeated.",
)
@click.option("-n", "--limit", type=click.IntRange(1, 2**31), metavar="N", help="Only the latest N.")
@reading_options
def command(
    workflow: str | None, statuses: tuple[str, ...], limit: int | None, journal: JournalPlace, as_json: bool
) -> None:
    """List the runs, the most recently updated first."""
    runs = read_list(journal, lambda c: list_runs(c, workflow, limit, statuses))
    if as_json:
        put_json([{name: value for name, value in run._asdict().items() if name != "owner"} for run in runs])
    elif runs:
        head = [
            styled(word, bold=True)
            for word in ("ID", "WORKFLOW", "STATUS", "CALLS", "TOKENS", "COST", "UPDATED")
        ]
        rows = [
            [
                styled(run.id),
                one_line(run.workflow),
                styled(run.status, COLOURS.get(run.status)),
                f"{run.calls:,}",
                f"{run.tokens:,}",
                dollars(run.usd) if run.usd else "-",
                moment(run.updated),
            ]
            for run in runs
        ]
        put_lines(columns([head, *rows], right=(3, 4, 5)))
    else:
        which = f"{' or '.join(statuses)} runs".lstrip()
        say(styled(f"No {which}{f' of {workflow}' if workflow else ''} in {journal}"))
