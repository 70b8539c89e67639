"""The tokens of suspended nodes. One names a run and a call, and is signed with that run's secret."""

from __future__ import annotations

import hmac
import re
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import TYPE_CHECKING, cast

from msgspec import Struct

from durable.api.context import current_call
from durable.nodes.recorded import pinned, pins, value_of
from durable.replay.errors import UsageError
from durable.replay.history import Entry, History
from journal import codec

if TYPE_CHECKING:
    from durable.runtime.connection import Connection, Location
    from durable.runtime.tries import Try

_SECRET = "token secret"
_FORM = re.compile(r"([\w-]+)\.([0-9]{1,18})\.([0-9]{1,9})\.[0-9a-f]{32}", re.ASCII)


class Suspended(Struct):
    """What the journal has as the result of a `run` that suspended."""

    suspended: str


def is_suspension(result: object) -> bool:
    """Whether a result, as plain data, is a `Suspended`."""
    return (
        isinstance(result, dict) and len(result) == 1 and bool(_FORM.fullmatch(str(result.get("suspended"))))
    )


def run_secret() -> bytes:
    return pinned(_SECRET, secrets.token_bytes)


def token_of_this_call(secret: bytes) -> str:
    """New whenever the call runs anew, so the completion of an earlier execution never serves it."""
    call = cast("Try", current_call())
    entry = call.call.recorded
    return _token(secret, call.run_id, entry.position, entry.epoch)


def _token(secret: bytes, run: str, position: int, epoch: int) -> str:
    subject = f"{urlsafe_b64encode(run.encode()).decode().rstrip('=')}.{position}.{epoch}"
    return f"{subject}.{hmac.new(secret, subject.encode(), 'sha256').hexdigest()[:32]}"


async def complete(token: str, payload: object = None, *, journal: Location = None) -> bool:
    """Give a suspended node its payload. False if it has had one, and then nothing changes.

    Raises UsageError if the token is not known, or its node has ended in another way.
    """
    from durable.runtime.connection import connect

    async with connect(journal, create=False) as connection:
        return await complete_on(connection, token, payload)


async def complete_on(connection: Connection, token: str, payload: object) -> bool:
    from durable.runtime import acts

    run, history, entry, epoch = await _find(connection, token := token.strip())
    if await connection.store.has_key(run, f"message:{token}"):
        return False
    if not history.is_finished and not _is_open(history, token, entry, epoch):
        raise UsageError(f"the node {entry.start.label!r} of run {run!r} has ended. Nothing was changed.")
    return await acts.send(connection, run, token, payload, key=token)


def run_of(token: str) -> str:
    """The id of the run that it names, unchecked. Raises ValueError."""
    return urlsafe_b64decode(token.strip().partition(".")[0] + "==").decode()


async def _find(connection: Connection, token: str) -> tuple[str, History, Entry, int]:
    unknown = UsageError("no node in this journal has that token")
    if not (parts := _FORM.fullmatch(token)):
        raise unknown
    try:
        run, position, epoch = run_of(token), int(parts[2]), int(parts[3])
    except ValueError:
        raise unknown from None
    if not run.isprintable():
        raise unknown
    history = await connection.load(run)
    if (pin := pins(history).get(_SECRET)) is None or position not in history.entries:
        raise unknown
    if not hmac.compare_digest(token, _token(value_of(history, pin), run, position, epoch)):
        raise unknown
    return run, history, history.entries[position], epoch


def _is_open(history: History, token: str, entry: Entry, epoch: int) -> bool:
    topic = codec.encode(token)
    for wait in history.counting():
        if wait.site.kind == "receive" and history.load(wait.start.arguments[0]) == topic:
            return wait.end is None
    if entry.superseded or entry.epoch != epoch:
        return False
    if entry.end is None:  # `run` has yet to return
        return True
    result = entry.end.result
    return result is not None and codec.to_plain(history.load(result)) == {"suspended": token}
