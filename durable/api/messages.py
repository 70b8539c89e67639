"""`receive`: a message from outside."""

from __future__ import annotations

from collections.abc import Hashable
from datetime import timedelta
from typing import Any, TypeVar, overload

from msgspec.structs import replace

from durable.api.described import Expecting, expecting
from durable.api.scopes import as_text
from durable.api.waiting import new_wait, running
from durable.replay.calls import Outcome
from durable.replay.history import History
from durable.replay.waits import Wait, offered, opened

T = TypeVar("T")


class _Receive(Wait):
    action: Expecting
    topic: str

    def address(self) -> Hashable:
        return "message", self.topic

    def outcome_in(self, history: History) -> Outcome | None:
        for position, _ in offered(history, self.recorded, self.address()):
            if outcome := opened(history, self, position, self.action.read):
                return replace(outcome, letter=position)
        return None


@overload
async def receive(topic: str, schema: type[T], *, timeout: float | timedelta | None = None) -> T: ...
@overload
async def receive(topic: str, schema: Any = None, *, timeout: float | timedelta | None = None) -> Any: ...
async def receive(topic: str, schema: Any = None, *, timeout: float | timedelta | None = None) -> Any:
    """The oldest message on `topic` that fits `schema`. Raises TimeoutError if none comes in time."""
    this, topic = running("receive()"), as_text("a topic", topic)
    action = expecting("receive", ("topic", "schema"), schema)
    wait = new_wait(_Receive, action, (topic, action.json), timeout)
    wait.topic, wait.label = topic, f"receive({topic!r})"
    return await this.make(wait)
