"""A page of the manual, whose code blocks a test takes one by one and runs."""

import re
import textwrap
import tomllib
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from tests.docs.shell import bash, serve
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "durable/agents/guide.md"]
IMPORTS = """\
import asyncio, contextlib, time
from datetime import timedelta
from typing import Any, Literal
import durable
from durable import *
"""
"""For a fragment. A block that has imports of its own gets none."""

_EXCUSE = re.compile(r"<!-- not run as written: \w.* -->")
_VARYING = re.compile(r"\b\d+(\.\d+)? m?s\b|(?<=\d-)[0-9a-f]{6}\b")
"""Durations, and the references of questions."""
_INSTALL = re.compile(r"pip install .*\[([\w,]+)\]")
_SERVERS = "durable worker", "durable ui"


@dataclass
class Block:
    line: int
    text: str
    is_excused: bool
    is_taken: bool = False
    is_altered: bool = False


def of(path):
    """Marks the test that runs a page."""

    def mark(test):
        test.page = path
        return test

    return mark


def blocks_in(path):
    lines = (source := path.read_text(encoding="utf-8")).splitlines()
    fences = (token for token in MarkdownIt().parse(source) if token.type in ("fence", "code_block"))
    return [Block(t.map[0] + 1, t.content, bool(_EXCUSE.fullmatch(lines[t.map[0] - 1]))) for t in fences]


def assert_shows(shown, output):
    """Spacing and what varies from run to run do not count, and `...` stands for any text."""
    want, got = (" ".join(_VARYING.sub("?", text).split()) for text in (shown, output))
    pattern = ".*".join(re.escape(part.strip()) for part in want.split("..."))
    assert re.fullmatch(pattern, got), f"The page shows:\n{shown}\nThe output is:\n{output}"


def assert_extras_exist(command):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(_INSTALL.search(command)[1].split(",")) <= extras.keys()


class Page:
    def __init__(self, path, project):
        self.path, self.project = path, project
        self.blocks = blocks_in(path)

    def faults(self):
        for block in self.blocks:
            place = f"{self.path.name}:{block.line}"
            if not block.is_taken:
                yield f"{place}: no test runs this block"
            elif block.is_altered and not block.is_excused:
                yield f"{place}: put <!-- not run as written: REASON --> above this block"
            elif block.is_excused and not block.is_altered:
                yield f"{place}: this block runs as written, and needs no excuse"

    def take(self, words, fill=None, altered=False):
        """The one block that has these words. `fill` replaces placeholders and ports, or names a result.

        Say `altered` if it changes more than that, if anything stands in for a part, or if a part is only checked.
        """
        [block] = [block for block in self.blocks if words in block.text]
        block.is_taken, text = True, block.text
        block.is_altered |= altered
        for old, new in (fill or {}).items():
            assert old in text
            text = text.replace(old, str(new))
        return text

    def save(self, words, name, **options):
        return self.project.write(name, self.take(words, **options))

    def load(self, words, given=None, name="flow", **options):
        """Import it. `given` are the names that it takes for granted."""
        return self._import(self.take(words, **options), given, name)

    def function(self, words, given=None, returning="None", **options):
        """Statements, as the body of an `async def`."""
        body = textwrap.indent(f"{self.take(words, **options)}return {returning}\n", "    ")
        return self._import(f"async def main():\n{body}", given, "flow").main

    def _import(self, source, given, name):
        imports = "" if re.search(r"^ *from durable", source, re.MULTILINE) else IMPORTS
        return self.project.load(imports + source, name, **given or {})

    def edit(self, words, name):
        """Apply a diff of one line."""
        old, new = (line[1:] for line in self.take(words).splitlines())
        text = Path(name).read_text()
        assert text.count(old) == 1
        Path(name).write_text(text.replace(old, new))

    def shows(self, words, output):
        assert_shows(self.take(words), output)

    def shell(self, words, codes=None, meanwhile=None, **options):
        """Run each line in bash, and give their outputs. After `$ `, the output must be as it is shown.

        `codes` has the exit codes other than 0, by some words of the line. A server runs for the length of
        `meanwhile(process)`. `pip install` is only checked.
        """
        text, exports, outputs = self.take(words, **options), "", []
        if text.startswith("$ "):
            steps = [step.partition("\n")[::2] for step in f"\n{text}".split("\n$ ")[1:]]
        else:
            steps = [(line, "...") for line in text.splitlines()]
        for line, shown in steps:
            if line.startswith("pip install"):
                assert_extras_exist(line)
                self.take(words, altered=True)
            elif line.startswith("export "):
                exports += f"{line}\n"
            elif line.startswith(_SERVERS):
                outputs.append(serve(f"{exports}exec {line}", meanwhile))
            else:
                code = next((code for part, code in (codes or {}).items() if part in line), 0)
                outputs.append(bash(exports + line, code))
                assert_shows(shown, outputs[-1])
        return outputs
