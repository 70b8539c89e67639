import gzip
import json
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import durable
from durable import Graph
from durable.graphs import GraphError, check_text, templates
from durable.graphs.document import parse
from durable.nodes import expressions
from durable.nodes.builtin.looping import TooManyRounds
from durable.nodes.expressions import ExpressionError
from tests.limits.of_runs import nested
from tests.limits.table import Short, limit


def loaded(data):
    Path("g.json").write_text(json.dumps(data))
    return Graph.load("g.json")


def result_of(data):
    return durable.run(loaded(data), {})


def evaluated(text, /, **input):
    return expressions.parse(text).evaluate({"input": input})


@limit("A graph file's size", GraphError, "may have 8 MB")
def file_size(n):
    Path("g.yaml").write_text("output: 1\n".ljust(n, "#"))
    assert Graph.load("g.yaml").to_data() == {"output": 1}


@limit("A graph file's values", GraphError, "over 1,000,000 values")
def values(n):
    """The outer list, a list of 999 in it, aliases of that, and single numbers for the rest."""
    aliases, rest = divmod(n - 1001, 1000)
    data = parse(f"[&a [{'1,' * 999}], {'*a,' * aliases} {'1,' * rest}]", "g.yaml").data
    assert len(data) == 1 + aliases + rest


@limit("A graph file's depth", GraphError, "nested too deeply")
async def file_depth(n):
    output = nested(n - 1, lambda inner: [inner], 0)
    assert await result_of({"output": output}) == output


@limit("A whole number in a graph file", GraphError, "too large")
async def digits(n):
    assert await result_of({"output": 10**n - 1}) == 10**n - 1


@limit("A graph's name", GraphError, "may have 200 characters")
async def name(n):
    assert await result_of({"name": "x" * n, "output": 1}) == 1


@limit("A node's key", GraphError, "up to 200")
async def key(n):
    assert await result_of({"nodes": {"x" * n: {"type": "calculate", "config": {"expression": "1"}}}}) == 1


def running(*files):
    return {
        "nodes": {f"n{i}": {"type": "workflow", "config": {"graph": file}} for i, file in enumerate(files)}
    }


def chain(levels, around):
    """Files that each run the next. Gives the data of the first."""
    data = {"output": "innermost"}
    for level in range(levels):
        Path(f"{level}.json").write_text(json.dumps(data))
        data = around(f"{level}.json")
    return data


@limit("Other files that a graph uses", GraphError, "may use 200 other files")
def files(n):
    for i in range(n):
        Path(f"{i}.json").write_text("{}")
    assert len(loaded(running(*(f"{i}.json" for i in range(n)))).to_data()["nodes"]) == n


@limit("Graph files within each other", GraphError, "20 deep")
async def file_nesting(n):
    assert await result_of(chain(n, running)) == "innermost"


def in_branches(levels, data):
    for i in range(levels):
        data = {
            "nodes": {
                f"if{i}": {"type": "condition", "config": {"expression": "1"}, "branches": {"then": data}}
            }
        }
    return data


@limit("Branches within each other", GraphError, "nested 50 deep")
async def branches(n):
    Path("inner.json").write_text(json.dumps(chain(n // 5, lambda file: in_branches(5, running(file)))))
    assert await result_of(in_branches(n % 5, running("inner.json"))) == "innermost"


@limit("Problems that are listed", Short, "the rest of it was not checked")
def problems(n):
    found = check_text(json.dumps({"output": ["{{"] * n}))
    assert len(found) == n
    if "path" not in found[-1].message:
        raise Short(found[-1].message)


@limit("A loop node's rounds", TooManyRounds, "limit of 1,000 rounds", slow=True)
async def rounds(n):
    loop = {"type": "loop", "config": {"over": n}, "branches": {"body": {}}}
    assert len(await result_of({"nodes": {"loop": loop}})) == n


@contextmanager
def _serving(body, encoding):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Encoding", encoding)
            self.end_headers()
            self.wfile.write(body)

    os.environ["no_proxy"] = "127.0.0.1"
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"


async def fetched(body, encoding):
    with _serving(body, encoding) as url:
        return (await result_of({"nodes": {"get": {"type": "request", "config": {"url": url}}}}))["body"]


@limit("The response to a request node", ValueError, "is over 16 MB")
async def response(n):
    assert len(await fetched(gzip.compress(b"x" * n, 1), "gzip")) == n


@limit("The text that a template gives", templates.TemplateError, "over 256 MiB", slow=True)
def template(n):
    copies, rest = divmod(n, 2**20)
    assert len(templates.parse("{{v}}" * copies + "x" * rest).render({"v": "x" * 2**20})) == n


@limit("An expression's length", ExpressionError, "may have 10,000 characters")
def expression_length(n):
    assert evaluated(repr("x" * (n - 2))) == "x" * (n - 2)


@limit("An expression's depth", ExpressionError, "nested too deeply")
def expression_depth(n):
    assert evaluated("[" * n + "0" + "]" * n) == nested(n, lambda inner: [inner], 0)


@limit("The steps of an expression's comprehensions", ExpressionError, "10,000 steps")
def steps(n):
    assert evaluated("sum(x for x in input.ones)", ones=[1] * n) == n


@limit("A text or list that `+` makes", ExpressionError, "100,000 elements")
def addition(n):
    assert evaluated("input.text + 'x'", text="x" * (n - 1)) == "x" * n


@limit("A whole number that `*` or `**` makes", ExpressionError, "2,000 bits")
def bits(n):
    assert evaluated(f"2 ** {n - 1}").bit_length() == n


@limit("All that an expression builds", ExpressionError, "over 256 MiB")
def building(n):
    copies, rest = divmod(n - 32, 2**20)
    text = f"[{'input.part, ' * copies}input.rest]"
    assert len(evaluated(text, part="x" * (2**20 - 32), rest="x" * rest)) == copies + 1
