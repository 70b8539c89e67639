"""What a question guards must not go ahead unasked."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, cast

from durable.replay.passes import current_pass
from durable.replay.stacks import caller

F = TypeVar("F", bound=Callable[..., Coroutine[Any, Any, Any]])


def must_be_awaited(fn: F) -> F:
    @functools.wraps(fn)
    def make(*args: Any, **kwargs: Any) -> Any:
        coroutine: Any = fn(*args, **kwargs)
        if this := current_pass():
            this.unawaited.expect(coroutine, caller())
        return coroutine

    return cast(F, make)
