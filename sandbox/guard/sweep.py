"""Point references that were taken before the guard was installed at the guarded functions."""

import gc
import os
import sys
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MemberDescriptorType
from typing import Any

from sandbox.guard.rules import CLOCK
from sandbox.guard.wrappers import GuardedFunction


def sweep(guarded: list[GuardedFunction]) -> None:
    """Covers globals, attributes, dicts, lists, closures, default arguments and partials."""
    # The search costs the heap's size times the number of functions, and most have no other holder.
    _rebind_os_tables(guarded)
    probe = GuardedFunction([].append, "", CLOCK)
    unshared = sys.getrefcount(probe.original)
    guarded = [function for function in guarded if sys.getrefcount(function.original) > unshared]
    replacements = {id(function.original): function for function in guarded}
    # Types are compared directly throughout: isinstance() would wake lazy proxies.
    holders = gc.get_referrers(*(function.original for function in guarded))
    # Default arguments and class attributes can only be set through their owner, one step further out.
    owned = [h for h in holders if type(h) is tuple or (type(h) is dict and "__module__" in h)]
    for owner in gc.get_referrers(*owned):
        if type(owner) is FunctionType and owner.__defaults__:
            owner.__defaults__ = tuple(replacements.get(id(value), value) for value in owner.__defaults__)
        elif issubclass(type(owner), type):
            for name, value in list(vars(owner).items()):
                if id(value) in replacements:
                    with suppress(TypeError):  # A class written in C.
                        type.__setattr__(owner, name, replacements[id(value)])
    for holder in holders:
        if type(holder) is not GuardedFunction:
            _rebind(holder, replacements)


def _rebind_os_tables(guarded: list[GuardedFunction]) -> None:
    """They are the only other holders of most of its functions. A stand-in is equal to its original."""
    for table in os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids:
        listed = [function for function in guarded if function in table]
        table.difference_update(listed)
        table.update(listed)


def _rebind(holder: Any, replacements: dict[int, GuardedFunction]) -> None:
    kind = type(holder)
    if kind is dict or kind is list:
        copy = holder.copy()
        for key, value in copy.items() if kind is dict else enumerate(copy):
            if id(value) in replacements:
                with suppress(LookupError):  # Another thread may be changing it.
                    if holder[key] is value:
                        holder[key] = replacements[id(value)]
    elif kind is CellType:
        holder.cell_contents = replacements.get(id(holder.cell_contents), holder.cell_contents)
    elif kind is partial:
        function = replacements.get(id(holder.func), holder.func)
        holder.__setstate__((function, holder.args, holder.keywords, vars(holder)))
    elif kind is staticmethod:
        holder.__init__(replacements.get(id(holder.__func__), holder.__func__))
    else:
        _rebind_attributes(holder, replacements)


def _rebind_attributes(holder: object, replacements: dict[int, GuardedFunction]) -> None:
    with suppress(AttributeError):
        _rebind(object.__getattribute__(holder, "__dict__"), replacements)
    for base in type(holder).__mro__:
        for slot in list(vars(base).values()):
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError, KeyError):  # Empty, read-only, or holding something else.
                    slot.__set__(holder, replacements[id(slot.__get__(holder))])
