"""What an import does to a global counts. What the program does to it once it runs does not."""

import pytest

from durable.api.fingerprint import Code
from tests.api.test_fingerprint_edits import fingerprints

READ = "import pathlib\ndef text(): return pathlib.Path('p').read_text()\n"
HELPER = """
class C:
  k = 0
  def change(self, k): self.k = k
c = C()
P = {}
n = 0
def reg(k, v): P[k] = v
def fill(o, k): o.k = k
def f():
  global n
  n += 1
  return c.k, P
"""
RUN = "\n<<|if __name__ == 'main': step()>>"
RUN_OTHER = "\n<<|if __name__ == 'main': other()>>"


def with_helper(text, **more):
    return {"main.py": f"import h\n{text}\ndef step(): return h.f()", "h.py": HELPER} | more


def with_file(text, content="<<a|b>>"):
    return {"main.py": READ + text, "p": content}


CHANGES = {
    "attribute of a helper's object": ("h.c", with_helper("h.c.k = <<1|2>>")),
    "through an alias": ("h.c", with_helper("from h import c as d\ne = d\ne.k = <<1|2>>")),
    "setattr": ("h.c", with_helper("setattr(h.c, 'k', <<1|2>>)")),
    "method of a helper's object": ("h.c", with_helper("h.c.change(<<1|2>>)")),
    "function that changes its argument": ("h.c", with_helper("h.fill(h.c, <<1|2>>)")),
    "in a loop": ("h.P", with_helper("for k in (<<1|2>>, 3): h.reg(k, 0)")),
    "start of a helper's counter": ("h.n", with_helper("h.n = <<1|2>>")),
    "plug-in": ("h.P", with_helper("import u", **{"u.py": "from h import reg\nreg('p', <<1|2>>)"})),
    "set-up in a third module": (
        "u.setup",
        with_helper("import u\nu.setup()", **{"u.py": "def setup():\n  import h\n  h.reg(1, <<1|2>>)"}),
    ),
    "library's object in a helper": (
        "h.q",
        {"main.py": "import h\nh.q.maxsize = <<1|2>>\nstep = lambda: h.q"}
        | {"h.py": "import queue\nq = queue.Queue()"},
    ),
    "registered value": ("P", "P = {}\ndef reg(k, v): P[k] = v\nreg('p', <<1|2>>)\nstep = lambda: P"),
    "registered with a result": ("P", "P = []\ndef reg(v): P.append(v)\nx = reg(<<1|2>>)\nstep = lambda: P"),
    "set-up function": ("setup", "P = {}\ndef setup(): P['p'] = <<1|2>>\nsetup()\nstep = lambda: P"),
    "set-up that rebinds": ("setup", "def setup():\n  global P\n  P = <<1|2>>\nsetup()\nstep = lambda: P"),
    "class method": (
        "A.k",
        "class A:\n  k = 0\n  @classmethod\n  def use(cls, k): cls.k = k\nA.use(<<1|2>>)\nstep = lambda: A.k",
    ),
    "object on a class": ("A.o", "class O: ...\nclass A: o = O()\nA.o.k = <<1|2>>\nstep = lambda: A.o.k"),
    "attribute of a function": ("f", "def f(): return f.k\nf.k = <<1|2>>\nstep = lambda: f()"),
    "file loaded into a dict": (
        "P",
        with_file("P = {}\ndef load(): P[1] = text()\nload()\nstep = lambda: P"),
    ),
    "file loaded into a name": (
        "P",
        with_file("P = None\ndef load():\n  global P\n  P = text()\nload()\nstep = lambda: P"),
    ),
    "config parser": (
        "P",
        with_file(
            "import configparser\nP = configparser.ConfigParser()\nP.read('p')\nstep = lambda: P",
            "[a]\nk=<<1|2>>",
        ),
    ),
    "user dict": ("P", with_file("import collections\nP = collections.UserDict(k=text())\nstep = lambda: P")),
    "object": ("P", with_file("class C:\n  def __init__(s): s.p = text()\nP = C()\nstep = lambda: P.p")),
    "object given the text": (
        "P",
        with_file("class C:\n  def __init__(s, p): s.p = p\nP = {1: C(C(text()))}\nstep = lambda: P"),
    ),
    "object that loads itself and counts": (
        "P",
        with_file(
            "class C:\n  n = 0\n  def load(self): self.p = text()\nP = C()\nP.load()\ndef step(): P.n += 1"
        ),
    ),
    "attribute beside a dataclass's fields": (
        "P",
        with_file(
            "import dataclasses\n@dataclasses.dataclass\nclass C:\n  n: int = 0\n"
            "  def __post_init__(self): self.p = text()\nP = C()\nstep = lambda: P.p"
        ),
    ),
    "object as a default": (
        "step",
        with_file("class C:\n  def __init__(s): s.p = text()\ndef step(c=C()): c"),
    ),
    "class inside a closure's value": (
        "S.go",
        "import dataclasses\n@dataclasses.dataclass\nclass S:\n  def go(s): <<a|b>>\n"
        "step = (lambda items: lambda: items[0].go())([S()])",
    ),
}

CLIENT = """
import os, tempfile, time, uuid
class C:
  def __init__(self):
    self.prompt, self.calls = text(), 0
    began = time.time()
    self.began = began
    self.id = uuid.uuid4().hex
    self.api_key = os.environ['PYTHONHASHSEED']
    self.secret = os.environ['PYTHONHASHSEED']
    self.here = os.getcwd()
    self.seen, self.last = {}, None
  def ask(self):
    self.calls += 1
    seen = self.seen
    seen[1] = 2
c = C()
def step():
  c.last = 1
  c.ask()
"""

NO_CHANGES = {
    "client that reads a file": with_file(CLIENT + RUN, "same"),
    "client that reads nothing": "import os\nclass C:\n  def __init__(s, n): s.n = n\nc = C(os.getpid())\n"
    "step = lambda: c",
    "cache that is kept in a file": with_file(
        "C = {}\ndef load(): C[1] = text()\ndef put(): C[2] = 1\nload()\nstep = lambda: C"
    ),
    "cache object that is kept in a file": with_file(
        "class C:\n  def __init__(s): s.d = {1: text()}\n  def put(s): s.d[2] = 1\nc = C()\nstep = lambda: c"
    ),
    "lazily loaded prompt": with_file(
        "P = None\ndef other():\n  global P\n  P = text()\nstep = lambda: P" + RUN_OTHER, "same"
    ),
    "start time given by set-up": with_file(
        "import time\nS = {}\ndef setup(): S[1], S[2] = text(), time.time()\nsetup()\nstep = lambda: S",
        "same",
    ),
    "start time added by set-up": with_file(
        "import time\nS = {}\ndef setup(): S.update(p=text(), t=time.time())\nsetup()\nstep = lambda: S",
        "same",
    ),
    "another counter with the same value": {
        "main.py": "import h\nh.m = <<1|2>>\nh.m = 0\ndef step(): h.n += 1",
        "h.py": "n = m = 0",
    },
    "another module's use of a cache": {
        "main.py": "import h\nlog = h.get(<<1|2>>)\nstep = lambda: h.get(0)",
        "h.py": "C = {}\ndef get(k): return C.setdefault(k, k)",
    },
    "statement that only reads": "P = {}\ndef check(p): len(p) + <<1|2>>\ncheck(P)\nstep = lambda: P",
    "set-up of another global": "P, Q = {}, {}\ndef setup(): Q[1] = <<1|2>>\nsetup()\nstep = lambda: P",
    "main block": "P = []\ndef main(): P.append(<<1|2>>)\nstep = lambda: P\nif __name__ == '__main__': main()",
    "script with no main block": "import durable\nP = []\ndef main(go):\n  P.append(<<1|2>>)\n"
    "  if go: durable.run(step)\nstep = lambda: P\nmain(False)",
}


@pytest.fixture(scope="module")
def sides(tmp_path_factory):
    projects = {name: project for name, (_, project) in CHANGES.items()} | NO_CHANGES
    return [fingerprints(tmp_path_factory.mktemp("side"), projects, side) for side in (1, 2)]


@pytest.mark.parametrize("case", CHANGES)
def test_edit_of_the_set_up_is_a_change_and_is_named(case, sides):
    before, after = (side[case] for side in sides)
    assert before.get("digest") != after.get("digest"), after
    assert CHANGES[case][0] in {name for name, _ in after["parts"].items() - before["parts"].items()}


@pytest.mark.parametrize("case", NO_CHANGES)
def test_running_state_is_no_change(case, sides):
    before, after = (side[case] for side in sides)
    assert "error" not in after
    assert before == after


def test_a_closure_variable_counts_as_the_function_around_it_has_left_it():
    def fingerprint(model, calls):
        chosen, count = "default", 0

        def step():
            return chosen, count

        def tick():
            nonlocal count
            count += 1

        code = Code(step)
        chosen = model
        for _ in range(calls):
            tick()
        return code.closure, code.fingerprint().digest

    assert fingerprint("a", 0) == fingerprint("a", 2) != fingerprint("b", 0)


def test_what_one_activity_adds_is_no_change_to_another_that_reads_it(project):
    def reader_after_writer(is_replayed):
        project.load("SEEN = []", "state")
        writer = project.load("from state import SEEN\ndef step(): SEEN.append(1)", "writer").step
        reader = project.load("from state import SEEN\ndef step(): return SEEN", "reader").step
        Code(writer).fingerprint()
        if not is_replayed:
            writer()
        return Code(reader).fingerprint()

    assert reader_after_writer(is_replayed=False) == reader_after_writer(is_replayed=True)
