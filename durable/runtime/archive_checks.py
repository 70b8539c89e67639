"""Whether records make sense. A checksum shows only that they are as some program wrote them."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import msgspec

from durable.api.json_schemas import why_no_schema
from durable.replay.calls import digest
from durable.replay.history import History
from durable.replay.questions import Mode, open_questions
from durable.runtime.documents import call_document, run_overview
from durable.runtime.request import check_id
from durable.runtime.view import RunView
from journal.records import AttemptEnd, Blob, End, Heartbeat, Launch, Record, Start, Stored
from journal.store import WholeRun


class _Receiving(TypedDict):
    topic: str
    schema: dict[str, Any] | None


class _Asking(TypedDict):
    question: str
    schema: dict[str, Any] | None
    assignees: list[str]
    mode: Mode


_WAITS: dict[str, Any] = {"receive": _Receiving, "ask": _Asking, "approve": _Asking}


def check_large_values(records: Sequence[Record]) -> None:
    """Raises ValueError."""
    bases = {record.carried.base for record in records if type(record) is Launch and record.carried}
    base, blobs = 0, set[int]()
    for position, record in enumerate(records):
        if position in bases:  # positions count from a restart
            base, blobs = position, set()
        if type(record) is Blob:
            if not _fits(record):
                raise ValueError(f"the large value at record {position} does not match its digest")
            blobs.add(position - base)
        elif any(type(value) is int and value not in blobs for value in _values(record)):
            raise ValueError(f"record {position} refers to a large value that is not there")


def _fits(blob: Blob) -> bool:
    try:
        return digest(zlib.decompress(blob.data)) == blob.digest
    except zlib.error:
        return False


def _values(record: Record) -> Iterator[Stored | None]:
    match record:
        case Start():
            yield from record.arguments
        case End() | AttemptEnd():
            yield record.result
        case Launch():
            yield from record.arguments.values()
        case Heartbeat():
            yield record.state


def check_usable(run: WholeRun) -> None:
    """Raises ValueError for a run that a store could not hold, or that would break each listing that has it."""
    row, records, inbox = run
    check_large_values(records)
    check_id(row.queue, "a queue's name")
    if abs(row.priority) >= 2**31 or row.tokens >= 2**63:
        raise ValueError(f"run {row.id!r} has a priority or a usage that no run can have")
    numbers, keys = [letter.number for letter, _ in inbox], [key for _, key in inbox if key is not None]
    if numbers != sorted(set(numbers)) or min(numbers, default=1) < 1 or len(set(keys)) < len(keys):
        raise ValueError(f"the letters in the inbox of run {row.id!r} are out of order, or repeat a key")
    try:
        history = History(records[row.base :], row.base, [letter for letter, _ in inbox])
        history.read_letters()
        run_overview(view := RunView(row.id, history))
        for call in view.calls(superseded=True):
            call_document(call)
            if shape := _WAITS.get(call.kind):
                schema = msgspec.convert(call.arguments, shape)["schema"]
                if schema and call.state == "waiting" and (flaw := why_no_schema(schema)):
                    raise ValueError(flaw)
        open_questions(row.id, history, 0)
    except Exception as error:  # each kind of call has arguments of its own, which only its reader knows
        raise ValueError(f"the records of run {row.id!r} do not fit together ({error!r:.200})") from None
