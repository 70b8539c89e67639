"""From what a run remembers to a request, for `resume`, `fork` and `cancel`."""

import os
from pathlib import Path

import click

from durable.cli.attempt import request_for
from durable.cli.loading import Target
from durable.cli.options import JournalPlace, together
from durable.cli.reading import read_run
from durable.cli.streams import say
from durable.cli.terms import Terms
from durable.cli.text import styled
from durable.replay.errors import UsageError
from durable.runtime.request import Request, arguments_in
from durable.runtime.scripts import refuse_without_start_up
from journal.records import Launch
from journal.store import DEFAULT_FOLDER

_WITHOUT_START_UP = "durable.without_start_up"

place_options = together(
    click.option(
        "--workflow", metavar="FILE[:NAME]", help="Go on with this workflow, after a move or a rename."
    ),
    click.option(
        "--directory",
        type=click.Path(exists=True, file_okay=False, resolve_path=True),
        metavar="DIR",
        help="Go on in this working directory.",
    ),
    click.option(
        "--without-start-up",
        is_flag=True,
        expose_value=False,
        callback=lambda context, _, given: context.meta.update({_WITHOUT_START_UP: given}),
        help="Go on although the script that started the run has not set its globals.",
    ),
)


def request_to_resume(id: str, terms: Terms, workflow: str | None, directory: str | None) -> Request:
    given, run = terms.given(), read_run(terms.journal, id)
    target = go_to(id, run.launch, terms.journal, workflow, directory)
    request = request_for(target, given, terms, id, arguments_in(run.history))
    request.model = terms.model or run.launch.model
    request.adopts = workflow is not None
    return request


def go_to(
    id: str, launch: Launch, journal: JournalPlace, workflow: str | None, directory: str | None
) -> Target:
    """Enter the run's working directory, and say where its workflow is."""
    if not click.get_current_context().meta.get(_WITHOUT_START_UP):
        refuse_without_start_up(id, launch)
    directory = directory or _directory(launch, journal)
    target = Target.parse(workflow) if workflow else _target(id, launch, directory)
    if directory != _here():
        say(styled(f"Working in {directory}"))
        os.chdir(directory)
    return target


def _here() -> str | None:
    try:
        return os.getcwd()
    except FileNotFoundError:  # it has been deleted
        return None


def _directory(launch: Launch, journal: JournalPlace) -> str:
    """If the project has been moved or copied with its journal, the working directory is its new place."""
    here, source = _here(), Path(launch.target.rpartition(":")[0])
    is_inside = source.is_relative_to(launch.directory)
    if os.path.isdir(launch.directory):
        if not (here and _has_own_journal(here, journal, launch.directory)):
            return launch.directory
        is_copy = not is_inside or (here / source.relative_to(launch.directory)).is_file()
        return here if is_copy else launch.directory
    if here and is_inside:
        return here
    raise UsageError(
        f"the run's working directory {launch.directory} is gone. Give another with --directory."
    )


def _has_own_journal(here: str, journal: JournalPlace, original: str) -> bool:
    """Whether the journal in use is the default one here, and the original folder has another."""
    mine, theirs = (Path(folder, DEFAULT_FOLDER, "journal.db") for folder in (here, original))
    return journal.location == str(mine) and theirs.is_file() and not theirs.samefile(mine)


def _target(id: str, launch: Launch, directory: str) -> Target:
    remedy = "Say where it is with --workflow FILE:NAME."
    if not launch.target:
        raise UsageError(f"run {id!r} was started from a notebook or an inner function. {remedy}")
    source, _, name = launch.target.rpartition(":")
    if Path(source).is_relative_to(launch.directory):
        source = str(directory / Path(source).relative_to(launch.directory))
    if os.path.isabs(source) and not os.path.isfile(source):
        raise UsageError(f"the workflow of run {id!r} was in {source}, which is gone. {remedy}")
    return Target(source, name)
