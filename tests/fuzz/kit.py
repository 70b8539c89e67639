"""What the fuzz tests share: how long they run, a guard against hangs, and ways to spoil good input."""

import functools
import marshal
import os
import signal

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

TIMES = int(os.environ.get("DURABLE_TEST_FUZZ_TIMES", "0"))
"""Set by `python -m tests.fuzz`. Without it, each test tries the same few examples every time."""
_CPU_SECONDS = 20


class Hang(BaseException):
    """No `except Exception` of the product can swallow it."""


def _hang(*_):
    raise Hang(f"one example took {_CPU_SECONDS} s of CPU time")


def fuzz(examples, **strategies):
    def decorate(test):
        @functools.wraps(test)
        def guarded(*args, **kwargs):
            before = signal.signal(signal.SIGVTALRM, _hang)
            signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
            try:
                test(*args, **kwargs)
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                signal.signal(signal.SIGVTALRM, before)

        return settings(
            max_examples=examples * (TIMES or 1),
            derandomize=not TIMES,
            deadline=None,
            phases=[Phase.generate],  # the examples are small already, and some are slow to try
            database=None,
            suppress_health_check=list(HealthCheck),
        )(given(**strategies)(guarded))

    return decorate


def nested(levels, inner=0):
    return functools.reduce(lambda value, _: [value], range(levels), inner)


ODD_TEXTS = [
    *[
        "",
        " ",
        "\0",
        "a\nb",
        "\x1b[2J",
        "\udcff",
        "é😀",
        "\ufeff",
        "²",
        "٣",
        "%",
        "%00",
        "'",
        '"',
        "\\",
        "{{",
        "{}",
    ],
    *["-1", "0", "1e999", "nan", "inf", "null", "[", "9" * 19, "9" * 30, "9" * 5000, "x" * 300, "[" * 2000],
]
ODD_NUMBERS = [0, -1, 1, 2, 2**31, 2**63, -(2**63) - 1, 2**64, 10**400, 0.5, -0.0, 1e18, -1e18, 1e308]
texts = st.sampled_from(ODD_TEXTS) | st.text(max_size=8)
scalars = st.none() | st.booleans() | st.sampled_from(ODD_NUMBERS) | st.integers(-3, 40) | texts
json_values = (
    scalars
    | st.builds(nested, st.sampled_from([20, 90, 130, 400]))
    | st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
        max_leaves=5,
    )
)


def joined(pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@st.composite
def spliced(draw, samples, pieces):
    """Text or bytes with up to three stretches cut out, repeated or replaced."""
    whole = draw(samples)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.randoms(use_true_random=True)).randint(0, len(whole))
        end = start + draw(st.sampled_from([0, 1, 1, 2, 9, len(whole)]))
        whole = (
            whole[:start] + draw(pieces | st.sampled_from([whole[:0], whole[start:end] * 2])) + whole[end:]
        )
    return whole


def _places(tree, depth=0):
    if isinstance(tree, dict | list) and depth < 15:
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from _places(tree[key], depth + 1)


@st.composite
def mutated(draw, samples, values=json_values):
    """Plain data with up to three parts removed, replaced, or copied from elsewhere in it."""
    tree, random = _copy(draw(samples)), draw(st.randoms(use_true_random=True))
    for _ in range(draw(st.sampled_from([1, 1, 1, 2, 3]))):
        if not (places := list(_places(tree))):
            break
        (holder, key), (other, other_key) = random.choice(places), random.choice(places)
        match draw(st.sampled_from(["replace", "replace", "replace", "remove", "copy", "add"])):
            case "remove":
                del holder[key]
            case "replace":
                holder[key] = _copy(draw(values))
            case "add" if isinstance(holder, dict):
                holder[str(other_key)] = _copy(other[other_key])
            case _:
                holder[key] = _copy(other[other_key])
    return tree


def _copy(tree):
    return marshal.loads(
        marshal.dumps(tree, 2)
    )  # this version shares no parts, and goes deeper than deepcopy
