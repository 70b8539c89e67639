"""The libraries of the `graphs` extra, which load on first use."""

from functools import cache
from importlib import import_module
from typing import Any

from durable.replay.errors import UsageError
from journal.extras import needs_extra
from sandbox import unguarded


@cache
def library(name: str) -> Any:
    try:
        with unguarded():
            return import_module(name)
    except ImportError as error:
        raise UsageError(needs_extra("this", "graphs", error)) from None
