"""The format of an export: JSON Lines. `docs/housekeeping.md` describes it."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from durable.replay.errors import UsageError
from durable.replay.history import History
from durable.runtime.archive_checks import check_usable
from durable.runtime.archive_records import RECORD_TYPES, check_time, from_json, to_json
from durable.runtime.request import check_id
from durable.runtime.rows import row_of
from journal.records import Launch, Letter, Record
from journal.store import Posted, RunRow, WholeRun

FORMAT = 1


def _line(type: str, /, **fields: object) -> bytes:
    return msgspec.json.encode({"type": type, **fields}) + b"\n"


def opening() -> bytes:
    return _line("export", format=FORMAT)


def closing(runs: int) -> bytes:
    return _line("end of export", runs=runs)


def lines_of(run: WholeRun) -> Iterator[bytes]:
    checksum = 0
    for line in _contents(run):
        checksum = zlib.crc32(line, checksum)
        yield line
    yield _line("end of run", checksum=checksum)


def _contents(run: WholeRun) -> Iterator[bytes]:
    row = run.row
    yield _line("run", id=row.id, workflow=row.workflow, status=row.status, updated=row.updated)
    for position, record in enumerate(run.records):
        yield _line(type(record).__name__, position=position, **to_json(record))
    for letter, key in run.inbox:
        yield _line("inbox", key=key, **to_json(letter))


def rebuilt_row(id: str, records: Sequence[Record], updated: float) -> RunRow:
    """Every stretch between restarts is added up, so records that do not fit together raise ValueError."""
    bases = {record.carried.base for record in records if isinstance(record, Launch) and record.carried}
    starts = sorted(bases | {0})
    try:
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            history = History(records[start:stop], start)
        return row_of(id, history, updated)
    except (LookupError, AttributeError, AssertionError, TypeError, zlib.error):
        raise ValueError(f"the records of run {id!r} do not fit together") from None


class _Reader:
    def __init__(self) -> None:
        self.runs: dict[str, WholeRun] = {}
        self.before: int | None = None
        """How many runs came before this export, since several may be joined. None outside of one."""
        self._run: tuple[str, float] | None = None
        self._records: list[Record] = []
        self._inbox: list[Posted] = []
        self._checksum = 0

    def take(self, fields: object) -> None:
        match fields:
            case {"type": "export", "format": int(format)} if self.before is None:
                if format > FORMAT:
                    raise ValueError(
                        f"it has format {format}, from a newer version of durable; this one reads format "
                        f"{FORMAT}. Upgrade durable-journal"
                    )
                self.before = len(self.runs)
            case _ if self.before is None:
                raise ValueError("this is not how a file from `durable export` begins")
            case {"type": "end of run", "checksum": checksum} if self._run:
                self._end_run(*self._run, checksum)
            case {"type": "run", "id": str(id), "updated": int(updated) | float(updated)} if not self._run:
                check_id(id)
                check_time(updated)
                if id in self.runs:
                    raise ValueError(f"run {id!r} comes a second time")
                self._run, self._records, self._inbox, self._checksum = (id, updated), [], [], 0
                self._count(fields)
            case {"type": str(kind), **rest} if self._run:
                self._count(fields)
                self._add(kind, rest)
            case {"type": "end of export", "runs": int(count)}:
                if count != (found := len(self.runs) - self.before):
                    raise ValueError(f"the export had {count:,} runs, and this file has {found:,} of them")
                self.before = None
            case _:
                raise ValueError(
                    "this line is out of place, or one of its fields is missing or of the wrong type"
                )

    def _count(self, fields: object) -> None:
        # Written anew, so that spacing, escapes and line endings do not matter.
        self._checksum = zlib.crc32(msgspec.json.encode(fields) + b"\n", self._checksum)

    def _add(self, kind: str, fields: dict[Any, Any]) -> None:
        if kind == "inbox":
            key = msgspec.convert(fields.pop("key", None), str | None)
            self._inbox.append(Posted(from_json(Letter, fields), key))
        elif kind not in RECORD_TYPES:
            raise ValueError(f"a line of the type {kind!r} has no place inside a run")
        elif (position := fields.pop("position", None)) != len(self._records):
            raise ValueError(f"record {len(self._records)} should come here, not {position!r}")
        else:
            self._records.append(from_json(RECORD_TYPES[kind], fields))

    def _end_run(self, id: str, updated: float, checksum: object) -> None:
        if checksum != self._checksum:
            raise ValueError(
                f"run {id!r} has been changed since it was exported: the checksum does not match. "
                "The order of keys counts too"
            )
        self.runs[id] = WholeRun(rebuilt_row(id, self._records, updated), self._records, self._inbox)
        check_usable(self.runs[id])
        self._run = None


def _decoded(line: str) -> object:
    try:
        return msgspec.json.decode(line)
    except msgspec.DecodeError as error:
        raise ValueError(f"each line must be one whole JSON object ({error})") from None


def parse(lines: Iterable[str], name: str) -> list[WholeRun]:
    """Raises UsageError, with the line, unless all of it is sound."""
    reader, is_empty = _Reader(), True
    try:
        for number, line in enumerate(lines, 1):
            if line.strip():
                is_empty = False
                try:
                    reader.take(_decoded(line))
                except (ValueError, UsageError, RecursionError) as error:
                    raise UsageError(f"{name}, line {number}: {error}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text. Unpack it, or save it as UTF-8.") from None
    if is_empty or reader.before is not None:
        raise UsageError(f"{name} is {'empty' if is_empty else 'cut short: its last lines are missing'}")
    return list(reader.runs.values())
