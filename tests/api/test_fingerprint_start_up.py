"""What a script's start-up sets counts by value, in its `__main__` block and in a function alike."""

import textwrap

import pytest

from tests.api.test_fingerprint_edits import fingerprints

HEAD = """
import argparse, contextvars, dataclasses, functools, os, pathlib, queue, random, sys, tempfile, time, uuid
IS_SCRIPT = True
def given(): return pathlib.Path('p').read_text()
sys.argv[1:] = [given()]
"""
CLIENT = """
class C:
  def __init__(s, k=0): s.k, s.n, s.began = k, 0, time.time()
  def use(s, k): s.k = k
  def go(s):
    s.n += 1
    return s.k
"""
RECORD = """
@dataclasses.dataclass
class R:
  k: str
  id: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)
"""
CONFIG = """
@dataclasses.dataclass
class C:
  k: str = ''
  v: str = ''
  @property
  def rate(s): return s.k
  def twice(s): return s.rate * 2
  def text(s): return str(s)
P = C()
"""
QUEUE = "P = queue.Queue()\n"
LOG = "import logging\n"
HELPER = "class O: k = 0\no = O()\nP = None\ndef use(p):\n  global P\n  P = p"

# The top level, the start-up and the activity's body. Each must follow `given()`, and nothing else.
SETTINGS = {
    "name": ("", "P = given()", "P"),
    "a model's token": ("P = {}", "P['stop_token'] = given()", "P['stop_token']"),
    "entry": ("P = {}", "P['k'] = given()", "P['k']"),
    "own object": (CLIENT, "P = C(given())", "P.go()"),
    "attribute": (CLIENT + "P = C()", "P.k = given()", "P.go()"),
    "method": (CLIENT + "P = C()", "P.use(given())", "P.go()"),
    "function that changes its argument": (CLIENT + "P = C()\ndef f(c): c.k = given()", "f(P)", "P.go()"),
    "class attribute": ("class K: k = 0", "K.k = given()", "K().k"),
    "computed attribute": ("class K: k = 0\nP = K()", "for k in 'k': setattr(P, k, given())", "P.k"),
    "field beside an id": (RECORD, "P = R(given(), uuid.uuid4().hex)", "P"),
    "field beside a default factory": (RECORD, "P = R(given())", "P"),
    "field given in place of its factory": (RECORD, "P = R('', id=given())", "P"),
    "entry beside the time": ("P = {}", "P['k'] = given()\nP['t'] = time.time()", "P"),
    "entry that replaces the time": ("", "P = {'t': time.time()}\nP.update({'t': given()})", "P"),
    "entry beside a counter": (
        "P = {'n': 0}",
        "P['k'] = given()\nP['n'] = os.getpid() + len([P])",
        "P['n'] += 1",
    ),
    "the one field that is read": (
        "",
        "P = argparse.Namespace(k=given(), n=[P for P in [os.getpid()]])",
        "P.k",
    ),
    "start time": ("", "P, T = given(), time.time()", "P, T"),
    "log named by an id": (
        "D = 'd'",
        "P = given()\nid = uuid.uuid4()\nT = pathlib.Path(D, f'{id}.log')",
        "P, T",
    ),
    "temporary folder": ("", "P = given()\nwith tempfile.TemporaryDirectory() as T: pass", "P, T"),
    "time passed through helpers": (
        "def stamp(): return str(time.time())\ndef f(p, t):\n  global P, T\n  P, T = p, t",
        "f(given(), stamp())",
        "P, T",
    ),
    "time as a fallback": ("", "P = given() or time.time()", "P"),
    "random number under a condition": (
        "",
        "P = argparse.Namespace(k=given())\nif not P.k: P.k = random.random()",
        "P.k",
    ),
    "seeded random number": ("", "random.seed(given())\nP = random.random()", "P"),
    "handler": (
        "def f(a):\n  global P\n  P = given()",
        "p = argparse.ArgumentParser()\np.set_defaults(func=f)\na = p.parse_args([])\na.func(a)",
        "P",
    ),
    "table of commands": ("def f():\n  global P\n  P = given()\nD = {'f': f}", "D['f']()", "P"),
    "click group": (
        "import click\n@click.group()\ndef cli(): pass\n@cli.command()\ndef f():\n  global P\n  P = given()",
        "cli(['f'], standalone_mode=False)",
        "P",
    ),
    "function under a decorator": (
        "def d(fn): return lambda: fn()\n@d\ndef f():\n  global P\n  P = given()",
        "f()",
        "P",
    ),
    "base class's constructor": (
        "class A:\n  def __init__(s):\n    global P\n    P = given()\n"
        "class B(A):\n  def __init__(s): super().__init__()",
        "B()",
        "P",
    ),
    "object that holds itself": (CLIENT, "for _ in 'ab': P = C(); P.me = P\nP = C(given())\nP.me = P", "P.k"),
    "context variable": ("P = contextvars.ContextVar('p')", "P.set(given())", "P.get()"),
    "cached function": ("@functools.cache\ndef f(): return given()", "f()", "f()"),
    "library's object": ("", "n = ord(given())\nP = queue.Queue(n)", "P"),
    "entry read by get": ("P = {}", "P['k'] = given()", "P.get('k')"),
    "entry that another shares": ("P = {}", "P['a'] = P['b'] = [given()]", "P['b']"),
    "class attribute read alone": ("class K: k = 0", "K.k = given()", "K.k"),
    "field behind a property": (CONFIG, "P.k = given()", "P.twice()"),
    "attribute behind a setter": (
        "class K:\n  k = 0\n  v = property(lambda s: s.k, lambda s, k: setattr(s, 'k', k))\nP = K()",
        "P.v = given()",
        "P.k",
    ),
    "method that hands self on": (CONFIG, "P.v = given()", "P.text()"),
    "library's object changed": (QUEUE, "P.mutex = queue.Queue(ord(given()))", "P"),
    "library's object changed under a condition": (QUEUE, "if given() == 'a': P.queue.append(1)", "P"),
    "library's object changed by a handler": (
        QUEUE + "def f(): P.add_note(1)\nP.add_note = id",
        "{'a': f, 'b': int}[given()]()",
        "P",
    ),
    "part of a library's new object": ("", "P = queue.Queue()\nP.queue.append(given())", "P"),
    "environment": ("", "os.environ['K'] = given()", "os.environ['K']"),
    "environment by getenv": ("", "os.environ.update(K=given())", "os.getenv('K', '')"),
    "environment's default": ("", "os.environ.setdefault('K', given())", "os.environ.get('K')"),
    "helper's global": ("import h", "h.P = given()", "h.P"),
    "helper's function": ("import h", "h.use(given())", "h.P"),
    "helper's object under another name": (
        "import h\nfrom h import o as alias",
        "alias.k = given()",
        "h.o.k",
    ),
}
NO_SETTINGS = {
    "secret": ("", "TOKEN = given()", "TOKEN"),
    "counter": ("", "P = ord(given())", "global P; P += 1"),
    "cache": ("P = {}", "P.update({given(): 1})", "P[time.time()] = 1"),
    "global that is not read": ("P = 1", "T = given()", "P"),
    "secret in the environment": ("", "os.environ['A_TOKEN'] = given()", "os.environ['A_TOKEN']"),
    "variable that is not read": ("", "os.environ['V'] = given()", "os.getenv('K')"),
    "entry beside the one read": ("P = {}", "P.update({'k': 1, 'v': given()})", "P['k'], P.get('z')"),
    "class attribute beside the one read": ("class K: k = v = 0", "K.k = 1\nK.v = given()", "K.k"),
    "field that a method does not read": (CONFIG, "P.k = 'k'\nP.v = given()", "P.twice()"),
    "new console": ("import rich.console", "P = rich.console.Console(quiet=given() == 'a')", "P.log(1)"),
    "library's object given a constant": (QUEUE + "P.add = id", "P.add(1)", "P"),
    "library's new object given a constant": ("", "P = queue.Queue()\nP.maxsize = 1", "P"),
}
# These must also count as they do in a process that only imports the script.
UNREAD = {
    "logger": (
        LOG + "P = logging.getLogger('a')",
        "P.propagate = given() == 'a'\nP.handlers.clear()",
        "P.info(1)",
    ),
    "logger made anew": (LOG + "P = logging.getLogger()", "P = logging.getLogger(given())", "P.info(1)"),
    "cached logger": (
        LOG + "@functools.cache\ndef f(): return logging.getLogger('a')",
        "f().setLevel(ord(given()))",
        "f().info(1)",
    ),
    "console": ("import rich.console\nP = rich.console.Console()", "P.quiet = given() == 'a'", "P.log(1)"),
    "unread field": (CONFIG, "P.v = given()", "P.k"),
    "field unread by a method": (CONFIG, "P.v = given()", "P.twice()"),
    "unread entry": ("P = {'k': 1}", "P['v'] = given()", "P['k']"),
    "unread class attribute": ("class K: k = v = 0", "K.v = given()", "K.k"),
    "unread attribute": (CLIENT + "P = C()", "P.v = given()", "P.k"),
}
NO_SETTINGS |= UNREAD
PLACES = "block", "function"


def script(top, start, body, place, given):
    """The driver imports it as `main`."""
    if place == "function":
        top += f"\ndef main():\n  global P, T, TOKEN\n{textwrap.indent(start, '  ')}"
        start = "main()"
    text = f"{HEAD}{top}\ndef step(): {body}\nif __name__ == 'main':\n{textwrap.indent(start, '  ')}"
    return {"main.py": text, "h.py": HELPER, "p": given}


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    projects = {
        f"{name} {place} {given == 'a'}": script(*case, place, given)
        for name, case in (SETTINGS | NO_SETTINGS).items()
        for place in PLACES
        for given in ("a", "<<a|b>>")
    }
    kept = {name: each for name, each in projects.items() if name.endswith("False")}
    first = fingerprints(tmp_path_factory.mktemp("side"), kept, 1)
    return first, fingerprints(tmp_path_factory.mktemp("side"), projects, 2)


def digests(sides, case, place):
    """At first, in another process, and in one that is given something else."""
    first, second = sides
    found = first[f"{case} {place} False"], second[f"{case} {place} True"], second[f"{case} {place} False"]
    assert not any("error" in each for each in found), found
    return [each["digest"] for each in found]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("case", SETTINGS)
def test_only_another_setting_is_a_change(case, place, sides):
    first, again, other = digests(sides, case, place)
    assert first == again != other


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("case", NO_SETTINGS)
def test_secrets_and_running_state_are_no_change(case, place, sides):
    assert len(set(digests(sides, case, place))) == 1


def test_what_the_code_does_not_read_counts_as_without_the_start_up(sides, tmp_path):
    projects = {
        f"{name} {place} True": script(*UNREAD[name], place, "a") for name in UNREAD for place in PLACES
    }
    for files in projects.values():
        files["main.py"] = files["main.py"].replace("IS_SCRIPT = True", "").replace("'main'", "'__main__'")
    found = fingerprints(tmp_path, projects, 1)
    assert [name for name in projects if found[name]["digest"] != sides[1][name]["digest"]] == []


def test_an_edit_to_a_constant_that_is_read_is_a_change(tmp_path):
    cases = {
        "given to a library's object": (QUEUE + "P.add = id", "P.add(<<1|2>>)", "P"),
        "entry": ("P = {'k': <<1|2>>}", "P['v'] = given()", "P['k']"),
        "class attribute": ("class K: k = v = <<1|2>>", "K.v = given()", "K.k"),
        "attribute": (CLIENT + "P = C(<<1|2>>)", "P.v = given()", "P.k"),
        "method": (CONFIG.replace("* 2", "* <<1|2>>"), "P.v = given()", "P.twice()"),
    }
    projects = {name: script(*case, "function", "a") for name, case in cases.items()}
    before, after = (fingerprints(tmp_path / str(side), projects, side) for side in (1, 2))
    assert [name for name in cases if before[name]["digest"] == after[name]["digest"]] == []
