"""Stored bytes give what was stored, or say that they are damaged."""

import enum
import json
import zlib
from collections import OrderedDict, deque
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath
from uuid import UUID

import pytest
from hypothesis import strategies as st

from journal import JournalDamaged, codec, frames
from journal.records import AttemptEnd, AttemptStart, End, Launch, Letter, Log, Site, Start, Supersede, Usage
from tests.fuzz.kit import fuzz, spliced


class Colour(enum.Enum):
    RED = "red"


@dataclass(frozen=True)
class Parcel:
    colour: Colour
    weights: tuple[float, ...]


VALUES = [
    {"text": "é\ud800", "numbers": [1, -2.5, 2**70, None, True], (1, 2): {b"\xff"}},
    [datetime(2030, 1, 2, tzinfo=UTC), date(2030, 1, 2), timedelta(3), Decimal("1.5"), Fraction(1, 3), 1j],
    [UUID(int=7), PurePosixPath("a/b"), deque([1]), OrderedDict(a=1), range(3), bytearray(b"x")],
    {Parcel(Colour.RED, (1.0,)): [Parcel(Colour.RED, ())]},
]
FAILURE = codec.encode_error(ExceptionGroup("both", [KeyError("k"), OSError(2, "gone")]), "Traceback")
RECORDS = [
    Launch("flow", "flow.py:flow", "/app", {"n": b"\x01"}),
    AttemptStart(1.0, "owner", False, 7),
    Site("activity", "step", "plain", ("n",), b"code", {"step": "1"}, "flow.py", 3),
    Start(-1, b"content", -1, 2, (b"\x01",), 2.0, scope=("Phase",)),
    End(3, 3.0, failure=FAILURE, usage=Usage(1, 2, 0.5)),
    Supersede((3,), {3: "why"}),
    Log(4.0, "info", "said", {"a": "b"}),
    AttemptEnd(5.0, "success", b"\xc0"),
]
LETTER = Letter("message", 1.0, "topic", b"\x01", failure=FAILURE, number=1)
[(_, CHECKSUM, FRAME)] = frames.pack("r", 0, RECORDS)

LONGEST = [bytes([head]) + b"\x7f\xff\xff\xff" for head in b"\xc6\xc9\xdb\xdd\xdf"]
"""The heads of msgpack values that claim two thousand million bytes or members."""
pieces = st.binary(min_size=1, max_size=2) | st.sampled_from([*LONGEST, b"\x91" * 5000, b"\xc1"])


def damaged(*samples):
    return spliced(st.sampled_from(samples), pieces)


@fuzz(150, data=damaged(*map(codec.encode, VALUES)))
def test_damaged_bytes_are_a_value_or_a_shape_error(data):
    with suppress(codec.ShapeError):
        codec.decode(data)
    with suppress(codec.ShapeError):
        json.dumps(codec.to_plain(data), allow_nan=False, ensure_ascii=False).encode()


@fuzz(50, data=damaged(FRAME))
def test_a_frame_is_as_it_was_written_or_is_refused(data):
    if data == FRAME:
        assert frames.unpack("r", [(0, CHECKSUM, FRAME)], 0) == RECORDS
    else:
        with pytest.raises(JournalDamaged, match="checksum"):
            frames.unpack("r", [(0, CHECKSUM, data)], 0)


@fuzz(150, data=damaged(FRAME))
def test_a_frame_whose_checksum_matches_by_chance_is_records_or_is_refused(data):
    with suppress(JournalDamaged):
        for record in frames.unpack("r", [(0, frames._checksum("r", 0, data), data)], 0):
            if failure := getattr(record, "failure", None):
                assert isinstance(codec.decode_error(failure), BaseException)


@fuzz(50, data=damaged(frames.pack_letter(LETTER)[4:]))
def test_a_letter_whose_checksum_matches_by_chance_is_a_letter_or_is_refused(data):
    with suppress(JournalDamaged):
        assert frames.unpack_letter("r", 1, zlib.crc32(data).to_bytes(4) + data).number == 1
