import json

import jsonschema
import pytest

from durable import Graph
from durable.graphs import GraphError, check_file, graph_schema
from durable.graphs.document import MAX_BYTES, parse
from durable.nodes import Registry
from tests.graphs.kit import calc, job, line, node, problems
from tests.support import ROOT

FAULTY = """\
name: faulty
input: {properties: {n: {type: integer}}}
nodes:
  a: {type: calculat}
  b:
    type: delay
    config:
      seconds: soon
  c: {type: calculate, needs: [zz], config: {expression: "input.m"}}
  d: {type: calculate, needs: e, config: {expression: "1"}}
  e: {type: calculate, config: {expression: "nodes.d"}}
  r: {type: request, config: {url: "http://localhost/"}}
  r: {type: end}
  f: {type: end, nedds: [r]}
output: "{{nodes.r.stauts}}"
"""


def test_every_problem_has_its_line_node_and_field():
    found = problems(FAULTY)
    assert [(each.line, each.node, each.field) for each in found] == [
        (4, "a", "type"),
        (8, "b", "config.seconds"),
        (9, "c", "needs.0"),
        (9, "c", "config.expression"),
        (10, "d", "needs"),
        (13, "r", ""),
        (14, "f", "nedds"),
        (15, "", "output"),
    ]
    causes = (
        "'calculate'?",
        "got str 'soon'",
        "no node 'zz'",
        "no 'm'",
        "d needs e needs d",
        "line 12",
        "'needs'?",
    )
    for problem, cause in zip(found, (*causes, "'status'?"), strict=True):
        assert cause in problem.message
    assert str(found[0]) == "g.yaml:4: node 'a', type: there is no type 'calculat'. Did you mean 'calculate'?"


def then(**nodes):
    return node("condition", branches={"then": line(**nodes)}, expression="true")


def request(**config):
    return line(r=node("request", **{"url": "http://localhost/", **config}))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (line(c=then(a=job("a")), b=calc("nodes.a")), "'a' is in a branch of 'c'"),
        (line(c=then(a=job("a", "b")), b=job("b")), "not in the same branch"),
        (line(c=then(a=calc("nodes.c"))), "a cycle: c needs c"),
        (line(a=job("a"), c=then(a=job("a"))), "another node has this key"),
        (line(a=job("a", value="{{loop.item}}")), "no variable 'loop'"),
        (line(a=node("loop", branches={"body": line("{{loop.itme}}")}, over=1)), "Did you mean 'item'"),
        (line(a=node("loop", branches={"body": {}}, over="{{loop.item}}")), "no variable 'loop'"),
        (line(a=node("loop", branches={"body": line(b=job("b"))}, **{"while": "nodes.b"})), "in a branch"),
        (line(a=node("loop", branches={"body": {}})), "needs `over`"),
        (line(a=node("condition", branches={"yes": {}}, expression="1")), "no such branch"),
        (line(a=node("switch", cases=[{"when": "1", "branch": "x"}])), "names the branch 'x'"),
        (line(a=node("switch", cases="{{input.cases}}")), "cannot come from a template"),
        (line(a=node("parallel")), "at least one branch"),
        (line(a=calc("{{input.n}} + 1")), "no braces"),
        (line(a=calc("nodes[input.k]")), "name one node"),
        (line(a=node("calculate")), "needs the field 'expression'"),
        (line(a=node("manual", question="?", assignees=[])), "nobody could answer"),
        (line(a=node("manual", question="?", mode="all")), "needs assignees"),
        (line(a=node("manual", question="{{input.q}}", mode="most")), "'most' is not one of"),
        (line(a=node("manual", question="{{input.q}}", mode=["all"])), "got a list"),
        (line(a=node("activity", function="nowhere:f")), "No module named 'nowhere'"),
        (line(a=node("activity", function="{{input.f}}")), "cannot come from a template"),
        (line(a=node("workflow", graph="g.yaml")), "would run itself"),
        (line(a=node("delay", seconds=1) | {"retry": 2}), "takes no `retry`"),
        (line(a=node("activity", function="uuid:uuid4") | {"retry": 2}), "@activity(retry=3)"),
        (line(a=node("activity", function="shlex:quote", arguments={"ss": 1})), "Did you mean 's'"),
        (line(a=node("activity", function="shlex:quote")), "missing a required argument: 's'"),
        (line(a=node("agent", prompt="?"), b=calc("nodes.a.x")), "string has no 'x'"),
        (line(**{"a.b": job("a")}), "only letters"),
        ({"nodes": [job("a")]}, "expected dict or null, got list"),
        ({"nodes": {"a": "calculate"}}, "expected a mapping"),
        ({"input": {"n": "integer"}}, "must be a JSON Schema"),
        (
            line(a=node("agent", prompt="?", schema={"properties": 5}), b=calc("nodes.a.x")),
            "not a JSON Schema",
        ),
        ({"input": {"type": "int"}}, "not a JSON Schema"),
        (request(url="{{input.url}}"), "must begin with http"),
        (request(url="http://localhost{{input.rest}}"), "must begin with http"),
        (request(url="http://{{input.host}}/"), "must begin with http"),
        (request(url="file:///etc/hosts"), "must begin with http"),
        (request(headers="{{input.headers}}"), "cannot come from a template"),
        (request(headers={"Key": {"env": "{{input.name}}"}}), "cannot come from a template"),
        (request(json={}, form={}), "not both"),
        ("", "it is empty"),
        ("output: {{input.n}}", "Put quotes around a template"),
        ("output: {{input.n}} apples", "Put quotes around"),
        ("nodes:\n\ta: 1", "not tabs"),
        ("name:\xa0a\nnodes: {}", "no-break space"),
        ("```yaml\nname: a\n```", "Markdown fence"),
        ("name: a\n---\nname: b", "a second document"),
        ("name: !!python/name:os.system", "means nothing here"),
        ("output: &a [*a]", "names no anchor"),
        ("name: a\x07", "control characters"),
    ],
)
def test_problem(source, message, project):
    project.write("g.yaml", "")
    assert any(message in each.message for each in problems(source)), problems(source)


def test_words_mean_what_they_seem_to():
    text = "{on: no, no: off, y: 12:30, true: 007, 1: 2026-01-31, n: [1e3, -2, .5, true, ~, '1', 0x1F, 1_0]}"
    assert parse(text, "g.yaml").data == {
        "on": "no",
        "no": "off",
        "y": "12:30",
        "true": "007",
        "1": "2026-01-31",
        "n": [1000.0, -2, 0.5, True, None, "1", "0x1F", "1_0"],
    }


def test_a_key_may_be_left_empty():
    assert problems("title:\nnodes:\n  a:\n    type: end\n    title:\n    needs:\n    config:") == []


def test_anchors_merge():
    data = parse("x-a: &a {p: 1, q: 2}\nb: {<<: *a, q: 3}", "g.yaml").data
    assert data["b"] == {"p": 1, "q": 3}


@pytest.mark.parametrize("ascii", [True, False])
def test_json_is_read_as_json(ascii):
    data = {
        "output": ["😀\u2028\x7f\x85/\\\t\"'", 1e300, -1e-200, 10**30, "no", {"<<": {"a": 1}, "😀": None}]
    }
    assert parse(json.dumps(data, indent="\t", ensure_ascii=ascii), "g.json").data == data


def test_a_json_key_may_be_long_or_apart_from_its_colon():
    assert parse(f'{{"{"k" * 2000}": 1, "a"\n: 2}}', "g.json").data == {"k" * 2000: 1, "a": 2}


def test_a_number_is_read_whole_or_refused():
    assert parse("[1e-300, 1e+300, 1e300]", "g.yaml").data == [1e-300, 1e300, "1e300"]
    for text in "[NaN]", "[1e999]":
        with pytest.raises(GraphError, match="not a number, or too large"):
            parse(text, "g.json")


@pytest.mark.parametrize("target", ["#/x", "#/properties"])
def test_a_reference_to_what_is_no_schema_rules_out_no_path(target):
    schema = {"$ref": target, "x": {"anyOf": 5}, "properties": {"type": {"type": "string"}}}
    assert problems({"input": schema, "output": "{{input.a}}"}) == []


def test_json_problems_have_lines():
    assert [each.line for each in problems('{\n"name": "a",\n"name": "b"}', "g.json")] == [3]
    [problem] = problems('{\n"name": "a"\n"nodes": {}}', "g.json")
    assert (problem.line, problem.message[:14]) == (3, "not valid JSON")


@pytest.mark.parametrize("name", ["g.yaml", "g.json"])
def test_bom_and_crlf_change_nothing_and_utf16_is_named(name, tmp_path):
    text = "output: |\n  é\n  b\n" if name == "g.yaml" else '{\n"output": "é\\nb\\n"\n}\n'
    (path := tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Graph.load(path).to_data() == {"output": "é\nb\n"}
    for encoding in "utf-16", "utf-16-le", "cp1252":
        path.write_bytes(text.encode(encoding))
        assert "Save it as UTF-8" in check_file(path)[0]


LAUGHS = "x-0: &a0 [1]\n" + "".join(f"x-{i}: &a{i} [{f'*a{i - 1},' * 9}]\n" for i in range(1, 30))
TOWER = "x-0: &a0 [1]\n" + "".join(f"x-{i}: &a{i} [*a{i - 1}]\n" for i in range(1, 3000))


@pytest.mark.parametrize(
    ("text", "file", "message"),
    [
        ("[" * 1_000_000, "g.yaml", "nested too deeply|nesting depth"),
        ("- " * 1_000_000, "g.yaml", "nested too deeply"),
        ("[" * 1_000_000, "g.json", "nested too deeply|not valid JSON"),
        (LAUGHS, "g.yaml", "over 1,000,000 values"),
        (TOWER, "g.yaml", "nested too deeply"),
        ("#" * (MAX_BYTES + 1), "g.yaml", "8 MB"),
    ],
    ids=range(6),
)
def test_oversized_files_are_refused(text, file, message):
    with pytest.raises(GraphError, match=message):
        parse(text, file)


def test_the_published_schema_is_current_and_tells_good_from_bad():
    schema = json.loads((ROOT / "docs/graph.schema.json").read_text())
    registry = Registry()
    built_in = [kind for kind in registry if kind.__module__.startswith("durable.nodes")]
    assert schema == json.loads(json.dumps(graph_schema(built_in))), "run `durable nodes --schema`"
    jsonschema.Draft202012Validator.check_schema(schema)
    is_valid = jsonschema.Draft202012Validator(schema).is_valid
    assert is_valid(parse((ROOT / "examples/graphs/order.yaml").read_text(), "").data)
    assert is_valid(line(a=node("delay", seconds="{{input.s}}")))
    assert is_valid(request(headers={"Key": {"env": "KEY"}}))
    assert not is_valid(line(a=then(b=node("delay", seconds="soon"))))
    assert not is_valid(line(a=node("delay", secs=1)))
    assert not is_valid(line(a=node("sleep")))


def test_a_hyphen_in_an_expression_gets_a_hint_about_brackets():
    found = problems(line(**{"my-node": job("a")}, b=calc("nodes.my-node + 1")))
    assert any('Write nodes["my-node"]' in each.message for each in found)
