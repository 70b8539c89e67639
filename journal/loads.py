"""The runs that are asked for in one turn of the event loop are read by one statement."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextvars import Context
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeAlias

_RUNS_A_STATEMENT = 50
_WITHOUT_ID = itemgetter(1, 2, 3)
_Rows: TypeAlias = list[tuple[Any, ...]]
_Askers: TypeAlias = list[tuple[str, asyncio.Future[_Rows]]]


class Loads:
    def __init__(self, fetch: Callable[[list[str]], Awaitable[Iterable[Sequence[Any]]]]) -> None:
        """Each row that `fetch` gives starts with its run's id."""
        self._fetch = fetch
        self._next: _Askers | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def rows(self, run: str) -> _Rows:
        if "\0" in run:  # no id has one, and a server would refuse the whole statement
            return []
        run.encode()  # a surrogate fails here, for this caller alone
        if self._next is None or len(self._next) == _RUNS_A_STATEMENT:
            self._next = []
            self._tasks.add(task := asyncio.Task(self._read(self._next), context=Context()))
            task.add_done_callback(self._tasks.discard)
        answer: asyncio.Future[_Rows] = asyncio.Future()
        self._next.append((run, answer))
        return await answer

    async def _read(self, askers: _Askers) -> None:
        self._next = None
        found: dict[str, _Rows] = {run: [] for run, _ in askers}
        try:
            for run, rows in groupby(await self._fetch(list(found)), itemgetter(0)):
                found[run] += map(_WITHOUT_ID, rows)
            for run, answer in askers:
                if not answer.done():
                    answer.set_result(found[run])
        except Exception as error:
            for _, answer in askers:
                if not answer.done():
                    answer.set_exception(error)
        finally:
            for _, answer in askers:
                answer.cancel()

    async def close(self) -> None:
        """Whoever has asked gets an answer, or the store's error."""
        if self._tasks:
            await asyncio.wait(self._tasks)
