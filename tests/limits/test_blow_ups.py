"""Small inputs that could take hours or all the memory. Each is refused, or is done in proportion to its size."""

import gzip
import json

import pytest

import durable
from durable import Graph, UsageError
from durable.cli.arguments import read_input
from durable.graphs import GraphError, check_text, templates
from durable.graphs.document import parse
from durable.nodes.expressions import ExpressionError
from journal import codec
from tests.fuzz.kit import TIMES
from tests.limits.caps import capped
from tests.limits.of_graphs import chain, evaluated, fetched, loaded, running
from tests.limits.of_runs import nested


def a_value_that_shares_its_parts():
    with pytest.raises(codec.UnstorableError, match="256 MiB"):
        codec.encode(nested(60, lambda inner: [inner, inner], 0))


def endless_files():
    with pytest.raises(UsageError, match="256 MiB"):
        read_input("/dev/zero")
    with pytest.raises(GraphError, match="8 MB"):
        Graph.load("/dev/zero")


def expressions_that_double():
    lists = nested(40, "[[x, x] for x in {}]".format, "[0]")
    backslashes = nested(45, "str([{}])".format, r"'\\'")
    for text in f"len(str({lists}))", f"{lists} == {lists}", backslashes:
        with pytest.raises(ExpressionError, match="over 256 MiB"):
            evaluated(text)


def expressions_that_copy():
    for copy in "upper(input.text)", "input.text[1:]":
        with pytest.raises(ExpressionError, match="over 256 MiB"):
            evaluated(f"[{copy} for x in input.many]", text="x" * 2**23, many=[0] * 10_000)


def a_template_full_of_escapes():
    assert templates.parse(("x" * 100 + r"\{{") * 80_000) == ("x" * 100 + "{{") * 80_000


def many_merges():
    first = ", ".join(f"a{i}: 0" for i in range(40_000))
    assert len(parse(f"<<: [{{{first}}}, {'{}, ' * 60_000}]", "g.yaml").data) == 40_000


def references_that_fork():
    forks = {str(i): {"anyOf": [{"$ref": f"#/$defs/{i + 1}"}] * 2} for i in range(60)}
    schema = {"$ref": "#/$defs/0", "$defs": forks | {"60": {"properties": {"a": {}}}}}
    [problem] = check_text(json.dumps({"input": schema, "output": "{{input.b}}"}))
    assert "there is no 'b'" in problem.message


async def a_recorded_graph_whose_files_each_run_the_next_many_times():
    def around(file):
        return {"nodes": {key: node | {"when": False} for key, node in running(*[file] * 5)["nodes"].items()}}

    waiting = {"name": "g", "nodes": {"ask": {"type": "manual", "config": {"question": "Go on?"}}}}
    old = loaded(waiting | {"nodes": waiting["nodes"] | chain(20, around)["nodes"]})
    for graph in old, loaded(waiting):
        with pytest.raises(durable.RunPaused, match="waiting"):
            await durable.run(graph, {}, id="r", wait=False, strict=True)


async def a_response_that_is_compressed_twice():
    with pytest.raises(ValueError, match="compressed only once"):
        await fetched(gzip.compress(gzip.compress(b"x")), "gzip, gzip")


@pytest.mark.parametrize(
    "case",
    [
        *([a_value_that_shares_its_parts, endless_files, expressions_that_copy] if TIMES else []),
        expressions_that_double,
        a_template_full_of_escapes,
        many_merges,
        references_that_fork,
        a_recorded_graph_whose_files_each_run_the_next_many_times,
        a_response_that_is_compressed_twice,
    ],
)
def test_it_stays_within_the_caps(case):
    capped(case)
