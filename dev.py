"""Sets up `.venv` and runs one job in it: `python3 dev.py demo|test|lint|bench [ARGUMENT ...]`.

With `--python 3.13`, or `--lowest` for the oldest dependencies that we allow, the job gets an environment of its own.
"""

import argparse
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PROJECT = ROOT / "pyproject.toml"

MYPY = [["mypy"], ["mypy", "--platform=win32", "--cache-dir=.mypy_cache/win32"]]
# The extras that a job needs, and its commands.
JOBS = {
    "demo": ("", [["python", "examples/demo.py"]]),
    "test": ("[test,conformance]", [["python", "-m", "pytest", "-q", "-n", "auto", "--maxprocesses", "8"]]),
    "lint": (
        "[test,conformance,lint]",
        [["ruff", "check"], ["ruff", "format", "--check"], *MYPY, ["lint-imports"]],
    ),
    "bench": ("[agents]", [["python", "benchmarks/speed.py"]]),
}
TOOL_EXTRAS = {"test", "conformance", "lint"}


def run(environment: Path, program: str, *arguments: str | Path) -> None:
    folder = environment / ("Scripts" if os.name == "nt" else "bin")
    if code := subprocess.call([folder / program, *arguments], cwd=ROOT):
        sys.exit(code)


def pip_install(*what: str) -> None:
    if not any(HOME.glob("*/pip*")):
        venv.create(HOME, with_pip=True)
    run(HOME, "python", "-m", "pip", "install", "-q", "--disable-pip-version-check", *what)


def install_apart(environment: Path, extras: str, python: str, lowest: bool) -> None:
    """With uv, which can find or fetch an interpreter, and resolve to the lowest versions."""
    pip_install("uv")
    run(HOME, "uv", "venv", "-q", "--clear", "--python", python, environment)
    there = "-q", "--python", environment
    pins: tuple[str | Path, ...] = ()
    if lowest:
        declared = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["project"]["optional-dependencies"]
        chosen = [f"--extra={name}" for name in declared.keys() - TOOL_EXTRAS]
        floors = environment / "lowest.txt"
        run(
            HOME, "uv", "pip", "compile", *there, "--resolution=lowest-direct", *chosen, PROJECT, "-o", floors
        )
        pins, extras = ("--constraint", floors), extras.replace(",conformance", "")
    run(HOME, "uv", "pip", "install", *there, *pins, "-e", f".{extras}")


def install(extras: str, python: str | None, lowest: bool) -> Path:
    environment = ROOT / "-".join([HOME.name, *([Path(python).name] if python else []), *["lowest"] * lowest])
    stamp, project = environment / f"installed{extras}.toml", PROJECT.read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return environment
    print(f"Installing durable{extras} into {environment.name} ...", file=sys.stderr)
    if environment == HOME:
        pip_install("-e", f".{extras}")
    else:
        install_apart(environment, extras, python or sys.executable, lowest)
    run(environment, "python", "-m", "compileall", "-q", "durable", "journal", "sandbox")
    stamp.write_bytes(project)
    return environment


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--python")
    parser.add_argument("--lowest", action="store_true")
    options, arguments = parser.parse_known_args(sys.argv[2:])
    extras, commands = JOBS[sys.argv[1]]
    environment = install(extras, options.python, options.lowest)
    for command in commands:
        run(environment, *command, *arguments)
