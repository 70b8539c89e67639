"""Point references that were taken before the guard was installed at the guarded functions."""

import gc
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from types import CellType, FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import Any

from sandbox.guard.clocks import CLOCK_CLASSES, guard_bound_clocks
from sandbox.guard.rules import CLOCK
from sandbox.guard.wrappers import GuardedFunction

_USUAL_HOLDERS = {"queue", "random", "sqlite3", "sqlite3.dbapi2", "subprocess", "threading", "uuid"}


def sweep(guarded: list[GuardedFunction]) -> None:
    """Covers globals, attributes, dicts, lists, closures, default arguments and partials."""
    # A search costs the heap's size times the number of things sought, and most functions have no other holder.
    _rebind_usual_holders(guarded)
    probe = GuardedFunction([].append, "", CLOCK)
    unshared = sys.getrefcount(probe.original)
    guarded = [function for function in guarded if sys.getrefcount(function.original) > unshared]
    found = _referrers(chain((function.original for function in guarded), CLOCK_CLASSES))
    _rebind_all(found, guarded)
    if clocks := guard_bound_clocks(found):
        _rebind_all(_referrers(clock.original for clock in clocks), clocks)


def _referrers(items: Iterable[object]) -> list[Any]:
    sought = tuple(items)
    return [found for found in gc.get_referrers(*sought) if found is not sought] if sought else []


def _rebind_all(found: list[Any], guarded: list[GuardedFunction]) -> None:
    replacements = {id(function.original): function for function in guarded}
    # Types are compared directly throughout: isinstance() would wake lazy proxies.
    holders = [
        holder
        for holder in found
        if type(holder) is not GuardedFunction
        and not replacements.keys().isdisjoint(map(id, gc.get_referents(holder)))
    ]
    for owner in _owners(holders):
        if type(owner) is FunctionType and owner.__defaults__:
            owner.__defaults__ = tuple(replacements.get(id(value), value) for value in owner.__defaults__)
        elif issubclass(type(owner), type):
            for name, value in list(vars(owner).items()):
                if id(value) in replacements:
                    with suppress(TypeError):  # A class written in C.
                        type.__setattr__(owner, name, replacements[id(value)])
    for holder in holders:
        _rebind(holder, replacements)


def _owners(holders: list[Any]) -> list[Any]:
    """Default arguments and class attributes can only be set through their owner, one step further out."""
    owners = []
    sought: list[object] = []
    for holder in holders:
        if type(holder) is tuple:
            sought.append(holder)
        elif type(holder) is dict and "__module__" in holder:
            entry = holder.get("__dict__")  # It names its class, which saves a search.
            owner = entry.__objclass__ if type(entry) is GetSetDescriptorType else object
            if gc.get_referents(vars(owner))[0] is holder:
                owners.append(owner)
            else:
                sought.append(holder)
    return owners + _referrers(sought)


def _rebind_usual_holders(guarded: list[GuardedFunction]) -> None:
    replacements = {id(function.original): function for function in guarded}
    for name in sys.modules.keys() & _USUAL_HOLDERS:
        _rebind(getattr(sys.modules[name], "__dict__", {}), replacements)
    for table in os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids:
        listed = [replacements[id(function)] for function in table if id(function) in replacements]
        table.difference_update(listed)  # A stand-in is equal to its original.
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
