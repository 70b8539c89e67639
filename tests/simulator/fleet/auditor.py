"""The checks that need the disk: who may write, and what must be on it before a body begins."""

from collections import defaultdict
from itertools import pairwise

from durable.replay.history import History
from journal import codec
from journal.records import AttemptEnd, AttemptStart, Letter, Supersede

_ROUND_TRIP = 0.2


def _is_without_a_live_pass(records):
    """As when no code runs, or when a plan is not carried out."""
    return any(
        type(record) is AttemptStart
        and (
            not record.owner or (type(following) is AttemptEnd and following.status in ("paused", "blocked"))
        )
        for record, following in pairwise(records)
    )


class Auditor:
    def __init__(self, oracle, cluster, tell):
        self.oracle = oracle
        self.histories = defaultdict(History)
        """Of what is on disk."""
        self.passes = {}
        """By process and run, the interpreter of the latest pass."""
        self.asking = {}
        """By its text, each question that a workflow has put to a person."""
        self._cluster = cluster
        self._tell = tell
        self._writers = {}
        """For each run, the process that began its latest attempt, and when."""
        self._children = {}
        self._received = {}

    def watch(self, appends):
        process = self._cluster.running
        received = [self._received_by(process, append) for append in appends]

        def landed():
            for append, answers in zip(appends, received, strict=True):
                self._tell(f"{process.name} writes to {append.run}")
                self._tell((append.position, append.records))
                self._add(process, append)
                self.oracle.saved(answers, in_child=bool(self.histories[append.run].launch.parent))

        return landed

    def _received_by(self, process, append):
        """As of when it first set out: after a conflict, the parts of a commit are written again one by one."""
        this = None if _is_without_a_live_pass(append.records) else self.passes.get((process, append.run))
        return self._received.setdefault(id(append), (append, this.received.copy() if this else []))[1]

    def _add(self, process, append):
        run, history = append.run, self.histories[append.run]
        if append.position != len(history.records):
            self.oracle.fault("lost", f"{process.name} wrote at {append.position} of {len(history.records)}")
        holder, _ = self._writers.get(run, (process, 0))
        if not any(type(record) is AttemptStart for record in append.records):
            if holder is not process:
                self.oracle.fault("owner", f"{process.name} added to an attempt of {holder.name}")
        else:
            is_sound = not (holder.is_dead or holder.is_frozen or holder.thawed)
            if holder is not process and history.ending is None and is_sound:
                self.oracle.fault("owner", f"{process.name} took {run} from {holder.name}, which lives")
            self._writers[run] = process, self._cluster.now
        for record in append.records:
            history.add(record)

    def is_of_owner(self, run, step, name):
        """For a body that begins. False if its process has lost the run, and so cannot record it."""
        process, now = self._cluster.running, self._cluster.now
        if process.is_dead:
            return False
        holder, since = self._writers.get(run, (None, 0))
        if step.effect in ("pure", "fresh"):
            return holder is process
        if holder is not process:
            # No lease can tell of a takeover that lands while the answer to its own check is on the way.
            # A model is asked from well inside a body, where the process may have frozen.
            is_excused = process.thawed and (
                step.effect == "turn" or since > max(process.thawed, now - _ROUND_TRIP)
            )
            if not is_excused:
                self.oracle.fault("owner", f"{process.name} began {step} in a run that is not its own")
            return False
        entries = self.histories[run].counting()
        if not any(e.site.name == name and e.began is not None and not e.end for e in entries):
            self.oracle.fault("unsynced", f"{step} began before its start was on disk")
        return True

    def is_current(self, run, length):
        """Whether the running process has missed none of the run's records, if it began with so many."""
        process = self._cluster.running
        if process.is_dead:
            return False
        return max(length, process.store.known.get(run, 0)) >= len(self.histories[run].records)

    def spawned(self, event, child):
        if child not in self.histories:
            self.oracle.fault("lost", f"{child} was started, and is not on disk")
        if self._children.setdefault(event, child) != child:
            self.oracle.fault("needless", f"{child} was started in place of {self._children[event]}")

    def edited(self):
        self.oracle.edited()
        self.oracle.forget_pure()  # an edit may move a step to another run
        self._children.clear()

    def acknowledged(self, run, result):
        history = self.histories[run]
        ends = (span.end for span in history.attempts if span.end and span.end.result is not None)
        if result not in [codec.decode(history.load(end.result)) for end in ends]:
            self.oracle.fault("lost", f"the result of {run} was given out, and is not on disk")

    def check_messages(self, run, taken):
        """`taken` is what a run that has come to its end received."""
        records = self.histories[run].records
        if len(taken) != len(set(taken)):
            self.oracle.fault("stale", f"one message was received twice: {taken}")
        elif sorted(taken) != list(range(len(taken))) and Supersede not in map(type, records):
            self.oracle.fault("lost", f"a message was passed over: {taken}")
        if parent := self.histories[run].launch.parent:
            greetings = sum(type(record) is Letter and record.subject == "hello" for record in records)
            if greetings > sum(e.site.name == "send" for e in self.histories[parent].entries.values()):
                self.oracle.fault("stale", "a parent's message arrived twice")
