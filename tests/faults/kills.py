"""Kills a run with SIGKILL at random moments, resumes it, and checks what it did.

    python -m tests.faults.kills --kills 1000

Each result is a new random word, so one that was made twice shows. A result is acknowledged once it is in the
journal, or once another call's body or the run's caller has seen it. Then its call must never begin again.
"""

import argparse
import asyncio
import json
import os
import random
import signal
import tempfile
import time
import traceback
from collections import Counter
from contextlib import chdir, suppress
from itertools import chain
from pathlib import Path

import durable
from durable import activity, parallel, spawn, workflow
from durable.replay.history import History
from durable.runtime.verification import verify
from journal import codec
from journal.errors import NoJournal
from journal.snapshot import open_snapshot
from tests.faults.kit import JOURNAL
from tests.runtime.kit import trace, traced

NAMES = {"first", "large", "pay", "child", "last", *(f"{stage}{i}" for stage in "xy" for i in range(3))}


def note(event, *words):
    trace(json.dumps([event, *words]))


def body(name, inputs):
    word = f"{name}:{os.urandom(4).hex()}"
    note("begin", word, *inputs)
    return word


@activity
async def step(name, *inputs):
    word = body(name, inputs)
    await asyncio.sleep(0.001)
    return word


@activity
def large(*inputs):
    """Enough to make SQLite fold its log into the file on the way."""
    return body("large", inputs), os.urandom(1_100_000)


@activity(once=True)
async def pay(*inputs):
    word = body("pay", inputs)
    await asyncio.sleep(0.001)
    return word


@workflow
async def child(word):
    return await step("child", word)


async def branch(i, word):
    return [made := await step(f"x{i}", word), await step(f"y{i}", made)]


@workflow
async def flow():
    first = await step("first")
    started = await spawn(child, first)
    words = [first, *chain(*await parallel(branch(i, first) for i in range(3)))]
    words.append((await large(*words))[0])
    await asyncio.sleep(0.001)
    words += [await pay(*words), await started]
    return [*words, await step("last", *words)]


async def resume():
    try:
        result = await durable.run(flow, id="r")
    except durable.RunPaused:
        note("redo")
        result = await durable.run(flow, id="r", redo=["pay"])
    note("result", *result)


def attempt(seconds):
    """In a fork, since a new interpreter would spend its short life on imports. Whether the kill was in time."""
    if not (pid := os.fork()):
        try:
            asyncio.run(resume())
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    if seconds is not None:
        time.sleep(seconds)
        os.kill(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL), f"an attempt ended with {code}"
    return code != 0


async def look():
    """Note the results that are in the journal. It changes no file, so the next attempt has to recover."""

    def keep(run):
        history = History(run.records)
        for entry in history.entries.values():
            if entry.succeeded and entry.site.kind == "activity":
                result = codec.decode(history.load(entry.end.result))
                note("recorded", result if isinstance(result, str) else result[0])

    with suppress(NoJournal):
        snapshot = await open_snapshot(str(JOURNAL))
        try:
            report = await verify(snapshot, keep)
        finally:
            await snapshot.close()
        assert report.is_sound, report


def audit(events):
    acknowledged, latest, result, may_pay = {}, {}, None, True
    for event, *words in events:
        if event == "begin":
            name = (word := words.pop(0)).partition(":")[0]
            assert name not in acknowledged, f"{name} ran again after it was acknowledged"
            assert name != "pay" or may_pay, "pay began again unasked"
            latest[name], may_pay = word, may_pay and name != "pay"
        may_pay |= event == "redo"
        for word in words:
            name = word.partition(":")[0]
            assert latest[name] == word, f"a stale result of {name} was used"
            acknowledged[name] = word
        if event == "result":
            result = words
    assert result is not None and sorted(result) == sorted(latest[name] for name in NAMES), (
        "the result is wrong"
    )


def one_run(moments, seen):
    """Kill it at each of these moments, and then let it end. Gives the seconds of that last attempt."""
    with tempfile.TemporaryDirectory(prefix="durable-kills-") as folder, chdir(folder):
        for seconds in moments:
            if attempt(seconds):
                seen[sum('"begin"' in line for line in traced())] += 1
            asyncio.run(look())
        began = time.monotonic()
        attempt(None)
        taken = time.monotonic() - began
        try:
            audit(map(json.loads, traced()))
        except AssertionError as error:
            error.add_note(Path("trace.txt").read_text())
            raise
    return taken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    os.environ.pop("DURABLE_JOURNAL", None)
    chance, seen, runs = random.Random(options.seed), Counter(), 0
    with tempfile.TemporaryDirectory(prefix="durable-kills-") as folder, chdir(folder):
        asyncio.run(resume())  # for its imports
    while (left := options.kills - seen.total()) > 0:
        if runs % 20 == 0:
            whole = one_run([], seen)
        one_run([chance.uniform(0, whole) for _ in range(min(left, chance.randint(1, 4)))], seen)
        runs += 1
    print(f"{seen.total():,} kills in {runs:,} runs: every result right, and no acknowledged call ran again")
    print("kills by the number of bodies that had begun:", dict(sorted(seen.items())))


if __name__ == "__main__":
    main()
