"""Installing the guard changes nothing for the program around the workflow."""

import copy
import inspect
import os
import pickle
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path
from textwrap import dedent
from unittest import mock

import pytest

import sandbox
from sandbox import guard

guard.install()

PRELUDE = """
from sandbox import guard

def caught(code):
    reports = []
    outer = guard.begin_step(reports.append)
    try:
        code()
    except guard.DeterminismError:
        pass
    finally:
        guard.end_step(outer)
    return bool(reports)
"""


@pytest.fixture
def run(tmp_path):
    """Runs a script in a new process, where the guard is not installed yet, and gives its output."""

    def run(source, *options):
        (tmp_path / "script.py").write_text(PRELUDE + dedent(source))
        done = subprocess.run(
            [sys.executable, *options, "script.py"],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(Path(sandbox.__file__).parents[1])},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run


def test_installing_again_changes_nothing():
    def snapshot():
        return [time.time, open, vars(datetime)["now"], random.Random.seed, *sys.meta_path]

    before = snapshot()
    guard.install()
    assert list(map(id, snapshot())) == list(map(id, before))


@pytest.mark.parametrize("function", [time.time, os.stat, open, input, socket.gethostname, datetime.now])
def test_a_guarded_function_pickles_and_copies_as_itself(function):
    assert pickle.loads(pickle.dumps(function)) is function
    assert copy.copy(function) is copy.deepcopy(function) is function


def test_a_guarded_function_looks_like_the_builtin():
    class Formatter:
        convert = time.gmtime

    assert Formatter().convert(0).tm_year == 1970
    assert inspect.isbuiltin(os.stat)
    assert (os.stat.__name__, repr(os.stat)) == ("stat", "<built-in function stat>")
    assert "dir_fd" in inspect.signature(os.stat).parameters


def test_a_failing_call_shows_no_frame_of_the_guard(tmp_path):
    with pytest.raises(FileNotFoundError) as failure:
        os.stat(tmp_path / "missing")
    assert len(failure.traceback) == 1


def python_frames(code):
    """The names of the guard's functions that run during `code`."""
    frames = []
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code))
    try:
        code()
    finally:
        sys.setprofile(None)
    return [each.co_name for each in frames if each.co_filename.startswith(os.path.dirname(guard.__file__))]


def test_between_steps_no_python_code_of_the_guard_runs():
    left, right = socket.socketpair()

    def host():
        time.time(), random.random(), os.stat("."), os.environ.get("HOME")
        left.send(b"x"), right.recv(1), database.execute("select 1")

    with left, right, closing(sqlite3.connect(":memory:")) as database:
        outer = guard.begin_step(print)
        with guard.unguarded():
            during = python_frames(host)
        guard.end_step(outer)
        assert during.count("checked_call") >= 7
        assert python_frames(host) == []


def test_a_step_stays_guarded_when_another_ends_on_another_thread_or_inside_it():
    def other_step():
        guard.end_step(guard.begin_step(print))

    reports = []
    with ThreadPoolExecutor(1) as pool:
        outer = guard.begin_step(reports.append)
        try:
            with guard.unguarded():
                pool.submit(other_step).result()
            other_step()
            with pytest.raises(guard.DeterminismError):
                time.time()
        finally:
            guard.end_step(outer)
    assert len(reports) == 1


def test_a_guarded_method_looks_like_the_original():
    class Connection(sqlite3.Connection):
        open = sqlite3.Connection.cursor

    with closing(Connection(":memory:")) as database:
        assert database.open().execute("select 1").fetchone() == (1,)
        assert list(inspect.signature(database.cursor().executescript).parameters) == ["sql_script"]
        assert (database.commit.__name__, database.commit.__self__) == ("commit", database)
        with mock.patch.object(database, "commit", return_value=3):
            assert database.commit() == 3
    assert inspect.ismethoddescriptor(sqlite3.Connection.commit)


def test_a_thread_pool_that_is_imported_late_is_guarded(run):
    source = """
        guard.install()
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(1) as pool:
            print(pool.submit(int).result(), caught(lambda: pool.submit(int)))
    """
    assert run(source) == "0 True"


def test_shutil_copies_metadata_and_removes_trees(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "file").touch()
    os.utime(tmp_path / "a" / "file", (5, 5))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.rmtree(tmp_path / "a")
    assert os.listdir(tmp_path) == ["b"]
    assert (tmp_path / "b" / "file").stat().st_mtime == 5


@pytest.mark.parametrize("autospec", [None, True])
def test_mock_patches_and_restores_a_function(autospec):
    guarded = os.listdir
    with mock.patch("os.listdir", autospec=autospec, return_value=["a"]):
        assert os.listdir(".") == ["a"]
    assert os.listdir is guarded


@pytest.mark.parametrize("autospec", [None, True])
def test_mock_patches_and_restores_a_method(autospec):
    guarded = vars(ThreadPoolExecutor)["submit"]
    with mock.patch.object(ThreadPoolExecutor, "submit", autospec=autospec) as submit:
        pool = ThreadPoolExecutor()
        pool.submit(print, 1)
    assert submit.call_args.args == ((pool, print, 1) if autospec else (print, 1))
    assert vars(ThreadPoolExecutor)["submit"] is guarded


def test_mock_specs_a_whole_class():
    fake = mock.create_autospec(socket.socket, instance=True)
    fake.sendall(b"x")
    fake.sendall.assert_called_once_with(b"x")
    database = mock.create_autospec(sqlite3.Connection, instance=True)
    database.commit()
    database.commit.assert_called_once_with()


def test_os_still_knows_what_its_functions_support(run):
    source = """
        import os
        def supported():
            tables = os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks
            return [getattr(os, name) in table for table in tables for name in ("stat", "open", "utime")]
        before = supported()
        guard.install()
        print(supported() == before)
    """
    assert run(source) == "True"


def test_references_taken_before_installing_are_guarded(run):
    source = """
        import functools, time
        from datetime import datetime
        from os import getppid

        # A different function in each place, so that each is found through that place alone.
        def default(clock=time.thread_time): clock()
        def keyword(*, clock=time.thread_time_ns): clock()
        def enclose(clock): return lambda: clock()
        class Slotted:
            __slots__ = ("clock",)
            shared = time.process_time
            static = staticmethod(time.process_time_ns)
        slotted = Slotted()
        slotted.clock = time.monotonic_ns
        table, row = {"clock": time.ctime}, [time.asctime]
        closure, partial = enclose(time.perf_counter_ns), functools.partial(datetime.now, None)
        guard.install()
        uses = [getppid, default, keyword, closure, partial, Slotted.shared, Slotted.static]
        print([caught(use) for use in [*uses, slotted.clock, table["clock"], row[0]]])
    """
    assert run(source) == str([True] * 10)


def test_a_default_factory_is_guarded_in_a_program_that_has_only_imported_durable(run):
    source = """
        import time, msgspec, pydantic
        from datetime import datetime
        from durable import workflow

        class Model(pydantic.BaseModel):
            at: datetime = pydantic.Field(default_factory=datetime.now)
        class Struct(msgspec.Struct):
            at: float = msgspec.field(default_factory=time.time)
        print(caught(Model), caught(Struct))
    """
    assert run(source) == "True True"


def test_a_guarded_function_counts_in_keys_and_fingerprints_as_its_original(run):
    source = """
        import functools, os, random, sys, time
        from datetime import datetime
        if sys.flags.optimize:
            guard.install()
        from durable.api.fingerprint import Code

        TABLE = {"a": os.stat, "b": datetime.now}
        def enclose(held): return lambda: held
        def default(clock=time.time): return clock, TABLE
        enclosing = map(enclose, [time.time, time.monotonic, datetime.now, random.randint, [os.stat]])
        for code in map(Code, [*enclosing, default, os.listdir, functools.partial(os.listdir, ".")]):
            print(code.closure.hex(), code.fingerprint().digest.hex())
    """
    bare = run(source).splitlines()
    assert bare == run(source, "-O").splitlines()
    assert bare[0] != bare[1]


def test_a_function_mocked_while_installing_is_guarded_by_the_next_install(run):
    source = """
        import time
        from unittest import mock
        with mock.patch("time.time", return_value=3):
            guard.install()
            print(time.time())
        guard.install()
        print(caught(time.time), time.time() > 3)
    """
    assert run(source) == "3\nTrue True"


TRAVEL = "import time_machine; trip = time_machine.travel(1000.0, tick=False)"


@pytest.mark.parametrize(
    "start",
    [
        f"guard.install(); {TRAVEL}; trip.start()",
        f"{TRAVEL}; guard.install(); trip.start()",
        f"{TRAVEL}; trip.start(); guard.install()",
    ],
    ids=["imported after", "imported before", "already travelling"],
)
def test_time_machine_travels_and_returns(run, start):
    source = f"""
        import time
        from datetime import datetime
        {start}
        print(time.time(), datetime.now().timestamp(), caught(time.time))
        trip.stop()
        print(time.time() > 1000, datetime.now().year > 1970, caught(time.time), caught(datetime.now))
    """
    assert run(source) == "1000.0 1000.0 True\nTrue True True True"


@pytest.mark.parametrize("start", ["import numpy.random; guard.install()", "guard.install()"])
def test_numpy_global_generator_is_guarded(run, start):
    pytest.importorskip("numpy")
    source = f"""
        {start}
        import pickle
        from numpy import random
        assert pickle.loads(pickle.dumps(random.seed)) is random.seed
        print([caught(use) for use in (random.rand, random.ranf, lambda: random.default_rng(1).random())])
    """
    assert run(source) == "[True, True, False]"


@pytest.mark.parametrize("core", ["ctrace", "pytrace", *["sysmon"] * hasattr(sys, "monitoring")])
def test_coverage_measures_a_file_first_met_in_a_step(run, tmp_path, monkeypatch, core):
    pytest.importorskip("coverage")
    monkeypatch.setenv("COVERAGE_CORE", core)
    (tmp_path / "flow.py").write_text("def flow():\n    return 1\n")
    source = """
        import coverage, flow
        guard.install()
        measure = coverage.Coverage(data_file=None)
        measure.start()
        alarm = caught(flow.flow)
        measure.stop()
        print(alarm, measure.get_data().lines(flow.__file__))
    """
    assert run(source) == "False [2]"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_is_free_and_can_guard_its_own_steps(run):
    source = """
        import os, random, time
        guard.install()
        random.seed(1)
        if os.fork() == 0:
            guard.install()
            print(random.random() != random.Random(1).random(), caught(time.time), flush=True)
            os._exit(0)
        os.wait()
    """
    assert run(source) == "True True"


def test_a_finalizer_works_while_the_interpreter_shuts_down(run, tmp_path):
    source = """
        import os, sys
        guard.install()
        class Scratch:
            def __del__(self, unlink=os.unlink):
                unlink("scratch")
        open("scratch", "w").close()
        sys.held = Scratch(), list(sys.modules.values())
    """
    run(source)
    assert not (tmp_path / "scratch").exists()


def test_a_finalizer_that_runs_while_a_block_ends_leaves_the_guard_whole(project):
    """Python 3.11 collects in the middle of a change of context, and keeps a freed value that is read then."""
    source = """
        import contextvars, gc
        from sandbox import unguarded
        from sandbox.guard.exemptions import _blocks

        def block():
            contextvars.ContextVar("other").set(0)
            with unguarded():
                gc.set_threshold(1)
                hoard = [[] for _ in range(number)]
            gc.set_threshold(700)
            assert _blocks.get() == ()

        gc.callbacks.append(lambda *_: _blocks.get())
        for number in range(20):
            contextvars.Context().run(block)
        print("whole")
    """
    assert project.python("-c", textwrap.dedent(source)).stdout == "whole\n"
