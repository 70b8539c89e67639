from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class UnstorableError(TypeError):
    """A value cannot be stored. `path` leads to the part at fault, like `[2].client`."""

    def __init__(self, reason: str, path: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.path = path

    def __str__(self) -> str:
        path = self.path if len(self.path) <= 120 else f"{self.path[:60]} ... {self.path[-50:]}"
        return f"at {path}: {self.reason}" if path else self.reason


class ShapeError(Exception):
    """A stored value no longer fits the classes that are loaded."""


def reports_damage(read: Callable[P, R]) -> Callable[P, R]:
    @wraps(read)
    def reporting(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return read(*args, **kwargs)
        except (ShapeError, MemoryError):
            raise
        except Exception as error:
            raise ShapeError(f"the stored value is damaged: {error}") from error

    return reporting


class ActivityError(Exception):
    """Stands in for a recorded exception whose class is not loaded."""

    def __init__(self, type_name: str, message: str = "") -> None:
        super().__init__(type_name, message)
        self.type_name = type_name
        self.message = message

    def __str__(self) -> str:
        return f"{self.type_name}: {self.message}" if self.message else self.type_name
