"""Finding the user's lines among ours and the event loop's."""

import asyncio
import os
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import FrameType
from typing import Any

from durable.replay.calls import Place

_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_MACHINERY = (
    *(os.path.join(_ROOT, package, "") for package in ("durable", "journal", "sandbox")),
    os.path.join(os.path.dirname(asyncio.__file__), ""),
)
_LOOP = os.path.join(_ROOT, "sandbox", "loop.py")
_LIBRARIES = [
    os.path.join("", "site-packages", name, "") for name in ("anyio", "pydantic_ai", "pydantic_graph")
]


@lru_cache(maxsize=4096)
def is_machinery(file: str) -> bool:
    return file.startswith(_MACHINERY) or any(library in file for library in _LIBRARIES)


def users_frame(frame: FrameType | None) -> FrameType | None:
    """The nearest frame of the user's in the running task, from this one outward."""
    while frame:
        code = frame.f_code
        if not is_machinery(code.co_filename):
            return frame
        if code.co_name == "settle" and code.co_filename == _LOOP:
            break
        frame = frame.f_back
    return None


def users_frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame := users_frame(frame):
        yield frame
        frame = frame.f_back


def caller() -> Place | None:
    frame = users_frame(sys._getframe(2))
    return (frame.f_code.co_filename, frame.f_lineno) if frame else None


def awaiting(coroutine: Any) -> Iterator[FrameType]:
    """The frames of a suspended coroutine, outermost first."""
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await
