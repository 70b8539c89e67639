"""The outside world, and the judge of what ran in it. Neither sees a key, a position or a record.

Every run of a body gives an answer that no other gives, so an answer says when it was made, and for what.
"""

from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from tests.simulator.programs import Step


class Failed(Exception):
    """Its argument is an answer."""


@dataclass
class Line:
    """What a task comes after by the program's structure, as events."""

    past: frozenset = frozenset()
    last: tuple = (None, None)
    """The latest of its own, with the name of its step."""

    def fork(self):
        return Line(self.past, self.last)

    def step(self, event, name):
        self.past |= {event}
        self.last = event, name


class Question(NamedTuple):
    step: Step
    past: frozenset
    last: tuple


@dataclass
class Work:
    """One run of a body. Its answer is its index, which also tells the order in which bodies began."""

    step: Step
    failed: bool = False
    ended: int = 0
    """The answer of the first body to begin after it had ended."""


class World:
    def __init__(self, rng, tell):
        self.works = []
        self.files = {}
        """What each fresh step reads."""
        self.calm = False
        self.oracle = Oracle(self, tell)
        self._rng = rng
        self._tell = tell

    def add(self, step, failed=False):
        self.works.append(Work(step, failed, len(self.works) + 1))
        return len(self.works) - 1

    def write_file(self, step):
        self.files[step.name] = self.add(step)

    def begin(self, question):
        step = question.step
        if step.effect == "fresh":
            if step.name not in self.files:
                self.write_file(step)
            return self.files[step.name]
        failed = bool(step.fails) and not self.calm and self._rng.random() < 0.4
        answer = self.add(step, failed)
        self._tell(f"{step} begins, to {'fail with' if failed else 'give'} #{answer}")
        self.oracle.began(question, answer)
        if failed:
            raise Failed(answer)
        return answer

    def unrecorded(self, step):
        """For a body whose outcome can never be recorded, or a check of a fresh one."""
        return self.files[step.name] if step.name in self.files else self.add(step)

    def end(self, answer):
        if self.works[answer].step.effect != "fresh":
            self.works[answer].ended = len(self.works)


class Oracle:
    def __init__(self, world, tell):
        self.faults = []
        self.counts = Counter()
        self._world = world
        self._works = world.works
        self._tell = tell
        self._events = {}
        self._answer_of = {}
        self._latest = {}
        self._followed = {}
        self._saved = set()
        self._owed = defaultdict(set)
        """For each question, the answers that were received and saved since the last edit."""
        self._inherited = {}
        """The same, from before that edit."""
        self._paid = {}
        """Successes that must serve wherever their step is now: those of pure and of kept steps."""
        self._excused = set()
        self._spent = set()
        self._voted = []
        self._first_new = 0
        self._redo = ()
        self._retry_failed = self._strict = False

    def fault(self, kind, text):
        self.faults.append((kind, text))
        self._tell(f"FAULT, {kind}: {text}")

    def event(self, line, what):
        return self._events.setdefault((line.past, line.last, what), len(self._events))

    @contextmanager
    def aside(self):
        """For a trial on a copy of the disk: nothing that it saves is owed afterwards."""
        real = self._owed, self._paid
        self._owed, self._paid = defaultdict(set), {}
        yield
        self._owed, self._paid = real

    @contextmanager
    def unless(self, is_outdated):
        """A process that has been overtaken may be handed anything, since it can act on none of it."""
        known = len(self.faults)
        yield
        if is_outdated:
            del self.faults[known:]

    # What the person does.

    def edited(self):
        self._inherited, self._owed = self._owed, defaultdict(set)
        self.keep_lapsed(but_for=())

    def forget_pure(self):
        self._paid = {}

    def keep_lapsed(self, but_for):
        paid = self._paid.items()
        self._paid = {step: answer for step, answer in paid if step.effect == "pure" or step.name in but_for}

    def resumed(self, *, keep, redo, retry_failed, strict):
        """`keep` and `redo` are names."""
        self._first_new, self._voted = len(self._works), []
        self._redo, self._retry_failed, self._strict = redo, retry_failed, strict
        for answer, work in enumerate(self._works):
            if work.step.name in keep:
                self._excused.add(answer)
            is_asked_again = bool(keep) and work.step.effect == "approve"
            if work.step.name in redo or (retry_failed and work.failed) or is_asked_again:
                self.release(answer)

    def release(self, answer):
        """The person lets this work be done again."""
        step = self._works[answer].step
        self._spent.discard((step.name, step.argument))
        self._paid = {paid: each for paid, each in self._paid.items() if each != answer}
        for answers in (*self._owed.values(), *self._inherited.values()):
            answers.discard(answer)

    def redone(self, calls):
        """Each is a name and an argument."""
        for answer, work in enumerate(self._works if calls else ()):
            if (work.step.name, work.step.argument) in calls:
                self.release(answer)

    def must_keep(self, step, answer):
        self._paid[step] = answer

    def given(self, step):
        self._excused.add(answer := self._world.add(step))
        return answer

    # What the machine does.

    def saved(self, received, *, in_child=False):
        for question, answer in received:
            step, failed = question.step, self._works[answer].failed
            self._saved.add(answer)
            if not failed or step.fails == "handled":
                self._owed[question].add(answer)
            if step.effect == "pure" and not (failed or in_child) and answer not in self._excused:
                self._paid[step] = answer

    def began(self, question, answer):
        step = question.step
        self.counts["calls run"] += 1
        self._latest[step.name], self._followed[answer] = answer, question.last[1]
        if step.effect == "once":
            if (step.name, step.argument) in self._spent:
                self.fault("once", f"{step} began twice unasked")
            self._spent.add((step.name, step.argument))
        if step.effect != "pure" and (unsaved := self.answers_in(question.past) - self._saved):
            self.fault("unsynced", f"{step} began before #{min(unsaved)} was on disk")
        for other in self._inherited if step.effect == "plain" else ():
            if other.step.name == step.name and other != question:
                self._inherited[other] = set()  # they would be stale now
        owed = self._owed[question] | self._inherited.get(question, set())
        if step.copies > 1:
            self._voted.append((question, {each for each in owed if each < self._first_new}))
        elif self._owed[question]:
            self.fault("needless", f"{step} ran, though it had given {owed} since the last edit")
        elif owed or step in self._paid:
            self.fault("needless", f"{step} ran, though it had given {owed or self._paid[step]}")

    def succeeded(self, received):
        """Identical calls can only be counted: if all were answered and one ran, no old answer is left over."""
        answers = [answer for question, answer in received if question.step.effect != "fresh"]
        if len(answers) != len(set(answers)):
            self.fault("stale", "one answer served two calls")
        asked = Counter(question for question, _ in received)
        for question, owed in self._voted:
            copies = question.step.copies
            ran = sum(q == question and answer >= self._first_new for q, answer in received)
            if asked[question] == copies and ran > max(copies - len(owed), 0):
                self.fault("needless", f"{question.step} ran {ran} times, though it had given {owed}")

    def passed_over(self, received):
        """An attempt has succeeded with new effects on the world, in place of what it did without."""
        used = {answer for _, answer in received}
        for answers in self._owed.values():
            answers &= used

    # What the workflow gets.

    def received(self, question, answer):
        step = question.step
        self.counts["results reused"] += answer < self._first_new
        if reason := self._why_stale(question, answer):
            self.fault("stale", f"{step} got #{answer}, {reason}")
        event = self.event(question, (answer, step if step.effect in ("fresh", "pure") else None))
        self._answer_of[event] = answer
        return event

    def handed_up(self, answers, steps, past):
        """The events for the answers that a child's result rests on. It was started after `past`."""
        for answer in answers:
            step = self._works[answer].step
            if step.effect in ("pure", "fresh", "turn") or answer in self._excused:
                continue
            if reason := self._why_early(past, answer) if step in steps else "though that has been edited":
                self.fault("stale", f"a child rests on #{answer} of {step}, {reason}")
        events = {self.event(Line(past), answer): answer for answer in answers}
        self._answer_of.update(events)
        return events.keys()

    def answers_in(self, past):
        return {self._answer_of[event] for event in past if event in self._answer_of}

    def _why_stale(self, question, answer):
        step, work = question.step, self._works[answer]
        if step.effect == "fresh":
            is_current = self._strict or answer == self._world.files[step.name]
            return None if is_current else "but the file has changed"
        if (work.step.name, work.step.argument) != (step.name, step.argument):
            return f"which answers {work.step}"
        if answer < self._first_new and (step.name in self._redo or (work.failed and self._retry_failed)):
            return "though it was to run again"
        if answer in self._excused:
            return None
        if work.step.code != step.code and not self._strict:
            return "which other code made"
        if step.effect in ("pure", "turn") and not work.failed:
            return None
        latest = self._latest.get(step.name)
        is_traceless = step.effect == "pure" and latest not in self._saved  # it may begin ahead of its commit
        if step.copies == 1 and latest != answer and not is_traceless:
            return f"but the world holds the effects of #{latest}"
        if self._followed[answer] != question.last[1]:
            return f"which followed {self._followed[answer]}"
        return self._why_early(question.past, answer)

    def _why_early(self, past, answer):
        for cause in self.answers_in(past):
            if self._works[cause].ended > answer:
                return f"which began before its cause #{cause} had ended"
        return None
