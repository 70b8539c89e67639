"""Requests made from the API's own OpenAPI description, to a real server on the loopback interface.

No workflow that it offers, and no graph among the texts here, has a node that could reach the network.
"""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from typing import NamedTuple
from unittest import mock
from urllib.parse import quote, urlencode

import httpx
import pytest
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from durable.web.graph_files import version_of
from journal import frames
from tests.fuzz import flows
from tests.fuzz.kit import ODD_NUMBERS, fuzz, json_values, mutated, spliced, texts
from tests.support import PATIENCE, Project

TOKEN = "fuzz-0123456789abcdef"
GRAPH = (
    "input: {properties: {n: {type: integer}}}\nnodes: {a: {type: calculate, config: {expression: '1'}}}\n"
)
USUAL = {
    "id": ["busy", "busy", "done", "again"],
    "workflow": ["typed", "graph"],
    "name": ["graph"],
    "call": [3, 4, 6, 9],
    "attempt": [1, 2],
    "before": [1, 2],
    "after": [2, 3],
    "question": ["Ship", "parcel"],
    "topic": ["go"],
    "cursor": ["1.5 busy", "nan a", "inf ", "1e999 \0"],
    "node_token": [f"YnVzeQ.3.0.{'0' * 32}"],
    "text": [GRAPH],
    "version": [version_of(GRAPH)],
    "wait": [0],
}
"""By name: values that get past the first checks."""


class Request(NamedTuple):
    method: str
    url: str
    body: bytes | None


class Server:
    def __init__(self, project, sample):
        self.folder = project.folder
        shutil.copy(sample / "journal.db", self.folder)
        project.write("graph.yaml", GRAPH)
        words = "ui", flows.__file__, "graph.yaml", "--journal=journal.db", "--port=0", "--queue=unserved"
        with open(self.folder / "said", "w") as said:
            self.process = project.spawn(
                "-m", "durable", *words, env={"DURABLE_UI_TOKEN": TOKEN}, stderr=said
            )
        url = self.process.stdout.readline().partition("/#")[0]
        assert url.startswith("http://127.0.0.1:"), self.said()
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        self.client = httpx.Client(
            base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False
        )
        description = self.client.get("/api/openapi.json").json()
        self.requests = {
            (method, path): _requests(method.upper(), path, operation, description["components"]["schemas"])
            for path, methods in description["paths"].items()
            for method, operation in methods.items()
        }

    def said(self):
        return (self.folder / "said").read_text()[-3000:]

    def contents(self):
        """What only a request changes. A run that was resumed may be writing records meanwhile."""
        with closing(sqlite3.connect(self.folder / "journal.db")) as database:
            runs = database.execute("SELECT id FROM runs WHERE root = ''").fetchall()
            letters = [
                frames.unpack_letter(*row) for row in database.execute("SELECT run, number, data FROM inbox")
            ]
        return (
            runs,
            [each for each in letters if each.kind != "child"],
            (self.folder / "graph.yaml").read_bytes(),
        )

    def try_one(self, request):
        before = self.contents()
        response = self.client.request(request.method, request.url, content=request.body)
        assert response.status_code < 500, f"{response.text}\n{self.said()}"
        if response.is_error:
            assert response.json()["error"]
            assert self.contents() == before
        elif response.status_code != 204:
            response.json()


def _values(name, schema, schemas):
    """Mostly usual ones if it has any, else what the schema allows; and some that it does not."""
    if reference := schema.get("$ref"):
        schema = schemas[reference.rpartition("/")[2]]
    if members := schema.get("anyOf"):
        return st.one_of(_values(name, member, schemas) for member in members)
    if fields := schema.get("properties"):
        values = {field: _values(field, each, schemas) for field, each in fields.items()}
        required = {field: values.pop(field) for field in schema.get("required", ())}
        return st.fixed_dictionaries(required, optional=values)
    usual = st.sampled_from(USUAL[name]) if name in USUAL else from_schema(schema)
    odd = {
        "string": texts | from_schema(schema),
        "integer": st.sampled_from(ODD_NUMBERS),
        "number": st.sampled_from([-1, 1e308, "nan"]),
        "object": st.dictionaries(
            st.sampled_from(["n", "text", "any", "nodes"]) | texts, json_values, max_size=2
        ),
    }.get(schema.get("type"), json_values)
    return st.sampled_from([usual, usual, odd]).flatmap(lambda chosen: chosen)


def _requests(method, path, operation, schemas):
    def place(where):
        parameters = (each for each in operation.get("parameters", ()) if each["in"] == where)
        return {each["name"]: _values(each["name"], each["schema"], schemas) for each in parameters}

    def request(segments, query, body):
        quoted = {
            name: quote(str(value)[:2000], safe="", errors="surrogatepass")
            for name, value in segments.items()
        }
        pairs = [
            (name, str(each)[:2000])
            for name, value in query.items()
            for each in (value if isinstance(value, list) else [value])
        ]
        url = path.format_map({name: text.replace(".", "%2E") for name, text in quoted.items()})
        return Request(method, f"{url}?{urlencode(pairs, errors='surrogatepass')}", body)

    bodies = st.none()
    if content := operation.get("requestBody", {}).get("content"):
        data = _values("", content["application/json"]["schema"], schemas)
        sound, unsound = (each.map(json.dumps).map(str.encode) for each in (data, mutated(data)))
        broken = spliced(sound, st.binary(min_size=1, max_size=2))
        bodies = st.sampled_from([sound, sound, sound, unsound, broken]).flatmap(lambda chosen: chosen)
    return st.builds(
        request,
        st.fixed_dictionaries(place("path")),
        st.fixed_dictionaries({}, optional=place("query")),
        bodies,
    )


@pytest.fixture(scope="module")
def server(sample, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("server"))
    clean = {name: value for name, value in os.environ.items() if not name.startswith("DURABLE_")}
    try:
        with mock.patch.dict(os.environ, clean, clear=True):
            server = Server(project, sample)
        with closing(server.client):
            yield server
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0 and "Traceback" not in server.said(), server.said()
    finally:
        project.close()


def _drawn(server, data, is_reading):
    routes = [route for route in server.requests if (route[0] == "get") == is_reading]
    return data.draw(server.requests[data.draw(st.randoms(use_true_random=True)).choice(routes)])


@fuzz(70, data=st.data())
def test_a_reading_gets_an_answer_or_a_reason(server, data):
    server.try_one(_drawn(server, data, is_reading=True))


@fuzz(20, data=st.data())
def test_a_change_is_made_or_is_refused_whole(server, data):
    server.try_one(_drawn(server, data, is_reading=False))
