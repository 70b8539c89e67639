"""`durable import` refuses a file and changes nothing, or adds runs that every command can read."""

import json
import os
import zlib
from functools import cache
from tempfile import TemporaryDirectory

import msgspec
from click.testing import CliRunner
from hypothesis import strategies as st

from durable.cli.app import app
from tests.fuzz.kit import fuzz, json_values, mutated, spliced


def imported(content):
    """The new journal's export, or None if the file was refused."""
    with TemporaryDirectory(dir=".") as folder:

        def durable(*words, input=None, codes=(0,)):
            words = [words[0], f"--journal={folder}/journal.db", *words[1:]]
            result = CliRunner().invoke(app, words, input, catch_exceptions=False)
            assert result.exit_code in codes, result.output
            return result

        if (result := durable("import", "-", input=content, codes=(0, 2))).exit_code:
            assert result.stderr.startswith("Error: stdin")
            assert os.listdir(folder) == []
            return None
        durable("ls")
        durable("inbox")
        for run in json.loads(durable("ls", "--json").stdout):
            for command in ["show"], ["show", "--json"], ["logs"]:
                durable(*command, "--", run["id"])
        return durable("export", "--all").stdout_bytes


@cache
def runs_in(sample):
    """The lines of each, without the one that has its checksum."""
    runs = []
    for line in map(json.loads, (sample / "export.jsonl").read_bytes().splitlines()[1:-1]):
        if line["type"] == "run":
            runs.append([])
        if line["type"] != "end of run":
            runs[-1].append(line)
    return runs


def sealed(run):
    """As a program would write it that knows the format, and has made a mistake."""
    try:
        body = b"".join(msgspec.json.encode(line) + b"\n" for line in run)
    except UnicodeEncodeError:
        body = "".join(f"{json.dumps(line)}\n" for line in run).encode()
    end = b'{"type":"end of run","checksum":%d}\n{"type":"end of export","runs":1}\n' % zlib.crc32(body)
    return b'{"type":"export","format":1}\n' + body + end


def test_a_run_that_is_sealed_anew_is_taken(sample):
    content = sealed(max(runs_in(sample), key=len))
    assert imported(content) == content


@fuzz(25, data=st.data())
def test_a_damaged_export_is_refused_or_means_the_same(sample, data):
    whole = (sample / "export.jsonl").read_bytes()
    result = imported(data.draw(spliced(st.just(whole), st.binary(min_size=1, max_size=2))))
    assert result is None or sorted(result.splitlines()) == sorted(whole.splitlines())


@fuzz(25, data=st.data())
def test_records_that_make_no_sense_are_refused_whatever_their_checksum(sample, data):
    encoded = st.builds(lambda value: {"json": value}, json_values) | st.just({"base64": "wQ=="})
    index = data.draw(st.integers(0, len(runs_in(sample)) - 1))
    imported(sealed(data.draw(mutated(st.just(runs_in(sample)[index]), json_values | encoded))))
