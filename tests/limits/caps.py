"""Calling a function in a child process that cannot use more than so much memory and CPU time."""

import asyncio
import inspect
import multiprocessing
import os
import resource
import sys
import traceback

MEMORY = 2 * 2**30
CPU_SECONDS = 30

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        *["pytest", "hypothesis", "yaml", "simpleeval", "jsonschema", "structlog", "httpx", "asyncpg"],
        *["durable.cli.app", "durable.cli.commands.run", "durable.nodes.builtin", "durable.web.app"],
    ]
)


def called(function, *args):
    result = function(*args)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def _child(answers, function, args):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        answers.send((called(function, *args), None))
    except BaseException:
        answers.send((None, traceback.format_exc()[-4000:]))
    sys.stderr.flush()
    os._exit(0)


def capped(function, *args):
    """What it returns. The caps turn a blow-up into a failure, and are far from what a sound run needs."""
    reading, writing = _context.Pipe(duplex=False)
    process = _context.Process(target=_child, args=(writing, function, args))
    with reading:
        with writing:
            process.start()
        try:
            value, error = reading.recv()
        except EOFError:
            process.join()
            value, error = None, f"it died with code {process.exitcode}, as it does past the cap on time"
        finally:
            process.kill()
            process.join()
    assert error is None, error
    return value
