"""Which kind of story a seed tells. The dear kinds are the rare ones."""

import traceback
from collections import Counter
from functools import partial
from itertools import count
from typing import NamedTuple

from tests.simulator.fleet.story import FleetStory
from tests.simulator.story import Story


class Report(NamedTuple):
    seed: int
    kind: str
    counts: Counter
    faults: list
    text: str
    """The last story that was played, if it failed or was asked for."""


def replay(seed, **options):
    yield Story(seed, edits=(1, 1, 2, 3)[seed // 8 % 4], **options)


def fleet(seed, **options):
    yield FleetStory(seed, **options)


def sweep(make, seed, **options):
    """One story again and again: a crash before and after each commit in turn, and another as it recovers."""
    for commit in count(1):
        for loses_commit in True, False:
            crash_at = commit, commit + 1 + (commit + loses_commit) % 3
            yield (story := make(seed, crash_at=crash_at, loses_commit=loses_commit, edits=1, **options))
        if story.commits < commit:
            return


KINDS = {
    "replay": replay,
    "fleet": fleet,
    "replay-sweep": partial(sweep, Story),
    "fleet-sweep": partial(sweep, FleetStory),
}


def kind_of(seed):
    if seed % 500 == 499:
        return "fleet-sweep" if seed % 1000 == 999 else "replay-sweep"
    return "fleet" if seed % 8 == 7 else "replay"


def play(seed, kind=None, features=None, *, tells=False):
    kind, counts = kind or kind_of(seed), Counter()
    for story in KINDS[kind](seed, features=features):
        try:
            story.play()
        except Exception:
            story.oracle.fault("error", traceback.format_exc())
        counts += story.oracle.counts
        counts["stories"] += 1
        if story.oracle.faults:
            break
    faults = story.oracle.faults
    return Report(seed, kind, counts, faults, str(story) if faults or tells else "")
