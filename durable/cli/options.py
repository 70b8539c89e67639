"""The options that commands share."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import click

from journal import JournalError, anchored, locate, shown

F = TypeVar("F", bound=Callable[..., Any])


class JournalPlace(NamedTuple):
    location: str
    """It holds in any working directory."""
    flag: str | None
    """What `--journal` must say in a later command, if anything. It has no password."""

    def __str__(self) -> str:
        return shown(self.location)


def _place(ctx: click.Context, param: click.Parameter, given: str | None) -> JournalPlace:
    location = anchored(locate(given))
    is_default = not given or location == _default_place()
    return JournalPlace(location, None if is_default else shown(str(given)))


def _default_place() -> str | None:
    try:
        return anchored(locate(None))
    except JournalError:  # it is not the one in use
        return None


def together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(fn: F) -> F:
        for decorator in reversed(decorators):
            fn = decorator(fn)
        return fn

    return decorate


class _Seconds(click.ParamType):  # type: ignore[type-arg]
    name = "duration"
    example = "a duration such as 90s, 15m, 2h or 30d"
    _UNITS: tuple[tuple[str, int], ...] = (("w", 604800), ("d", 86400), ("h", 3600), ("m", 60), ("s?", 1))

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        pattern = "".join(rf"(?:(\d{{1,9}}(?:\.\d+)?){unit})?" for unit, _ in self._UNITS)
        if not (match := re.fullmatch(pattern, str(value))) or not any(match.groups()):
            self.fail(f"expected {self.example}, got {value!r}")
        return sum(float(n or 0) * size for n, (_, size) in zip(match.groups(), self._UNITS, strict=True))


class _Age(_Seconds):
    """Someone who writes 30 may mean days, and would lose all but the last half minute."""

    example = "a number with a unit, such as 90s, 45m, 12h, 30d or 4w"
    _UNITS = (*_Seconds._UNITS[:-1], ("s", 1))


class _Deadline(_Seconds):
    example = f"{_Seconds.example}, or a time such as 2030-01-31T17:00"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            at = datetime.fromisoformat(value).astimezone() if "-" in value else None
        except (ValueError, OverflowError):
            at = None
        if at and at < datetime.now().astimezone():
            self.fail(f"{value} has passed")
        return at or super().convert(value, param, ctx)


SECONDS, AGE, DEADLINE = _Seconds(), _Age(), _Deadline()

journal_option = click.option(
    "--journal",
    metavar="PATH|URL",
    callback=_place,
    help="The journal. Default: DURABLE_JOURNAL, else .durable/journal.db.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
name_option = click.option("--as", "by", metavar="NAME", help="The name to record. Default: your login name.")
reason_option = click.option("-m", "--reason", default="", metavar="TEXT", help="Why, for the record.")
question_option = click.option(
    "-q",
    "--question",
    metavar="WHICH",
    help="Its reference, or whole words of its text. Needed off a terminal.",
)
TAKES_NEGATIVES = {"ignore_unknown_options": True}
"""The settings of a command whose last argument may be -5."""
reading_options = together(journal_option, json_option)
