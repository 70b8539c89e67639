"""Starting runs, from a form or a webhook, and completing suspended nodes."""

import asyncio
import os
import re
import time
from hashlib import sha256
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query
from fastapi import Body as Payload

from durable.api.json_schemas import mismatches
from durable.nodes.tokens import complete_on, run_of
from durable.runtime.documents import outcome_document
from durable.runtime.request import check_id
from durable.web.console import Body, Console, Here, Segment, needs
from durable.web.offers import Offer
from durable.web.pacing import pause_since
from durable.web.replies import Json, Refused
from durable.web.tokens import Token
from journal.store import FINISHED

router = APIRouter(tags=["starting"])


class Start(Body):
    workflow: str
    input: dict[str, Any] = {}  # noqa: RUF012
    id: str | None = None


@router.get("/workflows")
def workflows(console: Here, token: Annotated[Token, needs("read")]) -> Json:
    """Those that were named when the server was started. With write access, each has the schema of its `input`."""
    hidden = {} if "write" in token.allows else {"input": None}  # a default in the code may be a secret
    return Json({"workflows": [offer.describe() | hidden for offer in console.offers.by_name.values()]})


@router.post("/runs", status_code=201, dependencies=[needs("write")])
async def start(body: Start, console: Here) -> Json:
    """It answers once the run is on disk. An `id` that is taken starts nothing, and is a 409."""
    offer = console.offers.named(body.workflow)
    check_id(id := _id_for(offer, os.urandom(6).hex()) if body.id is None else body.id)
    if not await _start(console, offer, id, body.input):
        raise Refused(409, f"there is a run {id!r} already")
    return Json({"id": id}, 201)


@router.post("/hooks/{workflow}", status_code=202, dependencies=[needs("hooks")])
async def trigger(
    workflow: Segment,
    console: Here,
    input: Annotated[dict[str, Any] | None, Payload()] = None,
    wait: Annotated[float, Query(ge=0, le=300)] = 0,
    key: str = "",
    idempotency_key: Annotated[str, Header()] = "",
) -> Json:
    """Start a run with the body as its input. An event whose key has been seen starts nothing.

    With `wait`, a run that ends within so many seconds gives its outcome, with 200.
    """
    offer, key = console.offers.named(workflow), key or idempotency_key
    event = sha256(f"{offer.name}\0{key}".encode()).hexdigest()[:24] if key else os.urandom(6).hex()
    id = _id_for(offer, event)
    said = {"id": id, "duplicate": not await _start(console, offer, id, input or {})}
    began = time.monotonic()
    while True:
        status = await console.connection.status_of(await console.views.row(id))
        if wait and status in FINISHED:
            return await console.views.read(id, lambda run: Json(outcome_document(run) | said))
        if status in ("paused", "blocked") or time.monotonic() >= began + wait:
            return Json(said | {"status": status}, 202)
        await pause_since(began)


@router.post("/completions/{node_token}", dependencies=[needs("hooks")])
async def complete(node_token: Segment, console: Here, payload: Annotated[Any, Payload()] = None) -> Json:
    """Give a suspended node the body as its payload. A second one is a `duplicate`, and changes nothing."""
    if isinstance(payload, bytes):
        raise Refused(400, "the body must be JSON, with Content-Type: application/json")
    is_first = await console.lanes.run(complete_on, node_token, payload)
    id = run_of(node_token)
    return Json({"id": id, "duplicate": not is_first, "note": await console.take_up(id)})


def _id_for(offer: Offer, suffix: str) -> str:
    stem = re.sub(r"[^\w.-]+", "-", offer.name.rpartition(":")[2])[:60]
    return f"{stem}-{suffix}"


async def _start(console: Console, offer: Offer, id: str, input: dict[str, Any]) -> bool:
    # A function's arguments are checked before its run begins, but a graph's only once it has.
    if offer.is_graph_file and (
        problem := await asyncio.to_thread(lambda: mismatches(offer.describe()["input"], input))
    ):
        raise Refused(400, f"the input of {offer.name} does not fit: {problem}")
    return await console.launcher.start(offer, id, input)
