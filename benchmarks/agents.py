"""Times 1,000 agents against a provider on loopback that answers in 50 ms: `python benchmarks/agents.py`."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from harness import HERE, empty_folder, execute, print_head, print_row

SIZE, PAIRS, LATENCY = 1000, 5, 0.05
DIRECT = {"pydantic_ai": "pydantic-ai", "openai": "the OpenAI SDK", "aiohttp": "the OpenAI SDK on aiohttp"}
SCRIPT = HERE / "engines" / "with_agents.py"


@contextmanager
def provider() -> Iterator[None]:
    command = [sys.executable, "-m", "tests.agents.provider", str(LATENCY)]
    with subprocess.Popen(
        command, cwd=HERE.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        url = server.stdout.readline().strip()
        os.environ.update(OPENAI_BASE_URL=f"{url}/v1", OPENAI_API_KEY="none")
        try:
            yield
        finally:
            server.kill()


def seconds(way: str) -> tuple[float, float]:
    """Of the requests, and for durable of a whole process that replays them."""
    with empty_folder() as folder:
        output, _ = execute([sys.executable, SCRIPT, way, SIZE], folder)
        replay = (
            execute([sys.executable, "-m", "durable", "resume", "run"], folder)[1] if way == "durable" else 0
        )
    return float(output), replay


def main() -> None:
    with provider():
        rounds = [[seconds(way) for way in ("durable", *DIRECT)] for _ in range(PAIRS)]
    print_head("Workload", "durable", "Directly", "Time taken, as a ratio", "Target")
    ours = f"{median(each[0][0] for each in rounds):.2f} s"
    for index, name in enumerate(DIRECT.values(), 1):
        theirs, ratio = (
            median(each[index][0] for each in rounds),
            median(each[0][0] / each[index][0] for each in rounds),
        )
        print_row(f"1,000 agents, 16 at once, beside {name}", ours, f"{theirs:.2f} s", f"{ratio:.2f}", "1.15")
    print_row(
        "Their replay, with process start", f"{median(each[0][1] for each in rounds):.2f} s", "", "", "1 s"
    )


if __name__ == "__main__":
    main()
