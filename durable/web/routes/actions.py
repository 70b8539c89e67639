"""Steering a run."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import StrictInt

from durable.runtime import acts, forks
from durable.web.calls import chosen_call
from durable.web.console import Body, Console, Here, Run, Standing, needs
from durable.web.replies import Json, Refused
from durable.web.tokens import Token

_WRITE = needs("write")
router = APIRouter(prefix="/runs/{id}", tags=["actions"], dependencies=[_WRITE])

Writer = Annotated[Token, _WRITE]


class Pause(Body):
    reason: str = ""


class Cancel(Pause):
    force: bool = False


class Resume(Body):
    retry_failed: bool = False


class Redo(Body):
    call: StrictInt | str


class Fork(Redo):
    id: str | None = None


class Message(Body):
    topic: str
    value: Any = None
    key: str | None = None


@router.post("/cancel")
async def cancel(run: Run, console: Here, token: Writer, body: Cancel | None = None) -> Json:
    """The workflow's clean-up runs, unless `force`."""
    body = body or Cancel()
    await console.lanes.run(acts.cancel, run.id, body.reason, token.name, force=body.force)
    return Json({"id": run.id, "note": await console.take_up(run.id)})


@router.post("/pause")
async def pause(run: Run, console: Here, token: Writer, body: Pause | None = None) -> Json:
    """Calls in flight finish first."""
    await console.lanes.run(acts.pause, run.id, body.reason if body else "", token.name)
    return Json({"id": run.id, "note": ""})


@router.post("/resume")
async def resume(run: Run, console: Here, body: Resume | None = None) -> Json:
    """Go on with the code as it is now, as `durable resume` does. A paused run of a queue goes back to it."""
    retry_failed = bool(body and body.retry_failed)
    is_for_workers = run.status == "paused" or (
        run.status == "blocked" and not console.offers.behind(run.launch)
    )
    if run.launch.queue and is_for_workers and not retry_failed:
        await console.lanes.run(acts.requeue, run.id)
    else:
        await _resume(console, run, *["--retry-failed"] * retry_failed)
    return Json({"id": run.id, "note": ""})


@router.post("/redo")
async def redo(run: Run, body: Redo, console: Here) -> Json:
    """Run one call again, and what follows from it. `call` is its `reference`, id, label or name."""
    call = await console.views.read(run.id, lambda view: chosen_call(view, body.call))
    await _resume(console, run, f"--redo=id:{call}")
    return Json({"id": run.id, "note": ""})


@router.post("/fork", status_code=201)
async def fork(run: Run, body: Fork, console: Here) -> Json:
    """Start a new run that keeps the results before one call."""
    _check_offered(console, run)
    call = await console.views.read(run.id, lambda view: chosen_call(view, body.call))
    id, note = await console.lanes.run(forks.fork, run.id, call, body.id), ""
    try:
        await console.launcher.resume(id, *_options(run))
    except Refused as refused:
        note = f"The fork is made, but could not be resumed: {refused}"
    return Json({"id": id, "note": note}, 201)


@router.post("/messages")
async def send(run: Run, body: Message, console: Here) -> Json:
    """Give the run a message, for `receive(topic)`. One with a `key` that it has had is a `duplicate`."""
    is_new = await console.lanes.run(acts.send, run.id, body.topic, body.value, body.key)
    return Json({"id": run.id, "duplicate": not is_new, "note": await console.take_up(run.id)})


def _check_offered(console: Console, run: Standing) -> None:
    if not console.offers.behind(run.launch):
        raise Refused(
            403, f"{run.launch.workflow!r} was not named when this server was started. Use `durable resume`."
        )


def _options(run: Standing) -> list[str]:
    return ["--no-wait"] if run.launch.queue else []  # its workers wake it


async def _resume(console: Console, run: Standing, *options: str) -> None:
    _check_offered(console, run)
    if run.is_held:
        raise Refused(409, f"run {run.id!r} is going on. Pause it first.")
    await console.launcher.resume(run.id, *options, *_options(run))
