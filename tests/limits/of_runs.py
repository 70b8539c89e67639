import asyncio
import threading
from pathlib import Path

import click

import durable
from durable import UsageError, activity
from durable.cli.app import app
from durable.cli.arguments import read_input
from durable.runtime.connection import connect
from journal import JournalError, codec
from journal.postgres.address import Address
from tests.limits.table import Short, limit

BYTES_HEAD = 5


def nested(levels, wrap, inner):
    for _ in range(levels):
        inner = wrap(inner)
    return inner


@activity
async def echo(value):
    return value


async def echoing(value=None):
    return await echo(value)


@limit("A value's size", codec.UnstorableError, "over the limit of 256 MiB")
def value_size(n):
    assert len(codec.decode(codec.encode(bytes(n - BYTES_HEAD)))) == n - BYTES_HEAD


@limit("A value's depth", codec.UnstorableError, "the limit is 128 levels")
async def value_depth(n):
    value = nested(n, lambda inner: (inner,), 0)
    assert await durable.run(echoing, value) == value


@limit("A file of arguments", UsageError, "over 256 MiB", slow=True)
def arguments_size(n):
    Path("in.json").write_bytes(b'{"n": 1}'.ljust(n))
    try:
        assert read_input("in.json") == {"n": 1}
    finally:
        Path("in.json").unlink()


@limit("A whole number in a file of arguments", UsageError, "4300 digits")
def argument_digits(n):
    Path("in.json").write_text(f'{{"n": {"9" * n}}}')
    assert read_input("in.json") == {"n": 10**n - 1}


def _stored(error):
    return codec.decode_error(codec.encode_error(error, ""))


@limit("An exception's message", Short, r"^xxx.* \[1,048,577 characters in all\] x")
def message(n):
    if (kept := codec.encode_error(ValueError("x" * n), "").message) != "x" * n:
        raise Short(kept)


@limit("An exception's attribute", Short)
def attribute(n):
    error = ValueError()
    error.body = bytes(n - BYTES_HEAD)
    if not hasattr(_stored(error), "body"):
        raise Short


@limit("Exception groups within each other", durable.ActivityError, "ExceptionGroup")
def groups(n):
    error = _stored(nested(n, lambda inner: ExceptionGroup("all", [inner]), KeyError()))
    while isinstance(error, ExceptionGroup):
        [error] = error.exceptions
    if type(error) is not KeyError:
        raise error


async def logging(n):
    durable.log.info("said", text="x" * n)


@limit("A field of a log line", Short, r"^x{65536}\.\.\.$")
async def log_field(n):
    await durable.run(logging, n, id=str(n))
    async with connect(None) as connection:
        [line] = (await connection.history(str(n))).logs
    if line.fields["text"] != "x" * n:
        raise Short(line.fields["text"])


async def _queued(queue="default", **options):
    async with durable.Runtime() as runtime:
        return await runtime.connection.row((await runtime.start(echoing, queue=queue, **options)).id)


@limit("A run's id", UsageError, "may have 200 characters")
async def run_id(n):
    assert (await _queued(id="😀" * n)).id == "😀" * n


@limit("A queue's name", UsageError, "may have 200 characters")
async def queue_name(n):
    assert (await _queued("q" * n)).queue == "q" * n


@limit("A priority", UsageError, "priority must be")
async def priority(n):
    assert [(await _queued(priority=each)).priority for each in (n, -n)] == [n, -n]


@limit("A field of `Limits`", ValueError, "the limit on tokens")
async def limits(n):
    assert await durable.run(echoing, 1, limits=durable.Limits(n, n, n, n)) == 1


async def asking(n):
    return len(await durable.parallel(durable.agent(f"Say {i}") for i in range(n)))


@limit("Calls of `agent()` in a run", durable.RunPaused, "1,?000", slow=True)
async def agents(n):
    assert await durable.run(asking, n, model="test") == n


async def spinning(n):
    for _ in range(n - 1):  # the first turn starts it
        await asyncio.sleep(0)


@limit("Turns of a workflow's loop with no call", durable.DeterminismError, slow=True)
async def turns(n):
    await durable.run(spinning, n)


BARRIERS = {}


@activity(version="1")
def meet(n):
    BARRIERS[n].wait()


async def meeting(n):
    await durable.parallel(meet(n) for _ in range(n))


@limit("`def` activities at once", threading.BrokenBarrierError, slow=True)
async def threads(n):
    BARRIERS[n] = threading.Barrier(n, timeout=10)
    await durable.run(meeting, n)


@limit("A time in a [PostgreSQL](postgres.md) URL", JournalError, "up to a day")
def lease(n):
    assert Address.parse(f"postgresql:///app?lease={n}").lease == n


@limit("The attempts of `durable draft`", click.BadParameter, "1<=x<=20")
def drafts(n):
    context = app.get_command(None, "draft").make_context("draft", ["a wish", f"--attempts={n}"])
    assert context.params["attempts"] == n
