"""What workflow code may and may not do."""

import asyncio
import copy
import dataclasses
import gc
import io
import logging
import os
import random
import secrets
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import anyio
import attrs
import click
import msgspec
import pydantic
import pytest
import structlog

from sandbox import DeterminismError, Loop, guard, unguarded

guard.install()


class Host:
    def __init__(self):
        self.violations = []

    def start_timer(self, timer):
        pass

    def violated(self, error):
        self.violations.append(error)


def step(code):
    """Run `code` as a workflow. Gives its finished task, and the violations that were reported."""

    async def workflow():
        result = code()
        return await result if asyncio.iscoroutine(result) else result

    host = Host()
    loop = Loop(host)
    with loop:
        task = loop.create_task(workflow())
        loop.settle()
    return task, host.violations


def refused(code):
    task, violations = step(code)
    assert violations == [task.exception()]
    assert isinstance(violations[0], DeterminismError)
    return str(violations[0])


def allowed(code):
    task, violations = step(code)
    assert violations == []
    return task.result()


FORBIDDEN = [
    ("time.perf_counter_ns()", "durable.now()", lambda: time.perf_counter_ns()),
    ("time.ctime()", "durable.now()", lambda: time.ctime()),
    ("time.gmtime()", "durable.now()", lambda: time.gmtime(None)),
    ("time.strftime()", "durable.now()", lambda: time.strftime("%j")),
    ("date.today()", "durable.now()", lambda: date.today()),
    ("datetime.today()", "durable.now()", lambda: datetime.today()),
    ("time.sleep()", "asyncio.sleep()", lambda: time.sleep(0)),
    ("random.sample()", "durable.random()", lambda: random.sample("abc", 2)),
    ("random.seed()", "durable.random()", lambda: random.seed(1)),
    ("random.Random.randint()", "durable.random()", lambda: random.Random().randint(1, 6)),
    ("secrets.token_hex()", "durable.random()", lambda: secrets.token_hex()),
    ("uuid.uuid4()", "durable.uuid4()", lambda: uuid.uuid4()),
    ("os.environ", "as an argument", lambda: os.getenv("HOME")),
    ("os.environ", "as an argument", lambda: dict(os.environ)),
    ("os.getcwd()", "as an argument", lambda: os.getcwd()),
    ("os.listdir()", "@activity", lambda: os.listdir()),
    ("os.stat()", "@activity", lambda: os.path.getsize(__file__)),
    ("pathlib.", "@activity", lambda: Path(__file__).exists()),
    ("shutil.which()", "@activity", lambda: shutil.which("python")),
    ("tempfile.mkdtemp()", "@activity", lambda: tempfile.mkdtemp()),
    ("sqlite3.connect()", "@activity", lambda: sqlite3.connect(":memory:")),
    ("socket()", "@activity", lambda: socket.socket()),
    ("subprocess.check_output()", "@activity", lambda: subprocess.check_output([sys.executable, "-V"])),
    ("threading.Thread.start()", "@activity", lambda: threading.Thread().start()),
    ("input()", "durable.ask()", lambda: input()),
]


@pytest.mark.parametrize(("call", "remedy", "code"), FORBIDDEN, ids=[row[0] for row in FORBIDDEN])
def test_a_forbidden_call_is_named_with_its_line_and_remedy(call, remedy, code):
    first, place, last = refused(code).splitlines()
    assert first.startswith(call)
    assert place.startswith(f"  test_guard.py:{code.__code__.co_firstlineno} in <lambda>:  ")
    assert remedy in last


def test_the_whole_message():
    async def audit():
        started = datetime.now()
        return started.year

    assert refused(audit) == (
        "datetime.now() would give another value on replay\n"
        f"  test_guard.py:{audit.__code__.co_firstlineno + 1} in audit:  started = datetime.now()\n"
        "Use `durable.now()`, or move this into an @activity."
    )


def test_a_refused_write_leaves_no_file(tmp_path):
    refused(lambda: (tmp_path / "note").write_text("x"))
    assert os.listdir(tmp_path) == []


def test_things_opened_by_the_host_are_refused_too():
    left, right = socket.socketpair()
    with left, right, closing(sqlite3.connect(":memory:")) as database, ThreadPoolExecutor(1) as pool:
        cursor = database.cursor()
        assert "network" in refused(lambda: left.sendall(b"x"))
        assert "database" in refused(lambda: database.execute("select 1"))
        assert "database" in refused(lambda: database.executemany("select 1", []))
        assert "database" in refused(lambda: database.executescript("select 1"))
        assert "database" in refused(lambda: cursor.execute("select 1"))
        assert "thread" in refused(lambda: pool.submit(int))


def test_a_caught_violation_is_still_reported():
    def swallow():
        try:
            time.time()
        except DeterminismError:
            return "swallowed"

    task, violations = step(swallow)
    assert (task.result(), len(violations)) == ("swallowed", 1)


@dataclasses.dataclass
class StampedDataclass:
    at: datetime = dataclasses.field(default_factory=datetime.now)


@attrs.define
class StampedAttrs:
    at: datetime = attrs.Factory(datetime.now)


class StampedStruct(msgspec.Struct):
    at: datetime = msgspec.field(default_factory=datetime.now)


class StampedModel(pydantic.BaseModel):
    at: datetime = pydantic.Field(default_factory=datetime.now)


STAMPED = [StampedDataclass, StampedAttrs, StampedStruct, StampedModel]


@pytest.mark.parametrize("stamped", STAMPED)
def test_a_default_factory_is_blamed_on_the_line_that_made_the_object(stamped):
    assert "in <lambda>:  assert " in refused(lambda: stamped())


def test_a_hit_inside_a_library_names_the_call_that_led_there():
    message = refused(lambda: StampedModel())
    assert message.startswith("datetime.now(), reached through pydantic.main.BaseModel(), would give")


def test_a_library_that_reads_the_environment_belongs_in_an_activity():
    first, _, last = refused(lambda: click.get_app_dir("shop")).splitlines()
    assert first.startswith("os.environ, reached through click.utils.get_app_dir(),")
    assert last == "Move this into an @activity."


def test_an_installed_project_is_told_from_the_libraries_that_it_calls():
    module = {"__name__": "shop.orders", "Model": StampedModel}
    source = "def make():\n    return Model()\nasync def order():\n    make()\n"
    exec(compile(source, "/srv/site-packages/shop/orders.py", "exec"), module)
    host = Host()
    loop = Loop(host)
    # The host's callback is the outermost frame of a step, so nothing of this file is on its stack.
    with closing(asyncio.new_event_loop()) as outer:
        outer.call_soon(loop.__enter__)
        outer.call_soon(loop.create_task, module["order"]())
        outer.call_soon(loop.settle)
        outer.call_soon(loop.__exit__)
        outer.call_soon(outer.stop)
        outer.run_forever()
    assert "\n  orders.py:2 in make\n" in str(host.violations[0])


def test_forbid_acts_in_workflow_code_alone():
    guard.forbid("this is wrong", "Do that.")
    first, _, last = refused(lambda: guard.forbid("this is wrong", "Do that.")).splitlines()
    assert (first, last) == ("this is wrong", "Do that.")


def test_time_functions_are_allowed_when_given_the_time():
    assert allowed(lambda: time.strftime("%Y", time.gmtime(0))) == "1970"
    assert allowed(lambda: datetime.strptime("3 May 2001", "%d %B %Y")) == datetime(2001, 5, 3)
    assert allowed(lambda: datetime.fromtimestamp(0, UTC).year) == 1970


def test_a_seeded_generator_is_allowed():
    def seeded_later():
        generator = random.Random()
        generator.seed(7)
        return generator.random()

    expected = random.Random(7).random()
    assert allowed(seeded_later) == expected
    assert allowed(lambda: copy.deepcopy(random.Random(7)).random()) == expected


def test_logging_to_a_file_is_allowed(tmp_path):
    log = logging.Logger("orders")
    with closing(logging.FileHandler(tmp_path / "log", delay=True)) as handler:
        log.addHandler(handler)
        allowed(lambda: log.error("late", stack_info=True))
    assert (tmp_path / "log").read_text().startswith("late\nStack")


def test_structlog_may_stamp_and_render_an_exception():
    out = io.StringIO()
    processors = [structlog.processors.TimeStamper(), structlog.dev.ConsoleRenderer()]

    def log():
        try:
            raise KeyError("sku")
        except KeyError:
            structlog.wrap_logger(structlog.PrintLogger(out), processors).exception("lookup")

    allowed(log)
    assert "KeyError" in out.getvalue()


def test_print_may_reach_a_stream_that_reads_the_clock(monkeypatch):
    class Stamping(io.StringIO):
        def write(self, text):
            self.written_at = time.time()
            return super().write(text)

    monkeypatch.setattr(sys, "stdout", Stamping())
    allowed(lambda: print("hello"))
    assert sys.stdout.getvalue() == "hello\n"


def test_warnings_and_tracebacks_may_read_source():
    def warn():
        warnings.warn("careful", stacklevel=1)
        return warnings.formatwarning("careful", UserWarning, __file__, 1), traceback.format_stack()

    with pytest.warns(UserWarning, match="careful"):
        warning, stack = allowed(warn)
    assert "may and may not" in warning
    assert "format_stack()" in stack[-1]


def test_a_lazy_import_may_do_anything(tmp_path, monkeypatch):
    (tmp_path / "reads_its_pid.py").write_text("import os\nPID = os.getpid()\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert allowed(lambda: __import__("reads_its_pid").PID) == os.getpid()
    del sys.modules["reads_its_pid"]


def test_models_may_be_defined_and_used():
    def use():
        @dataclasses.dataclass
        class Line:
            count: int

        class Order(pydantic.BaseModel):
            lines: list[Line]

        with pytest.raises(pydantic.ValidationError, match="lines"):
            Order(lines=3)
        Order.model_json_schema()
        text = Order(lines=[{"count": "2"}]).model_dump_json()
        return dataclasses.asdict(msgspec.json.decode(text, type=dict[str, list[Line]])["lines"][0])

    assert allowed(use) == {"count": 2}


def test_anyio_task_groups_are_allowed():
    async def fan_out():
        seen = []

        async def note(number):
            await anyio.lowlevel.checkpoint()
            seen.append(number)

        with anyio.fail_after(60):
            async with anyio.create_task_group() as group:
                for number in range(3):
                    group.start_soon(note, number)
        return seen

    assert allowed(fan_out) == [0, 1, 2]


def test_finalizers_are_not_workflow_code():
    closed_at = []

    class Resource:
        def __del__(self):
            closed_at.append(time.time())

    def stream():
        try:
            yield
        finally:
            closed_at.append(time.time())

    def drop():
        Resource()
        cycle = [stream()]
        next(cycle[0])
        cycle.append(cycle)
        del cycle
        gc.collect()

    allowed(drop)
    assert len(closed_at) == 2


def test_a_signal_handler_is_not_workflow_code():
    handled_at = []
    previous = signal.signal(signal.SIGTERM, lambda number, frame: handled_at.append(time.time()))
    try:
        allowed(lambda: signal.raise_signal(signal.SIGTERM))
    finally:
        signal.signal(signal.SIGTERM, previous)
    assert len(handled_at) == 1


def test_another_thread_is_free_during_a_step():
    began = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        pid = pool.submit(lambda: began.wait() and os.getpid())
        assert allowed(lambda: began.set() or pid.result()) == os.getpid()


def test_unguarded_lasts_until_its_block_ends():
    def peek():
        with unguarded():
            with unguarded():
                os.getpid()
            os.getcwd()
        time.time()

    assert refused(peek).startswith("time.time()")


def test_unguarded_does_not_cover_a_sibling_task():
    async def lifted():
        with unguarded():
            await asyncio.sleep(0)
            os.getpid()

    async def sibling():
        time.time()

    async def both():
        await asyncio.gather(lifted(), sibling())

    assert refused(both).startswith("time.time()")


def test_a_task_that_outlives_an_unguarded_block_is_guarded_again():
    async def child():
        os.getpid()
        await asyncio.sleep(0)
        time.time()

    async def parent():
        with unguarded():
            task = asyncio.create_task(child())
            await asyncio.sleep(0)
        await task

    assert refused(parent).startswith("time.time()")
