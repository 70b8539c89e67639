"""How soon the console opens on a large journal, and what it costs a run to be watched.

    python benchmarks/console.py [--small]

It needs the `web` extra, `playwright`, and `chromium` on PATH. A page is timed by its own clock, from the start of
the navigation until the frame with its rows has been painted. Each visit is a first one: a new profile, with an
empty cache, in a browser that is already open. The floor is the same for an empty page, the server's icon.
"""

import argparse
import asyncio
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from harness import empty_folder, execute, print_head, print_row
from playwright.sync_api import Browser, sync_playwright

from durable.runtime.connection import connect
from journal.store import WholeRun

FLOWS = """
from durable import activity, parallel, workflow

@activity
async def step(number: int) -> int:
    return number

@workflow
async def wide(calls: int) -> int:
    return sum(await parallel(step(number) for number in range(calls)))

@workflow
async def chain(calls: int) -> int:
    return sum([await step(number) for number in range(calls)])
"""
REPEATS = 5
BATCH = 2000
BURST = 100
TOKEN = secrets.token_urlsafe()
DIRECT = build_opener(ProxyHandler({}))
SETTLE = 1.0
"""Opening a tab is not part of opening a page, and nothing should poll the page while it is timed."""

# A task that is queued in a frame's callback runs once that frame has been painted.
STOPWATCH = """(selector) => {
  window.shown = new Promise((resolve) =>
    new MutationObserver((_, observer) => {
      if (!document.querySelector(selector)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    }).observe(document, { childList: true, subtree: true }),
  );
}"""


def run(folder: Path, workflow: str, id: str, calls: int) -> float:
    command = [sys.executable, "-m", "durable", "run", f"flows.py:{workflow}", f"calls={calls}", f"--id={id}"]
    return execute(command, folder)[1]


async def multiply(folder: Path, id: str, runs: int) -> None:
    async with connect(folder / ".durable/journal.db") as connection:
        row, records = await connection.row(id), await connection.store.read(id)
        for first in range(1, runs, BATCH):
            numbers = range(first, min(first + BATCH, runs))
            copies = (row._replace(id=f"{id}-{n}", updated=row.updated - n) for n in numbers)
            await connection.store.put([WholeRun(copy, records) for copy in copies])


@contextmanager
def console(folder: Path) -> Iterator[str]:
    """A new server, which has answered no request yet. Gives its address."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("DURABLE_")}
    env["DURABLE_UI_TOKEN"] = TOKEN
    command = [sys.executable, "-m", "durable", "ui", "flows.py", "--port=0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes) as server:
        try:
            yield server.stdout.readline().partition("#")[0]
        finally:
            server.terminate()


@contextmanager
def visit(browser: Browser, address: str, selector: str) -> Iterator[float]:
    """Gives the milliseconds until `selector` shows. The page stays open meanwhile."""
    with browser.new_context() as profile:
        page = profile.new_page()
        if "#/" in address:  # only the printed link brings the token with it
            page.add_init_script(f"localStorage.setItem('token', '{TOKEN}')")
        page.add_init_script(f"({STOPWATCH})({json.dumps(selector)})")
        time.sleep(SETTLE)
        page.goto(address, wait_until="commit")
        time.sleep(SETTLE)
        yield page.evaluate("shown")


def opening(browser: Browser, address: str, selector: str) -> float:
    with visit(browser, address, selector) as took:
        return took


def icon_of(address: str) -> str:
    with DIRECT.open(address) as response:
        return address + re.search(r"static/\w+/icon.svg", response.read().decode())[0]


def webhook(address: str) -> float | None:
    """The seconds until its result. None if it was told to try again later."""
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    request = Request(f"{address}api/hooks/flows:chain?wait=300", b'{"calls": 1}', headers)
    began = time.perf_counter()
    try:
        with DIRECT.open(request) as response:
            assert json.load(response)["status"] == "success"
    except HTTPError as error:
        if error.code != 503:
            raise
        return None
    return time.perf_counter() - began


def main(scale: int) -> None:
    runs, calls, steps, burst = 100_000 // scale, 50_000 // scale, 20_000 // scale, BURST // scale
    with empty_folder() as folder:
        (folder / "flows.py").write_text(FLOWS)
        run(folder, "chain", "small", 3)
        asyncio.run(multiply(folder, "small", runs))
        run(folder, "wide", "large", calls)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            listing, floor, searching, large, alone, watched = [], [], [], [], [], []
            for number in range(REPEATS):
                alone.append(run(folder, "chain", f"alone-{number}", steps))
                with console(folder) as address:
                    listing.append(opening(browser, f"{address}#token={TOKEN}", "tbody tr"))
                    floor.append(opening(browser, icon_of(address), "svg"))
                    searching.append(opening(browser, f"{address}#/runs?search=absent", ".empty"))
                    large.append(opening(browser, f"{address}#/runs/large", "a.line"))
                    with visit(browser, f"{address}#/runs/watched-{number}", ".problem"):
                        watched.append(run(folder, "chain", f"watched-{number}", steps))
            browser.close()
        with console(folder) as address, ThreadPoolExecutor(burst) as senders:
            single = [webhook(address) for _ in range(REPEATS)]
            answered = list(filter(None, senders.map(webhook, [address] * burst)))
    print_head(f"Median of {REPEATS}", "Measured", "Target")
    print_row(f"Open the list of {runs:,} runs", f"{median(listing):.0f} ms", "300 ms")
    print_row("The floor: an empty page", f"{median(floor):.0f} ms", "")
    print_row("Search them all", f"{median(searching):.0f} ms", "")
    print_row(f"Open a run of {calls:,} calls", f"{median(large):.0f} ms", "1,000 ms")
    print_row(
        f"Watch a run of {steps:,} calls in a row", f"{median(watched) / median(alone) - 1:+.1%}", "+5%"
    )
    print_row("A webhook, from request to result", f"{median(single) * 1000:.0f} ms", "")
    print_row(f"{burst} webhooks at once (one try)", f"{len(answered)} results in {max(answered):.1f} s", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="a tenth of the size")
    main(10 if parser.parse_args().small else 1)
