"""Numbers, times and users' text, as they are shown."""

import os
import shlex
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from durable.api.output import harmless

if TYPE_CHECKING:
    from journal.records import Usage

COLOURS = {
    **dict.fromkeys(["running", "waiting"], "cyan"),
    **dict.fromkeys(["paused", "blocked", "interrupted"], "yellow"),
    **dict.fromkeys(["queued", "pending", "ready", "cancelled", "superseded"], "bright_black"),
    "success": "green",
    "failed": "red",
}


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    """Harmless to a terminal, but for its colour."""
    text = harmless(text)
    return click.style(text, fg=colour, bold=bold or None) if text and (colour or bold) else text


def verdict(status: str) -> str:
    """What follows "Run ID"."""
    ended = {"success": "succeeded", "failed": "failed", "cancelled": "was cancelled"}
    return styled(ended.get(status, f"is {status}"), COLOURS[status])


def one_line(text: str, longest: int = 200) -> str:
    text = " ".join(text[: 4 * longest].split())
    return harmless(text if len(text) <= longest else f"{text[: longest - 3]}...")


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def columns(rows: Sequence[Sequence[str]], right: Iterable[int] = ()) -> list[str]:
    """Align cells, which may have colour. Empty columns are left out."""
    right = set(right)
    sizes = [[width_of(click.unstyle(cell) if "\x1b" in cell else cell) for cell in row] for row in rows]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    return [
        "  ".join(
            " " * (width - size) + cell if index in right else cell + " " * (width - size)
            for index, (cell, size, width) in enumerate(zip(row, row_sizes, widths, strict=True))
            if width
        ).rstrip()
        for row, row_sizes in zip(rows, sizes, strict=True)
    ]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{max(seconds, 0) * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes} m {rest:02} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60:02} m"


def moment(at: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))
    except (OverflowError, OSError, ValueError):  # beyond the calendar, as in a damaged row
        return f"{at:g}"


def dollars(usd: float) -> str:
    return f"${usd:,.{2 if usd >= 1 else 4}f}"


def cost(usage: "Usage | None") -> str:
    if usage is None:
        return ""
    parts = [count(usage.tokens, "token")] if usage.tokens else []
    if usage.usd:
        parts.append(dollars(usage.usd))
    return ", ".join(parts)


def command_line(verb: str, id: str, journal: str | None, *flags: str, then: Sequence[str] = ()) -> str:
    """A command on a run, ready to be pasted into a shell. `then` are the arguments after the id."""
    options = [*flags, *(["--journal", journal] if journal else [])]
    arguments = [id, *then]
    is_dashed = any(word.startswith("-") for word in arguments)
    words = ["durable", verb, *([*options, "--", *arguments] if is_dashed else [*arguments, *options])]
    if os.name == "nt":
        from subprocess import list2cmdline

        return harmless(list2cmdline(words))
    return harmless(shlex.join(words))
