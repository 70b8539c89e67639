"""Each case is a small project and one edit, fingerprinted in two processes, folders and hash seeds."""

import json
import os
import re
import subprocess
import sys
from textwrap import dedent

import pytest

# One fork a project: a fresh set of modules without paying for a fresh interpreter.
DRIVER = """
import importlib, json, os, sys, traceback
from durable.api.fingerprint import Code

for folder in sys.argv[1:]:
    if os.fork():
        os.wait()
        continue
    try:
        os.chdir(folder)
        sys.path.insert(0, folder)
        main = importlib.import_module("main")
        if hasattr(main, "IS_SCRIPT"):
            sys.modules["__main__"] = main
        code = Code(main.step, frozenset({"secret"}), None)
        found = code.fingerprint()
        result = {"digest": found.digest.hex(), "parts": found.parts, "closure": code.closure.hex()}
    except Exception:
        result = {"error": traceback.format_exc()}
    print(json.dumps(result), flush=True)
    os._exit(0)
"""

# `<<old|new>>` marks the edit. Each value is the part that must be named, and the project.
CHANGES = {
    "one cell of a long table read from a file": (
        "T",
        {
            "main.py": "import json, pathlib\nT = json.loads(pathlib.Path('t').read_text())\nstep = lambda: T",
            "t": "[" + '{"path": "a/b"},' * 100 + '{"path": <<1|true>>}]',
        },
    ),
    "body": ("step", "def step(x): return x + <<1|2>>"),
    "type of a literal": ("step", "def step(): return <<1|1.0>>"),
    "falsy literal": ("step", "def step(): return <<0|False>>"),
    "f-string format": ("step", "def step(x): return f'{x:<<.2f|.3f>>}'"),
    "indentation": ("step", "def step(x):\n  if x:\n    print(1)\n<<    |  >>print(2)"),
    "async": ("step", "<<|async >>def step(): return 1"),
    "helper of a helper": ("b", "def step(): return a()\ndef a(): return b() + a()\ndef b(): return <<1|2>>"),
    "constant": ("N", "N = <<1|2>>\ndef step(): return N"),
    "constant in a comprehension": ("n", "n = (<<1|2>>,)\ndef step(): return [n for n in n]"),
    "prompt file": (
        "prompts.REVIEW",
        {
            "main.py": "from prompts import REVIEW\ndef step(): return REVIEW",
            "prompts.py": "import pathlib\nREVIEW = (pathlib.Path(__file__).parent / 'p.txt').read_text()",
            "p.txt": "Be <<kind|harsh>>.",
        },
    ),
    "settings file read into a dict": (
        "S",
        {
            "main.py": "import json, pathlib\nS = json.loads(pathlib.Path('s').read_text())\n"
            "step = lambda: S",
            "s": '{"n": <<1|2>>}',
        },
    ),
    "prompt whose pieces are changed in place": (
        "T",
        {"main.py": "import pathlib\nT = pathlib.Path('p').read_text()\nstep = lambda: T.split().pop()"}
        | {"p": "<<a|b>>"},
    ),
    "prompt file read into a class": (
        "P.TEXT",
        {"main.py": "import pathlib\nclass P: TEXT = pathlib.Path('p').read_text()\nstep = lambda: P.TEXT"}
        | {"p": "<<a|b>>"},
    ),
    "module attribute": (
        "pkg.util.f",
        {"main.py": "import pkg.util\ndef step(): return pkg.util.f()", "pkg/util.py": "def f(): <<a|b>>"},
    ),
    "relative import inside a function": (
        "pkg.b.N",
        {
            "main.py": "def step():\n  from pkg.a import f\n  return f()",
            "pkg/__init__.py": "",
            "pkg/a.py": "def f():\n  from . import b\n  return b.N",
            "pkg/b.py": "N = <<1|2>>",
        },
    ),
    "import inside the factory": (
        "util.N",
        {
            "main.py": "def make():\n  import util\n  return lambda: util.N\nstep = make()",
            "util.py": "N = <<1|2>>",
        },
    ),
    "modules that import a name from each other": (
        "N",
        {"main.py": "N = <<1|2>>\nfrom util import N\nstep = lambda: N", "util.py": "from main import N"},
    ),
    "star import": ("util.N", {"main.py": "from util import *\nstep = lambda: N", "util.py": "N = <<1|2>>"}),
    "module passed whole": (
        "util.f",
        {"main.py": "import util\nstep = lambda n: getattr(util, n)()", "util.py": "def f(): <<a|b>>"},
    ),
    "copy of a global that was rebound since": (
        "N",
        {
            "main.py": "from util import N\nimport util\nutil.N = 0\nstep = lambda: N",
            "util.py": "N = <<1|2>>",
        },
    ),
    "another library under the same name": (
        "fmt",
        "import <<json|marshal>> as fmt\nstep = lambda: fmt.dumps",
    ),
    "library import in the body": ("step", "def step():\n  from <<json|marshal>> import dumps\n  dumps(1)"),
    "annotation": ("Out", "class Out:\n  n: <<int|str>>\ndef step() -> list[Out]: ..."),
    "type alias": ("Out", "class Out:\n  n: <<int|str>>\nAll = list[Out]\ndef step() -> All: ..."),
    "quoted annotation": ("Out", "def step() -> 'list[Out]': ...\nclass Out:\n  n: <<int|str>>"),
    "helper's default": ("N", "N = <<1|2>>\ndef f(n=N): return n\ndef step(): return f()"),
    "base class": ("A.f", "class A:\n  def f(self): <<a|b>>\nclass B(A): ...\ndef step(): return B().f()"),
    "property": ("A.p", "class A:\n  @property\n  def p(self): <<a|b>>\ndef step(): return A().p"),
    "enum value": ("E", "import enum\nclass E(enum.Enum):\n  A = <<1|2>>\ndef step(): return E.A"),
    "method through self": ("A.g", "class A:\n  def f(self): self.g()\n  def g(self): <<a|b>>\nstep = A.f"),
    "override in a subclass": (
        "B.g",
        "class A:\n  def f(self): self.g()\nclass B(A):\n  def g(self): <<a|b>>\nstep = A.f",
    ),
    "method through a helper that is given self": (
        "A.g",
        "def h(a): a.g()\nclass A:\n  def f(self): h(self)\n  def g(self): <<a|b>>\nstep = A.f",
    ),
    "method of a local class": (
        "A.g",
        "def make():\n  class A:\n    def f(self): self.g()\n    def g(self): <<a|b>>\n  return A\n"
        "cls = make()\nstep = cls.f",
    ),
    "class of a field used through self": (
        "T.run",
        "class T:\n  def run(self): <<a|b>>\nclass A:\n  t: T\n  def f(self): self.t.run()\nstep = A.f",
    ),
    "callable object": ("A.__call__", "class A:\n  def __call__(self): <<a|b>>\nstep = A()"),
    "partial": ("f", "import functools\ndef f(x): <<a|b>>\nstep = functools.partial(f, 1)"),
    "second lambda on a line": ("<lambda>", "other, step = lambda: 0, lambda: <<1|2>>"),
    "inner lambda": ("<lambda>", "step = (lambda n: lambda x: x <<+|*>> n)(2)"),
    "builtin": ("sorted", "step = <<len|sorted>>"),
    "cached helper": ("f", "import functools\n@functools.cache\ndef f(): <<a|b>>\nstep = lambda: f()"),
    "decorator without wraps": ("step", "def d(f): return lambda: f()\n@d\ndef step(): <<a|b>>"),
    "the decorator itself": ("d", "def d(f): return lambda: f() + <<1|2>>\n@d\ndef step(): ..."),
    "helper from a factory": (
        "<lambda>",
        "def make(n): return lambda: n\nf = make(<<2|3>>)\nstep = lambda: f()",
    ),
    "function in the closure": ("f", "def f(): <<a|b>>\ndef make(g): return lambda: g()\nstep = make(f)"),
    "single dispatch": (
        "_",
        "import functools\n@functools.singledispatch\ndef f(x): ...\n@f.register\ndef _(x: int): <<a|b>>\n"
        "def step(): f(1)",
    ),
    "registry": ("f", "R = {}\ndef add(g): R[g.__name__] = g\n@add\ndef f(): <<a|b>>\ndef step(n): R[n]()"),
    "function registered on a library's object": (
        "stack",
        "import contextlib\nstack = contextlib.ExitStack()\n@stack.callback\ndef f(): <<a|b>>\n"
        "def step(): stack.close()",
    ),
    "client's arguments": ("q", "import queue\nq = queue.Queue(<<1|2>>)\ndef step(): return q"),
    "client's later set-up": ("q", "import queue\nq = queue.Queue()\nq.maxsize = <<1|2>>\nstep = lambda: q"),
    "condition around an assignment": (
        "ON",
        "import queue\nON = <<0|1>>\nif ON: q = queue.Queue()\nelse: q = queue.Queue(1)\nstep = lambda: q",
    ),
    "first value of a rebound global": ("n", "n = <<0|1>>\ndef step():\n  global n\n  n += 1"),
    "order of a dict": ("D", "D = <<dict(a=1, b=1)|dict(b=1, a=1)>>\ndef step(): return D"),
    "path in the project": (
        "P",
        "import pathlib\nP = pathlib.Path(__file__).parent / '<<a|b>>'\nstep = lambda: P",
    ),
    "docstring as a prompt": ("f", "def f():\n  '<<a|b>>'\ndef step(): return f.__doc__"),
    "docstring of self": (
        "A",
        "import inspect\nclass A:\n  '<<a|b>>'\n  def f(self): inspect.getdoc(self)\nstep = lambda: A().f()",
    ),
    "docstring in a schema": ("A", "class A:\n  '<<a|b>>'\ndef step(): return A.model_json_schema()"),
    "docstring of the module": ("__doc__", "'<<a|b>>'\ndef step(): return __doc__"),
    "parsed argument": ("A.n", "import argparse\nA = argparse.Namespace(n=<<1|2>>)\ndef step(): return A.n"),
}

NO_CHANGES = {
    "a long table of paths in the project": "import os\nHERE = os.path.dirname(__file__)\n"
    "T = {os.path.join(HERE, str(n)): [HERE] for n in range(100)}\ndef step(): return T",
    "comments and docstrings": "<<|# New\n\n>>def step(x):\n<<|  'Doc.'\n>>  return x<<|  # why>>",
    "formatter": """def step(x): return <<{'a':x,'b':u'c' 'd'}|{\n  "a": (x),\n  "b": "cd",\n}>>""",
    "docstring of a class": "class A:\n  <<pass|'Doc.'>>\ndef step(): return A()",
    "docstring that a decorator copies": "def deco(f):\n  def g(): f()\n  g.__doc__ = f.__doc__\n  return g\n"
    "def step():\n  '<<a|b>>'\n  deco(len)",
    "unused helper": "def f(): <<a|b>>\ndef step(): return 1",
    "global hidden by a local": "x = y = <<1|2>>\ndef step(x):\n  y = 1\n  return x, y",
    "global hidden by the factory's local": "n = <<1|2>>\ndef make(n): return lambda x=n: n\nstep = make(5)",
    "unused name of a module": {"main.py": "import u\nstep = lambda: u.A", "u.py": "A = 1\nB = <<1|2>>"},
    "unused method": "class A:\n  def f(self): self.g()\n  def g(self): ...\n  def h(self): <<a|b>>\n"
    "step = A.f",
    "helper moved to a module": {
        "main.py": "<<def f(): return 1|from u import f>>\ndef step(): return f()",
        "u.py": "def f(): return 1",
    },
    "lazy import that has already happened": {
        "main.py": "<<|import u>>\ndef step():\n  import u\n  return u.N",
        "u.py": "N = 1",
    },
    "installed library": {
        "main.py": "import os, sys\nsys.path.append(os.path.abspath('site-packages'))\nimport lib\n"
        "def step(): return lib.f()",
        "site-packages/lib.py": "def f(): <<a|b>>",
    },
    "ignored global": "secret = '<<a|b>>'\ndef step(): return secret",
    "ignored parameter's default": "KEY = '<<a|b>>'\ndef step(secret=KEY): return secret",
    "counter": {"main.py": "n = 0\ndef step():\n  global n\n  n += 1\n<<|if __name__ == 'main': step()>>"},
    "counter in another module": {
        "main.py": "import u\ndef step(): u.n += 1\n<<|if __name__ == 'main': step()>>",
        "u.py": "n = 0",
    },
    "counter on a class": "class A:\n  n = 0\n  @classmethod\n  def f(cls): cls.n += 1\n"
    "def step(): A.f()\n<<|if __name__ == 'main': step()>>",
    "list of calls": "calls = []\ndef step(): calls.append(1)\n<<|if __name__ == 'main': step()>>",
    "cache": "seen = {}\ndef step(): seen[1] = 2\n<<|if __name__ == 'main': step()>>",
    "set of strings": "S = frozenset('abcdefgh')\ndef step(x): return x in S or x in {'p', 'q', 'r'}",
    "paths from the file's place": {
        "main.py": "import os\nfrom pkg.paths import ROOT\nOUT = ROOT / 'out'\nDB = f'sqlite:///{ROOT}/db'\n"
        "HERE = os.path.dirname(__file__)\nCWD = os.getcwd()\n"
        "def f(out=OUT): ...\ndef step(): return ROOT, OUT, DB, HERE, CWD, f()",
        "pkg/paths.py": "from pathlib import Path\nROOT = Path(__file__).resolve().parent.parent",
    },
    "fixed absolute path": "DATA = '/tmp/data'\ndef step(): return DATA",
    "logger": "import logging\nlog = logging.getLogger(__name__)\nlog.debug('<<a|b>>')\nstep = lambda: log",
    "main block": "import asyncio\ndef step(): asyncio.sleep(1)\n"
    "if __name__ == '__main__': asyncio.run(<<a|b>>)",
    "unused parsed argument": "import argparse\nA = argparse.Namespace(n=1, m=<<1|2>>)\nstep = lambda: A.n",
    "very long expression": "def step(x): return x" + " + x" * 400,
    "value that contains itself": "L = []\nL.append(L)\ndef step(): return L",
    "lazy import that fails": {"main.py": "def step():\n  import u, nowhere", "u.py": "raise SystemExit"},
}

# Annotations, f-strings, comprehensions and generated methods are where Python versions differ.
PINNED = """
    import asyncio, enum, functools, os.path, re
    from dataclasses import dataclass, field
    from datetime import timedelta
    from pathlib import Path
    from typing import Literal, NamedTuple, Protocol, TypedDict

    WORDS = re.compile(r"\\w+")
    LIMITS = {"wait": timedelta(seconds=1), "tags": frozenset("ab"), "out": Path("out")}

    class Level(enum.Enum):
        LOW = 1

    class Pair(NamedTuple):
        left: int = 0

    class Row(TypedDict):
        level: Level

    class Named(Protocol):
        def name(self) -> str: ...

    @dataclass(frozen=True, order=True)
    class Verdict:
        tags: list[str] = field(default_factory=list)
        mode: Literal["a", "b"] = "a"

        @functools.cached_property
        def short(self):
            return [tag[:3] for tag in self.tags if WORDS.match(tag)]

    DEFAULT = Verdict()
    MaybePair = Pair | None

    @functools.lru_cache(maxsize=2)
    def show(x, /, *rest, width=8, **more):
        return f"{x!r:>{width}} {x=} {{}}" "tail\\U0001fae8" f"{x:}" f"" f"{x:{width}.{width}f}"

    async def step(row: Row, named: Named, pair: "MaybePair" = None) -> Verdict:
        try:
            async with asyncio.timeout(1):
                match row:
                    case {"level": Level.LOW, **rest} if (n := len(rest)):
                        return sorted(LIMITS, key=lambda k: show(k, n))
                    case None | [1, *_]:
                        import json
                        del row
        except* OSError as error:
            raise ValueError(os.path.join("a", b"b", ...)) from error
        return DEFAULT
"""


def fingerprints(root, projects, side):
    folders = []
    for number, project in enumerate(projects.values()):
        folders.append(root / str(number))
        for name, text in (project if isinstance(project, dict) else {"main.py": project}).items():
            (folders[-1] / name).parent.mkdir(parents=True, exist_ok=True)
            (folders[-1] / name).write_text(re.sub(r"<<(.*?)\|(.*?)>>", rf"\{side}", text, flags=re.DOTALL))
    environment = os.environ | {"PYTHONHASHSEED": str(side)}
    output = subprocess.check_output([sys.executable, "-c", DRIVER, *folders], env=environment, text=True)
    return dict(zip(projects, map(json.loads, output.splitlines()), strict=True))


@pytest.fixture(scope="module")
def before_and_after(tmp_path_factory):
    projects = {name: project for name, (_, project) in CHANGES.items()} | NO_CHANGES
    sides = [fingerprints(tmp_path_factory.mktemp("side"), projects, side) for side in (1, 2)]

    def look_up(case):
        for side in sides:
            assert "error" not in side[case], side[case]["error"]
        return [side[case] for side in sides]

    return look_up


@pytest.mark.parametrize("case", CHANGES)
def test_edit_is_a_change_and_is_named(case, before_and_after):
    before, after = before_and_after(case)
    assert before["digest"] != after["digest"]
    assert CHANGES[case][0] in {name for name, _ in after["parts"].items() - before["parts"].items()}


@pytest.mark.parametrize("case", NO_CHANGES)
def test_edit_is_no_change(case, before_and_after):
    before, after = before_and_after(case)
    assert (before["digest"], before["closure"]) == (after["digest"], after["closure"])


def test_digest_is_the_same_on_every_python_version(tmp_path):
    found = fingerprints(tmp_path, {"pinned": dedent(PINNED)}, 1)["pinned"]
    assert found.get("digest") == "7505068512c9dfe8a6f1ea008936d01a", found
