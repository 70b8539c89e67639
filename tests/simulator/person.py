"""Someone who reads why a run has paused, and does one of the things that the message offers."""

import re

from msgspec.structs import replace

from journal import codec
from tests.simulator.programs import Step


def answer_pause(reason, controls, history, world, rng):
    for text in reason.splitlines():
        if "--yes" in text:
            controls = replace(controls, yes=True)
        elif offer := re.search(r"--redo (\d+)", text):
            entry = history.entries[number := int(offer[1])]
            step = Step(entry.site.name, "once", codec.decode(entry.start.arguments[0]))
            agrees = rng.random() < 0.5 and entry.site.effect == "once"
            if agrees and "--keep" in text and step.name not in controls.redo:
                controls = replace(controls, keep=controls.keep | {step.name})
            elif agrees and "--result" in text:
                controls = replace(controls, results={**controls.results, number: world.oracle.given(step)})
            else:
                controls = replace(controls, redo=controls.redo | {str(number)})
    return controls


def redone_by_number(controls, history):
    """The name and the first argument of each such call."""
    entries = [history.entries[int(name)] for name in sorted(controls.redo) if name.isdigit()]
    return [(entry.site.name, codec.decode(entry.start.arguments[0])) for entry in entries]
