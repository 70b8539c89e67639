"""A frame is the records that one run adds in one commit, under one checksum."""

import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import msgspec

from journal import packed
from journal.errors import JournalDamaged
from journal.records import Letter, Record
from journal.store import Loaded, since_restart

_SPLIT_ABOVE = 64 * 2**20  # databases cap a field at about 1 GB
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Record]).decode

Frame: TypeAlias = tuple[int, int, bytes]
"""The position of its first record, its checksum, and its records."""


def _checksum(run: str, position: int, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(f"{run}:{position}".encode()))


def pack(run: str, position: int, records: Sequence[Record]) -> list[Frame]:
    data = _encode(records)
    if len(data) <= _SPLIT_ABOVE or len(records) == 1:
        return [(position, _checksum(run, position, data), data)]
    del data
    half = len(records) // 2
    return pack(run, position, records[:half]) + pack(run, position + half, records[half:])


def unpack(run: str, frames: Iterable[Frame], at_least: int, base: int = 0) -> Sequence[Record]:
    """`frames` come in order from `base`. `at_least` is a length that the run is known to have had."""
    records: list[Record] | packed.PackedRecords = []
    following, pack_at = base, base + packed.PACKED_FROM

    def damaged(why: str) -> JournalDamaged:
        return JournalDamaged(
            f"run {run!r} is damaged at record {base + len(records)}: {why}",
            "Restore the journal from a backup, or start the run under another id.",
        )

    for position, checksum, data in frames:
        if position != following:
            raise damaged("records are missing")
        if type(data) is not bytes or checksum != _checksum(run, position, data):
            raise damaged("the checksum does not match")
        try:
            records.extend(_decode(data))
        except msgspec.DecodeError as error:
            raise damaged(str(error)) from None
        if (following := base + len(records)) > pack_at and type(records) is list:
            records = packed.PackedRecords(records)
    if base + len(records) < at_least:
        raise damaged("records are missing")
    return records


def loaded(run: str, rows: list[Any], *, whole: bool) -> Loaded:
    """From `(-2, length, base)` if the run has a row, `(-1, number, data)` for each unread letter, and its frames."""
    if not rows:
        return Loaded(0, [], [])
    _, length, base = rows[0] if rows[0][0] == -2 else (-2, 0, 0)
    base = 0 if whole else base
    letters = [unpack_letter(run, number, data) for kind, number, data in rows if kind == -1]
    records = unpack(run, [row for row in rows if row[0] not in (-2, -1)], length, base)
    has_lost_its_row = not length and not whole
    return since_restart(records) if has_lost_its_row else Loaded(base, records, letters)


def pack_letter(letter: Letter) -> bytes:
    data = _encode([letter])
    return zlib.crc32(data).to_bytes(4) + data


def unpack_letter(run: str, number: int, sealed: bytes) -> Letter:
    if isinstance(sealed, bytes) and sealed[:4] == zlib.crc32(sealed[4:]).to_bytes(4):
        with suppress(ValueError):
            [letter] = _decode(sealed[4:])
            if isinstance(letter, Letter):
                letter.number = number
                return letter
    raise JournalDamaged(
        f"letter {number} in the inbox of run {run!r} is damaged", "Restore the journal from a backup."
    )
