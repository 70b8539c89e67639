"""The determinism guard: clocks, randomness and I/O raise while workflow code is on the stack."""

from sandbox.guard.exemptions import unguarded
from sandbox.guard.installation import install
from sandbox.guard.steps import begin_step, end_step
from sandbox.guard.violation import DeterminismError, forbid
from sandbox.guard.wrappers import original_of

__all__ = ["DeterminismError", "begin_step", "end_step", "forbid", "install", "original_of", "unguarded"]
