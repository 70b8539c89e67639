"""The books of one walk: what is still to visit, and what has been found."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from functools import cache, partial
from typing import Any

from .bytecode import Writes
from .modules import Module
from .values import hash_of
from .watch import Watch


class Ledger:
    """Each thing is visited once, breadth first, in an order that depends only on the code.

    The digest covers what each thing is and which things it refers to, but not their labels, so a
    helper can move to another module.
    """

    def __init__(self, home: dict[str, Any] | None) -> None:
        """`home` is the activity's globals, whose names need no module in a label."""
        self.watch = Watch()
        self.modules: dict[Module, None] = {}
        self.settings: set[str] = set()
        """The labels of the globals that a script's start-up has set."""
        self.writes = cache(self._read_writes)
        self._home = home
        self._numbers: dict[Hashable, int] = {}
        self._queue: deque[Callable[[], None]] = deque()
        self._words: list[str | bytes] = []
        self._parts: dict[str, list[str | bytes]] = defaultdict(list)
        self._visited: list[Callable[[], None]] = []  # Keeps alive the objects whose ids are keys.

    @property
    def is_idle(self) -> bool:
        return not self._queue

    def visit_all(self) -> None:
        while self._queue:
            self._words.append("next")
            self._visited.append(self._queue.popleft())
            self._visited[-1]()

    def has_met(self, key: Hashable) -> bool:
        return key in self._numbers

    def mark(self, word: str) -> None:
        """For the digest alone."""
        self._words.append(word)

    def digest(self) -> bytes:
        return hash_of(*self._words)

    def parts(self) -> dict[str, str]:
        return {label: hash_of(*words).hex()[:8] for label, words in self._parts.items()}

    def _read_writes(self, module: Module) -> Writes:
        self.modules[module] = None
        if history := module.history():
            self.watch.result(history.__len__)  # Any new cell may assign a name, or define a writer.
        return module.writes()

    def note(self, label: str, *words: str | bytes) -> None:
        self._words += words
        self._parts[label] += words

    def later(self, key: Hashable, visit: Callable[..., None], *args: object) -> None:
        if key not in self._numbers:
            self._numbers[key] = len(self._numbers)
            self._queue.append(partial(visit, *args))
        self._words.append(str(self._numbers[key]))

    def label(self, namespace: dict[str, Any], name: str) -> str:
        name = name.rpartition("<locals>.")[2]
        is_home = self._home is not None and namespace.get("__name__") == self._home.get("__name__")
        return name if is_home else f"{namespace.get('__name__')}.{name}"
