"""`saga`: undo the steps so far, if a later one fails or the run is cancelled."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, Self

from durable.api.shielding import anyio_shield
from durable.replay.cleanup import OCCASION
from durable.replay.passes import current_pass

P = ParamSpec("P")


class saga:
    def __init__(self) -> None:
        self._undos: list[tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]] = []

    async def __aenter__(self) -> Self:
        return self

    def undo(self, fn: Callable[P, Any], /, *args: P.args, **kwargs: P.kwargs) -> None:
        """If the block ends in an error, call this. The latest is called first."""
        if not callable(fn):
            if inspect.iscoroutine(fn):
                fn.close()
            raise TypeError(
                "pass the function and then its arguments, as in undo(refund, order), without calling it"
            )
        self._undos.append((fn, args, kwargs))

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None or isinstance(error, (GeneratorExit, KeyboardInterrupt)):
            return
        if (this := current_pass()) and this.loop.closing:  # the run is only being put away
            return
        troubles: list[BaseException] = []
        with anyio_shield():
            while self._undos:
                fn, args, kwargs = self._undos.pop()
                try:
                    if inspect.isawaitable(undoing := fn(*args, **kwargs)):
                        await _whole(undoing, troubles)
                except Exception as trouble:  # the earlier steps still need undoing
                    troubles.append(trouble)
        if failures := [trouble for trouble in troubles if isinstance(trouble, Exception)]:
            # Whoever handles the first error would take the steps for undone.
            raise ExceptionGroup(f"undoing failed, after {error!r}", failures) from error
        if troubles:
            raise troubles[0]


async def _whole(undoing: Any, troubles: list[BaseException]) -> None:
    """A cancellation that comes during an undo waits for the rest."""
    token = OCCASION.set("undo")
    task = asyncio.ensure_future(undoing)
    OCCASION.reset(token)
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as cancelled:
            troubles.append(cancelled)
    task.result()
