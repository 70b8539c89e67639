"""A graph file has problems, each with a place, or is a graph. Only FLOW is run, whose nodes just calculate."""

import asyncio
import json
import re
from contextlib import suppress
from functools import cache

import yaml
from hypothesis import strategies as st

import durable
from durable import Graph, NodeFailed, UsageError
from durable.graphs import GraphError
from durable.graphs.document import parse
from durable.graphs.templates import TemplateError
from durable.nodes import Registry
from durable.nodes.builtin.looping import TooManyRounds
from durable.nodes.expressions import ExpressionError
from durable.nodes.paths import MissingPath
from journal.codec import UnstorableError
from tests.fuzz.kit import fuzz, json_values, mutated, spliced, texts

FLOW = """\
name: flow
x-shared: &slow {retry: 2, timeout: 1.5}
input:
  properties:
    n: {type: integer, default: 1}
    rows: {type: array, items: {$ref: "#/$defs/row"}}
    either: {anyOf: [{type: [string, "null"]}, {enum: [a, b]}]}
  required: [rows]
  $defs:
    row: {properties: {sku: {type: string, pattern: "^a"}}, additionalProperties: false}
nodes:
  a: {<<: *slow, type: calculate, config: {expression: input.n + len(input.either)}}
  each:
    type: loop
    needs: [{node: a, when: nodes.a > 1}]
    config: {over: "{{input.rows}}", until: nodes.inner, limit: 5}
    branches:
      body:
        nodes:
          inner: {type: condition, config: {expression: "loop.index > 1"}, branches: {then: {output: 1}}}
output: {skus: "{{input.rows.sku}}", text: "Got {{nodes.each}}"}
"""
TYPES = """\
nodes:
  pick:
    type: switch
    config: {cases: [{when: input.a, branch: one}]}
    branches: {one: {output: 1}, default: {nodes: {stop: {type: end, config: {status: failed}}}}}
  both: {type: parallel, config: {mode: race}, branches: {left: {nodes: {nap: {type: delay, config: {seconds: 1}}}}}}
  ask: {type: manual, join: any, needs: pick, config: {question: "{{input.q}}", schema: {properties: {ok: {}}}}}
  sign: {type: manual, when: nodes.ask.ok, config: {question: Sign, assignees: [a, b], mode: all}}
  call: {type: activity, config: {function: "textwrap:dedent", arguments: {text: x}}}
  think: {type: agent, config: {prompt: Hi, tools: ["textwrap:dedent"], settings: {max_tokens: 5}}}
  part: {type: workflow, config: {function: "asyncio:sleep", input: {delay: 0}}}
  get:
    type: request
    config: {url: "http://host.invalid/{{nodes.think}}", headers: {A: {env: NAME}}, json: [1]}
"""
_SYNTAX = [
    "\t",
    "\r",
    "\n",
    ": ",
    "- ",
    "? ",
    "&a ",
    "*a",
    "*slow",
    "<<: ",
    "!!set ",
    "---\n",
    "|\n",
    "#",
    "%",
    "\x85",
]
_WORDS = [
    "{{input.n}}",
    "{{nodes.a.b}}",
    "#",
    "#/$defs/row",
    "#/required",
    "#/properties",
    "array",
    "object",
    "loop",
    "workflow",
    "(",
    "dict:get",
]
_PARTS = [{"$ref": "#"}, {"graph": "g.yaml"}, {"graph": "."}, {"type": []}, {"items": True}, "builtins:dict"]

types = cache(Registry)
samples = st.sampled_from([FLOW, TYPES])
as_data = samples.map(lambda text: parse(text, "g.yaml").data)


def checked(text, file):
    """Its data, or None."""
    try:
        graph = Graph.parse(text, file=file, types=types())
    except GraphError as error:
        assert error.problems and all(problem.message and problem.file for problem in error.problems)
        return None
    assert graph.mermaid().startswith("flowchart")
    assert graph.__durable_workflow__.name
    json.dumps(graph.to_data(), allow_nan=False)
    return graph.to_data()


def test_the_samples_are_sound():
    assert Graph.parse(FLOW).check() == Graph.parse(TYPES).check() == []


@fuzz(80, text=spliced(samples, texts | st.sampled_from(_SYNTAX)))
def test_spoilt_yaml(text):
    checked(text, "g.yaml")


@fuzz(40, text=spliced(as_data.map(json.dumps), texts))
def test_spoilt_json(text):
    checked(text, "g.json")


@fuzz(80, data=mutated(as_data, json_values | st.sampled_from(_WORDS + _PARTS)))
def test_a_graph_with_wrong_parts(data):
    if (taken := checked(json.dumps(data), "g.json")) is not None:
        assert taken == {key: value for key, value in data.items() if not key.startswith("x-")}


INPUT = {"rows": [{"sku": "a1"}, {"sku": "a2"}], "either": "b"}
REFUSALS = UsageError, UnstorableError, ExpressionError, MissingPath, TemplateError, NodeFailed, TooManyRounds


def result_of(data, input):
    return asyncio.run(durable.run(Graph.parse(json.dumps(data), file="g.json", types=types()), input))


def test_the_sample_runs():
    assert result_of(parse(FLOW, "g.yaml").data, INPUT) == {"skus": ["a1", "a2"], "text": "Got [null, null]"}


@fuzz(25, both=mutated(st.builds(lambda: {"data": parse(FLOW, "g.yaml").data, "input": INPUT})))
def test_a_graph_that_passes_its_check_gives_a_result_or_a_reason(both):
    if '"over"' in json.dumps(both):  # else its loop might really be endless
        with suppress(*REFUSALS):
            json.dumps(result_of(both.get("data"), both.get("input")))


@fuzz(60, value=json_values, is_ascii=st.booleans(), indent=st.sampled_from([None, 2, "\t"]))
def test_data_is_read_as_it_was_written(value, is_ascii, indent):
    data = {"output": value}
    written = {"g.json": json.dumps(data, ensure_ascii=is_ascii, indent=indent)}
    if isinstance(value, str):
        written["g.yaml"] = yaml.safe_dump(data, allow_unicode=not is_ascii, default_style='"')
    for file, text in written.items():
        try:
            assert parse(text, file).data == data
        except GraphError as error:
            assert re.search("nested too deeply|surrogate|invalid Unicode character", str(error)), text
