"""Checks that a journal's three files belong together, before SQLite sees them.

SQLite takes a log that is cut short, damaged or missing for the end of the commits, and says nothing. But the
log's index, which a crash leaves behind, says how far the log went. Both are described in
https://sqlite.org/walformat.html and https://sqlite.org/fileformat2.html.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from journal.errors import JournalDamaged
from journal.sqlite.errors import lost_commits
from journal.sqlite.files import beside, size_of

_INDEX_HEAD = struct.Struct("=12xB3xI12x8s8x")
_FOLDED = struct.Struct("=I")
_LOG_HEAD = struct.Struct(">I4xI4x8sII")
_FRAME_HEAD = struct.Struct(">4xI8sII")


class _Index(NamedTuple):
    frames: int
    salt: bytes


class _Head(NamedTuple):
    page_size: int
    salt: bytes
    order: str
    sums: tuple[int, int]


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
        is_ready, frames, salt = _INDEX_HEAD.unpack_from(data)
        [folded] = _FOLDED.unpack_from(data, 2 * size)
    except (OSError, struct.error):
        return None
    is_sound = is_ready and data[:size] == data[size : 2 * size]
    return _Index(frames, salt) if is_sound and frames > folded else None


def _loss(path: Path, index: _Index) -> str | None:
    log = beside(path, "wal")
    if not size_of(path):
        return None  # it was deleted, for a new start
    try:
        with open(log, "rb") as file:
            head = _read_head(file)
            if head and head.salt != index.salt:
                return (
                    None  # the index is never synced, so after a power cut it may be that of an earlier log
                )
            if head and sum(1 for _ in islice(_frames(file, head), index.frames)) == index.frames:
                return None
    except FileNotFoundError:
        return f"{log.name} is missing"
    except OSError:
        return None  # SQLite will say what is wrong
    return f"{log.name} is cut short or damaged"


def has_commit(path: Path) -> bool:
    """Whether the log has any. Nothing locks that file, so it may be opened and closed at any time."""
    with suppress(FileNotFoundError), open(beside(path, "wal"), "rb") as file:
        if head := _read_head(file):
            return any(_frames(file, head))
    return False


def _read_head(file: BinaryIO) -> _Head | None:
    if len(data := file.read(_LOG_HEAD.size)) < _LOG_HEAD.size:
        return None
    magic, page_size, salt, *sums = _LOG_HEAD.unpack(data)
    order = ">" if magic & 1 else "<"
    found = _summed(data[:-8], order, (0, 0))
    return _Head(page_size, salt, order, found) if list(found) == sums else None


def _frames(file: BinaryIO, head: _Head) -> Iterator[bool]:
    """For each frame up to the first that is not sound, whether it ends a commit."""
    sums, size = head.sums, _FRAME_HEAD.size + head.page_size
    while len(frame := file.read(size)) == size:
        pages, salt, *stored = _FRAME_HEAD.unpack_from(frame)
        sums = _summed(frame[:8] + frame[_FRAME_HEAD.size :], head.order, sums)
        if salt != head.salt or list(sums) != stored:
            return
        yield pages > 0


def _summed(data: bytes, order: str, sums: tuple[int, int]) -> tuple[int, int]:
    first, second = sums
    for one, other in struct.iter_unpack(f"{order}II", data):
        first = (first + one + second) & 0xFFFFFFFF
        second = (second + other + first) & 0xFFFFFFFF
    return first, second
