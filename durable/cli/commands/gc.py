import time

import click

from durable.cli.options import AGE, JournalPlace, reading_options
from durable.cli.reading import read, read_list
from durable.cli.streams import can_ask, put_json, put_lines, say
from durable.cli.text import COLOURS, columns, count, moment, one_line, styled
from durable.replay.errors import UsageError
from durable.runtime.archive_removal import garbage, remove
from durable.runtime.connection import Connection
from durable.runtime.listing import is_named
from journal import RunRow


@click.command("gc")
@click.option(
    "--older-than",
    "age",
    required=True,
    metavar="AGE",
    type=AGE,
    help="How long ago a run must have finished: 90s, 45m, 12h, 30d or 4w.",
)
@click.option("--workflow", metavar="NAME", help="Only the runs of this workflow, and their children.")
@click.option("-y", "--yes", is_flag=True, help="Remove them without asking.")
@reading_options
def command(age: float, workflow: str | None, yes: bool, journal: JournalPlace, as_json: bool) -> None:
    """List the old finished runs, and remove them if you say so."""
    before = time.time() - age
    workflow = workflow and _full_name(journal, workflow)
    rows = read_list(journal, lambda c: garbage(c, before, workflow))
    if not as_json:
        put_lines(columns([_cells(row) for row in rows]))

    async def collect(connection: Connection) -> list[str]:
        # While the person read the list, a parent may have been resumed.
        still = set(await garbage(connection, before, workflow))
        return await remove(connection, [row for row in rows if row in still])

    gone, runs = [], count(len(rows), "run")
    if not rows:
        say("Nothing to remove.")
    elif yes or (can_ask() and not as_json and click.confirm(f"Remove {runs}?", err=True)):
        gone = read(journal, collect)
        say(f"Removed {count(len(gone), 'run')}.")
    else:
        say(f"Nothing was removed. --yes would remove {runs}.")
    if as_json:
        put_json({"old": [row.id for row in rows], "removed": gone})


def _full_name(journal: JournalPlace, name: str) -> str:
    rows = read_list(journal, lambda connection: connection.store.list_runs(search=name))
    names = sorted({row.workflow for row in rows if is_named(row.workflow, name)})
    if name in names or not names:
        return name
    if len(names) > 1:
        raise UsageError(f"several workflows are called {name!r}. Name one: {', '.join(names)}")
    return names[0]


def _cells(row: RunRow) -> list[str]:
    status = styled(row.status, COLOURS.get(row.status))
    return [styled(row.id), one_line(row.workflow), status, moment(row.updated)]
