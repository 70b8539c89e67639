"""Looking at runs."""

from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from durable.graphs.states import node_views, recorded_graph
from durable.replay.calls import UNLISTED
from durable.runtime.documents import log_document, run_overview
from durable.runtime.listing import Status, list_runs
from durable.runtime.origin import origin_of
from durable.runtime.view import RunView
from durable.web.calls import call_in_brief, call_in_full, causes
from durable.web.changes import Changes, as_of
from durable.web.console import Here, Limit, Offset, Segment, needs
from durable.web.replies import Json, Refused
from durable.web.savings import saved_by
from durable.web.views import version_of

router = APIRouter(tags=["runs"], dependencies=[needs("read")])

Text = Annotated[str, Query(max_length=500, pattern=r"^[^\x00]*$")]
State = Literal["pending", "ready", "running", "waiting", "success", "failed", "cancelled"]


@router.get("/runs")
async def runs(
    console: Here,
    search: Text = "",
    workflow: Text = "",
    status: Annotated[list[Status] | None, Query()] = None,
    cursor: Text = "",
    limit: Limit = 50,
) -> Json:
    """The most recently updated first. `search` is a part of an id or a workflow. `next` is the next `cursor`."""
    updated, _, id = cursor.partition(" ")
    try:
        before = (float(updated), id) if cursor else None
    except ValueError:
        raise Refused(400, "`cursor` must be the `next` of an earlier page") from None
    rows = await console.lanes.run(
        list_runs, workflow or None, limit + 1, status or (), search=search or None, before=before
    )
    page = rows[:limit]
    return Json(
        {
            "runs": [
                {name: value for name, value in row._asdict().items() if name != "owner"} for row in page
            ],
            "next": f"{page[-1].updated!r} {page[-1].id}" if len(rows) > limit else None,
        }
    )


@router.get("/savings")
async def savings(console: Here, id: Annotated[list[Text], Query(max_length=100)]) -> Json:
    """What the latest attempt of each of these runs reused. Null for one that reused nothing, or goes on."""
    return Json(await console.savings.of(id))


def _fork_document(run: RunView) -> dict[str, object] | None:
    if (origin := origin_of(run.history)) is None:
        return None
    earlier = [span for span in run.history.attempts if span.start.owner and span.position < origin.position]
    return {"source": origin.source, "attempts": len(earlier)}


@router.get("/runs/{id}")
async def run(id: Segment, console: Here, unless: str = "") -> Response:
    """As `durable show --json`, without the calls. It is 204 if `unless` is still the run's `version`."""

    def overview(run: RunView) -> Response:
        if unless == (version := version_of(run)):
            return Response(status_code=204)
        document = run_overview(run)
        more = {
            "version": version,
            "held": run.is_held,
            "states": +run.root.states,
            "own_calls": sum(map(len, run.root.members.values())),
            "saved": None if run.is_held else saved_by(run),
            "questions": len(run.history.questions),
            "is_graph": recorded_graph(run) is not None,
            "offered": console.offers.behind(run.launch) is not None,
            "fork": _fork_document(run),
        }
        return Json(document | more)

    return await console.views.read(id, overview)


@router.get("/runs/{id}/calls")
async def calls(
    id: Segment,
    console: Here,
    phase: Annotated[list[str] | None, Query()] = None,
    unphased: bool = False,
    state: State | None = None,
    search: str = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> Json:
    """The calls that count, in order. `phase` is repeated for a path. `search` is a part of a name or label."""
    scope, word = () if unphased else tuple(phase) if phase else None, search.casefold()

    def listed(run: RunView) -> Json:
        found = [
            entry.position
            for entry in run.history.counting()
            if entry.site.kind not in UNLISTED
            and (scope is None or entry.start.scope == scope)
            and (not state or run.state_of(entry) == state)
            and (not word or word in entry.site.name.casefold() or word in entry.start.label.casefold())
        ]
        page = [
            call_in_brief(run.call(call)) | {"causes": causes(run, call)}
            for call in found[offset : offset + limit]
        ]
        return Json({"total": len(found), "calls": page})

    return await console.views.read(id, listed)


@router.get("/runs/{id}/calls/{call}")
async def call(id: Segment, call: int, console: Here, attempt: int | None = None) -> Json:
    """One call in full; with `attempt`, as it stood at the end of that one."""

    def in_full(run: RunView) -> Json:
        view = run if attempt is None else as_of(run, attempt)
        if call not in view.history.entries:
            raise Refused(404, f"run {run.id!r} has no call {call}")
        return Json(call_in_full(view, view.call(call)))

    return await console.views.read(id, in_full)


@router.get("/runs/{id}/nodes")
async def nodes(id: Segment, console: Here) -> Json:
    """The nodes of a graph's run, with their states. The tokens of suspended ones are among them."""
    return await console.views.read(id, lambda run: Json({"nodes": list(map(asdict, node_views(run) or ()))}))


@router.get("/runs/{id}/logs")
async def logs(id: Segment, console: Here, offset: Offset = 0, limit: Limit = 200) -> Json:
    """The run's log, the oldest line first."""

    def lines(run: RunView) -> Json:
        page = run.logs[offset : offset + limit]
        return Json({"total": len(run.logs), "logs": list(map(log_document, page))})

    return await console.views.read(id, lines)


@router.get("/runs/{id}/changes")
async def changes(
    id: Segment,
    console: Here,
    before: int | None = None,
    after: int | None = None,
    reused: bool = True,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Json:
    """Two attempts side by side, by default the last two. They count from 1."""

    def compared(run: RunView) -> Json:
        later = len(run.attempts) if after is None else after
        earlier = later - 1 if before is None else before
        return Json(Changes(run, earlier, later).document(reused, offset, limit))

    return await console.views.read(id, compared)
