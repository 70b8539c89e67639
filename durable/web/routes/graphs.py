"""The graph editor's side of the API."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, Depends

from durable.web import graph_files
from durable.web.console import Body, Here, Segment, needs
from durable.web.replies import Json, Refused
from durable.web.splicing import respell

router = APIRouter(tags=["graphs"])


class Draft(Body):
    text: str
    data: dict[str, Any] | None = None


class Save(Body):
    text: str
    version: str


async def _file(name: Segment, console: Here) -> str:
    if not (offer := console.offers.named(name)).is_graph_file:
        raise Refused(404, f"{name!r} is code, and only graph files can be edited")
    return offer.file


File = Annotated[str, Depends(_file)]


@router.get("/node-types", dependencies=[needs("read")])
def node_types(console: Here) -> Json:
    """The palette: each type with the JSON Schemas of its config and its result."""
    return Json({"types": console.settings.types.describe()})


@router.get("/graphs/{name}", dependencies=[needs("read")])
def read(file: File) -> Json:
    """The file as it is on disk, unchecked. `data` is null if it cannot be parsed."""
    text = graph_files.read(file)
    data = graph_files.data_in(text, file)
    return Json({"file": file, "text": text, "data": data, "version": graph_files.version_of(text)})


@router.post("/graphs/{name}/check", dependencies=[needs("write")])
async def check(file: File, body: Draft, console: Here) -> Json:
    """The problems of `text`, after it has been made to say `data` if that is given. Nothing is saved."""

    def checked() -> dict[str, Any]:
        text = body.text if body.data is None else respell(body.text, body.data, file)
        problems = graph_files.problems_in(text, file, console.settings.types)
        return {"text": text, "data": graph_files.data_in(text, file), "problems": problems}

    async with console.checking:
        return Json(await asyncio.to_thread(checked))


@router.put("/graphs/{name}", dependencies=[needs("write")])
async def save(file: File, body: Save, console: Here) -> Json:
    """Write the file. It is a 409, and nothing is written, unless the file still has this `version`."""
    async with console.saving:
        await asyncio.to_thread(graph_files.save, file, body.text, body.version)
    return Json({"version": graph_files.version_of(body.text)})
