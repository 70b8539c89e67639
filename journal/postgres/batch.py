"""One commit, as the parameters of the `append` function."""

from collections.abc import Iterable, Iterator, Sequence

from journal.frames import pack, pack_letter
from journal.parameters import as_json
from journal.store import Append, Posted

_LONGEST_RING = 7900  # NOTIFY takes 8,000 bytes


class Batch:
    def __init__(self, appends: Sequence[Append], copied: Iterable[tuple[str, Posted]] = ()) -> None:
        self._bytes = bytearray()
        self.frames = [
            (each.run, position, checksum, *self._place(data))
            for each in appends
            for position, checksum, data in pack(each.run, each.position, each.records)
        ]
        self._rows = {
            each.run: (*each.row, each.position + len(each.records)) for each in appends if each.row
        }
        self._stalled = {each.run: True for each in appends if each.row and not each.progressed}
        self._letters: list[tuple[object, ...]] = [
            (to, None, None, *self._place(pack_letter(letter)))
            for each in appends
            for to, letter in each.letters
        ]
        self._letters += [
            (to, letter.number, None if key is None else key.encode(), *self._place(pack_letter(letter)))
            for to, (letter, key) in copied
        ]

    def _place(self, data: bytes) -> tuple[int, int]:
        start = len(self._bytes) + 1
        self._bytes += data
        return start, len(data)

    def parameters(self) -> list[object]:
        lists = self.frames, list(self._rows.values()), self._stalled, self._letters
        return [self._bytes, *(as_json(each) if each else None for each in lists)]


def rings(sender: int, runs: Iterable[str]) -> Iterator[str]:
    lines: list[str] = []
    size = 0
    for run in runs:
        if size + (more := len(run.encode()) + 1) > _LONGEST_RING and lines:
            yield "\n".join([str(sender), *lines])
            lines, size = [], 0
        if more <= _LONGEST_RING:
            lines.append(run)
            size += more
    if lines:
        yield "\n".join([str(sender), *lines])
