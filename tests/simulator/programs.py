"""Programs as trees, and the edits that a person makes to them."""

from dataclasses import dataclass, replace
from itertools import count

JOINS = ("gather", "group", "semaphore", "anyio_semaphore", "limiter", "parallel", "limit", "pipeline")
HANDOVERS = ("lock", "event", "queue", "future", "stream", "late", "wait")
CANCELLING = ("race", "first_success", "timeout", "deadline")
SHAPES = (*JOINS, *HANDOVERS, *CANCELLING, "try", "finally")
EFFECTS = ("pure", "fresh", "once")
FEATURES = (
    *SHAPES,
    *EFFECTS,
    *("votes", "sleep", "gate", "handled", "unhandled", "retry", "slots"),
    *("keep", "redo", "retry_failed", "strict", "unfinished"),
)
RUNTIME_SHAPES = ("child", "agent", "graph")
WAITS = ("receive", "approve", "ask")
"""These and the shapes above need a runtime."""


@dataclass(frozen=True)
class Step:
    """A call. No two steps of a program share a name."""

    name: str
    effect: str = "plain"
    argument: int = 0
    code: int = 0
    copies: int = 1
    """More than one are identical calls, side by side."""
    fails: str = ""
    """Whether it can, and if so whether that is `handled` or `unhandled`."""
    tries: int = 1
    gated: bool = False
    """It waits at a semaphore that the whole program shares."""
    impatient: bool = False
    """It has a timeout of its own, and the workflow goes on after that."""

    def __str__(self):
        notes = [self.effect] * (self.effect != "plain") + [self.fails] * bool(self.fails)
        notes += [f"x{self.copies}"] * (self.copies > 1) + [f"{self.tries} tries"] * (self.tries > 1)
        notes += ["gated"] * self.gated + ["impatient"] * self.impatient
        return " ".join([f"{self.name}({self.argument}) v{self.code}", *notes])


@dataclass(frozen=True)
class Block:
    shape: str
    parts: tuple
    number: int = 1
    """Its slots, or how long it waits."""
    name: str = ""

    def __str__(self):
        lines = [line for part in self.parts for line in str(part).splitlines()]
        return "\n".join([f"{self.name}: {self.shape} {self.number}", *(f"    {line}" for line in lines)])


def nodes(node):
    yield node
    for part in getattr(node, "parts", ()):
        yield from nodes(part)


def steps(node):
    return [each for each in nodes(node) if isinstance(each, Step)]


def _blocks(node):
    return [each for each in nodes(node) if isinstance(each, Block)]


def own_steps(node):
    """Without those of its children."""
    if isinstance(node, Step):
        return [node]
    return [] if node.shape == "child" else [step for part in node.parts for step in own_steps(part)]


def substitute(node, old, new):
    if node is old:
        return new
    if isinstance(node, Step):
        return node
    return replace(node, parts=tuple(substitute(part, old, new) for part in node.parts))


class Author:
    """Each seed uses a few of the features, so that those meet each other often."""

    def __init__(self, rng, features):
        self._rng = rng
        self._features = features
        self._shapes = ["sequence", "sequence", "gather", *(shape for shape in SHAPES if shape in features)]
        self._shapes += [shape for shape in RUNTIME_SHAPES if shape in features] * 3
        self._block_names = (f"b{number}" for number in count())
        self._names = (f"s{number}" for number in count())
        self._versions = []

    def write(self, depths=(1, 2, 2, 3)):
        return self._block(self._rng.choice(depths))

    def _sometimes(self, feature, chance):
        return feature in self._features and self._rng.random() < chance

    def _block(self, depth):
        rng = self._rng
        parts = (
            self._block(depth - 1) if depth > 1 and rng.random() < 0.6 else self._step()
            for _ in range(rng.choice([2, 2, 3, 3, 4]))
        )
        return Block(rng.choice(self._shapes), tuple(parts), rng.randint(1, 2), next(self._block_names))

    def _step(self):
        name = next(self._names)
        if self._sometimes("sleep", 0.15):
            return Step(name, "sleep")
        effect = next((effect for effect in (*EFFECTS, *WAITS) if self._sometimes(effect, 0.2)), "plain")
        fails = next((way for way in ("handled", "unhandled") if self._sometimes(way, 0.25)), "")
        return Step(
            name,
            effect,
            copies=3 if effect in ("plain", "pure") and self._sometimes("votes", 0.15) else 1,
            fails="" if effect in ("fresh", "receive", "ask") else fails,
            tries=2 if effect != "once" and self._sometimes("retry", 0.5) else 1,
            gated=self._sometimes("gate", 0.6),
            impatient=effect != "fresh" and self._sometimes("impatient", 0.3),
        )

    def edit(self, program):
        rng = self._rng
        self._versions.append(program)
        if rng.random() < 0.25:
            return rng.choice(self._versions[-3:])
        if self._sometimes("child", 0.4):
            return self._move_part(program)
        for _ in range(rng.randint(1, 2)):
            old = rng.choice(list(nodes(program)))
            new = self._edit_step(old) if isinstance(old, Step) else self._edit_block(old)
            program = substitute(program, old, new)
        return program

    def _move_part(self, program):
        """To the end of any block, which may be in another run."""
        rng = self._rng
        if not (sources := [block for block in _blocks(program) if len(block.parts) > 2]):
            return program
        source = rng.choice(sources)
        *rest, moved = source.parts
        program = substitute(program, source, replace(source, parts=tuple(rest)))
        target = rng.choice(_blocks(program))
        return substitute(program, target, replace(target, parts=(*target.parts, moved)))

    def _edit_step(self, step):
        if self._rng.random() < 0.6:
            return replace(step, argument=1 - step.argument)
        return replace(step, code=1 - step.code)

    def _edit_block(self, block):
        rng, parts = self._rng, list(block.parts)
        here, there = rng.sample(range(len(parts)), 2)
        match rng.choice(["insert", "delete", "swap", "reshape"]):
            case "insert":
                parts.insert(rng.randint(0, len(parts)), self._step())
            case "delete" if len(parts) > 2:
                del parts[here]
            case "reshape":
                return replace(block, shape=rng.choice(self._shapes), number=rng.randint(1, 2))
            case _:
                parts[here], parts[there] = parts[there], parts[here]
        return replace(block, parts=tuple(parts))
