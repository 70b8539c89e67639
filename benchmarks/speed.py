"""Times durable beside its peers: `python benchmarks/speed.py [--pairs N] [WORD ...]`.

The two sides of a row take turns, each time in a new process and an empty folder. The ratio is the median
over the pairs. Words choose the rows whose title or peer holds them all.
"""

import argparse
import sys
from pathlib import Path
from statistics import median
from typing import Literal, NamedTuple

from engines.common import CRASHED
from harness import HERE, empty_folder, execute, print_head, print_row, python_for


class Row(NamedTuple):
    title: str
    workload: str
    size: int
    peer: str
    target: float
    """How many times better than the peer."""
    measure: Literal["rate", "process", "cli", "disk"] = "rate"
    engine: str = "durable"


ROWS = [
    Row("Chain of 2,000 synced steps", "chain", 2000, "dbos", 4),
    Row("Chain of 2,000 synced steps", "chain", 2000, "sqlite", 0.8),
    Row("Chain of 10,000 pure steps", "pure_chain", 10_000, "duron", 2),
    Row("Fan-out of 10,000", "fan_out", 10_000, "duron", 2),
    Row("Fan-out of 2,000", "fan_out", 2000, "dbos", 2),
    Row("Replay of 10,000 steps", "replay", 10_000, "duron", 3),
    Row("Replay of 2,000 steps", "replay", 2000, "dbos", 2),
    Row("2,000 three-step runs, 100 at once", "many_runs", 2000, "duron", 2),
    Row("The floor of those runs", "many_runs", 2000, "duron", 2, engine="core"),
    Row("300 three-step runs, 100 at once", "many_runs", 300, "dbos", 2),
    Row("Cold start to a one-step result", "chain", 1, "dbos", 5, "process"),
    Row("The floor of a cold start", "chain", 1, "dbos", 5, "process", "libraries"),
    Row("CLI: cold start to a one-step result", "chain", 1, "dbos", 5, "cli"),
    Row("CLI: chain of 2,000", "chain", 2000, "dbos", 2, "cli"),
    Row("CLI: fan-out of 2,000", "fan_out", 2000, "dbos", 2, "cli"),
    Row("CLI: replay of 2,000", "replay", 2000, "dbos", 2, "cli"),
    Row("CLI: a three-step run", "chain", 3, "dbos", 2, "cli"),
    Row("Disk for 200 results of 20 KB of prose", "disk", 200, "duron", 2, "disk"),
    Row("Disk for 200 results of 20 KB of prose", "disk", 200, "dbos", 2, "disk"),
]
NAMES = {"dbos": "DBOS", "duron": "Duron", "sqlite": "bare commit loop"}


def cost(row: Row, engine: str) -> float:
    """Seconds or bytes."""
    script = HERE / "engines" / f"with_{engine}.py"
    command: list[object] = [python_for(engine), script, row.workload, row.size]
    if row.measure == "cli" and engine == "durable":
        cli = Path(sys.executable).with_name("durable")
        command = [cli, "run", f"{script}:{row.workload}", f"size={row.size}", "--id", "run"]
    with empty_folder() as folder:
        if row.workload == "replay":
            execute(command, folder, CRASHED)
        output, whole = execute(command, folder)
        if row.measure == "disk":
            return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    return float(output.split()[-1]) if row.measure == "rate" else whole


def shown(row: Row, costs: list[float]) -> str:
    middle = median(costs)
    if row.measure == "rate":
        return f"{row.size / middle:,.0f}/s"
    return f"{middle / 1e6:.2f} MB" if row.measure == "disk" else f"{middle:.2f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--pairs", type=int, default=5)
    options = parser.parse_args()
    print_head("Workload", "durable", "Peer", "Its figure", "Ratio", "Range", "Target")
    for row in ROWS:
        if not all(word.lower() in f"{row.title} {row.peer}".lower() for word in options.words):
            continue
        pairs = [(cost(row, row.engine), cost(row, row.peer)) for _ in range(options.pairs)]
        ours, theirs = map(list, zip(*pairs, strict=True))
        ratios = [peer / own for own, peer in pairs]
        verdict = f"{row.target:g}" + ("" if median(ratios) >= row.target else ", missed")
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print_row(
            row.title,
            shown(row, ours),
            NAMES[row.peer],
            shown(row, theirs),
            f"{median(ratios):.2f}",
            spread,
            verdict,
        )


if __name__ == "__main__":
    main()
