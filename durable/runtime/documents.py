"""A run as JSON, for `--json` and the HTTP API."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import msgspec

from durable.runtime.summary import Summary
from durable.runtime.view import CallView, Phase, RunView
from journal.codec import Failure
from journal.records import Log, Usage

if TYPE_CHECKING:
    from durable.runtime.plan import Plan

Document = dict[str, Any]


def usage_document(usage: Usage | None) -> Document:
    usage = usage or Usage()
    return {"tokens": usage.tokens, **msgspec.structs.asdict(usage)}


def error_document(failure: Failure | None) -> Document | None:
    if failure is None:
        return None
    return {"type": failure.type_name, "message": failure.message, "traceback": failure.traceback}


def log_document(line: Log) -> Document:
    said = {"at": line.at, "level": line.level, "event": line.event, "fields": line.fields}
    return said | {"call": line.call, "phase": line.scope}


def call_document(call: CallView) -> Document:
    same = (
        "id name label kind phase state superseded reason source started seconds due tries arguments result"
    )
    return {name: getattr(call, name) for name in same.split()} | {
        "error": error_document(call.error),
        "usage": usage_document(call.usage),
        "replies": [reply._asdict() for reply in call.replies],
        "logs": [log_document(line) for line in call.logs],
    }


def _phases(phase: Phase) -> list[Document]:
    return [
        document
        for child in phase.inner()
        for document in (
            {"path": child.path, "calls": +child.states, "usage": usage_document(child.usage)},
            *_phases(child),
        )
    ]


def outcome_document(run: RunView) -> Document:
    end = run.history.attempts[-1].end
    return {
        "id": run.id,
        "workflow": run.launch.workflow,
        "status": run.status,
        "reason": end.reason if end else "",
        "result": run.result,
        "error": error_document(end.failure if end else None),
    }


def run_overview(run: RunView) -> Document:
    run.refresh()
    launch = run.launch
    return outcome_document(run) | {
        "target": launch.target,
        "directory": launch.directory,
        "arguments": run.arguments,
        "model": launch.model,
        "created": run.created,
        "parent": launch.parent or None,
        "children": run.children,
        "queue": launch.queue or None,
        "priority": launch.priority,
        "deadline": launch.deadline,
        "restarts": run.restarts,
        "limits": msgspec.structs.asdict(launch.limits),
        "usage": usage_document(run.history.usage),
        "attempts": [attempt._asdict() for attempt in run.attempts],
        "phases": _phases(run.root),
    }


def run_document(run: RunView, superseded: bool) -> Document:
    return run_overview(run) | {"calls": [call_document(call) for call in run.calls(superseded=superseded)]}


def _listed(calls: Iterable[CallView], *more: str) -> list[Document]:
    return [{name: getattr(call, name) for name in ("id", "name", "label", *more)} for call in calls]


def summary_document(summary: Summary) -> Document:
    return {
        "reused": _listed(summary.reused),
        "again": _listed(summary.again, "reason"),
        "new": _listed(summary.new),
        "given": _listed(summary.given),
        "failed": _listed(summary.failed, "handled"),
        "unfinished": _listed(summary.unfinished),
        "unused": _listed(summary.unused),
        "spent": usage_document(summary.spent),
        "saved": usage_document(summary.saved),
    }


def plan_document(plan: Plan) -> Document:
    return {
        "id": plan.id,
        "reused": _listed(plan.reused, "title"),
        "live": _listed(plan.live, "title", "reason"),
        "superseded": _listed(plan.superseded, "title", "reason"),
        "pause": plan.pause,
        "error": None if plan.error is None else f"{type(plan.error).__name__}: {plan.error}",
        "saved": usage_document(plan.saved),
    }
