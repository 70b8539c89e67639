"""What the runtime needs of a database."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from msgspec import Struct

from journal.records import Launch, Letter, Record

FINISHED = ("success", "failed", "cancelled")
MOVED = "moved"
"""The status that a run leaves behind when it goes to another journal."""
_LEFT = ("queued", "interrupted", "waiting")
DEFAULT_FOLDER = ".durable"
DEFAULT_QUEUE = "default"


class RunRow(NamedTuple):
    """A run as listed and as workers find it. All of it can be worked out from the records."""

    id: str
    workflow: str
    status: str
    owner: str
    """Empty unless an attempt is open."""
    created: float
    updated: float
    calls: int
    tokens: int
    usd: float = 0.0
    agents: int = 0
    questions: int = 0
    """How many are open."""
    root: str = ""
    """For a child run, the ancestor that has no parent."""
    queue: str = DEFAULT_QUEUE
    priority: int = 0
    due: float | None = None
    """When a waiting run must wake."""
    letters_read: int = 0
    base: int = 0
    """Where the records start that follow its latest restart."""


class Append(Struct):
    run: str
    position: int
    records: Sequence[Record]
    row: RunRow | None
    """The run's new row, if that has changed."""
    letters: Sequence[tuple[str, Letter]] = ()
    """For other runs, posted in the same commit."""
    progressed: bool = True
    """With a row: the run has got further, so its count of crashes starts again."""


def to_ring(appends: Sequence[Append]) -> list[str]:
    """The runs that these give a letter or leave for a worker."""
    left = [
        append.run for append in appends if append.row and append.row.status in _LEFT and not append.row.owner
    ]
    return left + [to for append in appends for to, _ in append.letters]


class Loaded(NamedTuple):
    base: int
    records: Sequence[Record]
    letters: list[Letter]
    """Those that are not among the records yet."""


def since_restart(records: Sequence[Record]) -> Loaded:
    """From all of a run's records."""
    bases = (record.carried.base for record in records if type(record) is Launch and record.carried)
    base = max(bases, default=0)
    return Loaded(base, records[base:], [])


class Posted(NamedTuple):
    letter: Letter
    """With its number."""
    key: str | None


class WholeRun(NamedTuple):
    row: RunRow
    records: Sequence[Record]
    """From the first, so that `row.base` is an index into them."""
    inbox: Sequence[Posted] = ()

    def appends(self) -> list[Append]:
        """Split at the base, where `load` begins to read. An owner has no hold on the copy."""
        row, base = self.row, self.row.base
        row = row._replace(owner="", status="interrupted") if row.owner else row
        earlier = [Append(row.id, 0, self.records[:base], None)] if base else []
        return [*earlier, Append(row.id, base, self.records[base:], row)]


class Claimed(NamedTuple):
    id: str
    workflow: str
    crashes: int
    """How many owners have died since it last got further."""


class QuotaState(NamedTuple):
    version: int
    """Zero, with no state, until it is first written."""
    state: bytes
    now: float | None
    """On the database's clock, if it has one of its own."""


class Store(Protocol):
    async def owner(self) -> str:
        """A name for this process's hold on runs, alive until the store is closed or the process dies."""

    async def is_alive(self, owner: str) -> bool: ...

    def term(self) -> int | None:
        """It changes whenever this owner may have been taken for dead, and is None while it may be."""

    async def overtaken(self, runs: Sequence[str]) -> list[str]:
        """Those of this owner's runs that another has added to. Ask when the term has changed."""

    async def write(self, appends: Sequence[Append]) -> None:
        """Put all on disk, or none. Raises RunBusy if a position is taken, else JournalError.

        A run whose new row has no owner becomes ready for a worker if it is queued or interrupted, or if it
        is waiting and has unread letters.
        """

    async def load(self, run: str, *, whole: bool = False) -> Loaded:
        """The run since its latest restart, unless `whole`. No records if there is no such run."""

    async def read(self, run: str) -> Sequence[Record]:
        """The records of `load`."""

    async def tail(self, run: str, position: int) -> Sequence[Record]:
        """The records that have been added since a load or a tail ended at this position."""

    async def row(self, run: str) -> RunRow | None: ...

    async def list_runs(
        self,
        *,
        workflow: str | None = None,
        statuses: Sequence[str] | None = None,
        root: str | None = None,
        asking: bool = False,
        updated_before: float | None = None,
        search: str | None = None,
        before: tuple[float, str] | None = None,
        limit: int | None = None,
    ) -> list[RunRow]:
        """The most recently updated first. `asking` chooses the runs with an open question.

        `search` is a part of the id or the workflow, in any case of ASCII letters. `before` is the `updated` and
        id of the last row of the page before.
        """

    async def remove(self, rows: Sequence[RunRow]) -> list[str]:
        """Delete these runs, but none that has been updated or claimed since it was listed. Gives those that went."""

    async def put(self, runs: Sequence[WholeRun]) -> None:
        """Add these runs in one commit, ready as by `write`. Raises RunBusy, and adds none, if an id is taken."""

    async def compact(self) -> None:
        """Give back the space of removed runs. Other processes may go on writing."""

    # The inbox.

    async def post(self, run: str, letter: Letter, key: str | None = None) -> int | None:
        """The letter's number; None if the run is unknown or finished, or has had a letter with this key."""

    async def has_key(self, run: str, key: str) -> bool: ...

    async def letters(self, run: str, after: int) -> list[Letter]: ...

    async def inbox(self, run: str) -> list[Posted]:
        """All of the run's letters, read or not, in order."""

    async def unread(self, owner: str) -> list[tuple[str, int]]:
        """The owner's runs whose rows show unread letters, each with the number of its latest."""

    async def listen(self, ring: Callable[[str], None]) -> None:
        """Call `ring` with a run's id when it gets a letter or is left for a worker. A ring may be lost."""

    # Workers.

    async def claim(
        self, owner: str, workflows: Sequence[str], queue: str, most: int, concurrency: int | None
    ) -> list[Claimed]:
        """Take ready runs, the highest priority first, so that at most `concurrency` of the queue are held."""

    async def wake_due(self, now: float) -> tuple[bool, float | None]:
        """Make the runs ready whose time has come. Gives whether there were any, and the time of the next."""

    async def recover(self) -> bool:
        """Make the runs of dead owners ready, and count a crash for those that were running. False if none."""

    async def set_status(self, run: str, owner: str, status: str) -> None:
        """Of a claimed run's row."""

    async def release(self, run: str, owner: str, status: str, due: float | None = None) -> None:
        """Let go of a claimed run without adding to its records."""

    # Marks are small named numbers that only grow, such as a schedule's latest tick.

    async def mark(self, name: str) -> float | None: ...

    async def marks(self) -> dict[str, float]: ...

    async def raise_mark(self, name: str, value: float) -> None: ...

    # A quota is the state of a limit that holds across processes.

    async def quota(self, name: str) -> QuotaState: ...

    async def swap_quota(self, name: str, version: int, state: bytes) -> bool:
        """False if it no longer has this version. After a lost answer, that may be this very call's doing."""

    async def close(self) -> None: ...
