"""The figures in docs/limits.md, and for each the code that tries it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tests.support import ROOT

_ROW = re.compile(r"^\| (.+?) \| ([\d,]+)( MiB)?", re.MULTILINE)

FIGURES = {
    what: int(number.replace(",", "")) * (2**20 if unit else 1)
    for what, number, unit in _ROW.findall((ROOT / "docs/limits.md").read_text(encoding="utf-8"))
}


class Short(Exception):
    """For input that is not refused, but does not get through whole."""


class Trial(NamedTuple):
    attempt: Callable[[int], object]
    error: type[Exception]
    message: str
    is_slow: bool


TRIALS = {}


def limit(what, error, message="", *, slow=False):
    """The function takes a size. It must return at the limit, and raise this one step past it."""

    def register(attempt):
        TRIALS[what] = Trial(attempt, error, message, slow)
        return attempt

    return register
