"""What a question guards must not go ahead unasked."""

import functools
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, cast

from durable.replay.passes import current_pass

F = TypeVar("F", bound=Callable[..., Coroutine[Any, Any, Any]])


def must_be_awaited(fn: F) -> F:
    @functools.wraps(fn)
    def make(*args: Any, **kwargs: Any) -> Any:
        coroutine: Any = fn(*args, **kwargs)
        if this := current_pass():
            this.unawaited.made(coroutine, sys._getframe(1), is_question=True)
        return coroutine

    return cast(F, make)
