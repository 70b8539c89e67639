"""What a function does with the value of the call that it is making, read from its bytecode."""

from __future__ import annotations

import dis
import inspect
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from operator import attrgetter
from types import CodeType, FrameType
from typing import Literal, NamedTuple, TypeAlias

from durable.replay.calls import Place
from durable.replay.stacks import is_machinery
from sandbox import STRAND

Use: TypeAlias = Literal["awaited", "handed on", "returned", "unclear", "dropped", "wasted"]

TESTS = ("POP_JUMP", "JUMP_IF", "TO_BOOL", "UNARY_NOT")
"""The instructions that only test a value's truth."""
_LOOKS = ("POP_JUMP", "TO_BOOL", "UNARY_NOT", "IS_OP", "COMPARE_OP", "FORMAT_", "CONVERT_VALUE")
_WAITS = ("GET_AWAITABLE", "LOAD_ATTR", "LOAD_METHOD")
_ENDS = (*TESTS, "GET_AWAITABLE", "STORE_", "POP_TOP", "RETURN_", "YIELD_")
"""Where an expression's value has gone."""
_TESTERS = ("all", "any", "bool")
_PASSED_OVER = ("LOAD_CONST", "LOAD_COMMON_CONSTANT", "LOAD_SMALL_INT")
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
        known = site, code  # holding the code keeps its id its own
        # A mistake in the source shows the first time, so later calls need not pay for the look.
        strand = STRAND.get(None) if is_users else None
        if not (strand and strand.loop.host.unawaited.finds_forgotten(frame)):  # type: ignore[attr-defined]
            _known[key] = known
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
        each.then.startswith(_WAITS)
        or (not is_sure and each.next_offset > test.offset and not each.then.startswith(_LOOKS))
        for each in same
        if each.operation.startswith("LOAD_")
    )


@lru_cache(maxsize=1024)
def is_taken_for_an_answer(code: CodeType, offset: int) -> bool:
    """Whether the value of the call there, which cannot be None, is tested for truth and then not used."""
    whole = _instructions(code)
    taker = whole[bisect(whole, offset, key=attrgetter("offset"))]
    if not taker.opname.startswith("STORE_FAST"):
        return _is_truth_test(taker.opname)
    name = taker.argval if isinstance(taker.argval, str) else taker.argval[0]
    stores, loads = _variables(code).get(name, ([], []))
    tests = [each for each in loads if _is_truth_test(each.then)]
    return bool(tests and len(stores) == 1 and stores[0].is_of_a_call) and not any(
        each.then.startswith(_WAITS)
        or (each.next_offset > tests[0].next_offset and not each.then.startswith(_LOOKS))
        for each in loads
    )


def is_in_all_or_any(frame: FrameType) -> bool:
    """Whether it is calling a builtin that only tests the truth of what it is given."""
    call = _current(frame)
    return call.opname.startswith(("CALL", "PRECALL")) and any(
        each.opname == "LOAD_GLOBAL" and each.argval in _TESTERS and (0, 0) < _start(each) == _start(call)
        for each in _instructions(frame.f_code)
    )


@lru_cache(maxsize=1024)
def spent_variables(code: CodeType, offset: int) -> list[tuple[str, bool]]:
    """Those that are only looked at, or last used in a condition, and that nothing uses from here on.

    Each comes with whether it was put to any other use before.
    """
    if not (last_uses := _last_uses(code)):
        return []
    for each in reversed(_instructions(code)):
        if "JUMP_BACKWARD" in each.opname and each.offset >= offset > each.argval:
            offset = each.argval
    return [(name, was_used) for name, last, was_used in last_uses if last <= offset]


@lru_cache(maxsize=64)
def _last_uses(code: CodeType) -> list[tuple[str, int, bool]]:
    whole, found = _instructions(code), []
    for name, (_, loads) in _variables(code).items():
        reads = [each for each in loads if not each.then.startswith(_LOOKS)]
        if not reads:
            found.append((name, 0, False))
        elif all(each.then != "GET_AWAITABLE" for each in reads) and (test := _test_of(whole, loads[-1])):
            found.append((name, test.offset, not all(_test_of(whole, each) for each in reads)))
    return found


def _test_of(whole: Sequence[dis.Instruction], load: _Access) -> dis.Instruction | None:
    """The test of the condition that it is part of."""
    index = bisect(whole, load.next_offset - 1, key=attrgetter("offset"))
    end = next((each for each in islice(whole, index, None) if each.opname.startswith(_ENDS)), None)
    return end if end and _is_truth_test(end.opname) and _start(end) <= _start(whole[index - 1]) else None


def _is_truth_test(operation: str) -> bool:
    return operation.startswith(TESTS) and not operation.endswith("NONE")


def _start(instruction: dis.Instruction) -> tuple[int, int]:
    place = instruction.positions
    return (place.lineno or 0, place.col_offset) if place and place.col_offset is not None else (0, 0)


@lru_cache(maxsize=64)
def _variables(code: CodeType) -> dict[str, tuple[list[_Access], list[_Access]]]:
    """The stores and the loads of each variable that no other code can set or reach."""
    names = () if "locals" in code.co_names else code.co_varnames
    parameters = inspect.getargs(code)
    shared = {*code.co_cellvars, *parameters.args, parameters.varargs, parameters.varkw}
    found: dict[str, tuple[list[_Access], list[_Access]]] = {
        name: ([], []) for name in names if name not in shared
    }
    for each in _accesses(_instructions(code)):
        if "_FAST" in each.operation and each.name in found:
            found[each.name][each.operation.startswith("LOAD_")].append(each)
    return found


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
