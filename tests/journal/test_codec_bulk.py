"""Long containers are encoded a column at a time, and must give the bytes that one value at a time would."""

import enum
import math
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from random import Random
from typing import Any, NamedTuple

import attrs
import msgspec
import pydantic
import pytest

from journal.codec import MAX_DEPTH, UnstorableError, copy, decode, encode
from journal.codec.writer import Writer


class Careful(Writer):
    def _whole(self, container):
        return None


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


@dataclass
class Loose:
    a: Any
    b: Any = field(default=3, init=False)

    @cached_property
    def cached(self):
        return 1


@dataclass
class Pair:
    a: Any
    b: Any = None


@dataclass(slots=True, frozen=True)
class Slotted:
    a: Any


@attrs.define
class Attributed:
    a: Any


class Packed(msgspec.Struct):
    a: Any


class Named(NamedTuple):
    a: Any
    b: Any


class Model(pydantic.BaseModel):
    a: Any
    b: int = 0


def irregular(a):
    value = Pair(a)
    if type(a) is str:
        value.more = (a,)
    elif a is None:
        del value.b
    return value


def cached(a):
    value = Loose(a)
    assert value.cached
    return value


KEYS = [None, True, 7, 1.5, "é", b"b", Level.LOW, (1, "a"), Slotted(1), datetime(2020, 1, 2, tzinfo=UTC)]
LEAVES = [*KEYS, math.nan, -math.nan, math.inf, -0.0, bytearray(b"b"), [], {}, (), ValueError("no")]
RARE = [2**70, "\ud800"]
WRAPPERS = [
    *(Loose, Pair, Slotted, Attributed, Packed, irregular, cached),
    *(lambda a: Named(a, 1), lambda a: Model(a=a), lambda a: Model(a=a, b=1)),
    *(lambda a: [a, 1], lambda a: (a,), lambda a: {"a": a, "b": ""}, lambda a: deque([a])),
    *(lambda a: {(1,): a, Level.HIGH: 2}, lambda a: [a, {"x", (1,), Level.LOW}]),
]


def maker(random, depth):
    """What makes values that are mostly alike."""
    if not depth:
        pool = random.sample(LEAVES + RARE * (random.random() < 0.2), random.randint(1, 3))
        return lambda: random.choice(pool)
    inner, pool = maker(random, depth - 1), random.sample(WRAPPERS, random.randint(1, 2))
    return lambda: random.choice(pool)(inner())


def test_columns_give_the_same_bytes_and_come_back():
    for seed in range(400):
        random = Random(seed)
        make = maker(random, random.randint(0, 3))
        items = [make() for _ in range(40)]
        value = random.choice([items, tuple(items), dict(enumerate(items)), Pair(items)])
        bulk, careful = Writer(), Careful()
        assert (bulk.write(value), bulk.names) == (careful.write(value), careful.names), seed
        data = encode(value)
        assert encode(decode(data)) == encode(copy(value, data)) == data, seed


def test_a_missing_field_stays_missing():
    value = [irregular(a) for a in [1] * 20 + [None, 2]]
    assert list(map(vars, decode(encode(value)))) == list(map(vars, value))


def test_copies_of_one_instance_share_nothing():
    value = [Model(a=[1], b=1)] * 20
    first, second, *_ = copy(value, encode(value))
    first.a.append(2)
    first.model_fields_set.clear()
    assert (second.a, second.model_fields_set) == ([1], {"a", "b"})


@pytest.mark.parametrize("wrap", [lambda a: [a], lambda a: (a,), Pair, ValueError], ids=range(4))
def test_the_limit_on_depth_is_the_same(wrap):
    def outcome(write, value):
        try:
            return write(value)
        except UnstorableError as error:
            return error.reason

    value, kinds = Level.LOW, set()
    for depth in range(MAX_DEPTH + 1):
        value = wrap(value)
        if depth % 64 > 60 or depth % 64 == 0:
            found = outcome(Writer().write, [value] * 20)
            assert found == outcome(Careful().write, [value] * 20)
            kinds.add(type(found))
    assert kinds == {bytes, str}


def test_a_refusal_names_the_row():
    with pytest.raises(UnstorableError) as caught:
        encode([Pair(object() if n == 25 else n) for n in range(40)])
    assert caught.value.path == "[25].a"


def test_instances_in_a_ring_are_refused():
    ring = [Pair(None) for _ in range(40)]
    for one, other in zip(ring, ring[1:] + ring[:1], strict=True):
        one.a = one.b = other
    with pytest.raises(UnstorableError, match="contains itself"):
        encode(ring)


@pytest.mark.parametrize(
    "double",
    [
        lambda a: Pair(a, a),
        lambda a: (a, 1, a),
        lambda a: deque([a, a]),
        lambda a: [a, 1, a],
        lambda a: {1: a, 2: 0, 3: a},
    ],
)
def test_shared_parts_are_refused_without_unfolding(double):
    value = "x" * 300
    for _ in range(50):
        value = double(value)
    with pytest.raises(UnstorableError, match="over the limit"):
        encode([value] * 40)
