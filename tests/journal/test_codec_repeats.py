"""A large value that is encoded again and again."""

import enum

import pytest

from journal import codec


class Word(enum.StrEnum):
    A = "a"


def rows(last):
    return [{"id": n, "tags": ["a", "b"]} for n in range(1000)] + [{"last": last}]


def test_unchanged_value_shares_one_encoding():
    value = rows(1)
    encodings = [codec.encode(value) for _ in range(5)]
    assert encodings[-1] is encodings[-2]
    assert codec.decode(encodings[-1]) == value


@pytest.mark.parametrize(
    ("old", "new"),
    [(1, 2), (1, True), (1, 1.0), (0.0, -0.0), ([1], (1,)), ("a", Word.A), (b"a", bytearray(b"a"))],
)
def test_change_in_place_is_encoded(old, new):
    value = rows(old)
    for _ in range(4):
        codec.encode(value)
    value[-1]["last"] = new
    assert repr(codec.decode(codec.encode(value))[-1]["last"]) == repr(new)


def test_value_that_has_come_to_contain_itself_is_refused():
    value = rows(1)
    for _ in range(4):
        codec.encode(value)
    value.append(value)
    with pytest.raises(codec.UnstorableError, match="contains itself"):
        codec.encode(value)


@pytest.mark.parametrize("unit", ["é", b"b"])
def test_a_large_text_shares_one_encoding(unit):
    value = unit * 10_000
    encodings = [codec.encode(value) for _ in range(5)]
    assert encodings[-1] is encodings[-2]
    assert codec.decode(encodings[-1]) == value
