"""The records of a run. A record's position is its index; a call is known by the position of its Start.

Fields are stored by order and defaults at the end are left out, so a new field goes last, with a default.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from journal.codec import Failure

Stored: TypeAlias = bytes | int
"""An encoded value, or the position of the Blob that holds it."""

Effect: TypeAlias = Literal["plain", "pure", "fresh", "once"]
Occasion: TypeAlias = Literal["", "error", "undo"]
Ending: TypeAlias = Literal[
    "success", "failed", "cancelled", "paused", "blocked", "waiting", "interrupted", "queued"
]


class _Record(Struct, array_like=True, omit_defaults=True, gc=False):
    pass


class Usage(_Record):
    """What a model request cost."""

    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        prices = [usd for usd in (self.usd, other.usd) if usd is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(prices) if prices else None,
        )


class Limits(Struct, frozen=True, array_like=True):
    """The most that a run may spend on models, over all its attempts."""

    tokens: int | None = None
    usd: float | None = None
    agents: int = 1000
    concurrency: int = 16

    def __post_init__(self) -> None:
        for name, least in ("tokens", 0), ("usd", 0), ("agents", 0), ("concurrency", 1):
            value = getattr(self, name)
            if value is None and name in ("tokens", "usd"):
                continue
            kind, types = ("a number", (int, float)) if name == "usd" else ("a whole number", (int,))
            if type(value) not in types or not least <= value < 2**63:
                raise ValueError(f"the limit on {name} must be {kind} from {least} up, not {value!r}")


class Carried(_Record):
    """What a run takes along when it restarts."""

    restarts: int
    base: int
    """How many records came before."""
    created: float
    first_arguments: bytes
    """Their digest, so that starting the run again as it was first started is no change."""
    usage: Usage
    agents: int
    letters_read: int
    source: str = ""
    """The run that it was forked from."""


class Script(_Record):
    """The script that started a run, where its start-up set globals that the run's code reads."""

    file: str
    settings: tuple[str, ...]


class Launch(_Record, tag=0):
    """How the run is started. The newest one holds."""

    workflow: str
    target: str
    """`FILE:NAME` or `MODULE:NAME`; empty if the function has no file."""
    directory: str
    arguments: dict[str, Stored]
    model: str | None = None
    phases: tuple[str, ...] = ()
    limits: Limits = Limits()
    queue: str = ""
    """Empty unless it was handed to the workers."""
    priority: int = 0
    deadline: float | None = None
    parent: str = ""
    root: str = ""
    carried: Carried | None = None
    script: Script | None = None


class AttemptStart(_Record, tag=1):
    at: float
    owner: str
    """Empty if no code ran: the attempt only records that the run was queued, paused or forked."""
    strict: bool
    hash_probe: int
    """Differs between processes in which a set of strings has another order."""


class AttemptEnd(_Record, tag=2):
    at: float
    status: Ending
    result: Stored | None = None
    failure: Failure | None = None
    reason: str = ""
    unused: tuple[int, ...] = ()
    """Calls that this attempt's code did not make. They still count, since nothing ran in their place."""
    fatal: tuple[int, ...] = ()
    """The failed calls and fired timeouts that brought the run down."""
    cleanup: tuple[int, ...] = ()
    """The calls that ran because of that."""
    due: float | None = None
    """When a waiting run must wake."""


class Site(_Record, tag=3):
    """What the calls from one line of code have in common."""

    kind: str
    name: str
    effect: Effect
    parameters: tuple[str, ...]
    code: bytes
    code_parts: dict[str, str]
    file: str
    line: int


class Start(_Record, tag=4):
    """A call was made. Its key is `(after, content)`."""

    after: int
    content: bytes
    seen: int
    site: int
    arguments: tuple[Stored, ...]
    at: float
    queued: bool = False
    """Its body has not begun: a Begin will say when it does."""
    scope: tuple[str, ...] = ()
    label: str = ""
    due: float | None = None
    """When a wait times out."""
    branch: int = 0
    """For a task's first calls: a mark that tells it from siblings that make the same ones."""
    occasion: Occasion = ""
    """Whether it was made while an exception was being handled, and if so whether by a saga."""


class Begin(_Record, tag=5):
    """A call that was queued, cut off or backing off begins its body."""

    call: int
    at: float
    due: float | None = None


class Backoff(_Record, tag=6):
    """A try failed or was put off, and another is due at `until`."""

    call: int
    at: float
    until: float
    failure: Failure | None
    usage: Usage | None = None


class Heartbeat(_Record, tag=7):
    call: int
    at: float
    state: Stored


class End(_Record, tag=8):
    """A call's result or failure. With neither, it was cancelled."""

    call: int
    at: float
    result: Stored | None = None
    failure: Failure | None = None
    usage: Usage | None = None
    origin: int | None = None
    """For a copy: the position of the End that was paid for."""
    letter: int | None = None
    """For a wait: the position of the Letter that ended it."""
    is_given: bool = False
    """A person gave the result, in place of the body."""


class Supersede(_Record, tag=9):
    """What an edit or a person's word did to the earlier calls."""

    calls: tuple[int, ...] = ()
    """They no longer count."""
    reopened: dict[int, str] = {}
    """They lose their End and run again, for this reason."""
    sites: dict[int, int] = {}
    """They are credited to the code of this Site from now on."""
    readings: dict[int, bytes] = {}
    """Fresh calls that were kept, with the digest that later checks compare with."""
    kept: tuple[int, ...] = ()
    redone: tuple[int, ...] = ()
    confirmed: tuple[int, ...] = ()
    """Approvals that a person has let stand for the run's present arguments."""
    guessed: tuple[int, ...] | None = None
    """In place of the last such list: the calls that only a trial pass has claimed, or passed over."""
    restored: tuple[int, ...] = ()
    """They were superseded on a wrong guess, and count again."""


class Log(_Record, tag=10):
    at: float
    level: str
    event: str
    fields: dict[str, str]
    after: int = -1
    call: int | None = None
    scope: tuple[str, ...] = ()


class Blob(_Record, tag=11):
    """A large encoded value, compressed with zlib."""

    digest: bytes
    data: bytes


class Letter(_Record, tag=12):
    """Something from outside. It waits in the inbox until the run's owner copies it here."""

    kind: Literal["message", "answer", "reject", "result", "child", "cancel", "force", "pause"]
    at: float
    subject: str = ""
    """A message's topic, or the id of the child run that has ended."""
    value: bytes | None = None
    by: str = ""
    text: str = ""
    """A person's comment or reason."""
    call: int = -1
    asked: float | None = None
    """When that call began. An answer is for one asking, and never for a later one."""
    failure: Failure | None = None
    number: int = 0
    """Its place in the inbox."""


class Refusal(_Record, tag=13):
    """A letter did not fit the call that it was offered to."""

    letter: int
    call: int
    reason: str


Record: TypeAlias = (
    Launch
    | AttemptStart
    | AttemptEnd
    | Site
    | Start
    | Begin
    | Backoff
    | Heartbeat
    | End
    | Supersede
    | Log
    | Blob
    | Letter
    | Refusal
)
