"""The nodes of a graph's run and their states, from its records alone."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from durable.nodes.recorded import MARK, pins, value_of
from durable.nodes.tokens import is_suspension
from durable.replay.calls import UNLISTED
from durable.replay.history import Entry
from durable.runtime.view import RunView

PIN = "graph"

_OUTCOMES = {
    "NodeFailed": "failed",
    "Rejected": "rejected",
    "TimeoutError": "aborted",
    "AgentTimeout": "aborted",
}
_ACTIVE = "running", "ready", "waiting", "pending"

Scope = tuple[str, ...]


@dataclass
class NodeView:
    key: str
    type: str
    title: str
    needs: list[str]
    state: str = "pending"
    """Or ready, running, waiting, success, failed or skipped."""
    outcome: str = ""
    """How it ended: success, failed, error, rejected, aborted or cancelled."""
    note: str = ""
    result: Any = None
    token: str = ""
    """While it is suspended."""
    calls: list[int] = field(default_factory=list)
    """Their ids, over all rounds, without those of the nodes in its branches."""
    branches: dict[str, list[NodeView]] = field(default_factory=dict)


def recorded_graph(run: RunView) -> dict[str, Any] | None:
    """What the run goes by: `graph` is its file's data. None if it is no graph's, or has not begun."""
    pin = pins(run.history).get(PIN)
    record: dict[str, Any] | None = None if pin is None else json.loads(value_of(run.history, pin))
    return record if record and record["name"] == run.launch.workflow else None


def node_views(run: RunView) -> list[NodeView] | None:
    """A node in a loop is shown as of the latest round that reached it."""
    record = recorded_graph(run)
    return None if record is None else _Folder(run).block(record["outline"], (), -1, run.history.is_finished)


def flattened(nodes: list[NodeView]) -> Iterator[NodeView]:
    for node in nodes:
        yield node
        for branch in node.branches.values():
            yield from flattened(branch)


class _Folder:
    def __init__(self, run: RunView) -> None:
        self._run = run
        self._own: dict[Scope, list[Entry]] = {}
        self._inner: dict[Scope, dict[Scope, None]] = {}
        history = run.history
        for entry in history.counting():
            is_mark = entry.site.kind == "value" and entry.site.name == MARK.name
            if (is_mark or entry.site.kind not in UNLISTED) and entry.position not in history.unused:
                self._own.setdefault(scope := entry.start.scope, []).append(entry)
                while scope and scope not in (siblings := self._inner.setdefault(scope[:-1], {})):
                    siblings[scope], scope = None, scope[:-1]

    def _below(self, scope: Scope, but: frozenset[str] = frozenset()) -> Iterator[Entry]:
        yield from self._own.get(scope, ())
        for inner in self._inner.get(scope, ()):
            if inner[-1] not in but:
                yield from self._below(inner)

    def block(self, outline: list[dict[str, Any]], scope: Scope, since: int, is_over: bool) -> list[NodeView]:
        return [self._node(node, (*scope, node["key"]), since, is_over) for node in outline]

    def _node(self, node: dict[str, Any], scope: Scope, since: int, is_over: bool) -> NodeView:
        view = NodeView(node["key"], node["type"], node["title"], list(node["needs"]))
        nested = frozenset(each["key"] for branch in node["branches"].values() for each in branch)
        view.calls = sorted(e.position for e in self._below(scope, nested) if e.site.kind != "value")
        own = [entry for entry in self._own.get(scope, ()) if entry.position > since]
        if not own:
            view.state = "skipped" if is_over else "pending"
        elif own[-1].site.kind == "value":
            self._as_marked(view, own[-1])
        elif node["orchestrates"]:
            states = {self._run.state_of(entry) for entry in self._below(scope) if entry.end is None}
            view.state = next(
                (s for s in _ACTIVE if s in states), "running" if self._run.status == "running" else "pending"
            )
        else:
            self._as_called(view, own[-1])
        if view.state == "cancelled" or (is_over and view.state in _ACTIVE):
            self._as_cut_off(view)
        if node["branches"]:
            is_skipped = view.state == "skipped" and not view.outcome
            openings = (entry.position for entry in reversed(own) if entry.site.kind != "value")
            began = len(self._run.history.records) if is_skipped or not own else next(openings, since)
            for name, branch in node["branches"].items():
                view.branches[name] = self.block(branch, scope, began, view.state not in _ACTIVE)
        return view

    def _as_marked(self, view: NodeView, entry: Entry) -> None:
        view.state, detail = map(self._run.plain, entry.start.arguments)
        if view.state == "failed":
            _fail(view, *detail)
        elif view.state == "success":
            view.outcome, view.result = "success", detail
        else:
            view.note = detail

    def _as_called(self, view: NodeView, entry: Entry) -> None:
        call = self._run.call(entry.position)
        view.state, view.note = call.state, call.note
        if error := call.error:
            _fail(view, error.type_name, error.message)
        elif call.kind == "receive":
            view.state = "ready" if view.state == "success" else view.state
            view.token = call.arguments["topic"] if view.state == "waiting" else ""
        elif view.state == "success" and is_suspension(call.result):
            view.state = "ready"  # its wait has yet to be recorded
        elif view.state == "success":
            view.outcome, view.result = "success", call.result

    def _as_cut_off(self, view: NodeView) -> None:
        end, deadline = self._run.history.attempts[-1].end, self._run.launch.deadline
        if end and end.status == "cancelled" and deadline is not None and end.at >= deadline:
            view.state, view.outcome, view.note = "failed", "aborted", "the run passed its deadline"
        else:
            view.state, view.outcome, view.note = "skipped", "cancelled", "cancelled"
        view.token = ""


def _fail(view: NodeView, kind: str, message: str) -> None:
    view.state, view.note = "failed", f"{kind}: {message}"
    view.outcome = _OUTCOMES.get(kind.rpartition(".")[2], "error")
