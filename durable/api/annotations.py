"""From Python 3.14, reading annotations evaluates them, and fails on a name that is defined later or never.

These leave such a name as a forward reference, as if it had been written in quotes.
"""

from __future__ import annotations

import inspect
import sys
import typing
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(fn: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
        return inspect.signature(fn, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF)

    def written_annotations(owner: Any) -> dict[str, Any]:
        return get_annotations(owner, format=Format.FORWARDREF)

    def class_hints(cls: type, names: dict[str, Any]) -> dict[str, Any]:
        """Raises NameError for a name that neither its module nor `names` has."""
        known = typing.get_type_hints(cls, localns=names, include_extras=True, format=Format.FORWARDREF)
        return typing.get_type_hints(SimpleNamespace(__annotations__=known), {}, names, include_extras=True)

else:
    signature_of = inspect.signature
    written_annotations = inspect.get_annotations

    def class_hints(cls: type, names: dict[str, Any]) -> dict[str, Any]:
        return typing.get_type_hints(cls, localns=names, include_extras=True)


class WrappedAnnotations:
    """As a wrapper class's `__annotations__`, which `update_wrapper` no longer sets on its instances."""

    def __get__(self, wrapper: Any, owner: type) -> dict[str, Any]:
        return {} if wrapper is None else getattr(wrapper.__wrapped__, "__annotations__", {})
