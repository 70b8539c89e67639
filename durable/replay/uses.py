"""What a function does with the value of the call that it is making, read from its bytecode."""

from __future__ import annotations

import dis
from itertools import pairwise
from types import CodeType, FrameType
from typing import Literal, TypeAlias

from durable.replay.calls import Place
from durable.replay.stacks import is_machinery

Use: TypeAlias = Literal["wasted", "unclear", "handed on"]

TESTS = ("POP_JUMP", "JUMP_IF", "TO_BOOL", "UNARY_NOT")
"""The instructions that only test a value's truth."""
_LOOKS = ("POP_JUMP", "TO_BOOL", "UNARY_NOT", "IS_OP", "COMPARE_OP", "FORMAT_", "CONVERT_VALUE")
_PASSED_OVER = ("LOAD_CONST", "LOAD_SMALL_INT", "EXTENDED_ARG")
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
        site = ((code.co_filename, frame.f_lineno), _use(code, frame.f_lasti)) if is_users else _OURS
        known = _known[key] = site, code  # holding the code keeps its id its own
    return known[0]


def _use(code: CodeType, offset: int) -> Use:
    """It is wasted if it goes into a variable that is never read, but to be tested, compared or printed."""
    whole = list(dis.get_instructions(code))
    taker = next(each for each in whole if each.offset > offset and each.opname != "EXTENDED_ARG")
    if not taker.opname.startswith(("STORE_", "RETURN_", "POP_TOP", *_LOOKS)):
        return "handed on"
    if not taker.opname.startswith("STORE_FAST") or "locals" in code.co_names:
        return "unclear"
    name = taker.argval if isinstance(taker.argval, str) else taker.argval[0]
    for each, following in pairwise(each for each in whole if not each.opname.startswith(_PASSED_OVER)):
        # From 3.13 on, one instruction may store or load a variable, and load another.
        operations = each.opname.replace("_BORROW", "").replace("_FAST_", "_FAST ").split()
        names = each.argval if len(operations) > 1 and isinstance(each.argval, tuple) else (each.argval,)
        for place, (operation, variable) in enumerate(zip(operations, names, strict=False), 1):
            is_only_a_look = place == len(names) and following.opname.startswith(_LOOKS)
            if operation == "LOAD_FAST" and variable == name and not is_only_a_look:
                return "handed on"
    return "wasted"


def may_catch(code: CodeType) -> bool:
    handlers = ("CHECK_EXC_MATCH", "CHECK_EG_MATCH")
    return "suppress" in code.co_names or any(each.opname in handlers for each in dis.get_instructions(code))
