"""Dask. When a worker dies, its scheduler runs the tasks again by itself, which only the run's own retry may do."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from typing import Any

from durable.api.context import WorkerLost
from durable.runtime.executors.remote import perform_in_silence

_connecting = threading.Lock()
"""A worker makes its client on first use, and two threads that do so at once can trip each other."""


def dask_executor(given: Any) -> Executor | None:
    """None unless it is a client, or a client's executor."""
    if "distributed" not in sys.modules:
        return None
    from distributed import Client
    from distributed.cfexecutor import ClientExecutor

    if isinstance(given, Client):
        given = given.get_executor()
    if not isinstance(given, ClientExecutor):
        return None
    return _DaskExecutor(given._client, given._kwargs | {"pure": False, "retries": 0})


class _DaskExecutor(Executor):
    """Dask's own never settles a future whose task fails while its result is being fetched."""

    def __init__(self, client: Any, options: dict[str, Any]) -> None:
        self._client, self._options = client, options

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        task = self._client.submit(fn, *args, **kwargs, **self._options)
        outcome: Future[Any] = Future()
        # Releasing withdraws a task. Cancelling its fetch would cancel the others that share the request.
        outcome.add_done_callback(lambda _: task.release())
        self._client.loop.add_callback(_fetch, task, outcome)
        return outcome


async def _fetch(task: Any, outcome: Future[Any]) -> None:
    with suppress(InvalidStateError):  # the try was cancelled
        try:
            result = await task
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)


def perform_at_most_once(data: bytes) -> bytes:
    from distributed import get_client, get_worker

    # Nested, so that it is sent by value: the scheduler need not have this package.
    def claim(key: object, dask_scheduler: Any) -> bool:
        task = dask_scheduler.tasks.get(key)
        if task is None or "durable" in (task.metadata or {}):
            return False
        task.metadata = {**(task.metadata or {}), "durable": "begun"}
        return True

    with _connecting:
        client = get_client()
    if not client.run_on_scheduler(claim, get_worker().get_current_task()):
        raise WorkerLost("the Dask worker that had this call was lost")
    return perform_in_silence(data)
