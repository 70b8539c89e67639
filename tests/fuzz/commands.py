"""One `durable` command, for a child process of its own."""

import os
import sys
from pathlib import Path

from durable.cli.app import app


def durable(folder, words, stdin):
    """Its exit code, and all that it printed."""
    os.chdir(folder)
    for name in [name for name in os.environ if name.startswith("DURABLE_")]:
        del os.environ[name]
    os.environ["HOME"] = folder
    Path("stdin").write_bytes(stdin)
    sys.stdin = open("stdin")  # noqa: SIM115
    with open("said", "w+b") as said:
        for descriptor in 1, 2:
            os.dup2(said.fileno(), descriptor)
        try:
            app(words, prog_name="durable")
        except SystemExit as exit:
            sys.stdout.flush()
            said.seek(0)
            return exit.code, said.read().decode(errors="replace")
