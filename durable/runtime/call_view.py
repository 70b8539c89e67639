"""One call in the view of a run."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, NamedTuple

from durable.replay.calls import BODIES, QUESTIONS
from durable.replay.describe import title
from durable.replay.explain import Why
from durable.replay.history import Entry
from journal import codec
from journal.records import End, Letter, Log, Usage

if TYPE_CHECKING:
    from durable.runtime.view import RunView


class Reply(NamedTuple):
    """What came to a call from outside."""

    verb: str
    """"answered", "approved", "rejected", "given" or "sent"."""
    by: str
    at: float
    comment: str
    refusal: str
    """Why it did not fit, if it was refused."""


class CallView:
    """One call. Each property reads the run as it is now; values are plain data."""

    __slots__ = "_entry", "_run", "id"

    def __init__(self, run: RunView, entry: Entry) -> None:
        self.id = entry.position
        self._run = run
        self._entry = entry

    def __repr__(self) -> str:
        return f"<call {self.id} {self.title}>"

    @property
    def name(self) -> str:
        return self._entry.site.name

    @property
    def kind(self) -> str:
        return self._entry.site.kind

    @property
    def label(self) -> str:
        return self._entry.start.label

    @property
    def title(self) -> str:
        """Its label, or its name and arguments in brief."""
        return title(self._run.history, self._entry)

    @property
    def phase(self) -> tuple[str, ...]:
        return self._entry.start.scope

    @property
    def source(self) -> str:
        site = self._entry.site
        return f"{site.file}:{site.line}" if site.file else ""

    @property
    def superseded(self) -> bool:
        return bool(self._entry.superseded)

    @property
    def state(self) -> str:
        return self._run.state_of(self._entry)

    @property
    def started(self) -> float | None:
        return self._entry.began

    @property
    def ended(self) -> float | None:
        return self._entry.end.at if self._entry.end else None

    @property
    def seconds(self) -> float | None:
        """Of its latest try."""
        if self.started is None or (self.ended is None and self.state not in ("running", "waiting")):
            return None
        return (self.ended or time.time()) - self.started

    @property
    def usage(self) -> Usage | None:
        return self._entry.usage

    @property
    def arguments(self) -> dict[str, Any]:
        values = map(self._run.plain, self._entry.start.arguments)
        return dict(zip(self._entry.site.parameters, values, strict=False))

    @property
    def result(self) -> Any:
        return self._run.plain(self._entry.end.result) if self._entry.end else None

    @property
    def error(self) -> codec.Failure | None:
        return self._entry.end.failure if self._entry.end else None

    @property
    def handled(self) -> bool:
        """Whether it failed, and the workflow is known to have carried on."""
        has_ended = self._run.status in ("success", "failed")
        return self._entry.failed and has_ended and self.id not in self._run.history.fatal

    @property
    def tries(self) -> int:
        return self._entry.tries + (self.started is not None)

    @property
    def failed_tries(self) -> list[tuple[float, codec.Failure]]:
        """Those before the latest."""
        return [(backoff.at, backoff.failure) for backoff in self._entry.backoffs if backoff.failure]

    @property
    def logs(self) -> list[Log]:
        return self._run.logs_of(self.id)

    @property
    def due(self) -> float | None:
        """When a wait times out."""
        return self._entry.due

    @property
    def token(self) -> str | None:
        """If it is the wait of a suspended node, what completes that."""
        after = self._entry.start.after
        if self.kind != "receive" or after < 0 or type(end := self._run.history.records[after]) is not End:
            return None
        topic: str = self.arguments["topic"]
        return topic if self._run.plain(end.result) == {"suspended": topic} else None

    @property
    def replies(self) -> list[Reply]:
        entry, history = self._entry, self._run.history
        mail = history.mail
        positions = {*mail.at(("result", self.id))}
        if self.kind in QUESTIONS:
            positions.update(mail.at(("answer", self.id, entry.began)))
        elif self.kind == "receive":
            positions.update(letter for letter, call in mail.refusals if call == self.id)
            if entry.end and entry.end.letter is not None:
                positions.add(entry.end.letter)
        verbs = {
            "answer": "answered" if self.kind == "ask" else "approved",
            "reject": "rejected",
            "result": "given",
        }
        return [
            Reply(
                verbs.get(sent.kind, "sent"),
                sent.by,
                sent.at,
                sent.text,
                mail.refusals.get((at, self.id), ""),
            )
            for at in sorted(positions)
            if isinstance(sent := history.records[at], Letter)
        ]

    @property
    def why(self) -> Why:
        explainer = self._run.explainer
        return (explainer.why_superseded if self.superseded else explainer.why_ran)(self._entry)

    @property
    def reason(self) -> str:
        """Why it ran or, if it is superseded, why that is."""
        return self.why.text

    @property
    def note(self) -> str:
        """What its state leaves unsaid."""
        entry = self._entry
        if error := self.error:
            return f"{error.type_name}: {error.message}"
        if entry.end and entry.end.origin is not None:
            return "copied from an earlier result"
        if entry.end and entry.end.is_given and self.kind in BODIES and not self.replies:
            return "its result was given by hand"
        if self.kind == "spawn" and entry.succeeded:
            return f"run {self.result}"
        if replies := [reply for reply in self.replies if reply.by or reply.refusal]:
            return "; ".join(map(_in_brief, replies))
        if entry.site.effect == "once" and entry.began is not None and entry.cancelled:
            return "cut short, so it may have had its effect"
        if entry.end:
            return ""
        if self.kind in QUESTIONS:
            names = ", ".join(self.arguments["assignees"])
            return (
                f"needs {'an answer' if self.kind == 'ask' else 'approval'}{f' from {names}' * bool(names)}"
            )
        if entry.began is not None and self.state == "pending":
            return "cut off"
        if failed := self.failed_tries:
            return f"try {len(failed)} failed with {failed[-1][1].type_name}: {failed[-1][1].message}"
        return ""


def _in_brief(reply: Reply) -> str:
    if reply.refusal:
        return f"refused {f'what {reply.by} said' if reply.by else 'a message'}: {reply.refusal}"
    return f"{reply.verb} by {reply.by}{f' ({reply.comment})' * bool(reply.comment)}"
