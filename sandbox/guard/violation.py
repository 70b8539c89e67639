"""What happens when workflow code does something forbidden."""

import linecache
import os
import sys
from types import FrameType

from sandbox.guard.exemptions import is_exempt, unguarded
from sandbox.guard.frames import user_frame
from sandbox.guard.steps import state


class DeterminismError(Exception):
    """Workflow code did something that a replay could not repeat."""


def forbid(what: str, remedy: str) -> None:
    """Report and raise a violation, unless the caller is exempt or is not workflow code.

    `what` is the message's first line and `remedy` its last; the user's line goes between them.
    """
    if state.report is not None and not is_exempt(sys._getframe()):
        raise violation(what, remedy)


def violation(what: str, remedy: str) -> DeterminismError:
    """Build the error and report it, so that it counts even if the workflow catches it."""
    with unguarded():
        error = DeterminismError("\n".join([what, *_location(sys._getframe(1)), remedy]))
        if state.report is not None:
            state.report(error)
    return error


def _location(innermost: FrameType) -> list[str]:
    frame = user_frame(innermost)
    if frame is None:
        return []
    path = frame.f_code.co_filename
    source = linecache.getline(path, frame.f_lineno, frame.f_globals).strip()
    place = f"  {os.path.basename(path)}:{frame.f_lineno} in {frame.f_code.co_name}"
    return [f"{place}:  {source}" if source else place]
