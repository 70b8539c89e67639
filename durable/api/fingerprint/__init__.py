"""What counts as a change to an activity's code. `docs/changes.md` states the rules."""

from .code import Code, Fingerprint, own_digest, start_up_of

__all__ = ["Code", "Fingerprint", "own_digest", "start_up_of"]
