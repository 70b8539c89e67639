"""Times each feature at a usual size and at ten times that: `python benchmarks/wide.py [--small] [WORD ...]`.

Words choose the rows whose title holds them all. Growth is the second time over the first, so above 10 a feature
grows faster than its job. A `durable` command is timed from start to exit; the other rows leave start-up out.
The word `million` alone gives the memory of a million calls, which is not among the default rows.
It needs pydantic and the `web` extra.
"""

import argparse
import asyncio
import json
import os
import pty
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

from harness import HERE, empty_folder, execute, print_head, print_row
from wide_flows import order
from wide_project import write_project

from durable import Runtime
from durable.runtime.connection import connect
from journal.store import WholeRun

FLOWS = HERE / "wide_flows.py"
DURABLE = sys.executable, "-m", "durable"
JOURNAL = ".durable/journal.db"


class Cost(NamedTuple):
    wall: float
    processor: float


def timed(work: Callable[[], object]) -> Cost:
    """The processor time is that of this process, and of the children that end meanwhile."""
    wall, processor = time.perf_counter(), sum(os.times()[:4])
    work()
    return Cost(time.perf_counter() - wall, sum(os.times()[:4]) - processor)


def reported(folder: Path, *words: object) -> Cost:
    return Cost(*map(float, execute([sys.executable, *words], folder)[0].split()))


def command(folder: Path, *words: object) -> Cost:
    return timed(lambda: execute([*DURABLE, *words], folder))


def run_words(flow: str, size: int) -> list[str]:
    return ["run", f"{FLOWS}:{flow}", f"size={size}", "--id=run"]


def library(flow: str, folder: Path, size: int) -> Cost:
    return reported(folder, FLOWS, flow, size)


def replayed(flow: str, folder: Path, size: int) -> Cost:
    library(flow, folder, size)
    return library(flow, folder, size)


def fingerprint(folder: Path, size: int) -> Cost:
    return reported(folder, write_project(folder, size))


def cli_run(flow: str, folder: Path, size: int) -> Cost:
    return command(folder, *run_words(flow, size))


def after_edit(flow: str, words: str, folder: Path, size: int) -> Cost:
    cli_run(flow, folder, size)
    os.environ["WIDE_EDITED"] = ", edited"
    try:
        return command(folder, *words.split())
    finally:
        del os.environ["WIDE_EDITED"]


def on_large_run(words: str, folder: Path, size: int) -> Cost:
    cli_run("fan_out", folder, size)
    return command(folder, *words.split())


def on_many_runs(words: str, folder: Path, size: int) -> Cost:
    async def fill() -> None:
        async with Runtime(folder / JOURNAL) as runtime:
            await runtime.run(order, 1, id="run")
        async with connect(folder / JOURNAL) as connection:
            row, records = await connection.row("run"), await connection.store.read("run")
            copies = (row._replace(id=f"run-{n}", updated=row.updated - 3600 - n) for n in range(1, size))
            await connection.store.put([WholeRun(copy, records) for copy in copies])

    asyncio.run(fill())
    return command(folder, *words.split())


def live_tree(folder: Path, size: int) -> Cost:
    def watch() -> None:
        screen, terminal = pty.openpty()
        words, env = [*DURABLE, *run_words("fan_out", size)], {**os.environ, "TERM": "xterm"}
        with subprocess.Popen(words, cwd=folder, env=env, stdout=terminal, stderr=terminal) as process:
            os.close(terminal)
            with suppress(OSError):  # how Linux says that the terminal has closed
                while os.read(screen, 2**16):
                    pass
        os.close(screen)
        assert process.returncode == 0

    return timed(watch)


@contextmanager
def serving(folder: Path, *words: object) -> Iterator[subprocess.Popen[str]]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*DURABLE, *map(str, words)], cwd=folder, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def worker(folder: Path, size: int) -> Cost:
    async def start_and_wait() -> None:
        async with Runtime(folder / JOURNAL) as runtime:
            handles = await asyncio.gather(*(runtime.start(order, n, queue="default") for n in range(size)))
            with serving(folder, "worker", FLOWS):
                assert [await handle.result() for handle in handles] == list(range(size))

    return timed(lambda: asyncio.run(start_and_wait()))


def through_api(folder: Path, asks: list[tuple[str, object]]) -> Cost:
    """Each ask is a path and a body, which is None for a GET."""
    with serving(folder, "ui", FLOWS, "--port=0") as server:
        address, _, token = server.stdout.readline().strip().partition("#token=")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        opener = build_opener(ProxyHandler({}))

        def ask(path: str, body: object = None) -> None:
            data = None if body is None else json.dumps(body).encode()
            with opener.open(Request(f"{address}api/{path}", data, headers)) as reply:
                assert json.load(reply).get("status", "success") == "success"

        ask("session")
        wall = timed(lambda: [ask(*each) for each in asks]).wall
        return Cost(wall, wall)  # the server's processor time is not known until it ends


def api_runs(folder: Path, size: int) -> Cost:
    return through_api(folder, [("hooks/wide_flows:order?wait=60", {"number": n}) for n in range(size)])


def api_reading(folder: Path, size: int) -> Cost:
    cli_run("fan_out", folder, size)
    return through_api(folder, [("runs/run", None), ("runs/run/calls?limit=100", None)])


ROWS: list[tuple[str, int, Callable[[Path, int], Cost]]] = [
    ("Library: a chain of N calls", 1000, partial(library, "chain")),
    ("Library: a fan-out of N calls", 5000, partial(library, "fan_out")),
    ("Sync activities: a chain of N", 1000, partial(library, "sync_chain")),
    ("Sync activities: a fan-out of N", 2000, partial(library, "sync_fan_out")),
    ("Values: N dicts through 20 calls", 2000, partial(library, "dicts")),
    ("Values: N tuples with a datetime through 20 calls", 1000, partial(library, "tuples")),
    ("Values: N trees, 100 levels deep, through 20 calls", 50, partial(library, "nested")),
    ("Values: N nested dataclasses through 20 calls", 1000, partial(library, "dataclasses")),
    ("Values: N nested pydantic models through 20 calls", 1000, partial(library, "models")),
    ("Values: replay of N nested dataclasses through 20 calls", 1000, partial(replayed, "dataclasses")),
    ("One argument to 1,000 calls: a text of N characters", 100_000, partial(library, "shared_text")),
    ("One argument to 1,000 calls: N dicts", 200, partial(library, "shared_dicts")),
    ("One argument to 1,000 calls: N nested dataclasses", 50, partial(library, "shared_dataclasses")),
    (
        "One argument to 1,000 calls: N dicts, edited, CLI resume",
        200,
        partial(after_edit, "shared_dicts", "resume run --yes"),
    ),
    (
        "One argument to 1,000 calls: N dicts, CLI show --all",
        200,
        partial(after_edit, "shared_dicts", "show run --all"),
    ),
    ("Fingerprint of an activity that reaches N files", 50, fingerprint),
    ("CLI: a chain of N calls", 1000, partial(cli_run, "chain")),
    ("CLI: a fan-out of N calls", 5000, partial(cli_run, "fan_out")),
    ("CLI: the same under the live tree", 5000, live_tree),
    (
        "CLI: resume after an edit, N items under a semaphore",
        1000,
        partial(after_edit, "throttled", "resume run --yes"),
    ),
    ("CLI: the same with --dry-run", 1000, partial(after_edit, "throttled", "resume run --dry-run")),
    ("CLI: show a run of N calls", 5000, partial(on_large_run, "show run")),
    ("CLI: show --all", 5000, partial(on_large_run, "show run --all")),
    ("CLI: show --json", 5000, partial(on_large_run, "show run --json")),
    ("CLI: export a run of N calls", 5000, partial(on_large_run, "export run -o out.jsonl")),
    ("CLI: ls of N runs", 2000, partial(on_many_runs, "ls")),
    ("CLI: export of N runs", 1000, partial(on_many_runs, "export --all -o out.jsonl")),
    ("CLI: gc of N runs", 2000, partial(on_many_runs, "gc --older-than 30m --yes")),
    ("Worker: N queued runs of three calls", 300, worker),
    ("HTTP API: N runs of three calls, each awaited", 3, api_runs),
    ("HTTP API: read a run of N calls", 5000, api_reading),
]


def print_guard(rounds: int) -> None:
    print_head("Work outside a workflow", "Alone", "With the guard", "Cost")
    with empty_folder() as folder:
        for line in execute([sys.executable, HERE / "wide_guard.py", rounds], folder)[0].splitlines():
            title, *seconds = line.split("\t")
            bare, guarded = map(float, seconds)
            print_row(title, f"{bare * 1e3:.2f} ms", f"{guarded * 1e3:.2f} ms", f"{guarded / bare - 1:+.1%}")


def print_million(size: int) -> None:
    print_head(f"{size:,} calls under limit=", "Time", "Peak memory")
    ways = {
        "Library": [sys.executable, FLOWS, "limited", size],
        "CLI": [*DURABLE, *run_words("limited", size)],
    }
    for way, words in ways.items():
        with empty_folder() as folder:
            for what in "run", "replay":
                began, quiet = (
                    time.perf_counter(),
                    {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL},
                )
                process = subprocess.Popen(list(map(str, words)), cwd=folder, **quiet)
                _, process.returncode, usage = os.wait4(process.pid, 0)
                if process.returncode:
                    raise SystemExit(f"{words} failed")
                peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
                print_row(f"{way}: {what}", f"{time.perf_counter() - began:.1f} s", f"{peak / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--small", action="store_true", help="a tenth of the size")
    parser.add_argument("--cpu", action="store_true", help="processor time, for a busy machine")
    options = parser.parse_args()
    for name in [name for name in os.environ if name.startswith("DURABLE_")]:
        del os.environ[name]

    def is_chosen(title: str) -> bool:
        return all(word.lower() in title.lower() for word in options.words)

    if rows := [row for row in ROWS if is_chosen(row[0])]:
        print_head("Feature", "N", "Time", "At 10 N", "Growth")
    for title, usual, measure in rows:
        size, times = max(usual // 10, 1) if options.small else usual, []
        for scale in 1, 10:
            with empty_folder() as folder:
                cost = measure(folder, size * scale)
            times.append(cost.processor if options.cpu else cost.wall)
        growth = f"{times[1] / times[0]:.1f}" if times[0] else "-"
        print_row(title, f"{size:,}", *(f"{seconds:.3f} s" for seconds in times), growth)
    if options.words == ["million"]:
        print_million(200_000 if options.small else 1_000_000)
    if is_chosen("guard"):
        print_guard(20 if options.small else 200)


if __name__ == "__main__":
    main()
