"""Run the fuzz tests for longer, on new examples, and try the slow limits. Other arguments go to pytest."""

import argparse
import os
import random
import resource
import sys

import pytest

from tests.support import ROOT

_MEMORY = 4 * 2**30

parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__, allow_abbrev=False)
parser.add_argument("--times", type=int, default=30, help="as a multiple of the examples that pytest tries")
parser.add_argument("--seed", type=int, default=random.randrange(10**9))

if __name__ == "__main__":
    options, rest = parser.parse_known_args()
    print(f"--times {options.times} --seed {options.seed}")
    os.environ["DURABLE_TEST_FUZZ_TIMES"] = str(options.times)
    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    folders = ROOT / "tests/fuzz", ROOT / "tests/limits"
    sys.exit(pytest.main([*map(str, folders), f"--hypothesis-seed={options.seed}", "--timeout=0", *rest]))
