"""Runs many seeds, or shows one."""

import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click

from tests.simulator import programs
from tests.simulator.fleet import story
from tests.simulator.kinds import KINDS, play

FEATURES = sorted({*programs.FEATURES, *story.FEATURES})


def reports(play_one, numbers, jobs):
    if jobs == 1:
        yield from map(play_one, numbers)
        return
    with ProcessPoolExecutor(jobs) as pool:
        yield from pool.map(play_one, numbers, chunksize=50)


@click.command(help=__doc__)
@click.option("--seeds", default=1000, type=click.IntRange(1), help="How many to run.")
@click.option("--start", default=0, help="The first of them.")
@click.option("--seed", type=int, help="Run this one alone, and print its programs and all that happened.")
@click.option("--jobs", "-j", default=1, type=click.IntRange(1), help="How many processes share the seeds.")
@click.option("--kind", type=click.Choice(list(KINDS)), help="Tell this kind of story, whatever the seed.")
@click.option("--only", "-o", multiple=True, type=click.Choice(FEATURES), help="Use just these features.")
def main(seeds, start, seed, jobs, kind, only):
    if only and not kind:
        raise click.UsageError("each kind of story has features of its own, so --only needs --kind")
    if unknown := sorted(set(only) - set(story.FEATURES if "fleet" in (kind or "") else programs.FEATURES)):
        raise click.UsageError(f"{kind} stories have no feature {unknown[0]!r}")
    numbers = range(start, start + seeds) if seed is None else [seed]
    totals, failing = defaultdict(Counter), 0
    for report in reports(partial(play, kind=kind, features=only, tells=seed is not None), numbers, jobs):
        totals[report.kind].update(report.counts, seeds=1)
        if seed is not None:
            click.echo(report.text)
        if report.faults:
            failing += 1
            fault, text = report.faults[0]
            click.echo(f"seed {report.seed} ({report.kind}): {fault}: {text.splitlines()[-1]}")
    for name, counts in (*sorted(totals.items()), ("in all", sum(totals.values(), Counter()))):
        click.echo(f"{name}: {', '.join(f'{count:,} {what}' for what, count in sorted(counts.items()))}")
    click.echo(f"{failing} of {len(numbers):,} seeds failed")
    sys.exit(bool(failing))


if __name__ == "__main__":
    main()
