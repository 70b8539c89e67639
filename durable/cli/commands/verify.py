import asyncio
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import click

from durable.cli.errors import FAILED, SUCCESS
from durable.cli.options import JournalPlace, reading_options
from durable.cli.streams import put_json, put_lines, say
from durable.cli.text import columns, count, one_line, styled
from durable.cli.writing import new_file
from durable.replay.errors import UsageError
from durable.runtime import archive_lines
from durable.runtime.verification import Report, verify
from journal import JournalDamaged, RunBusy
from journal.errors import NoJournal
from journal.snapshot import Snapshot, open_snapshot
from journal.store import WholeRun

_TRIES = 3
_REMEDIES = {
    "mislisted": "Nothing is lost. `durable resume ID` writes its row again.",
    "stranded": "Restore the child from a backup. Or `durable resume ID` says how to start it anew.",
    "damaged": "Restore the journal from a backup. Or `durable rm ID --force`, and run it anew: all its calls "
    "will run again.",
}
_DATABASE_REMEDY = (
    "Stop using this journal. Restore it from a backup, or save what is left with `durable verify --rescue FILE` "
    "and `durable import FILE --journal NEW`. A run may lack its latest records, and those calls will run again."
)


@click.command("verify")
@click.option(
    "--rescue",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also export the runs that are not damaged, for `durable import`.",
)
@reading_options
def command(rescue: Path | None, journal: JournalPlace, as_json: bool) -> None:
    """Check the journal, and say which runs are whole. It changes nothing, and exits with 1 if it finds a fault."""
    rescued: list[str] = []
    try:
        with new_file(rescue, force=False, mode=0o600) if rescue else nullcontext() as file:
            report = asyncio.run(_verify(journal.location, file, rescued))
    except NoJournal as error:
        raise UsageError(str(error)) from None
    if as_json:
        runs = [{**run._asdict(), "remedy": _REMEDIES.get(run.state, "")} for run in report.runs]
        remedy = _DATABASE_REMEDY if report.faults else ""
        put_json({"sound": report.is_sound, "faults": report.faults, "remedy": remedy, "runs": runs})
    else:
        _show(report)
    if rescue:
        left_out = "Those that are damaged, or have moved to another journal, are left out."
        more = f" {left_out}" * (len(rescued) < len(report.runs))
        say(styled(f"{rescue} holds {len(rescued):,} of {count(len(report.runs), 'run')}.{more}"))
    sys.exit(SUCCESS if report.is_sound else FAILED)


async def _verify(location: str, file: BinaryIO | None, kept: list[str]) -> Report:
    for _ in range(_TRIES):
        try:
            snapshot = await open_snapshot(location)
        except JournalDamaged as error:
            if file:
                raise
            return Report([error.why], [])
        try:
            report = await (_rescue(snapshot, file, kept) if file else verify(snapshot))
            if snapshot.has_held():
                return report
        finally:
            await snapshot.close()
    raise RunBusy("runs keep starting and ending in this journal. Try again, or check a backup of it.")


async def _rescue(snapshot: Snapshot, file: BinaryIO, kept: list[str]) -> Report:
    kept.clear()

    def keep(run: WholeRun) -> None:
        file.writelines(archive_lines.lines_of(run))
        kept.append(run.row.id)

    file.seek(0)
    file.truncate()
    file.write(archive_lines.opening())
    report = await verify(snapshot, keep)
    file.write(archive_lines.closing(len(kept)))
    return report


def _show(report: Report) -> None:
    others = [run for run in report.runs if run.state != "whole"]
    lines = [f"{styled('Database:', 'red')} {one_line(fault, 500)}" for fault in report.faults]
    lines += columns([[styled(run.id), styled(run.state, "red"), one_line(run.why, 500)] for run in others])
    whole = [run for run in report.runs if run.state == "whole"]
    records = count(sum(run.records for run in whole), "record")
    lines.append(f"{len(whole):,} of {count(len(report.runs), 'run')} whole, with {records}.")
    states = {run.state for run in others}
    lines += [f"If a run is {state}: {remedy}" for state, remedy in _REMEDIES.items() if state in states]
    put_lines([*lines, *([_DATABASE_REMEDY] if report.faults else [])])
