"""Commands as a reader types them."""

import os
import shlex
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, Popen

from click.testing import CliRunner

from durable.cli.app import app
from tests.support import PATIENCE, ROOT


def _start(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT), "PYTHONHASHSEED": "0", "no_proxy": "*"}
    command = ["bash", "-o", "pipefail", "-c", script]
    return Popen(command, env=env, text=True, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT)


def _finish(process, script, code):
    try:
        output = process.communicate(timeout=PATIENCE)[0]
    finally:
        process.kill()
    assert process.returncode == code, f"{script}\n{output}"
    return output


def bash(script, code=0):
    with _start(script) as process:
        return _finish(process, script, code)


def serve(script, meanwhile):
    with _start(script) as process:
        try:
            meanwhile(process)
        finally:
            process.terminate()
            output = _finish(process, script, 0)
    return output


def cli(*args):
    """In this process, for a look at what a page's commands have done."""
    result = CliRunner().invoke(app, args, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def line_with(words, server):
    for line in server.stdout:
        if words in line:
            return line.strip()
    raise AssertionError(f"it ended without saying {words!r}")


def finishes_a_run(worker, *arguments):
    bash(shlex.join(["durable", "start", *arguments]))
    line_with("succeeded", worker)
