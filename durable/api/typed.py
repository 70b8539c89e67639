"""Plain data from outside, checked against an annotation and made into that type."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from durable.replay.calls import Typed
from durable.replay.errors import UsageError

__all__ = ["Typed", "convert", "guess"]

_LISTED = 30


def convert(value: object, hint: Any, what: str) -> Any:
    """Raises a UsageError that starts with `what`, and gives the path, the expected and the actual."""
    from durable.api.conversion import Mismatch, from_data, from_text

    try:
        return from_text(value.text, hint) if isinstance(value, Typed) else from_data(value, hint)
    except Mismatch as error:
        raise UsageError(f"{what}{f', at {error.path}' if error.path else ''}: {error.problem}") from None
    except RecursionError:
        raise UsageError(f"{what}: it is nested too deeply") from None


def guess(word: str, known: Iterable[str]) -> str:
    """A sentence for someone who has written a name that is not known."""
    from difflib import get_close_matches

    names = list(known)
    if close := get_close_matches(word, names, 1):
        return f"Did you mean {close[0]!r}?"
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return f"It has: {', '.join(names[:_LISTED])}{more}." if names else "It has none."
