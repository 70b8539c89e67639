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
}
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
