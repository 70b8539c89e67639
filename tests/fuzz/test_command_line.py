"""Words from the commands' own descriptions. None is a URL, or a path outside the example's folder."""

import json
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pytest
from hypothesis import strategies as st

from durable import UsageError
from durable.api.workflow import definition_of
from durable.cli.app import app
from durable.cli.arguments import checked, pairs_in, read_input
from durable.cli.table import COMMANDS
from durable.cli.terms import Terms
from journal import JournalError, codec
from tests.fuzz import commands, flows
from tests.fuzz.kit import ODD_TEXTS, fuzz, json_values, spliced, texts
from tests.limits.caps import capped

ONLY_PARSED = {"ui", "worker", "move", "draft"}
"""They listen, serve for ever, or reach out."""
ODD = [text for text in ODD_TEXTS if "\0" not in text]  # no system passes one on
VALUES = [
    *ODD,
    "3",
    "true",
    '{"size": "small"}',
    '[{"size": "large", "due": "2030-01-31"}]',
    '"\\ud800"',
    "-",
]
TIMES = ["1s", "999999999w", "0001-01-01", "9999-12-31T23:59:59-23:59", "2999-01-01T00:00"]
USUAL = {
    "id": ["busy", "busy", "done", "again", "new"],
    "target": [f"{flows.__file__}:typed", "graph.yaml", "export.jsonl", "busy"],
    "call": ["3", "4", "9", "echo"],
    "question": ["Ship", "parcel"],
    "topic": ["go"],
    "file": ["export.jsonl", "-"],
    "input": ["-", "."],
    "journal": [".durable/journal.db", "export.jsonl", ".durable"],
    "pairs": [f"{name}={value}" for name in ("text", "n", "x", "parcels", "any") for value in VALUES],
    "results": [f"{call}=1" for call in ("3", *ODD)],
}
USUAL |= {"ids": USUAL["id"], "targets": USUAL["target"]}


def _values(parameter):
    usual = USUAL.get(parameter.name) or getattr(parameter.type, "choices", None)
    if usual is None:
        usual = {"duration": TIMES, "text": VALUES}.get(parameter.type.name, ["1", "3"])
    return st.sampled_from([usual] * 3 + [ODD]).flatmap(st.sampled_from)


@st.composite
def command_lines(draw, names):
    command = app.get_command(None, name := draw(st.sampled_from(sorted(names))))
    options = [each for each in command.params if isinstance(each, click.Option)]
    words = [name, *(["--no-wait"] if any("--no-wait" in each.opts for each in options) else [])]
    some = draw(st.lists(st.sampled_from(options), max_size=2)) if options else []
    for option in [*some, *(each for each in options if each.required)]:
        words += [option.opts[-1]] if option.is_flag else [option.opts[-1], draw(_values(option))]
    words.append("--")
    for argument in command.params:
        if isinstance(argument, click.Argument):
            words += draw(st.lists(_values(argument), min_size=argument.required, max_size=1))
    return words


@fuzz(60, words=command_lines(COMMANDS))
def test_options_are_parsed_or_refused(words):
    with suppress(click.UsageError, UsageError, JournalError):
        app.get_command(None, words[0]).make_context(words[0], words[1:])


def test_a_result_for_a_call_whose_number_is_endless_is_refused():
    with pytest.raises(UsageError, match="takes a call's id"):
        Terms(None, results=(f"{'9' * 5000}=1",)).controls()


def _contents(folder):
    with closing(sqlite3.connect(folder / ".durable/journal.db")) as database:
        return [database.execute(f"SELECT * FROM {table}").fetchall() for table in ("frames", "inbox")]


@fuzz(12, words=command_lines(COMMANDS.keys() - ONLY_PARSED), stdin=json_values.map(json.dumps))
def test_a_command_does_its_work_or_says_why_not_and_changes_nothing(sample, words, stdin):
    if {"--follow", "-f"} & set(words):
        return  # it would wait for the run
    with TemporaryDirectory(dir=".") as name:
        (folder := Path(name).absolute()).joinpath(".durable").mkdir()
        shutil.copy(sample / "journal.db", folder / ".durable")
        shutil.copy(sample / "export.jsonl", folder)
        (folder / "graph.yaml").write_text("input: {properties: {n: {type: integer}}}")
        before = _contents(folder)
        code, said = capped(commands.durable, str(folder), words, stdin.encode())
        assert code in (0, 1, 2, 75), said
        assert "\x1b" not in said or code == 0  # a result goes to a pipe as it is
        if code == 2:
            assert "Error" in said
            assert _contents(folder) == before


_typed = definition_of(flows.typed).signature


def _taken(given):
    with suppress(UsageError, codec.UnstorableError):
        values = checked(_typed, given())
        for name, kind in {"text": str, "n": int, "x": float, "parcels": list}.items():
            assert isinstance(values.get(name, kind()), kind)
        codec.encode(values)


@fuzz(100, word=st.sampled_from(USUAL["pairs"]) | spliced(st.sampled_from(USUAL["pairs"]), texts))
def test_a_pair_has_its_parameters_type_or_is_refused(word):
    _taken(lambda: pairs_in([word], "name=value"))


_files = (
    st.dictionaries(st.sampled_from(_typed.names), json_values, max_size=2).map(json.dumps).map(str.encode)
)


@fuzz(60, content=_files | spliced(_files, st.binary(min_size=1, max_size=2)))
def test_a_file_of_arguments_has_their_types_or_is_refused(content):
    Path("input.json").write_bytes(content)
    _taken(lambda: read_input("input.json"))
