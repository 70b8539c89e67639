"""What a function does with the value of the call that it is making, read from its bytecode."""

from __future__ import annotations

import dis
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from types import CodeType, FrameType
from typing import Literal, NamedTuple, TypeAlias

from durable.replay.calls import Place
from durable.replay.stacks import is_machinery

Use: TypeAlias = Literal["awaited", "handed on", "returned", "unclear", "dropped", "wasted"]

TESTS = ("POP_JUMP", "JUMP_IF", "TO_BOOL", "UNARY_NOT")
"""The instructions that only test a value's truth."""
_LOOKS = ("POP_JUMP", "TO_BOOL", "UNARY_NOT", "IS_OP", "COMPARE_OP", "FORMAT_", "CONVERT_VALUE")
_PASSED_OVER = ("LOAD_CONST", "LOAD_SMALL_INT")
_BY_TAKER: dict[str, Use] = {"GET_AWAITABLE": "awaited", "RETURN_VALUE": "returned", "POP_TOP": "dropped"}
_CALLS = ("CALL", "SEND")
_APPLIERS = frozenset({"map", "starmap"})
_OURS: tuple[None, Use] = None, "handed on"
_MOST_SITES = 10_000
_known: dict[tuple[int, int], tuple[tuple[Place | None, Use], CodeType]] = {}


def call_site(frame: FrameType) -> tuple[Place | None, Use]:
    """Where a frame is calling from, unless it is one of ours, and what it will do with the value."""
    code = frame.f_code
    if (known := _known.get(key := (id(code), frame.f_lasti))) is None:
        if len(_known) > _MOST_SITES:
            _known.clear()
        is_users = not is_machinery(code.co_filename)
        site = ((code.co_filename, frame.f_lineno), _use(frame)) if is_users else _OURS
        known = _known[key] = site, code  # holding the code keeps its id its own
    return known[0]


def _use(frame: FrameType) -> Use:
    """It is wasted if it goes into a variable that is never read, but to be tested, compared or printed."""
    code, offset = frame.f_code, frame.f_lasti
    whole = _instructions(code)
    if (current := _current(frame)).opname == "SEND":  # an `await`, whose value comes out past its loop
        offset = current.argval - 1
    taker = next(each for each in whole if each.offset > offset and each.opname != "END_SEND")
    if taker.opname in _BY_TAKER:
        return _BY_TAKER[taker.opname]
    if taker.opname.startswith(_LOOKS):
        return "dropped"
    if not taker.opname.startswith("STORE_"):
        return "handed on"
    if not taker.opname.startswith("STORE_FAST") or "locals" in code.co_names:
        return "unclear"
    name = taker.argval if isinstance(taker.argval, str) else taker.argval[0]
    is_read = any(
        each.operation == "LOAD_FAST" and each.name == name and not each.then.startswith(_LOOKS)
        for each in _accesses(whole)
    )
    return "handed on" if is_read else "wasted"


def final_use(frame: FrameType) -> Use:
    """What becomes of the value once the functions that only return it have done so."""
    while True:
        code, use = frame.f_code, call_site(frame)[1]
        # Else C code has made the call, and the value that the frame gets is another.
        is_direct = _current(frame).opname.startswith(_CALLS) and _APPLIERS.isdisjoint(code.co_names)
        if not is_direct:
            return "unclear"
        if use != "returned" or frame.f_back is None:
            return use
        frame = frame.f_back


def is_only_tested(frame: FrameType, *, is_maker: bool) -> bool:
    """Whether it takes the truth of a future for the answer, rather than ask if there is one to await."""
    whole, test = _instructions(frame.f_code), _current(frame)
    accesses = list(_accesses(whole))
    copies = {
        each.offset for each, following in pairwise(whole) if following is test and each.opname == "COPY"
    }
    tested = next((each for each in reversed(accesses) if each.next_offset in (test.offset, *copies)), None)
    if tested is None or not test.opname.startswith(TESTS):
        return True
    same = [each for each in accesses if each.name == tested.name]
    stores = [each for each in same if each.operation.startswith("STORE_")]
    is_sure = is_maker and len(stores) == 1 and stores[0].is_of_a_call
    return not any(
        each.then.startswith(("GET_AWAITABLE", "LOAD_ATTR", "LOAD_METHOD"))
        or (not is_sure and each.next_offset > test.offset and not each.then.startswith(_LOOKS))
        for each in same
        if each.operation.startswith("LOAD_")
    )


def is_endless(code: CodeType) -> bool:
    return not any(each.opname in ("RETURN_VALUE", "RETURN_CONST") for each in _instructions(code))


class _Access(NamedTuple):
    operation: str
    name: str
    then: str
    """The instruction that follows, unless this one loads something more."""
    next_offset: int
    is_of_a_call: bool
    """Whether it follows a call, by the only way that leads to it."""


def _accesses(whole: Sequence[dis.Instruction]) -> Iterator[_Access]:
    """The loads and stores of variables and attributes."""
    kept = [each for each in whole if not each.opname.startswith(_PASSED_OVER)]
    for before, each, following in zip(kept, kept[1:], kept[2:], strict=False):
        # From 3.13 on, one instruction may store or load a variable, and load another.
        operations = each.opname.replace("_BORROW", "").replace("_FAST_", "_FAST ").split()
        names = each.argval if len(operations) > 1 and isinstance(each.argval, tuple) else (each.argval,)
        is_of_a_call = before.opname.startswith(_CALLS) and not each.is_jump_target
        for place, (operation, name) in enumerate(zip(operations, names, strict=False), 1):
            if operation.startswith(("LOAD_", "STORE_")):
                then = following.opname if place == len(names) else ""
                yield _Access(operation, name, then, following.offset, is_of_a_call)


@lru_cache(maxsize=64)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]


def _current(frame: FrameType) -> dis.Instruction:
    whole = _instructions(frame.f_code)
    return whole[bisect(whole, frame.f_lasti, key=attrgetter("offset")) - 1]


def may_catch(code: CodeType) -> bool:
    handlers = ("CHECK_EXC_MATCH", "CHECK_EG_MATCH")
    return "suppress" in code.co_names or any(each.opname in handlers for each in _instructions(code))
