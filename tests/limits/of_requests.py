from pathlib import Path

import httpx

import durable
from durable import Graph
from durable.nodes import Registry
from durable.web.app import open_app
from durable.web.console import Settings
from durable.web.offers import Offer, Offers
from durable.web.tokens import Token
from tests.limits.table import limit

TOKEN = Token("olga", "olga-0123456789abcdef", "write")


class Refusal(Exception):
    pass


async def answer(method, path, **options):
    Path("g.yaml").write_text("output: 1")
    offers = Offers([Offer.of_graph("g.yaml")])
    settings = Settings(
        "journal.db", [TOKEN], offers, Registry(), nodes=(), hosts=(), queue=None, processes=1
    )
    async with open_app(settings) as app, httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        headers = {"Authorization": f"Bearer {TOKEN.secret}", "Content-Type": "application/json"}
        response = await client.request(method, f"http://localhost/api{path}", headers=headers, **options)
    if response.is_error:
        raise Refusal(f"{response.status_code} {response.json()['error']}")
    return response.json()


@limit("A request's body", Refusal, "413 .* 2 MB")
async def body(n):
    content = b'{"text": "output: 2"}'.ljust(n)
    assert (await answer("POST", "/graphs/g/check", content=content))["data"] == {"output": 2}


@limit("A page's `limit`", Refusal, "422 .*limit.* 1000")
async def page(n):
    assert (await answer("GET", "/runs", params={"limit": n}))["runs"] == []


@limit("A search for runs", Refusal, "422 .*search.* 500")
async def search(n):
    assert (await answer("GET", "/runs", params={"search": "x" * n}))["runs"] == []


@limit("The runs in one request for savings", Refusal, "422 .*id.* 100")
async def savings(n):
    await durable.run(Graph.parse("output: 1"), {}, id="r", journal="journal.db")
    assert await answer("GET", "/savings", params={"id": ["r"] * n}) == {"r": None}


@limit("A webhook's `wait`", Refusal, "422 .*wait.* 300", slow=True)
async def wait(n):
    assert (await answer("POST", "/hooks/g", params={"wait": n}))["result"] == 1
