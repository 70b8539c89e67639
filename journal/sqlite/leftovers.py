"""Checks that a journal's three files belong together, before SQLite sees them.

SQLite takes a log that is cut short, damaged or missing for the end of the commits, and says nothing. But the
log's index, which a crash leaves behind, says how far the log went. Both are described in
https://sqlite.org/walformat.html and https://sqlite.org/fileformat2.html.
"""

import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

from journal.errors import JournalDamaged
from journal.sqlite.errors import lost_commits
from journal.sqlite.files import beside, size_of

_INDEX_HEAD = struct.Struct("=12xBxHI12x8s8x")
_FOLDED = struct.Struct("=I")
_LOG_HEAD, _FRAME_HEAD = 32, 24


class _Index(NamedTuple):
    page_size: int
    frames: int
    salt: bytes


def loss_in_log(path: Path) -> JournalDamaged | None:
    """Only while no connection has the journal open."""
    index = _read_index(path)
    if index and (why := _loss(path, index)) and _read_index(path) == index:  # else someone has just come
        return lost_commits(path, why)
    return None


def _read_index(path: Path) -> _Index | None:
    """None unless it tells of commits that are in the log alone."""
    size = _INDEX_HEAD.size
    try:
        with open(beside(path, "shm"), "rb") as file:
            data = file.read(2 * size + _FOLDED.size)
        is_ready, page_size, frames, salt = _INDEX_HEAD.unpack_from(data)
        [folded] = _FOLDED.unpack_from(data, 2 * size)
    except (OSError, struct.error):
        return None
    is_sound = is_ready and data[:size] == data[size : 2 * size]
    return _Index(page_size, frames, salt) if is_sound and frames > folded else None


def _loss(path: Path, index: _Index) -> str | None:
    log = beside(path, "wal")
    if not size_of(path):
        return None  # it was deleted, for a new start
    try:
        with open(log, "rb") as file:
            return _loss_in(file, index, log.name)
    except FileNotFoundError:
        return f"{log.name} is missing"


def _loss_in(file: BinaryIO, index: _Index, name: str) -> str | None:
    if len(head := file.read(_LOG_HEAD)) < _LOG_HEAD:
        return f"{name} is cut short"
    order = ">" if head[3] & 1 else "<"
    if (sums := _summed(head[:24], order, (0, 0))) != struct.unpack(">II", head[24:]):
        return f"{name} is damaged"
    if head[16:24] != index.salt:
        return None  # the index is never synced, so after a power cut it may be that of an earlier log
    for _ in range(index.frames):
        if len(frame := file.read(_FRAME_HEAD + index.page_size)) < _FRAME_HEAD + index.page_size:
            return f"{name} is cut short"
        sums = _summed(frame[:8] + frame[_FRAME_HEAD:], order, sums)
        if frame[8:_FRAME_HEAD] != index.salt + struct.pack(">II", *sums):
            return f"{name} is damaged"
    return None


def _summed(data: bytes, order: str, sums: tuple[int, int]) -> tuple[int, int]:
    first, second = sums
    for one, other in struct.iter_unpack(f"{order}II", data):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    return first, second
