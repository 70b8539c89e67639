"""The one shape of a call: an activity, a model turn, a timer and a recorded value are all made of this."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Protocol

from msgspec import Struct

from journal import codec
from journal.codec import repeats
from journal.records import Effect, Occasion, Site, Usage
from sandbox import Strand

if TYPE_CHECKING:
    from durable.replay.history import Entry

AGENTS = frozenset({"agent", "coder"})
"""The kinds that open an `agent()` call. A coder is a coding agent, which may change files."""
REQUESTS = frozenset({"agent", "turn"})
"""The kinds that only ask a model, and so change nothing outside."""
MODELS = AGENTS | {"turn"}
BODIES = MODELS | {"activity", "spawn"}
QUESTIONS = frozenset({"ask", "approve"})
NEVER_KEPT = frozenset({"value", "timeout", "approve", "receive", "join"})
TIMERS = frozenset({"sleep", "timeout"})
UNLISTED = frozenset({"value", "timeout"})
"""The kinds that a person would not count as steps."""
REPEAT_TOOL = "repeat_tool"
"""The name of the `once` call that stands between a model and its second use of such a tool."""

NOTHING = codec.encode(None)

Place = tuple[str, int]
"""A file and a line."""

HAS_CLASSES = codec.HEAD[0]
"""The first byte of an encoded value that names any."""

_LARGE = 2**14
_LARGEST_KEPT = 2**24
_latest_large: deque[tuple[bytes, bytes]] = deque(maxlen=4)


def digest(data: bytes) -> bytes:
    return sha256(data).digest()[:16]


def value_digest(data: bytes) -> bytes:
    """A large value that is passed to call after call is encoded to the very same object, and hashed once."""
    for known, found in tuple(_latest_large):
        if known is data:
            return found
    found = digest(data)
    if _LARGE <= len(data) <= _LARGEST_KEPT:
        _latest_large.append((data, found))
    return found


def forget_large_values() -> None:
    _latest_large.clear()
    repeats.recent.clear()


def _in_key(data: bytes) -> bytes:
    """No encoded value starts with these two bytes."""
    data = codec.identity(data)
    return data if len(data) < _LARGE else b"\xc1\xff" + value_digest(data)


def needs_a_say(what: Site | Action) -> bool:
    """Whether only a person may let it run again. A child may have made a `once` call."""
    return what.effect == "once" or what.kind == "spawn"


def changes_world(site: Site) -> bool:
    return site.kind in ("activity", "coder", "spawn") and site.effect in ("plain", "once")


@dataclass(frozen=True)
class Typed:
    """What a person typed. The annotation decides whether `007` is text or a number."""

    text: str


class Fingerprint(Protocol):
    @property
    def digest(self) -> bytes: ...

    @property
    def parts(self) -> dict[str, str]: ...


class Code(Protocol):
    def fingerprint(self) -> Fingerprint: ...


class Action:
    """What a call does, as far as replay needs to know."""

    effect: Effect = "plain"
    code: Code | None = None
    returns_nothing = False

    def __init__(self, kind: str, name: str, parameters: tuple[str, ...] = (), closure: bytes = b"") -> None:
        self.kind = kind
        self.name = name
        self.parameters = parameters
        self._prefix = codec.encode([kind, name, closure])

    def content(self, arguments: Sequence[bytes]) -> bytes:
        """The half of a key that says what is called. Encoded values end by themselves, so they can be joined."""
        whole = self._prefix
        for data in arguments:
            whole += _in_key(data) if len(data) >= _LARGE or data[0] == HAS_CLASSES else data
        return digest(whole)

    def is_code_of(self, recorded: Site, call: Call) -> bool:
        return recorded.code == call.code

    def decode(self, data: bytes) -> Any:
        return codec.decode(data)

    def decode_error(self, failure: codec.Failure, original: BaseException | None = None) -> BaseException:
        return codec.decode_error(failure, original=original)

    def encode_given(self, value: object) -> bytes:
        """Encode a result that a person supplies."""
        return codec.encode(value)


class Outcome(Struct):
    """How a body ended. `value` is the decoded copy of `result`."""

    result: bytes | None = None
    value: Any = None
    failure: codec.Failure | None = None
    usage: Usage | None = None
    error: BaseException | None = None
    """What `failure` was made from."""
    letter: int | None = None
    """The position of the message that it uses up."""
    is_given: bool = False


def reading(result: bytes | None, failure: codec.Failure | None) -> bytes:
    """What two reads of the outside are compared by."""
    if failure:
        return digest(codec.encode([failure.type_name, failure.message]) + b"failed")
    return digest(codec.identity(result or b""))


class Call:
    """A call that workflow code is making, in this pass."""

    entry: Entry | None = None
    """Its records, once it has claimed or been given some."""
    recorded: Entry
    """The same, where it is known to have some."""
    after = seen = -1
    branch = 0
    occasion: Occasion = ""
    strand: Strand
    future: asyncio.Future[None] | None = None
    """What its task waits on, unless its result was at hand."""
    source: Code | None = None
    """Its code, if its arguments add to the action's."""
    code = b""
    code_parts: dict[str, str] = {}  # noqa: RUF012 (never changed in place)
    value: Any = None
    outcome: Outcome | None = None
    """Known, but perhaps not yet recorded."""
    dropped = False
    """The workflow has cancelled it."""
    timeout: float | None = None
    """For a wait: the seconds from its beginning."""
    needs = 0
    """How many records must be on disk before its body begins."""

    def __init__(
        self,
        action: Action,
        arguments: tuple[bytes, ...],
        place: Place,
        scope: tuple[str, ...],
        label: str = "",
    ) -> None:
        self.action = action
        self.arguments = arguments
        self.content = action.content(arguments)
        self.place = place
        self.scope = scope
        self.label = label

    def wake(self) -> None:
        self.strand.after = self.recorded.ended
        if self.future:
            self.future.set_result(None)
